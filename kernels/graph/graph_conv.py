"""Graph convolution that aggregates before it transforms.

Sources are summed into one row a non-empty segment. Slots number the segments by type, so a tile
of slots shares one weight matrix. Each target then adds up its few transformed segments.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import INTERPRETING, cdiv, launch, multiprocessors, product_tile, uses_tf32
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
from .._tuning import launch_tuned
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
def own_tile(type_offsets, capacity, size, TYPES: tl.constexpr):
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
def target_of(edges, num_edges, slot, live, num_targets):
    """A slot exists only if some target does."""
    position = edge_field(edges, num_edges, SLOT_START, slot, live)
    return clamp(edge_field(edges, num_edges, TARGET, position, live), num_targets - 1)


@triton.jit
def transformed(
    sums,
    matrix,
    slot,
    live,
    columns,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """`sums[slot] @ matrix[:, columns]`."""
    total = tl.full([slot.shape[0], columns.shape[0]], 0, tl.float32)
    for base in range(0, IN, DEPTH):
        inner = base + tl.arange(0, DEPTH).to(tl.int64)
        block = load_rows(matrix, inner * OUT, inner < IN, columns, OUT)
        total = dot(load_rows(sums, slot * IN, live, inner, IN), block, total, TF32)
    return total


@triton.jit
def output_gradient(grad_out, relu_out, target, live, columns, OUT: tl.constexpr):
    """These targets' gradients; if `relu_out` is given, those from before ReLU."""
    grad = load_rows(grad_out, target * OUT, live, columns, OUT)
    if relu_out is not None:
        cut = load_rows(relu_out, target * OUT, live, columns, OUT).to(tl.float32) <= 0
        grad = narrow(tl.where(cut, 0.0, grad.to(tl.float32)), grad.dtype)
    return grad


@triton.jit(do_not_specialize=["capacity"])
def conv_transform_kernel(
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
    kind, start, stop = own_tile(type_offsets, capacity, SLOTS, TYPES)
    if start < stop:
        slot = start + tl.arange(0, SLOTS)
        live = slot < stop
        columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        total = transformed(
            sums, weight + kind * IN * OUT, slot, live, columns, IN, OUT, DEPTH, TF32
        )
        mass = tl.load(masses + slot, live, 0.0)
        total += mass[:, None] * load_vector(bias + kind * OUT, columns, OUT)[None, :]
        tl.debug_barrier()  # messages may overwrite the sums that other threads were reading
        store_rows(messages, slot * OUT, live, columns, OUT, total)


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges"])
def conv_combine_kernel(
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
def conv_transform_backward_kernel(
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
    kind, start, stop = own_tile(type_offsets, capacity, SLOTS, TYPES)
    if start < stop:
        slot = start + tl.arange(0, SLOTS)
        live = slot < stop
        target = target_of(edges, num_edges, slot, live, num_targets)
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


@triton.jit
def store_weight_partials(
    grad_out,
    relu_out,
    sums,
    masses,
    partials,
    edges,
    num_edges,
    num_targets,
    start,
    stop,
    rows,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    COLUMNS: tl.constexpr,
    TF32: tl.constexpr,
):
    """What these slots add to their type's gradients: IN rows of weights, then the bias.

    Without `masses`, the weights of each segment's edges add up to 1.
    """
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    grad_weight = tl.full([rows.shape[0], COLUMNS], 0, tl.float32)
    grad_bias = tl.full([SLOT_STEP, COLUMNS], 0, tl.float32)
    for first in range(start, stop, SLOT_STEP):
        slot = first + tl.arange(0, SLOT_STEP).to(tl.int64)
        live = slot < stop
        target = target_of(edges, num_edges, slot, live, num_targets)
        grad = output_gradient(grad_out, relu_out, target, live, columns, OUT)
        grad_weight = dot(load_columns(sums, slot * IN, live, rows, IN), grad, grad_weight, TF32)
        if masses is None:
            grad_bias += grad.to(tl.float32)
        else:
            grad_bias += tl.load(masses + slot, live, 0.0)[:, None] * grad.to(tl.float32)
    partials += tl.program_id(0).to(tl.int64) * (IN + 1) * OUT
    store_rows(partials, rows * OUT, rows < IN, columns, OUT, grad_weight)
    tl.store(partials + IN * OUT + columns, tl.sum(grad_bias, 0), first_across(columns < OUT))


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges", "size"])
def conv_weight_partials_kernel(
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
    _, start, stop = own_tile(type_offsets, capacity, size, TYPES)
    rows = tl.program_id(1).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    store_weight_partials(
        grad_out,
        None,
        sums,
        masses,
        partials,
        edges,
        num_edges,
        num_targets,
        start,
        stop,
        rows,
        IN,
        OUT,
        COLUMNS,
        TF32,
    )


@triton.jit(do_not_specialize=["capacity", "size"])
def conv_weight_sum_kernel(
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


def _widened(*tensors: Tensor) -> tuple[bool, list[Tensor]]:
    """Whether products take TF32, and the tensors in the dtype that the kernels work in.

    A hub's sum can pass float16's range where the result does not. TF32 has float16's precision
    and float32's range.
    """
    if tensors[0].dtype != torch.float16:
        return uses_tf32(tensors[0]), list(tensors)
    return not INTERPRETING, [tensor.float() for tensor in tensors]


def _segment_sums(
    x: Tensor, edge_weights: Tensor | None, edges: Tensor, num_pairs: int
) -> tuple[Tensor, Tensor]:
    """Only the device knows the number of segments, so the buffers have room for the most."""
    capacity = min(edges.shape[1], num_pairs)
    masses = wide_empty(x, capacity)
    return gather(x[:, None, None], edge_weights, edges, capacity, masses=masses), masses


def combine(messages: Tensor, edges: Tensor, target_offsets: Tensor, relu: bool) -> Tensor:
    """Adds up each target's messages, which are `[slots, O]` or `[slots, 1, O]`."""
    num_targets, width = target_offsets.shape[0] - 1, messages.shape[-1]
    out = messages.new_empty(num_targets, width)
    rows, columns, across = row_tile(messages, width)
    launch_tuned(
        conv_combine_kernel,
        lambda tiling: (cdiv(num_targets, tiling["ROWS"]), across),
        [{"ROWS": rows}, {"ROWS": 2 * rows}, {"ROWS": rows // 2, "num_warps": 2}],
        [out],
        messages=messages,
        out=out,
        target_offsets=target_offsets,
        edges=edges,
        capacity=messages.shape[0],
        num_targets=num_targets,
        num_edges=edges.shape[1],
        RELU=relu,
        OUT=width,
        COLUMNS=columns,
    )
    return out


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
    num_targets, dtype = len(target_offsets) - 1, x.dtype
    tf32, (x, weight, bias) = _widened(x, weight, bias)
    sums, masses = _segment_sums(x, edge_weights, edges, num_targets * types)
    capacity = sums.shape[0]

    columns, depth = product_tile(x, out_width, in_width)
    in_place = in_width == out_width <= columns  # a row is then read by its writer alone
    messages = sums if in_place else x.new_empty(capacity, out_width)
    launch(
        conv_transform_kernel,
        (capacity // SLOTS.value + types, cdiv(out_width, columns)),
        sums=sums,
        masses=masses,
        weight=weight,
        bias=bias,
        messages=messages,
        type_offsets=type_offsets,
        capacity=capacity,
        TYPES=types,
        IN=in_width,
        OUT=out_width,
        COLUMNS=columns,
        DEPTH=depth,
        TF32=tf32,
        num_stages=2,
    )
    del sums
    return combine(messages, edges, target_offsets, relu).to(dtype)


def weight_partials(sums: Tensor, types: int, out_width: int, blocks: int) -> tuple[Tensor, int]:
    """Room for each tile of slots' part of its type's gradients, and the slots in a tile.

    `blocks` programs share one tile.
    """
    capacity, in_width = sums.shape[0], sums.shape[-1]
    wanted_tiles = cdiv(2 * multiprocessors(sums.device), max(blocks, 1))
    size = max(cdiv(capacity, wanted_tiles), 4 * SLOT_STEP.value)
    return wide_empty(sums, capacity // size + types, (in_width + 1) * out_width), size


def sum_weight_partials(
    partials: Tensor, size: int, sums: Tensor, type_offsets: Tensor, out_width: int
) -> tuple[Tensor, Tensor]:
    types, in_width = type_offsets.shape[0] - 1, sums.shape[-1]
    grad_weight = sums.new_empty(types, in_width, out_width)
    grad_bias = sums.new_empty(types, out_width)
    launch(
        conv_weight_sum_kernel,
        (types * cdiv(partials.shape[1], SUM_BLOCK.value),),
        partials=partials,
        grad_weight=grad_weight,
        grad_bias=grad_bias,
        type_offsets=type_offsets,
        capacity=sums.shape[0],
        size=size,
        TYPES=types,
        IN=in_width,
        OUT=out_width,
    )
    return grad_weight, grad_bias


def _parameter_gradients(
    grad_out: Tensor, sums: Tensor, masses: Tensor, edges: Tensor, type_offsets: Tensor, tf32: bool
) -> tuple[Tensor, Tensor]:
    types, in_width, out_width = len(type_offsets) - 1, sums.shape[2], grad_out.shape[1]
    rows, columns = product_tile(sums, in_width, 0)[0], product_tile(sums, out_width, 0)[0]
    down, across = max(cdiv(in_width, rows), 1), cdiv(out_width, columns)
    partials, size = weight_partials(sums, types, out_width, down * across)
    launch(
        conv_weight_partials_kernel,
        (partials.shape[0], down, across),
        grad_out=grad_out,
        sums=sums,
        masses=masses,
        partials=partials,
        type_offsets=type_offsets,
        capacity=sums.shape[0],
        edges=edges,
        num_targets=grad_out.shape[0],
        num_edges=edges.shape[1],
        size=size,
        TYPES=types,
        IN=in_width,
        OUT=out_width,
        ROWS=rows,
        COLUMNS=columns,
        TF32=tf32,
        num_warps=8,
    )
    return sum_weight_partials(partials, size, sums, type_offsets, out_width)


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
    dtype = x.dtype
    tf32, (x, weight, bias, grad_out) = _widened(x, weight, bias, grad_out)
    sums, masses = _segment_sums(x, edge_weights, edges, len(grad_out) * types)
    grad_weight, grad_bias = _parameter_gradients(grad_out, sums, masses, edges, type_offsets, tf32)

    # Both buffers have served, and now take their own gradients.
    grad_sums, grad_masses = sums, None if edge_weights is None else masses
    columns, depth = product_tile(x, in_width, out_width)
    launch(
        conv_transform_backward_kernel,
        (sums.shape[0] // SLOTS.value + types, max(cdiv(in_width, columns), 1)),
        grad_out=grad_out,
        weight=weight,
        bias=bias,
        grad_sums=grad_sums,
        grad_masses=grad_masses,
        type_offsets=type_offsets,
        capacity=sums.shape[0],
        edges=edges,
        num_targets=grad_out.shape[0],
        num_edges=edges.shape[1],
        TYPES=types,
        IN=in_width,
        OUT=out_width,
        COLUMNS=columns,
        DEPTH=depth,
        TF32=tf32,
        num_stages=2,
    )
    grad_x, grad_edge_weights = gather_backward(
        grad_sums, x[:, None, None], edge_weights, edges, source_offsets, True, grad_masses
    )
    if grad_edge_weights is None or not edge_gradients:
        grad_edge_weights = wide_empty(x, 0)
    gradients = grad_x.view(x.shape), grad_weight, grad_bias
    return *(gradient.to(dtype) for gradient in gradients), grad_edge_weights
