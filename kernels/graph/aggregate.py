"""The weighted sum of each target's messages, with given weights or after the edge softmax."""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import cdiv, launch
from .._tiles import EDGE_ID, TARGET, edge_field, load_rows, store_rows, within
from .edge_softmax import normalise, normalise_backward
from .gather import gather, gather_backward, row_tile


@triton.jit(do_not_specialize=["num_targets", "num_edges"])
def edge_values_backward_kernel(
    grad_out,
    weights,
    values,
    grad_weights,
    grad_values,
    edges,
    num_targets,
    num_edges,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    position = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    head = tl.program_id(1)
    edge = edge_field(edges, num_edges, EDGE_ID, position, position < num_edges)
    target = edge_field(edges, num_edges, TARGET, position, position < num_edges)
    live, entry = within(edge, num_edges), edge * HEADS + head
    grad_starts, has_target = (target * HEADS + head) * WIDTH, within(target, num_targets)
    weight = tl.load(weights + entry, live, 0.0)
    grad_weight = tl.full([ROWS], 0, tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        grads = load_rows(grad_out, grad_starts, has_target, columns, WIDTH).to(tl.float32)
        own = load_rows(values, entry * WIDTH, live, columns, WIDTH).to(tl.float32)
        grad_weight += tl.sum(grads * own, 1)
        store_rows(grad_values, entry * WIDTH, live, columns, WIDTH, weight[:, None] * grads)
    tl.store(grad_weights + entry, grad_weight, live)


@entry_point
def edge_aggregate(
    weights: Tensor,
    values: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    per_edge: bool,
) -> Tensor:
    return gather(
        values, weights, edges, len(target_offsets) - 1, target_offsets, per_edge=per_edge
    )


@entry_point
def edge_aggregate_backward(
    grad_out: Tensor,
    weights: Tensor,
    values: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    per_edge: bool,
) -> tuple[Tensor, Tensor]:
    if not per_edge:
        grad_values, grad_weights = gather_backward(
            grad_out, values, weights, edges, source_offsets
        )
        return grad_weights, grad_values
    num_edges, _, heads, width = values.shape
    grad_weights, grad_values = weights.new_empty(weights.shape), values.new_empty(values.shape)
    rows, columns, _ = row_tile(values, width)
    launch(
        edge_values_backward_kernel,
        (cdiv(num_edges, rows), heads),
        grad_out=grad_out,
        weights=weights,
        values=values,
        grad_weights=grad_weights,
        grad_values=grad_values,
        edges=edges,
        num_targets=len(grad_out),
        num_edges=num_edges,
        HEADS=heads,
        WIDTH=width,
        ROWS=rows,
        COLUMNS=columns,
    )
    return grad_weights, grad_values


@entry_point
def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, edges: Tensor, target_offsets: Tensor, *offsets: Tensor
) -> tuple[Tensor, Tensor]:
    weights = normalise(scores, wide_empty(scores, *scores.shape), edges)
    return gather(values, weights, edges, len(target_offsets) - 1, target_offsets), weights


@entry_point
def edge_softmax_aggregate_backward(
    grad_out: Tensor,
    values: Tensor,
    weights: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> tuple[Tensor, Tensor]:
    grad_values, grad_weights = gather_backward(grad_out, values, weights, edges, source_offsets)
    return normalise_backward(grad_weights, weights, edges), grad_values
