"""Self-attention pooling over ragged sequences.

Narrow layers run in `on_chip`. The streaming path here takes any size: scores come from
`key_scores`, and a program then pools one block of one sequence's columns and hops.
"""

import contextlib

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, requested_keys, wide_empty
from .._launch import cdiv, check_sequences, fits_on_chip, launch, product_tile, uses_tf32
from .._tiles import (
    NEG_INF,
    dot,
    load_columns,
    load_rows,
    narrow,
    sequence_bounds,
    softmax_divisor,
    softmax_shift,
    store_columns,
    store_rows,
)
from .key_scores import HOP_BLOCK, key_scores, key_scores_backward
from .on_chip import pool_on_chip, pool_on_chip_backward

TOKENS = tl.constexpr(32)


@triton.jit(do_not_specialize=["num_tokens"])
def pool_streaming_kernel(
    h,
    offsets,
    scores,
    pooled,
    weights,
    num_tokens,
    HOPS: tl.constexpr,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TF32: tl.constexpr,
):
    sequence = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    hops = tl.program_id(2) * HOP_BLOCK + tl.arange(0, HOP_BLOCK)
    start, stop = sequence_bounds(offsets, sequence, tl.num_programs(0), num_tokens)

    tops = tl.full([TOKENS, HOP_BLOCK], NEG_INF, tl.float32)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        score = load_rows(scores, token * HOPS, token < stop, hops, HOPS)
        tops = tl.maximum(tops, tl.where((token < stop)[:, None], score, NEG_INF))
    shift = softmax_shift(tl.max(tops, 0))[None, :]

    powers = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
    total = tl.full([COLUMNS, HOP_BLOCK], 0, tl.float32)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        score = load_rows(scores, token * HOPS, token < stop, hops, HOPS)
        power = tl.where((token < stop)[:, None], tl.exp(score - shift), 0.0)
        powers += power
        states = load_columns(h, token * WIDTH, token < stop, columns, WIDTH)
        total = dot(states, narrow(power, h.dtype.element_ty), total, TF32)
    divisor = softmax_divisor(tl.sum(powers, 0))[None, :]
    starts = (sequence * HOPS + hops) * WIDTH
    store_columns(pooled, starts, hops < HOPS, columns, WIDTH, total / divisor)

    if tl.program_id(1) == 0:
        for first in range(start, stop, TOKENS):
            token = first + tl.arange(0, TOKENS).to(tl.int64)
            power = tl.exp(load_rows(scores, token * HOPS, token < stop, hops, HOPS) - shift)
            store_rows(weights, token * HOPS, token < stop, hops, HOPS, power / divisor)


@triton.jit(do_not_specialize=["num_tokens"])
def pool_grad_scores_kernel(
    grad_pooled,
    grad_weights,
    weights,
    h,
    offsets,
    scratch,
    grad_scores,
    num_tokens,
    HOPS: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    sequence = tl.program_id(0).to(tl.int64)
    hops = tl.program_id(1) * HOP_BLOCK + tl.arange(0, HOP_BLOCK)
    start, stop = sequence_bounds(offsets, sequence, tl.num_programs(0), num_tokens)
    starts = (sequence * HOPS + hops) * WIDTH

    products = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        live = token < stop
        grad = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
        for base in range(0, WIDTH, DEPTH):
            inner = base + tl.arange(0, DEPTH)
            pulled = load_columns(grad_pooled, starts, hops < HOPS, inner, WIDTH)
            grad = dot(load_rows(h, token * WIDTH, live, inner, WIDTH), pulled, grad, TF32)
        if grad_weights is not None:
            grad += load_rows(grad_weights, token * HOPS, live, hops, HOPS)
        store_rows(scratch, token * HOPS, live, hops, HOPS, grad)
        products += load_rows(weights, token * HOPS, live, hops, HOPS) * grad
    mean = tl.sum(products, 0)[None, :]

    tl.debug_barrier()  # a thread reads scratch that others wrote
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        live = token < stop
        weight = load_rows(weights, token * HOPS, live, hops, HOPS)
        grad = load_rows(scratch, token * HOPS, live, hops, HOPS)
        store_rows(grad_scores, token * HOPS, live, hops, HOPS, weight * (grad - mean))


@triton.jit(do_not_specialize=["num_tokens"])
def pool_grad_states_kernel(
    grad_pooled,
    weights,
    offsets,
    grad_h,
    num_tokens,
    HOPS: tl.constexpr,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TF32: tl.constexpr,
):
    """Add the gradient that reaches `h` through the weighted sum."""
    sequence = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    start, stop = sequence_bounds(offsets, sequence, tl.num_programs(0), num_tokens)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        live = token < stop
        total = load_rows(grad_h, token * WIDTH, live, columns, WIDTH).to(tl.float32)
        for base in range(0, HOPS, HOP_BLOCK):
            hops = base + tl.arange(0, HOP_BLOCK)
            weight = load_rows(weights, token * HOPS, live, hops, HOPS)
            starts = (sequence * HOPS + hops) * WIDTH
            grad = load_rows(grad_pooled, starts, hops < HOPS, columns, WIDTH)
            total = dot(narrow(weight, grad_h.dtype.element_ty), grad, total, TF32)
        tl.debug_barrier()  # the tile is updated in place
        store_rows(grad_h, token * WIDTH, live, columns, WIDTH, total)


def _fits(h: Tensor, queries: Tensor) -> bool:
    return fits_on_chip(h, h.shape[1], *queries.shape) and len(queries) <= HOP_BLOCK.value


def pool(
    h: Tensor, offsets: Tensor, key_weight: Tensor, key_bias: Tensor | None, queries: Tensor
) -> tuple[Tensor, Tensor]:
    """The pooled states and the weights."""
    if _fits(h, queries):
        with contextlib.suppress(triton.OutOfResources):
            return pool_on_chip(h, offsets, key_weight, key_bias, queries)
    (tokens, width), batch, hops = h.shape, len(offsets) - 1, len(queries)
    scores = key_scores(h, key_weight[None], key_bias, queries[None])
    pooled, weights = h.new_empty(batch, hops, width), wide_empty(h, tokens, hops)
    columns, _ = product_tile(h, width, 0)
    launch(
        pool_streaming_kernel,
        (batch, max(cdiv(width, columns), 1), cdiv(hops, HOP_BLOCK.value)),
        h=h,
        offsets=offsets,
        scores=scores,
        pooled=pooled,
        weights=weights,
        num_tokens=tokens,
        HOPS=hops,
        WIDTH=width,
        COLUMNS=columns,
        TF32=uses_tf32(h),
    )
    return pooled, weights


def pool_backward(
    grad_pooled: Tensor,
    grad_weights: Tensor | None,
    weights: Tensor,
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
) -> tuple[Tensor, ...]:
    """The gradients of h, key_weight, key_bias and queries."""
    if _fits(h, queries):
        with contextlib.suppress(triton.OutOfResources):
            return pool_on_chip_backward(
                grad_pooled, grad_weights, weights, h, offsets, key_weight, key_bias, queries
            )
    (tokens, width), batch, hops = h.shape, len(offsets) - 1, len(queries)
    columns, depth = product_tile(h, width, width)
    scratch, grad_scores = wide_empty(h, tokens, hops), wide_empty(h, tokens, hops)
    launch(
        pool_grad_scores_kernel,
        (batch, cdiv(hops, HOP_BLOCK.value)),
        grad_pooled=grad_pooled,
        grad_weights=grad_weights,
        weights=weights,
        h=h,
        offsets=offsets,
        scratch=scratch,
        grad_scores=grad_scores,
        num_tokens=tokens,
        HOPS=hops,
        WIDTH=width,
        DEPTH=depth,
        TF32=uses_tf32(h),
    )
    grad_h, grad_weight, grad_bias, grad_queries = key_scores_backward(
        grad_scores, h, key_weight[None], key_bias, queries[None]
    )
    launch(
        pool_grad_states_kernel,
        (batch, cdiv(width, columns)),
        grad_pooled=grad_pooled,
        weights=weights,
        offsets=offsets,
        grad_h=grad_h,
        num_tokens=tokens,
        HOPS=hops,
        WIDTH=width,
        COLUMNS=columns,
        TF32=uses_tf32(h),
    )
    return grad_h, grad_weight[0].to(h.dtype), grad_bias, grad_queries[0]


@entry_point
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    save_keys: bool,
) -> tuple[Tensor, ...]:
    check_sequences(offsets, len(h))
    keys = requested_keys(h, key_weight, key_bias, save_keys)
    return *pool(h, offsets, key_weight, key_bias, queries), keys


@entry_point
def attention_pool_backward(
    grad_pooled: Tensor, grad_weights: Tensor | None, weights: Tensor, keys: Tensor, *inputs: Tensor
) -> tuple[Tensor, ...]:
    return pool_backward(grad_pooled, grad_weights, weights, *inputs)
