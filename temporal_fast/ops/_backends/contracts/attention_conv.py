"""`source_attention` and `graph_conv` in one Triton call, which saves launches."""

from typing import Any

import torch
from torch import Tensor

from .family import Family, Gradients, Rule, like, wide

FAMILY = Family()
_ATTENTION_AND_GRAPH = (
    "Tensor attn_weight, Tensor attn_vector, "
    "Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets"
)


@FAMILY.kernel(
    "Tensor x, Tensor weight, Tensor bias, Tensor self_weight, Tensor self_bias, "
    f"{_ATTENTION_AND_GRAPH}, bool relu",
    4,
)
def attention_conv(*arguments: Any) -> tuple[Tensor, ...]:
    """x [N, I] and the parameters of `nn.ATGCNConv` -> [targets, O], and three for the gradient.

    Those are the wide scores [N, 2], and by slot the softmax's wide shift and scale [S, 2] and the
    weighted mean of the sources [S, I]. Slots past the last segment are left unwritten.
    """
    x, weight, _, _, _, _, _, edges, target_offsets = arguments[:9]
    targets = target_offsets.shape[0] - 1
    slots = torch.sym_min(edges.shape[1], targets * (weight.shape[0] + 1))
    saved = wide(x, x.shape[0], 2), wide(x, slots, 2), x.new_empty(slots, x.shape[1])
    return x.new_empty(targets, weight.shape[2]), *saved


@FAMILY.kernel(
    "Tensor grad_out, Tensor? relu_out, Tensor scores, Tensor softmaxes, Tensor sums, "
    f"Tensor x, Tensor weight, Tensor self_weight, {_ATTENTION_AND_GRAPH}",
    5,
)
def attention_conv_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of x, the weights, the biases, attn_weight and attn_vector.

    The self loop's are the last of the weights' and of the biases'.
    """
    x, weight, _, attn_weight, attn_vector = arguments[5:10]
    labels, in_width, out_width = weight.shape
    types = labels + 1
    by_type = x.new_empty(types, in_width, out_width), x.new_empty(types, out_width)
    return *like(x), *by_type, *like(attn_weight, attn_vector)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, _, self_weight, _, *attention_and_graph, relu = inputs
    out, *saved = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*saved)
    ctx.save_for_backward(
        out if relu else None, *saved, x, weight, self_weight, *attention_and_graph
    )


def _gradients(kernel: Any, ctx: Any, grad: Tensor | None, *_: None) -> Gradients:
    of_graph_and_relu = (None,) * 5
    if grad is None:
        return (None,) * 7 + of_graph_and_relu
    grad_x, weights, biases, *attention = kernel(grad, *ctx.saved_tensors)
    return (
        grad_x,
        weights[:-1],
        biases[:-1],
        weights[-1],
        biases[-1],
        *attention,
        *of_graph_and_relu,
    )


FAMILY.rules.update(attention_conv=Rule(_save, _gradients))
