"""The graph ops. `_kernel_support/edge_layout.py` describes the four tensors of a graph.

Values per edge are in the caller's edge order, and are zero for padding edges.
"""

from typing import Any

import torch
from torch import Tensor

from . import graph_gradients as plain
from .family import Family, Gradients, Rule, like, where_needed, wide

FAMILY = Family()
_GRAPH = "Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets"
_NO_GRAPH_GRADIENTS = (None,) * 4


@FAMILY.kernel(f"Tensor scores, {_GRAPH}", 1)
def edge_softmax(scores: Tensor, *graph: Tensor) -> Tensor:
    """scores [E, H] -> weights [E, H]."""
    return scores.new_empty(scores.shape)


@FAMILY.kernel(f"Tensor grad_weights, Tensor weights, {_GRAPH}", 1)
def edge_softmax_backward(grad_weights: Tensor, weights: Tensor, *graph: Tensor) -> Tensor:
    """-> the gradient of scores."""
    return weights.new_empty(weights.shape)


@FAMILY.kernel(f"Tensor scores, Tensor values, {_GRAPH}", 2)
def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, edges: Tensor, target_offsets: Tensor, *rest: Tensor
) -> tuple[Tensor, ...]:
    """scores [E, H], wide or not; values [N, L, H, D] -> [targets, H, D], wide weights [E, H]."""
    out = values.new_empty(target_offsets.shape[0] - 1, *values.shape[2:])
    return out, wide(values, *scores.shape)


@FAMILY.kernel(f"Tensor grad_out, Tensor values, Tensor weights, {_GRAPH}", 2)
def edge_softmax_aggregate_backward(
    grad_out: Tensor, values: Tensor, weights: Tensor, *graph: Tensor
) -> tuple[Tensor, ...]:
    """-> the gradients of scores (wide) and values."""
    return like(weights, values)


@FAMILY.kernel(f"Tensor weights, Tensor values, {_GRAPH}, bool per_edge", 1)
def edge_aggregate(
    weights: Tensor, values: Tensor, edges: Tensor, target_offsets: Tensor, *rest: Any
) -> Tensor:
    """wide weights [E, H], values [N, L, H, D] or if per_edge [E, 1, H, D] -> [targets, H, D]."""
    return values.new_empty(target_offsets.shape[0] - 1, *values.shape[2:])


@FAMILY.kernel(f"Tensor grad_out, Tensor weights, Tensor values, {_GRAPH}, bool per_edge", 2)
def edge_aggregate_backward(
    grad_out: Tensor, weights: Tensor, values: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    """-> the gradients of weights (wide) and values."""
    return like(weights, values)


@FAMILY.kernel("Tensor weights, Tensor seed, float p", 1)
def edge_dropout(weights: Tensor, seed: Tensor, p: float) -> Tensor:
    """weights [E, H], seed [1] -> [E, H]."""
    return weights.new_empty(weights.shape)


@FAMILY.kernel("Tensor grad_out, Tensor seed, float p", 1)
def edge_dropout_backward(grad_out: Tensor, seed: Tensor, p: float) -> Tensor:
    """-> the gradient of weights."""
    return grad_out.new_empty(grad_out.shape)


@FAMILY.kernel("Tensor scores, Tensor index, SymInt num_groups", 1)
def softmax(scores: Tensor, index: Tensor, num_groups: int) -> Tensor:
    """scores [E, H], index [E] -> weights [E, H]. A negative num_groups sets no limit."""
    return scores.new_empty(scores.shape)


@FAMILY.kernel("Tensor grad_weights, Tensor weights, Tensor index, SymInt num_groups", 1)
def softmax_backward(grad_weights: Tensor, weights: Tensor, *rest: Any) -> Tensor:
    """-> the gradient of scores."""
    return weights.new_empty(weights.shape)


_ADDITIVE = (
    f"Tensor source_scores, Tensor target_scores, Tensor? edge_scores, {_GRAPH}, "
    "float negative_slope"
)


@FAMILY.kernel(_ADDITIVE, 1)
def additive_attention(
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edges: Tensor,
    *rest: Any,
) -> Tensor:
    """Scores [sources, H], [targets, H] and [E, H] -> wide weights [E, H]."""
    return wide(source_scores, edges.shape[1], source_scores.shape[1])


@FAMILY.kernel(f"Tensor grad_weights, Tensor weights, {_ADDITIVE}", 3)
def additive_attention_backward(
    grad_weights: Tensor,
    weights: Tensor,
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    """grad_weights and weights are wide -> the three scores' gradients; [0, H] for no scores."""
    num_edges = 0 if edge_scores is None else edge_scores.shape[0]
    return *like(source_scores, target_scores), source_scores.new_empty(num_edges, weights.shape[1])


_SCORES = (
    f"Tensor sources, Tensor targets, Tensor? edge_values, Tensor? vector, {_GRAPH}, "
    "float negative_slope"
)


@FAMILY.kernel(_SCORES, 1)
def edge_scores(
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    edges: Tensor,
    *rest: Any,
) -> Tensor:
    """Rows [sources, H, D], [targets, H, D] and [E, H, D]; vector [H, D] -> wide scores [E, H]."""
    return wide(sources, edges.shape[1], sources.shape[1])


@FAMILY.kernel(f"Tensor grad_scores, {_SCORES}", 4)
def edge_scores_backward(
    grad_scores: Tensor,
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    """grad_scores is wide -> the four gradients; that of an absent input has no rows."""
    _, heads, width = sources.shape
    of_edges = sources.new_empty(0 if edge_values is None else edge_values.shape[0], heads, width)
    of_vector = sources.new_empty(0 if vector is None else heads, width)
    return *like(sources, targets), of_edges, of_vector


@FAMILY.kernel(f"Tensor x, Tensor attn_weight, Tensor attn_vector, {_GRAPH}", 1)
def source_attention(
    x: Tensor, attn_weight: Tensor, attn_vector: Tensor, edges: Tensor, *rest: Tensor
) -> Tensor:
    """x [N, I], attn_weight [2, I, F], attn_vector [2, F] -> wide weights [E].

    The graph has 2L + 1 types. Those below L take direction 0, and the rest direction 1.
    """
    return wide(x, edges.shape[1])


@FAMILY.kernel(
    "Tensor grad_weights, Tensor weights, Tensor x, Tensor attn_weight, Tensor attn_vector, "
    + _GRAPH,
    3,
)
def source_attention_backward(
    grad_weights: Tensor,
    weights: Tensor,
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    *graph: Tensor,
) -> tuple[Tensor, ...]:
    """grad_weights and weights are wide -> the gradients of x, attn_weight and attn_vector."""
    return like(x, attn_weight, attn_vector)


_CONV = f"Tensor x, Tensor weight, Tensor bias, Tensor? edge_weights, {_GRAPH}"


@FAMILY.kernel(f"{_CONV}, bool relu", 1)
def graph_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    *rest: Any,
) -> Tensor:
    """x [N, I], weight [L, I, O], bias [L, O], wide edge_weights [E] -> [targets, O]."""
    return x.new_empty(target_offsets.shape[0] - 1, weight.shape[2])


@FAMILY.kernel(f"Tensor grad_out, Tensor? relu_out, {_CONV}, bool edge_gradients", 4)
def graph_conv_backward(
    grad_out: Tensor,
    relu_out: Tensor | None,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    """-> the gradients of x, weight, bias and edge_weights (wide).

    `relu_out` is the forward result, given only if ReLU was applied. The last gradient is [0]
    without edge weights, or without `edge_gradients`.
    """
    *_, edge_gradients = rest
    num_edges = edge_weights.shape[0] if edge_weights is not None and edge_gradients else 0
    return *like(x, weight, bias), wide(x, num_edges)


def _save_edge_softmax(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output, *inputs[1:])


def _edge_softmax(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    return kernel(grad, *ctx.saved_tensors), *_NO_GRAPH_GRADIENTS


def _save_aggregate(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(inputs[0], inputs[1], output[1], *inputs[2:])


def _aggregate(kernel: Any, ctx: Any, grad: Tensor | None, _: None) -> Gradients:
    if grad is None:
        return (None,) * 6
    scores, values, weights, *graph = ctx.saved_tensors
    if torch.is_grad_enabled() and scores.requires_grad:
        # A second derivative may follow, and the saved weights do not lead back to the scores.
        recomputed = plain.edge_weights(scores, graph[0])
        weights = weights + (recomputed - recomputed.detach())
    grad_scores, grad_values = kernel(grad, values, weights, *graph)
    return grad_scores, grad_values, *_NO_GRAPH_GRADIENTS


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.setting = inputs
    ctx.save_for_backward(*tensors)


def _edge_aggregate(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    return *kernel(grad, *ctx.saved_tensors, ctx.setting), *_NO_GRAPH_GRADIENTS, None


def _save_dropout(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, seed, ctx.setting = inputs
    ctx.save_for_backward(seed)


def _save_softmax(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, index, ctx.setting = inputs
    ctx.save_for_backward(output, index)


def _of_first_input(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    return kernel(grad, *ctx.saved_tensors, ctx.setting), None, None


def _save_additive_attention(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.setting = inputs
    ctx.save_for_backward(output, *tensors)


def _of_optional_inputs(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    gradients = kernel(grad, *ctx.saved_tensors, ctx.setting)
    return where_needed(ctx, (*gradients, *_NO_GRAPH_GRADIENTS, None))


def _save_source_attention(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output, *inputs)


def _source_attention(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    return *kernel(grad, *ctx.saved_tensors), *_NO_GRAPH_GRADIENTS


def _save_graph_conv(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, relu = inputs
    ctx.save_for_backward(output if relu else None, *tensors)


def _graph_conv(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    _, _, _, edge_gradients, *_ = ctx.needs_input_grad
    gradients = kernel(grad, *ctx.saved_tensors, edge_gradients)
    return where_needed(ctx, (*gradients, *_NO_GRAPH_GRADIENTS, None))


FAMILY.rules.update(
    edge_softmax=Rule(_save_edge_softmax, _edge_softmax, plain.edge_softmax),
    edge_softmax_aggregate=Rule(_save_aggregate, _aggregate, plain.edge_softmax_aggregate),
    edge_aggregate=Rule(_save_inputs, _edge_aggregate, plain.edge_aggregate),
    edge_dropout=Rule(_save_dropout, _of_first_input, plain.edge_dropout),
    softmax=Rule(_save_softmax, _of_first_input, plain.softmax),
    additive_attention=Rule(
        _save_additive_attention, _of_optional_inputs, plain.additive_attention
    ),
    edge_scores=Rule(_save_inputs, _of_optional_inputs, plain.edge_scores),
    source_attention=Rule(_save_source_attention, _source_attention, plain.source_attention),
    graph_conv=Rule(_save_graph_conv, _graph_conv, plain.graph_conv),
)
