"""Pooling with the key weights on chip: persistent programs that take one sequence at a time.

Forwards, an online softmax reads `h` once. Backwards, the keys are computed again and each
program keeps the parameters' gradients in registers, so nothing as large as `h` is written but
its gradient.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import wide_empty
from .._launch import (
    ALL_REGISTERS,
    FORWARD_TOKENS,
    backward_stages,
    backward_tokens,
    launch,
    multiprocessors,
    padded,
    sum_partials,
    uses_tf32,
)
from .._tiles import (
    NEG_INF,
    dot,
    load_columns,
    load_rows,
    load_vector,
    narrow,
    sequence_bounds,
    softmax_divisor,
    softmax_shift,
    store_columns,
    store_rows,
    tanh,
)
from .._tuning import launch_tuned
from .key_scores import HOP_BLOCK

WAVES = 12  # programs a multiprocessor, so that long and short sequences even out
FORWARD_TILINGS = [{"num_stages": 3}, {"num_stages": 2}, {"num_stages": 4}]


@triton.jit
def _tile(first, stop, TOKENS: tl.constexpr):
    """A tile's first token, its rows and which of them exist. Only the first is 64-bit."""
    row = tl.arange(0, TOKENS)
    return first, row, row < tl.minimum(stop - first, TOKENS).to(tl.int32)


@triton.jit
def _load_tile(base, tile, columns, WIDTH: tl.constexpr):
    first, row, live = tile
    return load_rows(base + first * WIDTH, row * WIDTH, live, columns, WIDTH)


@triton.jit
def _store_tile(base, tile, columns, WIDTH: tl.constexpr, values):
    first, row, live = tile
    store_rows(base + first * WIDTH, row * WIDTH, live, columns, WIDTH, values)


@triton.jit
def tile_scores(states, matrix, bias, query, TF32: tl.constexpr):
    """`[tokens, J]` from states `[tokens, D]`, matrix `[D, K]` and query `[K, J]`."""
    keys = tanh(dot(states, matrix, None, TF32) + bias[None, :], states.dtype)
    return dot(narrow(keys, states.dtype), query, None, TF32)


@triton.jit
def weight_gradients(states, grad_pooled, TF32: tl.constexpr):
    """`states @ grad_pooled`. Triton lays out a chain of products alike, and the transposes keep
    this small one from setting the layout of the large ones, which would then spill."""
    return tl.trans(dot(tl.trans(grad_pooled), tl.trans(states), None, TF32))


@triton.jit
def zero_key_gradients(UNITS: tl.constexpr, COLUMNS: tl.constexpr, SLOTS: tl.constexpr):
    grad_matrix = tl.full([UNITS, COLUMNS], 0, tl.float32)
    return grad_matrix, tl.full([UNITS], 0, tl.float32), tl.full([UNITS, SLOTS], 0, tl.float32)


@triton.jit
def tile_backward(
    states,
    weight,
    grad_score,
    grad_pooled,
    matrix,
    bias,
    query,
    grad_matrix,
    grad_bias,
    grad_query,
    TF32: tl.constexpr,
):
    """The gradient of the states, `[D, tokens]`, and the three running gradients, updated.

    Features run down the rows, so that the key matrix, `[K, D]`, is the left operand and each warp
    owns a band of its gradient. `weight` and `grad_score` are `[tokens, J]`, and `grad_pooled`
    is `[D, J]`.
    """
    dtype: tl.constexpr = states.dtype
    grad_score = narrow(grad_score, dtype)
    keys = narrow(tanh(dot(matrix, tl.trans(states), None, TF32) + bias[:, None], dtype), dtype)
    grad_query = dot(keys, grad_score, grad_query, TF32)
    inner = dot(query, tl.trans(grad_score), None, TF32)
    inner *= 1 - keys.to(tl.float32) * keys.to(tl.float32)
    grad_bias += tl.sum(inner, 1)
    inner = narrow(inner, dtype)
    grad_matrix = dot(inner, states, grad_matrix, TF32)
    grad_states = dot(grad_pooled, tl.trans(narrow(weight, dtype)), None, TF32)
    return dot(tl.trans(matrix), inner, grad_states, TF32), grad_matrix, grad_bias, grad_query


@triton.jit
def store_key_gradients(
    row,
    grad_matrix,
    grad_bias,
    grad_query,
    HOPS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
):
    """Writes the three in their parameters' layouts, and gives the address after them."""
    units, columns = tl.arange(0, grad_matrix.shape[0]), tl.arange(0, grad_matrix.shape[1])
    hops = tl.arange(0, grad_query.shape[1])
    store_rows(row, units * WIDTH, units < KEYS, columns, WIDTH, grad_matrix)
    tl.store(row + KEYS * WIDTH + units, grad_bias, units < KEYS)
    store_columns(row + KEYS * (WIDTH + 1), hops * KEYS, hops < HOPS, units, KEYS, grad_query)
    return row + KEYS * (WIDTH + 1 + HOPS)


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def pool_on_chip_kernel(
    h,
    offsets,
    key_weight,
    key_bias,
    queries,
    pooled,
    scores,
    weights,
    batch,
    num_tokens,
    HOPS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    UNITS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TOKENS: tl.constexpr,
    TF32: tl.constexpr,
):
    units, columns, hops = tl.arange(0, UNITS), tl.arange(0, COLUMNS), tl.arange(0, HOP_BLOCK)
    matrix = load_columns(key_weight, units * WIDTH, units < KEYS, columns, WIDTH)
    bias = load_vector(key_bias, units, KEYS)
    query = load_columns(queries, hops * KEYS, hops < HOPS, units, KEYS)

    for sequence in range(tl.program_id(0).to(tl.int64), batch, tl.num_programs(0)):
        start, stop = sequence_bounds(offsets, sequence, batch, num_tokens)
        top = tl.full([HOP_BLOCK], NEG_INF, tl.float32)
        powers = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
        total = tl.full([COLUMNS, HOP_BLOCK], 0, tl.float32)
        for first in range(start, stop, TOKENS):
            tile = _tile(first, stop, TOKENS)
            states = _load_tile(h, tile, columns, WIDTH)
            score = tile_scores(states, matrix, bias, query, TF32)
            score = tl.where(tile[2][:, None], score, NEG_INF)
            _store_tile(scores, tile, hops, HOPS, score)
            higher = tl.maximum(top, tl.max(score, 0))
            shift = softmax_shift(higher)
            power, fade = tl.exp(score - shift[None, :]), tl.exp(top - shift)[None, :]
            powers = powers * fade + power
            total = dot(tl.trans(states), narrow(power, states.dtype), total * fade, TF32)
            top = higher
        divisor = softmax_divisor(tl.sum(powers, 0))[None, :]
        own = pooled + sequence * HOPS * WIDTH
        store_columns(own, hops * WIDTH, hops < HOPS, columns, WIDTH, total / divisor)

        tl.debug_barrier()  # a thread reads scores that others wrote
        for first in tl.range(start, stop, TOKENS, num_stages=3):
            tile = _tile(first, stop, TOKENS)
            saved = _load_tile(scores, tile, hops, HOPS)
            weight = tl.exp(saved - softmax_shift(top)[None, :]) / divisor
            _store_tile(weights, tile, hops, HOPS, weight)


@triton.jit
def _weights_and_gradients(
    states, pulled, weights, grad_weights, tile, HOPS: tl.constexpr, TF32: tl.constexpr
):
    hops = tl.arange(0, HOP_BLOCK)
    weight = _load_tile(weights, tile, hops, HOPS)
    grad = weight_gradients(states, pulled, TF32)
    if grad_weights is not None:
        grad += _load_tile(grad_weights, tile, hops, HOPS)
    return weight, grad


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def pool_on_chip_backward_kernel(
    grad_pooled,
    grad_weights,
    weights,
    h,
    offsets,
    key_weight,
    key_bias,
    queries,
    grad_h,
    partials,
    batch,
    num_tokens,
    HOPS: tl.constexpr,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    UNITS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TOKENS: tl.constexpr,
    TF32: tl.constexpr,
):
    units, columns, hops = tl.arange(0, UNITS), tl.arange(0, COLUMNS), tl.arange(0, HOP_BLOCK)
    matrix = load_rows(key_weight, units * WIDTH, units < KEYS, columns, WIDTH)
    bias = load_vector(key_bias, units, KEYS)
    query = load_columns(queries, hops * KEYS, hops < HOPS, units, KEYS)
    grad_matrix, grad_bias, grad_query = zero_key_gradients(UNITS, COLUMNS, HOP_BLOCK)

    program = tl.program_id(0).to(tl.int64)
    for sequence in range(program, batch, tl.num_programs(0)):
        start, stop = sequence_bounds(offsets, sequence, batch, num_tokens)
        own = grad_pooled + sequence * HOPS * WIDTH
        pulled = load_columns(own, hops * WIDTH, hops < HOPS, columns, WIDTH)
        products = tl.full([TOKENS, HOP_BLOCK], 0, tl.float32)
        for first in range(start, stop, TOKENS):
            tile = _tile(first, stop, TOKENS)
            states = _load_tile(h, tile, columns, WIDTH)
            weight, grad = _weights_and_gradients(
                states, pulled, weights, grad_weights, tile, HOPS, TF32
            )
            products += weight * grad
        mean = tl.sum(products, 0)[None, :]

        for first in range(start, stop, TOKENS):
            tile = _tile(first, stop, TOKENS)
            states = _load_tile(h, tile, columns, WIDTH)
            weight, grad = _weights_and_gradients(
                states, pulled, weights, grad_weights, tile, HOPS, TF32
            )
            grad_states, grad_matrix, grad_bias, grad_query = tile_backward(
                states,
                weight,
                weight * (grad - mean),
                pulled,
                matrix,
                bias,
                query,
                grad_matrix,
                grad_bias,
                grad_query,
                TF32,
            )
            _store_tile(grad_h, tile, columns, WIDTH, tl.trans(grad_states))
    row = partials + program * KEYS * (WIDTH + 1 + HOPS)
    store_key_gradients(row, grad_matrix, grad_bias, grad_query, HOPS, KEYS, WIDTH)


def _key_sizes(key_weight: Tensor, queries: Tensor) -> dict[str, int]:
    keys, width = key_weight.shape
    sizes = {"HOPS": queries.shape[0], "KEYS": keys, "WIDTH": width}
    return sizes | {"UNITS": padded(keys), "COLUMNS": padded(width)}


def backward_warps(key_weight: Tensor) -> int:
    return 8 if max(key_weight.shape) > 64 else 4


def pool_on_chip(
    h: Tensor, offsets: Tensor, key_weight: Tensor, key_bias: Tensor | None, queries: Tensor
) -> tuple[Tensor, Tensor]:
    (tokens, width), batch, hops = h.shape, len(offsets) - 1, len(queries)
    pooled = h.new_empty(batch, hops, width)
    scores, weights = wide_empty(h, tokens, hops), wide_empty(h, tokens, hops)
    launch_tuned(
        pool_on_chip_kernel,
        lambda tiling: (min(batch, WAVES * multiprocessors(h.device)),),
        FORWARD_TILINGS,
        [pooled, weights],
        h=h,
        offsets=offsets,
        key_weight=key_weight,
        key_bias=key_bias,
        queries=queries,
        pooled=pooled,
        scores=scores,
        weights=weights,
        batch=batch,
        num_tokens=tokens,
        **_key_sizes(key_weight, queries),
        TOKENS=FORWARD_TOKENS,
        TF32=uses_tf32(h),
    )
    return pooled, weights


def pool_on_chip_backward(
    grad_pooled: Tensor,
    grad_weights: Tensor | None,
    weights: Tensor,
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
) -> tuple[Tensor, ...]:
    batch, keys, warps = len(offsets) - 1, len(key_weight), backward_warps(key_weight)
    programs = min(batch, 8 // warps * multiprocessors(h.device))
    grad_h = h.new_empty(h.shape)
    partials = wide_empty(h, programs, key_weight.numel() + keys + queries.numel())
    launch(
        pool_on_chip_backward_kernel,
        (programs,),
        grad_pooled=grad_pooled,
        grad_weights=grad_weights,
        weights=weights,
        h=h,
        offsets=offsets,
        key_weight=key_weight,
        key_bias=key_bias,
        queries=queries,
        grad_h=grad_h,
        partials=partials,
        batch=batch,
        num_tokens=len(h),
        **_key_sizes(key_weight, queries),
        TOKENS=backward_tokens(h.device),
        TF32=uses_tf32(h),
        num_warps=warps,
        maxnreg=ALL_REGISTERS,
        num_stages=backward_stages(h.device),
    )
    return grad_h, *sum_partials(partials, h.dtype, key_weight.shape, (keys,), queries.shape)
