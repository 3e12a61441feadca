"""`source_attention` and `graph_conv` in one C++ call, which needs fewer products than the two."""

from typing import Any

import torch
from torch import Tensor

from . import graph_gradients as plain
from .family import Family, Gradients, Rule, like

FAMILY = Family()
_INPUTS = (
    "Tensor x, Tensor weight, Tensor bias, Tensor attn_weight, Tensor attn_vector, "
    "Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets"
)


@FAMILY.kernel(f"{_INPUTS}, bool relu, bool save_keys", 3)
def atgcn_conv(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the result, the edges' weights, and keys. Rows past the last key are left unwritten."""
    x, weight, _, attn_weight, _, edges, target_offsets, *_, save_keys = arguments
    keys = torch.sym_min(2 * x.shape[0], edges.shape[1]) if save_keys else 0
    out = x.new_empty(target_offsets.shape[0] - 1, weight.shape[2])
    return out, x.new_empty(edges.shape[1]), x.new_empty(keys, attn_weight.shape[2])


@FAMILY.kernel(f"Tensor grad_out, Tensor? relu_out, Tensor edge_weights, Tensor keys, {_INPUTS}", 5)
def atgcn_conv_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of x and of the four parameters."""
    return like(*arguments[4:9])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, relu, _ = inputs
    out, *saved = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*saved)
    ctx.save_for_backward(out if relu else None, *saved, *tensors)


def _gradients(kernel: Any, ctx: Any, grad: Tensor | None, *_: None) -> Gradients:
    gradients = (None,) * 5 if grad is None else kernel(grad, *ctx.saved_tensors)
    return *gradients, *(None,) * 6


FAMILY.rules.update(atgcn_conv=Rule(_save, _gradients, plain.atgcn_conv))
