"""Small layers that train in torch, and predict on a CPU in one compiled loop each."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import torch
import torch.nn.functional as F
from torch import Tensor

from ...text._compiled import compiled

Arguments = ParamSpec("Arguments")
Layer = Callable[Concatenate[Tensor, Arguments], Tensor]


def _compiled_for_prediction(plain: Layer[Arguments]) -> Layer[Arguments]:
    fused = compiled(plain)

    @functools.wraps(plain)
    def call(x: Tensor, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled():
            return torch.as_tensor(fused(x, *arguments, **keywords))
        return plain(x, *arguments, **keywords)

    return call


@_compiled_for_prediction
def add_layer_norm(
    x: Tensor, residual: Tensor | None, weight: Tensor, bias: Tensor, epsilon: float
) -> Tensor:
    """The layer norm of the rows of `x`, plus `residual` if there is one."""
    normalised = F.layer_norm(x, weight.shape, weight, bias, epsilon)
    return normalised if residual is None else residual + normalised


@_compiled_for_prediction
def pair_logits(
    sources: Tensor,
    nodes: Tensor,
    targets: Tensor,
    table: Tensor,
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
) -> Tensor:
    """`[E, K, classes]`, for each of `sources` with each of its `targets` `[E, K]` among `nodes`.

    A pair's hidden state sums its two ends and the rows `features` `[E, K, F]` of `table`.
    """
    pairs = F.embedding(targets, nodes)
    bags = F.embedding_bag(features.flatten(0, 1), table, mode="sum").view(pairs.shape)
    return F.linear(F.relu(pairs + bags + sources[:, None]), weight, bias)
