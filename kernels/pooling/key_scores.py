"""Additive attention scores, `queries . tanh(weight h + bias)`, at any width.

The keys are never stored. Weights are `[groups, K, D]` with any strides and queries
`[groups, R, K]`: pooling has one group, and source attention one a direction.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import wide_empty, wide_product
from .._launch import cdiv, launch, product_tile, sum_partials, uses_tf32
from .._tiles import (
    dot,
    load_columns,
    load_rows,
    load_vector,
    narrow,
    store_columns,
    store_rows,
    tanh,
)
from .._tuning import launch_tuned

BACKWARD_TOKENS = tl.constexpr(64)
HOP_BLOCK = tl.constexpr(16)
TILINGS = [
    {"TOKENS": 64, "num_warps": 4, "num_stages": 2},
    {"TOKENS": 128, "num_warps": 8, "num_stages": 2},
]


@triton.jit
def tile_keys(
    h,
    weight,
    bias,
    token,
    live,
    units,
    KEY_STRIDE: tl.constexpr,
    INPUT_STRIDE: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """`tanh(weight h + bias)`, `[token, units]`."""
    weight += units.to(tl.int64)[None, :] * KEY_STRIDE
    total = tl.full([token.shape[0], units.shape[0]], 0, tl.float32)
    for base in range(0, WIDTH, DEPTH):
        inner = base + tl.arange(0, DEPTH).to(tl.int64)
        inside = (inner < WIDTH)[:, None] & (units < KEYS)[None, :]
        matrix = tl.load(weight + inner[:, None] * INPUT_STRIDE, inside, 0.0)
        total = dot(load_rows(h, token * WIDTH, live, inner, WIDTH), matrix, total, TF32)
    return tanh(total + load_vector(bias, units, KEYS)[None, :], h.dtype.element_ty)


@triton.jit(do_not_specialize=["num_tokens"])
def key_scores_kernel(
    h,
    weight,
    bias,
    queries,
    scores,
    num_tokens,
    STRIDES: tl.constexpr,
    GROUPS: tl.constexpr,
    HOPS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
    TOKENS: tl.constexpr,
):
    token = tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS)
    live = token < num_tokens
    group = tl.program_id(1)
    weight += group.to(tl.int64) * STRIDES[0]
    hops = tl.program_id(2) * HOP_BLOCK + tl.arange(0, HOP_BLOCK)
    total = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
    for base in range(0, KEYS, UNITS):
        units = base + tl.arange(0, UNITS)
        keys = tile_keys(
            h, weight, bias, token, live, units, STRIDES[1], STRIDES[2], KEYS, WIDTH, DEPTH, TF32
        )
        query = load_columns(queries, (group * HOPS + hops) * KEYS, hops < HOPS, units, KEYS)
        total = dot(narrow(keys, h.dtype.element_ty), query, total, TF32)
    store_rows(scores, (token * GROUPS + group) * HOPS, live, hops, HOPS, total)


@triton.jit(do_not_specialize=["num_tokens"])
def key_scores_backward_kernel(
    grad_scores,
    h,
    weight,
    bias,
    queries,
    grad_inner,
    partials,
    num_tokens,
    STRIDES: tl.constexpr,
    GROUPS: tl.constexpr,
    HOPS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """The gradient inside the tanh, and this tile's share of those of the bias and queries."""
    dtype: tl.constexpr = h.dtype.element_ty
    tile = tl.program_id(0).to(tl.int64)
    token = tile * BACKWARD_TOKENS + tl.arange(0, BACKWARD_TOKENS)
    live = token < num_tokens
    group = tl.program_id(1)
    weight += group.to(tl.int64) * STRIDES[0]
    units = tl.program_id(2) * UNITS + tl.arange(0, UNITS)
    partials += tile * GROUPS * (HOPS + 1) * KEYS

    keys = tile_keys(
        h, weight, bias, token, live, units, STRIDES[1], STRIDES[2], KEYS, WIDTH, DEPTH, TF32
    )
    grad_keys = tl.full([BACKWARD_TOKENS, UNITS], 0, tl.float32)
    for base in range(0, HOPS, HOP_BLOCK):
        hops = base + tl.arange(0, HOP_BLOCK)
        starts = (group * HOPS + hops) * KEYS
        grad = narrow(
            load_rows(grad_scores, (token * GROUPS + group) * HOPS, live, hops, HOPS), dtype
        )
        grad_keys = dot(grad, load_rows(queries, starts, hops < HOPS, units, KEYS), grad_keys, TF32)
        grad_query = dot(tl.trans(narrow(keys, dtype)), grad, None, TF32)
        store_columns(partials + GROUPS * KEYS, starts, hops < HOPS, units, KEYS, grad_query)
    inner = grad_keys * (1 - keys * keys)
    store_rows(grad_inner, (token * GROUPS + group) * KEYS, live, units, KEYS, inner)
    tl.store(partials + group * KEYS + units, tl.sum(inner, 0), units < KEYS)


def key_scores(h: Tensor, weight: Tensor, bias: Tensor | None, queries: Tensor) -> Tensor:
    """`[T, groups * R]` in float32."""
    (tokens, width), (groups, hops, keys) = h.shape, queries.shape
    scores = wide_empty(h, tokens, groups * hops)
    units, depth = product_tile(h, keys, width)
    launch_tuned(
        key_scores_kernel,
        lambda tiling: (cdiv(tokens, tiling["TOKENS"]), groups, cdiv(hops, HOP_BLOCK.value)),
        TILINGS,
        [scores],
        h=h,
        weight=weight,
        bias=bias,
        queries=queries,
        scores=scores,
        num_tokens=tokens,
        STRIDES=weight.stride(),
        GROUPS=groups,
        HOPS=hops,
        KEYS=keys,
        WIDTH=width,
        UNITS=units,
        DEPTH=depth,
        TF32=uses_tf32(h),
    )
    return scores


def key_scores_backward(
    grad_scores: Tensor, h: Tensor, weight: Tensor, bias: Tensor | None, queries: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of h, weight (in float32), bias and queries."""
    (tokens, width), (groups, hops, keys) = h.shape, queries.shape
    units, depth = product_tile(h, min(keys, 64), width)
    grad_inner = h.new_empty(tokens, groups * keys)
    partials = wide_empty(h, cdiv(tokens, BACKWARD_TOKENS.value), groups * (hops + 1) * keys)
    launch(
        key_scores_backward_kernel,
        (len(partials), groups, cdiv(keys, units)),
        grad_scores=grad_scores,
        h=h,
        weight=weight,
        bias=bias,
        queries=queries,
        grad_inner=grad_inner,
        partials=partials,
        num_tokens=tokens,
        STRIDES=weight.stride(),
        GROUPS=groups,
        HOPS=hops,
        KEYS=keys,
        WIDTH=width,
        UNITS=units,
        DEPTH=depth,
        TF32=uses_tf32(h),
        num_stages=2,
    )
    grad_h = grad_inner @ weight.flatten(0, 1)
    grad_weight = wide_product(grad_inner.T, h).view(weight.shape)
    return grad_h, grad_weight, *sum_partials(partials, h.dtype, (groups * keys,), queries.shape)
