"""Softmax over the edges that share a target and a type.

Most segments hold one edge and a few hold very many, so work is shared by edges. A program takes
BLOCK sorted edges and settles the segments that lie within them by comparing all pairs. It then
streams through the one segment, if any, that starts in its block and ends beyond it.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point
from .._launch import cdiv, launch
from .._tiles import (
    EDGE_ID,
    NEG_INF,
    SEGMENT_START,
    SEGMENT_STOP,
    SOURCE,
    TYPE,
    clamp,
    edge_field,
    narrow,
    softmax_divisor,
    softmax_shift,
    within,
)

BLOCK = tl.constexpr(32)
CHUNK = tl.constexpr(128)


@triton.jit
def _own_segments(edges, num_edges):
    """The block's positions; those of whole segments; those to write; which pairs share a
    segment; and the bounds of the segment that runs on."""
    first = tl.program_id(0).to(tl.int64) * BLOCK
    position = first + tl.arange(0, BLOCK)
    inside = position < num_edges
    start = edge_field(edges, num_edges, SEGMENT_START, position, inside)
    stop = tl.minimum(edge_field(edges, num_edges, SEGMENT_STOP, position, inside), num_edges)
    whole = (start >= first) & (stop <= first + BLOCK)
    runs_on = (start >= first) & (stop > first + BLOCK)
    segment = tl.where(whole, start - first, -1).to(tl.int32)
    written = whole | (inside & (start < 0))
    begin, end = tl.max(tl.where(runs_on, start, 0)), tl.max(tl.where(runs_on, stop, 0))
    return position, whole, written, segment[:, None] == segment[None, :], begin, end


@triton.jit
def _entry(edges, num_edges, position, live, HEADS: tl.constexpr):
    """Where this head's value for a sorted edge lies in the caller's order."""
    edge = edge_field(edges, num_edges, EDGE_ID, position, live)
    return clamp(edge, num_edges - 1) * HEADS + tl.program_id(1)


@triton.jit
def _score(
    scores, num_scores, edges, num_edges, position, live, HEADS: tl.constexpr, LABELS: tl.constexpr
):
    if LABELS is None:
        entry = _entry(edges, num_edges, position, live, HEADS)
    else:
        inverse = edge_field(edges, num_edges, TYPE, position, live) >= LABELS
        entry = edge_field(edges, num_edges, SOURCE, position, live) * 2 + inverse.to(tl.int64)
        live &= within(entry, num_scores)
    return tl.where(live, tl.load(scores + entry, live, 0.0).to(tl.float32), NEG_INF)


@triton.jit(do_not_specialize=["num_scores", "num_edges"])
def edge_softmax_kernel(
    scores, num_scores, weights, edges, num_edges, HEADS: tl.constexpr, LABELS: tl.constexpr
):
    dtype: tl.constexpr = weights.dtype.element_ty
    position, whole, written, together, begin, end = _own_segments(edges, num_edges)
    score = _score(scores, num_scores, edges, num_edges, position, whole, HEADS, LABELS)
    power = tl.exp(score - softmax_shift(tl.max(tl.where(together, score[:, None], NEG_INF), 0)))
    weight = power / softmax_divisor(tl.sum(tl.where(together, power[:, None], 0.0), 0))
    tl.store(
        weights + _entry(edges, num_edges, position, written, HEADS), narrow(weight, dtype), written
    )

    if begin < end:
        tops = tl.full([CHUNK], NEG_INF, tl.float32)
        totals = tl.full([CHUNK], 0, tl.float32)
        for first in range(begin, end, CHUNK):
            chunk = first + tl.arange(0, CHUNK).to(tl.int64)
            scored = _score(scores, num_scores, edges, num_edges, chunk, chunk < end, HEADS, LABELS)
            higher = tl.maximum(tops, scored)
            shifts = softmax_shift(higher)
            totals = totals * tl.exp(tops - shifts) + tl.exp(scored - shifts)
            tops = higher
        shift = softmax_shift(tl.max(tops))
        total = softmax_divisor(tl.sum(totals * tl.exp(tops - shift)))
        for first in range(begin, end, CHUNK):
            chunk = first + tl.arange(0, CHUNK).to(tl.int64)
            live = chunk < end
            scored = _score(scores, num_scores, edges, num_edges, chunk, live, HEADS, LABELS)
            shares = narrow(tl.exp(scored - shift) / total, dtype)
            tl.store(weights + _entry(edges, num_edges, chunk, live, HEADS), shares, live)


@triton.jit
def _weight_and_gradient(weights, grad_weights, entry, live):
    weight = tl.load(weights + entry, live, 0.0).to(tl.float32)
    return weight, tl.load(grad_weights + entry, live, 0.0).to(tl.float32)


@triton.jit(do_not_specialize=["num_edges"])
def edge_softmax_backward_kernel(
    grad_weights, weights, grad_scores, edges, num_edges, HEADS: tl.constexpr
):
    dtype: tl.constexpr = grad_scores.dtype.element_ty
    position, whole, written, together, begin, end = _own_segments(edges, num_edges)
    entry = _entry(edges, num_edges, position, written, HEADS)
    weight, grad = _weight_and_gradient(weights, grad_weights, entry, whole)
    means = tl.sum(tl.where(together, (weight * grad)[:, None], 0.0), 0)
    tl.store(grad_scores + entry, narrow(weight * (grad - means), dtype), written)

    if begin < end:
        products = tl.full([CHUNK], 0, tl.float32)
        for first in range(begin, end, CHUNK):
            chunk = first + tl.arange(0, CHUNK).to(tl.int64)
            entries = _entry(edges, num_edges, chunk, chunk < end, HEADS)
            shares, grads = _weight_and_gradient(weights, grad_weights, entries, chunk < end)
            products += shares * grads
        mean = tl.sum(products)
        for first in range(begin, end, CHUNK):
            chunk = first + tl.arange(0, CHUNK).to(tl.int64)
            entries = _entry(edges, num_edges, chunk, chunk < end, HEADS)
            shares, grads = _weight_and_gradient(weights, grad_weights, entries, chunk < end)
            tl.store(grad_scores + entries, narrow(shares * (grads - mean), dtype), chunk < end)


def normalise(scores: Tensor, weights: Tensor, edges: Tensor, labels: int | None = None) -> Tensor:
    """Fill `weights`, `[E, H]`. With `labels`, `scores` is `[sources, 2 directions]`."""
    num_edges, heads = weights.shape
    grid = (cdiv(num_edges, BLOCK.value), heads)
    launch(
        edge_softmax_kernel,
        grid,
        scores=scores,
        num_scores=scores.numel(),
        weights=weights,
        edges=edges,
        num_edges=num_edges,
        HEADS=heads,
        LABELS=labels,
        num_warps=1,
    )
    return weights


def normalise_backward(grad_weights: Tensor, weights: Tensor, edges: Tensor) -> Tensor:
    num_edges, heads = weights.shape
    grad_scores = weights.new_empty(weights.shape)
    grid = (cdiv(num_edges, BLOCK.value), heads)
    launch(
        edge_softmax_backward_kernel,
        grid,
        grad_weights=grad_weights,
        weights=weights,
        grad_scores=grad_scores,
        edges=edges,
        num_edges=num_edges,
        HEADS=heads,
        num_warps=1,
    )
    return grad_scores


@entry_point
def edge_softmax(scores: Tensor, edges: Tensor, *offsets: Tensor) -> Tensor:
    return normalise(scores, scores.new_empty(scores.shape), edges)


@entry_point
def edge_softmax_backward(
    grad_weights: Tensor, weights: Tensor, edges: Tensor, *offsets: Tensor
) -> Tensor:
    return normalise_backward(grad_weights, weights, edges)
