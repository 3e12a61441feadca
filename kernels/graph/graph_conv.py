"""Graph convolution that aggregates before it transforms.

Sources are summed into one row a non-empty segment. Slots number the segments by type, so a tile
of slots shares one weight matrix. Each target then adds up its few transformed segments.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import cdiv, launch, multiprocessors, product_tile, uses_tf32
from .._tiles import (
    SEGMENT_STOP,
    SLOT,
    SLOT_START,
    TARGET,
    clamp,
    dot,
    edge_bounds,
    edge_field,
    first_across,
    load_columns,
    load_rows,
    load_vector,
    narrow,
    store_rows,
    within,
)
from .gather import gather, gather_backward, row_tile

SLOTS = tl.constexpr(64)
SLOT_STEP = tl.constexpr(32)
SUM_BLOCK = tl.constexpr(256)


@triton.jit
def _first_slot(type_offsets, capacity, kind, TYPES: tl.constexpr):
    return clamp(tl.load(type_offsets + kind, kind <= TYPES, 0), capacity)


@triton.jit
def _first_tile(type_offsets, capacity, kind, size, TYPES: tl.constexpr):
    """Numbers the tiles of `size` slots without a prefix sum, wasting at most one a type."""
    return _first_slot(type_offsets, capacity, kind, TYPES) // size + kind


@triton.jit
def _own_tile(type_offsets, capacity, size, TYPES: tl.constexpr):
    """This program's type and the bounds of its slots, which may be empty."""
    tile = tl.program_id(0)
    passed = tl.full([32], 0, tl.int64)
    for base in range(1, TYPES, 32):
        later = base + tl.arange(0, 32)
        passed += (later < TYPES) & (
            _first_tile(type_offsets, capacity, later, size, TYPES) <= tile
        )
    kind = tl.sum(passed)
    skipped = tl.maximum(tile - _first_tile(type_offsets, capacity, kind, size, TYPES), 0)
    start = _first_slot(type_offsets, capacity, kind, TYPES) + skipped * size
    stop = _first_slot(type_offsets, capacity, kind + 1, TYPES)
    return kind, start, tl.minimum(start + size, stop)


@triton.jit
def _target_of(edges, num_edges, slot, live, num_targets):
    """A slot exists only if some target does."""
    position = edge_field(edges, num_edges, SLOT_START, slot, live)
    return clamp(edge_field(edges, num_edges, TARGET, position, live), num_targets - 1)


@triton.jit(do_not_specialize=["capacity"])
def transform_kernel(
    sums,
    masses,
    weight,
    bias,
    messages,
    type_offsets,
    capacity,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    kind, start, stop = _own_tile(type_offsets, capacity, SLOTS, TYPES)
    if start < stop:
        slot = start + tl.arange(0, SLOTS)
        live = slot < stop
        columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        total = tl.full([SLOTS, COLUMNS], 0, tl.float32)
        for base in range(0, IN, DEPTH):
            inner = base + tl.arange(0, DEPTH)
            matrix = load_rows(weight, (kind * IN + inner) * OUT, inner < IN, columns, OUT)
            total = dot(load_rows(sums, slot * IN, live, inner, IN), matrix, total, TF32)
        mass = tl.load(masses + slot, live, 0.0)
        total += mass[:, None] * load_vector(bias + kind * OUT, columns, OUT)[None, :]
        tl.debug_barrier()  # messages may overwrite the sums that other threads were reading
        store_rows(messages, slot * OUT, live, columns, OUT, total)


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges"])
def combine_kernel(
    messages,
    out,
    target_offsets,
    edges,
    capacity,
    num_targets,
    num_edges,
    RELU: tl.constexpr,
    OUT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    target = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    owned = target < num_targets
    position, stop = edge_bounds(target_offsets, target, owned, num_edges)
    total = tl.full([ROWS, COLUMNS], 0, tl.float32)
    while tl.max((position < stop).to(tl.int32)) > 0:
        live = position < stop
        slot = edge_field(edges, num_edges, SLOT, position, live)
        following = edge_field(edges, num_edges, SEGMENT_STOP, position, live)
        message = load_rows(messages, slot * OUT, within(slot, capacity), columns, OUT)
        total += message.to(tl.float32)
        position = tl.where(following > position, following, stop)
    if RELU:
        total = tl.where(total < 0, 0.0, total)  # unlike a maximum, this keeps NaN
    store_rows(out, target * OUT, owned, columns, OUT, total)


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges"])
def transform_backward_kernel(
    grad_out,
    weight,
    bias,
    grad_sums,
    grad_masses,
    type_offsets,
    capacity,
    edges,
    num_targets,
    num_edges,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    kind, start, stop = _own_tile(type_offsets, capacity, SLOTS, TYPES)
    if start < stop:
        slot = start + tl.arange(0, SLOTS)
        live = slot < stop
        target = _target_of(edges, num_edges, slot, live, num_targets)
        columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        total = tl.full([SLOTS, COLUMNS], 0, tl.float32)
        grad_mass = tl.full([SLOTS], 0, tl.float32)
        for base in range(0, OUT, DEPTH):
            inner = base + tl.arange(0, DEPTH)
            grad = load_rows(grad_out, target * OUT, live, inner, OUT)
            matrix = load_columns(weight, (kind * IN + columns) * OUT, columns < IN, inner, OUT)
            total = dot(grad, matrix, total, TF32)
            if grad_masses is not None:
                shift = load_vector(bias + kind * OUT, inner, OUT)
                grad_mass += tl.sum(grad.to(tl.float32) * shift[None, :], 1)
        store_rows(grad_sums, slot * IN, live, columns, IN, total)
        if grad_masses is not None:
            tl.store(grad_masses + slot, grad_mass, first_across(live))


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges", "size"])
def weight_partials_kernel(
    grad_out,
    sums,
    masses,
    partials,
    type_offsets,
    capacity,
    edges,
    num_targets,
    num_edges,
    size,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TF32: tl.constexpr,
):
    """One tile of slots' share of its type's gradients: IN rows of weights, then the bias."""
    _, start, stop = _own_tile(type_offsets, capacity, size, TYPES)
    rows = tl.program_id(1).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    grad_weight = tl.full([ROWS, COLUMNS], 0, tl.float32)
    grad_bias = tl.full([SLOT_STEP, COLUMNS], 0, tl.float32)
    for first in range(start, stop, SLOT_STEP):
        slot = first + tl.arange(0, SLOT_STEP).to(tl.int64)
        live = slot < stop
        target = _target_of(edges, num_edges, slot, live, num_targets)
        grad = load_rows(grad_out, target * OUT, live, columns, OUT)
        grad_weight = dot(load_columns(sums, slot * IN, live, rows, IN), grad, grad_weight, TF32)
        grad_bias += tl.load(masses + slot, live, 0.0)[:, None] * grad.to(tl.float32)
    partials += tl.program_id(0).to(tl.int64) * (IN + 1) * OUT
    store_rows(partials, rows * OUT, rows < IN, columns, OUT, grad_weight)
    tl.store(partials + IN * OUT + columns, tl.sum(grad_bias, 0), first_across(columns < OUT))


@triton.jit(do_not_specialize=["capacity", "size"])
def weight_sum_kernel(
    partials,
    grad_weight,
    grad_bias,
    type_offsets,
    capacity,
    size,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
):
    BLOCKS: tl.constexpr = ((IN + 1) * OUT + SUM_BLOCK - 1) // SUM_BLOCK
    program = tl.program_id(0).to(tl.int64)
    kind = program // BLOCKS
    entries = program % BLOCKS * SUM_BLOCK + tl.arange(0, SUM_BLOCK)
    stop = _first_tile(type_offsets, capacity, kind + 1, size, TYPES)
    totals = tl.full([8, SUM_BLOCK], 0, tl.float32)
    for first in range(_first_tile(type_offsets, capacity, kind, size, TYPES), stop, 8):
        tiles = first + tl.arange(0, 8).to(tl.int64)
        totals += load_rows(partials, tiles * (IN + 1) * OUT, tiles < stop, entries, (IN + 1) * OUT)
    total = narrow(tl.sum(totals, 0), grad_weight.dtype.element_ty)
    tl.store(grad_weight + kind * IN * OUT + entries, total, entries < IN * OUT)
    columns = entries - IN * OUT
    tl.store(grad_bias + kind * OUT + columns, total, (columns >= 0) & (columns < OUT))


def _segment_sums(
    x: Tensor, edge_weights: Tensor | None, edges: Tensor, num_pairs: int
) -> tuple[Tensor, Tensor]:
    """Only the device knows the number of segments, so the buffers have room for the most."""
    capacity = min(edges.shape[1], num_pairs)
    masses = wide_empty(x, capacity)
    return gather(x[:, None, None], edge_weights, edges, capacity, masses=masses), masses


@entry_point
def graph_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    relu: bool,
) -> Tensor:
    types, in_width, out_width = weight.shape
    num_targets = len(target_offsets) - 1
    sums, masses = _segment_sums(x, edge_weights, edges, num_targets * types)

    columns, depth = product_tile(x, out_width, in_width)
    in_place = in_width == out_width <= columns  # a row is then read by its writer alone
    messages = sums if in_place else x.new_empty(len(sums), out_width)
    launch(
        transform_kernel,
        (len(sums) // SLOTS.value + types, cdiv(out_width, columns)),
        *(sums, masses, weight, bias, messages, type_offsets, len(sums)),
        *(*weight.shape, columns, depth, uses_tf32(x)),
        num_stages=2,
    )
    del sums

    out = x.new_empty(num_targets, out_width)
    rows, columns, across = row_tile(x, out_width)
    launch(
        combine_kernel,
        (cdiv(num_targets, rows), across),
        *(messages, out, target_offsets, edges, len(messages), num_targets, edges.shape[1]),
        *(relu, out_width, rows, columns),
    )
    return out


def _parameter_gradients(
    grad_out: Tensor, sums: Tensor, masses: Tensor, edges: Tensor, type_offsets: Tensor
) -> tuple[Tensor, Tensor]:
    types, in_width, out_width = len(type_offsets) - 1, sums.shape[2], grad_out.shape[1]
    rows, columns = product_tile(sums, in_width, 0)[0], product_tile(sums, out_width, 0)[0]
    down, across = max(cdiv(in_width, rows), 1), cdiv(out_width, columns)
    wanted_tiles = cdiv(2 * multiprocessors(sums.device), max(down * across, 1))
    size = max(cdiv(len(sums), wanted_tiles), 4 * SLOT_STEP.value)
    partials = wide_empty(sums, len(sums) // size + types, (in_width + 1) * out_width)
    launch(
        weight_partials_kernel,
        (len(partials), down, across),
        *(grad_out, sums, masses, partials, type_offsets, len(sums), edges, len(grad_out)),
        *(edges.shape[1], size, types, in_width, out_width, rows, columns, uses_tf32(sums)),
        num_warps=8,
    )
    grad_weight = sums.new_empty(types, in_width, out_width)
    grad_bias = sums.new_empty(types, out_width)
    grid = (types * cdiv(partials.shape[1], SUM_BLOCK.value),)
    arguments = (partials, grad_weight, grad_bias, type_offsets, len(sums), size)
    launch(weight_sum_kernel, grid, *arguments, *grad_weight.shape)
    return grad_weight, grad_bias


@entry_point
def graph_conv_backward(
    grad_out: Tensor,
    relu_out: Tensor | None,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    edge_gradients: bool = True,
) -> tuple[Tensor, ...]:
    types, in_width, out_width = weight.shape
    if relu_out is not None:
        grad_out = torch.ops.aten.threshold_backward(grad_out, relu_out, 0)
    sums, masses = _segment_sums(x, edge_weights, edges, len(grad_out) * types)
    grad_weight, grad_bias = _parameter_gradients(grad_out, sums, masses, edges, type_offsets)

    # Both buffers have served, and now take their own gradients.
    grad_sums, grad_masses = sums, None if edge_weights is None else masses
    columns, depth = product_tile(x, in_width, out_width)
    launch(
        transform_backward_kernel,
        (len(sums) // SLOTS.value + types, max(cdiv(in_width, columns), 1)),
        *(grad_out, weight, bias, grad_sums, grad_masses, type_offsets, len(sums), edges),
        *(len(grad_out), edges.shape[1], *weight.shape, columns, depth, uses_tf32(x)),
        num_stages=2,
    )
    grad_x, grad_edge_weights = gather_backward(
        grad_sums, x[:, None, None], edge_weights, edges, source_offsets, True, grad_masses
    )
    if grad_edge_weights is None or not edge_gradients:
        grad_edge_weights = wide_empty(x, 0)
    return grad_x.view(x.shape), grad_weight, grad_bias, grad_edge_weights
