"""Dropout whose mask is the hash that `_kernel_support/dropout_hash.py` describes."""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support import dropout_hash
from ..._kernel_support.gpu import entry_point
from .._launch import cdiv, launch
from .._tiles import narrow

BLOCK = tl.constexpr(1024)
FIRST_SHIFT, SECOND_SHIFT, LAST_SHIFT = map(tl.constexpr, dropout_hash.SHIFTS)
FIRST_MULTIPLIER, SECOND_MULTIPLIER = map(tl.constexpr, dropout_hash.MULTIPLIERS)


@triton.jit
def _mix(bits):
    bits = (bits ^ (bits >> FIRST_SHIFT)) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> SECOND_SHIFT)) * SECOND_MULTIPLIER
    return bits ^ (bits >> LAST_SHIFT)


@triton.jit(do_not_specialize=["count", "threshold"])
def edge_dropout_kernel(weights, seed, out, count, threshold, scale):
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    key = tl.load(seed)
    low, high = (key + place).to(tl.uint32), ((key >> 32) + (place >> 32)).to(tl.uint32)
    draws = (_mix(_mix(low) ^ high) >> 1).to(tl.int64)
    kept = tl.load(weights + place, place < count, 0.0).to(tl.float32)
    kept *= tl.where(draws >= threshold, scale, 0.0)
    tl.store(out + place, narrow(kept, out.dtype.element_ty), place < count)


@entry_point
def edge_dropout(weights: Tensor, seed: Tensor, p: float) -> Tensor:
    out = weights.new_empty(weights.shape)
    launch(
        edge_dropout_kernel,
        (cdiv(out.numel(), BLOCK.value),),
        weights=weights,
        seed=seed,
        out=out,
        count=out.numel(),
        threshold=dropout_hash.threshold(p),
        scale=dropout_hash.kept_scale(p),
    )
    return out


edge_dropout_backward = edge_dropout
