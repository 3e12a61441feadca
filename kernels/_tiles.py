"""Functions that run inside the kernels: tiles, products, activations and indices."""

import triton
import triton.language as tl

from .._kernel_support import edge_layout
from . import _launch

INTERPRETING = tl.constexpr(_launch.INTERPRETING)
NEG_INF = tl.constexpr(float("-inf"))

EDGE_ID = tl.constexpr(edge_layout.EDGE_ID)
SOURCE = tl.constexpr(edge_layout.SOURCE)
TARGET = tl.constexpr(edge_layout.TARGET)
TYPE = tl.constexpr(edge_layout.TYPE)
SEGMENT_START = tl.constexpr(edge_layout.SEGMENT_START)
SEGMENT_STOP = tl.constexpr(edge_layout.SEGMENT_STOP)
SLOT = tl.constexpr(edge_layout.SLOT)
BY_SOURCE = tl.constexpr(edge_layout.BY_SOURCE)
SLOT_START = tl.constexpr(edge_layout.SLOT_START)


@triton.jit
def within(index, stop):
    """Every index read from memory passes this, or `clamp`, before it is followed."""
    return (index >= 0) & (index < stop)


@triton.jit
def clamp(index, most):
    return tl.minimum(tl.maximum(index, 0), most)


@triton.jit
def edge_field(edges, num_edges, FIELD: tl.constexpr, index, live):
    """One row of the sorted edges; -1, as for padding, where not `live` or out of range."""
    live &= (index >= 0) & (index < num_edges)
    return tl.load(edges + num_edges.to(tl.int64) * FIELD + index, live, -1)


@triton.jit
def edge_bounds(offsets, node, live, num_edges):
    start, stop = tl.load(offsets + node, live, 0), tl.load(offsets + node + 1, live, 0)
    return clamp(start, num_edges), clamp(stop, num_edges)


@triton.jit
def sequence_bounds(offsets, sequence, batch, num_tokens):
    """Whatever the offsets hold, the sequences stay within the tokens and cover them all."""
    start = tl.load(offsets + sequence, (sequence > 0) & (sequence < batch), 0)
    stop = tl.load(offsets + sequence + 1, sequence < batch, 0)
    stop = tl.where(sequence == batch - 1, num_tokens, tl.minimum(stop, num_tokens))
    start = clamp(start, num_tokens)
    return start, tl.maximum(stop, start)


@triton.jit
def first_across(mask):
    """Keeps `mask` only in the first program of the grid's second axis."""
    return mask & (tl.full(mask.shape, 0, tl.int32) == tl.program_id(1))


@triton.jit
def narrow(x, dtype: tl.constexpr):
    """Round float32 to the nearest `dtype`. The interpreter would truncate to bfloat16."""
    if INTERPRETING and dtype == tl.bfloat16:
        bits = x.to(tl.uint32, bitcast=True)
        bits = tl.where(x == x, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, 0x7FC0)
        return bits.to(tl.uint16).to(tl.bfloat16, bitcast=True)
    else:
        return x.to(dtype)


@triton.jit
def load_rows(base, starts, live, columns, WIDTH: tl.constexpr):
    """`[rows, columns]` from rows that begin at `base + starts`; zeros outside."""
    mask = live[:, None] & (columns < WIDTH)[None, :]
    return tl.load(base + starts[:, None] + columns[None, :], mask, 0.0)


@triton.jit
def store_rows(base, starts, live, columns, WIDTH: tl.constexpr, tile):
    mask = live[:, None] & (columns < WIDTH)[None, :]
    tl.store(base + starts[:, None] + columns[None, :], narrow(tile, base.dtype.element_ty), mask)


@triton.jit
def load_columns(base, starts, live, columns, WIDTH: tl.constexpr):
    """The transpose of `load_rows`."""
    mask = live[None, :] & (columns < WIDTH)[:, None]
    return tl.load(base + starts[None, :] + columns[:, None], mask, 0.0)


@triton.jit
def store_columns(base, starts, live, columns, WIDTH: tl.constexpr, tile):
    mask = live[None, :] & (columns < WIDTH)[:, None]
    tl.store(base + starts[None, :] + columns[:, None], narrow(tile, base.dtype.element_ty), mask)


@triton.jit
def load_vector(base, columns, WIDTH: tl.constexpr):
    """In float32; zeros if `base` is None."""
    if base is None:
        return tl.full(columns.shape, 0, tl.float32)
    else:
        return tl.load(base + columns, columns < WIDTH, 0.0).to(tl.float32)


@triton.jit
def _round_to_tf32(x):
    return tl.inline_asm_elementwise("cvt.rna.tf32.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


@triton.jit
def dot(a, b, total, TF32: tl.constexpr):
    """`total + a @ b` in float32; `total` may be None."""
    if INTERPRETING:  # its bfloat16 products are wrong
        return tl.dot(a.to(tl.float32), b.to(tl.float32), total, input_precision="ieee")
    elif TF32:  # tensor cores truncate, where cuBLAS rounds
        return tl.dot(_round_to_tf32(a), _round_to_tf32(b), total, input_precision="tf32")
    else:
        return tl.dot(a, b, total, input_precision="ieee")


@triton.jit
def tanh(x, dtype: tl.constexpr):
    """Of float32, as accurate as `dtype` needs."""
    if dtype != tl.float32 and not INTERPRETING:
        return tl.inline_asm_elementwise(
            "tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1
        )
    else:
        # Near zero the exponential form cancels, so a Pade approximant takes over.
        square = x * x
        small = square < 0.5
        power = tl.exp(-2 * tl.abs(x))
        above = tl.where(small, square * (315 + square * 14), 2 * power)
        below = tl.where(small, 945 + square * (420 + square * 15), 1 + power)
        return tl.where(small, x, tl.where(x < 0, -1.0, 1.0)) * (1 - above / below)


@triton.jit
def sigmoid(x, dtype: tl.constexpr):
    if dtype != tl.float32:
        return 0.5 * tanh(0.5 * x, dtype) + 0.5
    else:
        return 1 / (1 + tl.exp(-x))


@triton.jit
def softmax_shift(top):
    """What to subtract before `exp`, so that a segment of only -inf gives zeros."""
    return tl.where(top == NEG_INF, 0.0, top)


@triton.jit
def softmax_divisor(total):
    return tl.where(total == 0, 1.0, total)
