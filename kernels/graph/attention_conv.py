"""AT-GCN's attention and convolution as one op, in three launches each way.

It computes `graph_conv` with the edge weights of `source_attention`, and stores nothing per edge.
A segment keeps its softmax's shift and scale, from which each weight is computed again. The self
loop's parameters come apart from the labels', so that the layer need not join them at each call.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty, wide_product
from .._launch import cdiv, launch, padded, product_tile, uses_tf32
from .._tiles import (
    BY_SOURCE,
    NEG_INF,
    SEGMENT_STOP,
    SLOT,
    SLOT_START,
    SOURCE,
    TYPE,
    clamp,
    dot,
    edge_bounds,
    edge_field,
    load_columns,
    load_rows,
    load_vector,
    narrow,
    softmax_divisor,
    softmax_shift,
    store_rows,
    within,
)
from .._tuning import launch_tuned
from ..pooling.key_scores import key_scores, tile_keys
from .graph_conv import (
    SLOTS,
    combine,
    output_gradient,
    own_tile,
    store_weight_partials,
    sum_weight_partials,
    target_of,
    transformed,
    weight_partials,
)

STEP = tl.constexpr(4)  # edges that are unrolled, so that their loads overlap
NODES = tl.constexpr(32)
TILINGS = [
    {"SLOTS": 32, "num_warps": 8},
    {"SLOTS": 16, "num_warps": 4},
    {"SLOTS": 64, "num_warps": 8},
]


@triton.jit
def _of_type(by_label, of_self, kind, SIZE: tl.constexpr, TYPES: tl.constexpr):
    """Where a type's parameter begins."""
    return tl.where(kind == TYPES - 1, of_self, by_label + kind * SIZE)


@triton.jit(do_not_specialize=["num_nodes", "capacity", "num_edges"])
def attention_messages_kernel(
    x,
    scores,
    weight,
    bias,
    self_weight,
    self_bias,
    sums,
    softmaxes,
    messages,
    type_offsets,
    edges,
    num_nodes,
    capacity,
    num_edges,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    INPUTS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
    SLOTS: tl.constexpr,
):
    """An online softmax averages each segment's sources, which its type then transforms."""
    kind, start, stop = own_tile(type_offsets, capacity, SLOTS, TYPES)
    if start < stop:
        slot = start + tl.arange(0, SLOTS)
        live = slot < stop
        first = edge_field(edges, num_edges, SLOT_START, slot, live)
        last = clamp(edge_field(edges, num_edges, SEGMENT_STOP, first, live), num_edges)
        first = clamp(first, num_edges)
        direction = (kind >= TYPES // 2).to(tl.int64)

        inputs = tl.arange(0, INPUTS)
        top = tl.full([SLOTS], NEG_INF, tl.float32)
        mass = tl.full([SLOTS], 0, tl.float32)
        total = tl.full([SLOTS, INPUTS], 0, tl.float32)
        for done in range(0, tl.max(last - first, 0), STEP):
            for step in tl.static_range(STEP):
                position = first + done + step
                source = edge_field(edges, num_edges, SOURCE, position, position < last)
                known = within(source, num_nodes)
                score = tl.load(scores + source * 2 + direction, known, NEG_INF)
                values = load_rows(x, source * IN, known, inputs, IN).to(tl.float32)
                higher = tl.maximum(top, score)
                shift = softmax_shift(higher)
                fade, power = tl.exp(top - shift), tl.exp(score - shift)
                total = total * fade[:, None] + power[:, None] * values
                mass = mass * fade + power
                top = higher
        scale = 1 / softmax_divisor(mass)
        tl.store(softmaxes + slot * 2, softmax_shift(top), live)
        tl.store(softmaxes + slot * 2 + 1, scale, live)
        store_rows(sums, slot * IN, live, inputs, IN, total * scale[:, None])

        tl.debug_barrier()  # a thread reads sums that others wrote
        matrix = _of_type(weight, self_weight, kind, IN * OUT, TYPES)
        own_bias = _of_type(bias, self_bias, kind, OUT, TYPES)
        for base in range(0, OUT, COLUMNS):
            columns = base + tl.arange(0, COLUMNS)
            message = transformed(sums, matrix, slot, live, columns, IN, OUT, DEPTH, TF32)
            message += load_vector(own_bias, columns, OUT)[None, :]
            store_rows(messages, slot * OUT, live, columns, OUT, message)


@triton.jit(do_not_specialize=["capacity", "num_targets", "num_edges", "size"])
def attention_messages_backward_kernel(
    grad_out,
    relu_out,
    sums,
    weight,
    self_weight,
    grad_sums,
    partials,
    type_offsets,
    edges,
    capacity,
    num_targets,
    num_edges,
    size,
    TYPES: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """For `size` slots, their part of the parameters' gradients, and the gradient of their sums."""
    kind, start, stop = own_tile(type_offsets, capacity, size, TYPES)
    rows = tl.program_id(1).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    store_weight_partials(
        grad_out,
        relu_out,
        sums,
        None,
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
    if tl.program_id(2) == 0:
        matrix = _of_type(weight, self_weight, kind, IN * OUT, TYPES)
        for first in range(start, stop, SLOTS):
            slot = first + tl.arange(0, SLOTS).to(tl.int64)
            live = slot < stop
            target = target_of(edges, num_edges, slot, live, num_targets)
            total = tl.full([SLOTS, ROWS], 0, tl.float32)
            for base in range(0, OUT, DEPTH):
                inner = base + tl.arange(0, DEPTH)
                grad = output_gradient(grad_out, relu_out, target, live, inner, OUT)
                total = dot(
                    grad, load_columns(matrix, rows * OUT, rows < IN, inner, OUT), total, TF32
                )
            store_rows(grad_sums, slot * IN, live, rows, IN, total)


@triton.jit(do_not_specialize=["num_nodes", "capacity", "num_edges"])
def attention_sources_backward_kernel(
    grad_sums,
    sums,
    softmaxes,
    scores,
    x,
    attn_weight,
    attn_vector,
    grad_x,
    grad_inner,
    vector_partials,
    source_offsets,
    edges,
    num_nodes,
    capacity,
    num_edges,
    LABELS: tl.constexpr,
    IN: tl.constexpr,
    KEYS: tl.constexpr,
    INPUTS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """Each source's gradient, through the sums that it joins and through its two scores."""
    tile = tl.program_id(0).to(tl.int64)
    node = tile * NODES + tl.arange(0, NODES)
    owned = node < num_nodes
    start, stop = edge_bounds(source_offsets, node, owned, num_edges)
    inputs = tl.arange(0, INPUTS)
    values = load_rows(x, node * IN, owned, inputs, IN).to(tl.float32)

    total = tl.full([NODES, INPUTS], 0, tl.float32)
    grad_original = tl.full([NODES], 0, tl.float32)
    grad_inverse = tl.full([NODES], 0, tl.float32)
    for done in range(0, tl.max(stop - start, 0), STEP):
        for step in tl.static_range(STEP):
            entry = start + done + step
            position = edge_field(edges, num_edges, BY_SOURCE, entry, entry < stop)
            slot = edge_field(edges, num_edges, SLOT, position, entry < stop)
            live = within(slot, capacity)
            inverse = edge_field(edges, num_edges, TYPE, position, live) >= LABELS
            score = tl.load(scores + node * 2 + inverse.to(tl.int64), live, 0.0)
            shift = tl.load(softmaxes + slot * 2, live, 0.0)
            weight = tl.exp(score - shift) * tl.load(softmaxes + slot * 2 + 1, live, 0.0)
            grad = load_rows(grad_sums, slot * IN, live, inputs, IN).to(tl.float32)
            mean = load_rows(sums, slot * IN, live, inputs, IN).to(tl.float32)
            total += weight[:, None] * grad
            grad_score = weight * tl.sum(grad * (values - mean), 1)
            grad_original += tl.where(live & ~inverse, grad_score, 0.0)
            grad_inverse += tl.where(inverse, grad_score, 0.0)

    for direction in range(2):
        grad_scores = tl.where(direction == 0, grad_original, grad_inverse)[:, None]
        matrix = attn_weight + direction * IN * KEYS
        for base in range(0, KEYS, UNITS):
            units = base + tl.arange(0, UNITS)
            keys = tile_keys(x, matrix, None, node, owned, units, 1, KEYS, KEYS, IN, DEPTH, TF32)
            own_partials = vector_partials + (tile * 2 + direction) * KEYS
            tl.store(own_partials + units, tl.sum(grad_scores * keys, 0), units < KEYS)
            vector = load_vector(attn_vector + direction * KEYS, units, KEYS)
            inner = grad_scores * vector[None, :] * (1 - keys * keys)
            store_rows(grad_inner, (node * 2 + direction) * KEYS, owned, units, KEYS, inner)
            transposed = load_columns(matrix, inputs * KEYS, inputs < IN, units, KEYS)
            total = dot(narrow(inner, x.dtype.element_ty), transposed, total, TF32)
    store_rows(grad_x, node * IN, owned, inputs, IN, total)


@entry_point
def attention_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    self_weight: Tensor,
    self_bias: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    relu: bool,
) -> tuple[Tensor, ...]:
    (num_nodes, in_width), out_width = x.shape, self_weight.shape[1]
    types, num_edges = weight.shape[0] + 1, edges.shape[1]
    scores = key_scores(x, attn_weight.mT, None, attn_vector.unsqueeze(1))

    capacity = min(num_edges, (target_offsets.shape[0] - 1) * types)
    sums, messages = x.new_empty(capacity, in_width), x.new_empty(capacity, out_width)
    softmaxes = wide_empty(x, capacity, 2)
    columns, depth = product_tile(x, out_width, in_width)
    launch_tuned(
        attention_messages_kernel,
        lambda tiling: (capacity // tiling["SLOTS"] + types,),
        TILINGS,
        [messages, sums, softmaxes],
        x=x,
        scores=scores,
        weight=weight,
        bias=bias,
        self_weight=self_weight,
        self_bias=self_bias,
        sums=sums,
        softmaxes=softmaxes,
        messages=messages,
        type_offsets=type_offsets,
        edges=edges,
        num_nodes=num_nodes,
        capacity=capacity,
        num_edges=num_edges,
        TYPES=types,
        IN=in_width,
        OUT=out_width,
        INPUTS=padded(in_width),
        COLUMNS=columns,
        DEPTH=depth,
        TF32=uses_tf32(x),
        num_stages=2,
    )
    return combine(messages, edges, target_offsets, relu), scores, softmaxes, sums


@entry_point
def attention_conv_backward(
    grad_out: Tensor,
    relu_out: Tensor | None,
    scores: Tensor,
    softmaxes: Tensor,
    sums: Tensor,
    x: Tensor,
    weight: Tensor,
    self_weight: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> tuple[Tensor, ...]:
    (num_nodes, in_width), out_width, keys = x.shape, self_weight.shape[1], attn_vector.shape[1]
    types, capacity, num_edges = weight.shape[0] + 1, sums.shape[0], edges.shape[1]
    tf32 = uses_tf32(x)

    rows, in_depth = product_tile(x, in_width, in_width)
    columns, out_depth = product_tile(x, out_width, out_width)
    down, across = cdiv(in_width, rows), cdiv(out_width, columns)
    partials, size = weight_partials(sums, types, out_width, down * across)
    grad_sums = torch.empty_like(sums)
    launch(
        attention_messages_backward_kernel,
        (partials.shape[0], down, across),
        grad_out=grad_out,
        relu_out=relu_out,
        sums=sums,
        weight=weight,
        self_weight=self_weight,
        grad_sums=grad_sums,
        partials=partials,
        type_offsets=type_offsets,
        edges=edges,
        capacity=capacity,
        num_targets=grad_out.shape[0],
        num_edges=num_edges,
        size=size,
        TYPES=types,
        IN=in_width,
        OUT=out_width,
        ROWS=rows,
        COLUMNS=columns,
        DEPTH=out_depth,
        TF32=tf32,
        num_warps=8,
        num_stages=2,
    )
    grad_weight, grad_bias = sum_weight_partials(partials, size, sums, type_offsets, out_width)

    tiles = cdiv(num_nodes, NODES.value)
    grad_x, grad_inner = x.new_empty(num_nodes, in_width), x.new_empty(num_nodes, 2 * keys)
    vector_partials = wide_empty(x, tiles, 2, keys)
    launch(
        attention_sources_backward_kernel,
        (tiles,),
        grad_sums=grad_sums,
        sums=sums,
        softmaxes=softmaxes,
        scores=scores,
        x=x,
        attn_weight=attn_weight,
        attn_vector=attn_vector,
        grad_x=grad_x,
        grad_inner=grad_inner,
        vector_partials=vector_partials,
        source_offsets=source_offsets,
        edges=edges,
        num_nodes=num_nodes,
        capacity=capacity,
        num_edges=num_edges,
        LABELS=types // 2,
        IN=in_width,
        KEYS=keys,
        INPUTS=padded(in_width),
        UNITS=product_tile(x, 0, keys)[1],
        DEPTH=in_depth,
        TF32=tf32,
        num_warps=8,
        num_stages=1,
    )
    by_input = wide_product(x.T, grad_inner).view(in_width, 2, keys)
    grad_attn_weight = x.new_empty(2, in_width, keys).copy_(by_input.transpose(0, 1))
    return grad_x, grad_weight, grad_bias, grad_attn_weight, vector_partials.sum(0).to(x.dtype)
