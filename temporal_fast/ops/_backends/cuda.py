"""The CUDA C++ backend: the kernels of `csrc/cuda`, with cuBLAS for the large products.

Each function keeps the contract of its namesake in `contracts`.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

from ..._kernel_support.checks import assert_range
from ..._kernel_support.gpu import (
    classifier_gradients,
    entry_point,
    pooled_gradient,
    requested_keys,
    wide_product,
)

_WARPS = torch.ops.temporal_fast_warps


@entry_point
def edge_softmax_aggregate(scores: Tensor, values: Tensor, *graph: Tensor) -> tuple[Tensor, ...]:
    return _WARPS.aggregate(scores.float(), values, *graph[:3])


@entry_point
def edge_softmax_aggregate_backward(
    grad_out: Tensor, values: Tensor, weights: Tensor, *graph: Tensor
) -> tuple[Tensor, ...]:
    return _WARPS.aggregate_backward(grad_out, values, weights, *graph[:3])


@entry_point
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    mask: Tensor | None,
    save_keys: bool,
) -> tuple[Tensor, ...]:
    if positions is not None:
        assert_range("positions", positions, out_weight.shape[1] - len(queries) * h.shape[2])
    projected = linear(h, key_weight, key_bias)
    logits, weights = _WARPS.head(h, projected, queries, out_weight, out_bias, mask, positions)
    keys = requested_keys(h.flatten(0, 1), key_weight, key_bias, save_keys)
    return logits.to(h.dtype), weights, keys


@entry_point
def position_attention_logits_backward(
    grad_logits: Tensor,
    grad_weights: Tensor | None,
    weights: Tensor,
    keys: Tensor,
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    mask: Tensor | None,
) -> tuple[Tensor, ...]:
    tokens = h.flatten(0, 1)
    if len(keys) != len(tokens):
        keys = requested_keys(tokens, key_weight, key_bias, True)
    grad_pooled = pooled_gradient(grad_logits, mask, out_weight, len(queries) * h.shape[2])
    grad_h, grad_projected, grad_scores, pooled = _WARPS.head_backward(
        grad_pooled, grad_weights, weights, h, keys, queries
    )
    return (
        grad_h.addmm_(grad_projected, key_weight).view(h.shape),
        wide_product(grad_projected.T, tokens).to(h.dtype),
        grad_projected.sum(0),
        wide_product(grad_scores.to(h.dtype).T, keys).to(h.dtype),
        *classifier_gradients(grad_logits, pooled, positions, mask, out_weight),
    )
