"""How each kernel's gradient comes from its backward kernel. All backends share these rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

Gradients = tuple[Tensor | None, ...]
_NO_GRAPH_GRADIENTS = (None,) * 4


class Rule(NamedTuple):
    """`save(ctx, inputs, output)`, and `gradients(backward_kernel, ctx, *output_gradients)`."""

    save: Callable[[Any, tuple[Any, ...], Any], None]
    gradients: Callable[..., Gradients]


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
    grad_scores, grad_values = kernel(grad, values, _depending_on(weights, scores), *graph)
    return grad_scores, grad_values, *_NO_GRAPH_GRADIENTS


def _depending_on(saved: Tensor, source: Tensor) -> Tensor:
    """Tie a saved result to its source, so that a second derivative raises instead of being 0."""
    if torch.is_grad_enabled() and source.requires_grad:
        return saved + 0 * source.flatten()[:0].sum()
    return saved


def _save_source_attention(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output, *inputs)


def _source_attention(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    return *kernel(grad, *ctx.saved_tensors), *_NO_GRAPH_GRADIENTS


def _save_graph_conv(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, relu = inputs
    ctx.save_for_backward(output if relu else None, *tensors)


def _graph_conv(kernel: Any, ctx: Any, grad: Tensor) -> Gradients:
    gradients = kernel(grad, *ctx.saved_tensors)
    return _where_needed(ctx, (*gradients, *_NO_GRAPH_GRADIENTS, None))


def _save_pooling(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    result, weights, keys = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(keys)
    ctx.result_shape = result.shape
    ctx.save_for_backward(weights, keys, *inputs[:-1])


def _pooling(kernel: Any, ctx: Any, grad: Tensor | None, grad_weights: Any, _: None) -> Gradients:
    weights, keys, *inputs = ctx.saved_tensors
    if grad is None:
        grad = keys.new_zeros(ctx.result_shape)
    grad_h, *grad_parameters = kernel(grad, grad_weights, weights, keys, *inputs)
    gradients = (grad_h, None, *grad_parameters)
    return _where_needed(ctx, gradients + (None,) * (len(inputs) + 1 - len(gradients)))


def _save_bilstm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    table, rows, offsets, weight_hh, _ = inputs
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*output[1:])
    ctx.table_rows = table.shape[0]
    ctx.save_for_backward(*output, rows, offsets, weight_hh)


def _bilstm(kernel: Any, ctx: Any, grad: Tensor | None, *_: None) -> Gradients:
    if grad is None:
        return (None,) * 5
    grad_table, grad_weight = kernel(grad, *ctx.saved_tensors, ctx.table_rows)
    return grad_table, None, None, grad_weight, None


def _where_needed(ctx: Any, gradients: Gradients) -> Gradients:
    """Autograd refuses a gradient for an optional input that was absent."""
    pairs = zip(gradients, ctx.needs_input_grad, strict=True)
    return tuple(gradient if needed else None for gradient, needed in pairs)


RULES = {
    "edge_softmax": Rule(_save_edge_softmax, _edge_softmax),
    "edge_softmax_aggregate": Rule(_save_aggregate, _aggregate),
    "source_attention": Rule(_save_source_attention, _source_attention),
    "graph_conv": Rule(_save_graph_conv, _graph_conv),
    "attention_pool": Rule(_save_pooling, _pooling),
    "position_attention_logits": Rule(_save_pooling, _pooling),
    "bilstm": Rule(_save_bilstm, _bilstm),
}
