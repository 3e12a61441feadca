"""Weighted sums of rows along edges, and their gradients.

A program owns ROWS output rows and walks their edges side by side, so no two programs write one
element and the order of every sum is fixed. STEP edges are unrolled, so that their loads overlap.
"""

import triton
import triton.language as tl
from torch import Tensor

from .._launch import cdiv, launch, padded
from .._tiles import (
    BY_SOURCE,
    EDGE_ID,
    SEGMENT_STOP,
    SLOT,
    SLOT_START,
    SOURCE,
    TARGET,
    TYPE,
    clamp,
    edge_bounds,
    edge_field,
    first_across,
    load_rows,
    store_rows,
    within,
)

STEP = tl.constexpr(4)
LOOKAHEAD = tl.constexpr(16)


@triton.jit(do_not_specialize=["table_rows", "num_rows", "num_edges"])
def gather_kernel(
    table,
    weights,
    out,
    masses,
    target_offsets,
    edges,
    table_rows,
    num_rows,
    num_edges,
    READ: tl.constexpr,
    TYPES: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    head = tl.program_id(2)
    owned = row < num_rows
    if target_offsets is None:
        start = edge_field(edges, num_edges, SLOT_START, row, owned)
        owned = start >= 0
        stop = clamp(edge_field(edges, num_edges, SEGMENT_STOP, start, owned), num_edges)
        start = clamp(start, num_edges)
    else:
        start, stop = edge_bounds(target_offsets, row, owned, num_edges)

    total = tl.full([ROWS, COLUMNS], 0, tl.float32)
    mass = tl.full([ROWS], 0, tl.float32)
    for done in range(0, tl.max(stop - start, 0), STEP):
        for step in tl.static_range(STEP):
            position = start + done + step
            live = position < stop
            read = edge_field(edges, num_edges, READ, position, live)
            if TYPES > 1:
                read = read * TYPES + edge_field(edges, num_edges, TYPE, position, live)
            starts = (read * HEADS + head) * WIDTH
            values = load_rows(table, starts, within(read, table_rows), columns, WIDTH)
            if weights is None:
                total += values.to(tl.float32)
                mass += live.to(tl.float32)
            else:
                edge = edge_field(edges, num_edges, EDGE_ID, position, live)
                weight = tl.load(weights + edge * HEADS + head, within(edge, num_edges), 0.0)
                total += weight[:, None] * values.to(tl.float32)
                mass += weight
    store_rows(out, (row * HEADS + head) * WIDTH, owned, columns, WIDTH, total)
    if masses is not None:
        tl.store(masses + row, mass, first_across(owned))


@triton.jit
def _pair(edges, num_edges, entry, live, TYPES: tl.constexpr):
    """The (source, type) of an entry of BY_SOURCE as one number; negative if there is none."""
    position = edge_field(edges, num_edges, BY_SOURCE, entry, live)
    source = edge_field(edges, num_edges, SOURCE, position, position >= 0)
    return source * TYPES + edge_field(edges, num_edges, TYPE, position, position >= 0)


@triton.jit
def _runs(edges, num_edges, entry, TYPES: tl.constexpr):
    """Each entry's pair, whether it is the pair's first, and if so where the pair's run stops."""
    pair = _pair(edges, num_edges, entry, entry >= 0, TYPES)
    leads = (pair >= 0) & (pair != _pair(edges, num_edges, entry - 1, entry > 0, TYPES))
    stop = entry + leads.to(tl.int64)
    running = leads
    while tl.max(running.to(tl.int32), 0) > 0:
        ahead = stop[None, :] + tl.arange(0, LOOKAHEAD)[:, None]
        same = _pair(edges, num_edges, ahead, running[None, :], TYPES) == pair[None, :]
        count = tl.sum((same & running[None, :]).to(tl.int32), 0)
        stop += count
        running = count == LOOKAHEAD
    return pair, leads, stop


@triton.jit(do_not_specialize=["table_rows", "num_rows", "num_edges"])
def gather_backward_kernel(
    grad_out,
    grad_masses,
    table,
    weights,
    grad_table,
    grad_weights,
    source_offsets,
    edges,
    table_rows,
    num_rows,
    num_edges,
    READ: tl.constexpr,
    TYPES: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    block = tl.program_id(1)
    columns = block * COLUMNS + tl.arange(0, COLUMNS)
    head = tl.program_id(2)
    if TYPES > 1:
        start = row
        row, leads, stop = _runs(edges, num_edges, start, TYPES)
        owned = leads & (row < table_rows)
    else:
        owned = row < table_rows
        start, stop = edge_bounds(source_offsets, row, owned, num_edges)
    starts = (row * HEADS + head) * WIDTH
    if weights is not None:
        values = load_rows(table, starts, owned, columns, WIDTH).to(tl.float32)
        grad_weights += block.to(tl.int64) * num_edges * HEADS

    total = tl.full([ROWS, COLUMNS], 0, tl.float32)
    for done in range(0, tl.max(stop - start, 0), STEP):
        pending = ()  # a store between the steps would keep their loads apart
        for step in tl.static_range(STEP):
            live = start + done + step < stop
            position = edge_field(edges, num_edges, BY_SOURCE, start + done + step, live)
            read = edge_field(edges, num_edges, READ, position, live)
            live = within(read, num_rows)
            grads = load_rows(grad_out, (read * HEADS + head) * WIDTH, live, columns, WIDTH)
            if weights is None:
                total += grads.to(tl.float32)
            else:
                edge = edge_field(edges, num_edges, EDGE_ID, position, live)
                live, edge = within(edge, num_edges), edge * HEADS + head
                total += tl.load(weights + edge, live, 0.0)[:, None] * grads.to(tl.float32)
                grad_weight = tl.sum(grads.to(tl.float32) * values, 1)
                if grad_masses is not None:
                    grad_weight += tl.load(grad_masses + read, first_across(live), 0.0)
                pending += ((edge, grad_weight, live),)
        if weights is not None:
            for step in tl.static_range(STEP):
                tl.store(grad_weights + pending[step][0], pending[step][1], pending[step][2])
    store_rows(grad_table, starts, owned, columns, WIDTH, total)


def row_tile(like: Tensor, width: int) -> tuple[int, int, int]:
    """The rows and columns of a tile of 16 bytes a thread, and the tiles across a row."""
    columns = min(padded(width), 128)
    rows = min(2048 // like.element_size() // columns, 64)
    return rows, columns, max(cdiv(width, columns), 1)


def gather(
    table: Tensor,
    weights: Tensor | None,
    edges: Tensor,
    num_rows: int,
    target_offsets: Tensor | None = None,
    masses: Tensor | None = None,
    per_edge: bool = False,
) -> Tensor:
    """Sum `weight * table[source, type]`, `[N, types or 1, H, D]`, into `[num_rows, H, D]`.

    The rows are targets if their offsets are given, and otherwise slots, of which unused ones are
    left unwritten. `masses` receives each row's total weight. If `per_edge`, the table has a row
    for each edge instead of each source.
    """
    _, types, heads, width = table.shape
    out = table.new_empty(num_rows, heads, width)
    rows, columns, across = row_tile(table, width)
    launch(
        gather_kernel,
        (cdiv(num_rows, rows), across, heads),
        table=table,
        weights=weights,
        out=out,
        masses=masses,
        target_offsets=target_offsets,
        edges=edges,
        table_rows=len(table) * types,
        num_rows=num_rows,
        num_edges=edges.shape[1],
        READ=(EDGE_ID if per_edge else SOURCE).value,
        TYPES=types,
        HEADS=heads,
        WIDTH=width,
        ROWS=rows,
        COLUMNS=columns,
    )
    return out


def gather_backward(
    grad_out: Tensor,
    table: Tensor,
    weights: Tensor | None,
    edges: Tensor,
    source_offsets: Tensor,
    per_segment: bool = False,
    grad_masses: Tensor | None = None,
    per_edge: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The gradients of `gather`'s table and weights.

    `grad_out` has a row for each target, unless it has one `per_segment` or `per_edge`.
    """
    read = SLOT if per_segment else TARGET
    if per_edge:
        read = EDGE_ID
    num_sources, types, heads, width = table.shape
    rows, columns, across = row_tile(table, width)
    # With several types most (source, type) pairs have no edge, so programs follow the edges.
    starts = edges.shape[1] if types > 1 else num_sources
    grad_table = table.new_zeros(table.shape) if types > 1 else table.new_empty(table.shape)
    partials = None if weights is None else weights.new_zeros(across, *weights.shape)
    launch(
        gather_backward_kernel,
        (cdiv(starts, rows), across, heads),
        grad_out=grad_out,
        grad_masses=grad_masses,
        table=table,
        weights=weights,
        grad_table=grad_table,
        grad_weights=partials,
        source_offsets=source_offsets,
        edges=edges,
        table_rows=num_sources * types,
        num_rows=len(grad_out),
        num_edges=edges.shape[1],
        READ=read.value,
        TYPES=types,
        HEADS=heads,
        WIDTH=width,
        ROWS=rows,
        COLUMNS=columns,
        maxnreg=96,  # left alone, ptxas spills
    )
    if partials is None:
        return grad_table, None
    return grad_table, partials[0] if across == 1 else partials.sum(0)
