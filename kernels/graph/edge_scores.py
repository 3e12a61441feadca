"""A score for each edge and head from the rows of its two ends, with no row for the edge itself.

The gradient walks each node's edges as `gather` does, once by target and once by source.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import cdiv, launch
from .._tiles import (
    BY_SOURCE,
    EDGE_ID,
    SOURCE,
    TARGET,
    edge_bounds,
    edge_field,
    load_rows,
    load_vector,
    store_rows,
    within,
)
from .gather import row_tile

STEP = tl.constexpr(2)


@triton.jit
def _rows(table, row, count, head, columns, HEADS: tl.constexpr, WIDTH: tl.constexpr):
    """One head of some rows of `[count, HEADS, WIDTH]`, in float32."""
    starts = (row * HEADS + head) * WIDTH
    return load_rows(table, starts, within(row, count), columns, WIDTH).to(tl.float32)


@triton.jit(do_not_specialize=["num_sources", "num_targets", "num_edges"])
def edge_scores_kernel(
    sources,
    targets,
    edge_values,
    vector,
    scores,
    edges,
    num_sources,
    num_targets,
    num_edges,
    negative_slope,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    position = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    head = tl.program_id(1)
    inside = position < num_edges
    edge = edge_field(edges, num_edges, EDGE_ID, position, inside)
    source = edge_field(edges, num_edges, SOURCE, position, inside)
    target = edge_field(edges, num_edges, TARGET, position, inside)
    total = tl.full([ROWS], 0, tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        key = _rows(sources, source, num_sources, head, columns, HEADS, WIDTH)
        query = _rows(targets, target, num_targets, head, columns, HEADS, WIDTH)
        if edge_values is not None:
            key += _rows(edge_values, edge, num_edges, head, columns, HEADS, WIDTH)
        if vector is None:
            total += tl.sum(key * query, 1)
        else:
            both = key + query
            factor = load_vector(vector + head * WIDTH, columns, WIDTH)[None, :]
            total += tl.sum(tl.where(both > 0, both, both * negative_slope) * factor, 1)
    tl.store(scores + edge * HEADS + head, total, within(edge, num_edges))


@triton.jit(do_not_specialize=["num_nodes", "num_others", "num_edges"])
def edge_scores_backward_kernel(
    grad_scores,
    nodes,
    others,
    edge_values,
    vector,
    grad_nodes,
    grad_edges,
    vector_partials,
    offsets,
    edges,
    num_nodes,
    num_others,
    num_edges,
    negative_slope,
    BY_TARGET: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """The gradient of `nodes`, one end of the edges, and any of the optional outputs."""
    program = tl.program_id(0).to(tl.int64)
    node = program * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    head = tl.program_id(2)
    start, stop = edge_bounds(offsets, node, node < num_nodes, num_edges)
    own = _rows(nodes, node, num_nodes, head, columns, HEADS, WIDTH)
    factor = own if vector is None else load_vector(vector + head * WIDTH, columns, WIDTH)[None, :]

    total = tl.full([ROWS, COLUMNS], 0, tl.float32)
    weighted = tl.full([ROWS, COLUMNS], 0, tl.float32)
    for done in range(0, tl.max(stop - start, 0), STEP):
        for step in tl.static_range(STEP):
            position = start + done + step
            live = position < stop
            if BY_TARGET:
                end = edge_field(edges, num_edges, SOURCE, position, live)
            else:
                position = edge_field(edges, num_edges, BY_SOURCE, position, live)
                end = edge_field(edges, num_edges, TARGET, position, live)
            edge = edge_field(edges, num_edges, EDGE_ID, position, live)
            live, entry = within(edge, num_edges), edge * HEADS + head
            passed = tl.load(grad_scores + entry, live, 0.0)[:, None]
            other = _rows(others, end, num_others, head, columns, HEADS, WIDTH)
            key = other if BY_TARGET else own
            if edge_values is not None:
                key += _rows(edge_values, edge, num_edges, head, columns, HEADS, WIDTH)
            if vector is None:
                total += passed * (key if BY_TARGET else other)
            else:
                both = key + (own if BY_TARGET else other)
                passed = tl.where(both > 0, passed, passed * negative_slope)
                total += passed
                weighted += tl.where(live[:, None], passed * both, 0.0)
            if grad_edges is not None:
                store_rows(grad_edges, entry * WIDTH, live, columns, WIDTH, passed * factor)
    if vector is not None:
        total *= factor
    store_rows(grad_nodes, (node * HEADS + head) * WIDTH, node < num_nodes, columns, WIDTH, total)
    if vector_partials is not None:
        place = (program * HEADS + head) * WIDTH + columns
        tl.store(vector_partials + place, tl.sum(weighted, 0), columns < WIDTH)


@entry_point
def edge_scores(
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> Tensor:
    num_edges, (_, heads, width) = edges.shape[1], sources.shape
    scores = wide_empty(sources, num_edges, heads)
    rows, columns, _ = row_tile(scores, width)
    launch(
        edge_scores_kernel,
        (cdiv(num_edges, rows), heads),
        sources=sources,
        targets=targets,
        edge_values=edge_values,
        vector=vector,
        scores=scores,
        edges=edges,
        num_sources=len(sources),
        num_targets=len(targets),
        num_edges=num_edges,
        negative_slope=negative_slope,
        HEADS=heads,
        WIDTH=width,
        ROWS=rows,
        COLUMNS=columns,
    )
    return scores


@entry_point
def edge_scores_backward(
    grad_scores: Tensor,
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> tuple[Tensor, ...]:
    _, heads, width = sources.shape
    rows, columns, across = row_tile(grad_scores, width)
    grad_edges = sources.new_empty(0 if edge_values is None else len(edge_values), heads, width)
    partials = wide_empty(sources, cdiv(len(targets), rows), 0 if vector is None else heads, width)

    def gradient(nodes: Tensor, others: Tensor, by_target: bool) -> Tensor:
        grad_nodes = torch.empty_like(nodes)
        launch(
            edge_scores_backward_kernel,
            (cdiv(len(nodes), rows), across, heads),
            grad_scores=grad_scores,
            nodes=nodes,
            others=others,
            edge_values=edge_values,
            vector=vector,
            grad_nodes=grad_nodes,
            grad_edges=grad_edges if by_target and edge_values is not None else None,
            vector_partials=partials if by_target and vector is not None else None,
            offsets=target_offsets if by_target else source_offsets,
            edges=edges,
            num_nodes=len(nodes),
            num_others=len(others),
            num_edges=edges.shape[1],
            negative_slope=negative_slope,
            BY_TARGET=by_target,
            HEADS=heads,
            WIDTH=width,
            ROWS=rows,
            COLUMNS=columns,
        )
        return grad_nodes

    of_ends = gradient(sources, targets, False), gradient(targets, sources, True)
    return *of_ends, grad_edges, partials.sum(0).to(sources.dtype)
