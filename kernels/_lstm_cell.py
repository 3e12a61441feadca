"""What the persistent and the streaming LSTM kernels share: their sequences and one step.

A program runs one direction of a few sequences. Its tiles are `[hidden units, sequences]`.
"""

import triton
import triton.language as tl

from ._tiles import load_columns, sequence_bounds, sigmoid, store_columns, tanh


@triton.jit
def own_sequences(offsets, order, batch, num_tokens, SEQUENCES: tl.constexpr):
    """The direction; each sequence's index, first token in that direction and length; the step."""
    # The two directions of the longest sequences start first.
    direction = (tl.program_id(0) % 2).to(tl.int64)
    sequence = (tl.program_id(0) // 2).to(tl.int64) * SEQUENCES + tl.arange(0, SEQUENCES)
    if order is not None:
        sequence = tl.where(sequence < batch, tl.load(order + sequence, sequence < batch, 0), batch)
    start, stop = sequence_bounds(offsets, sequence, batch, num_tokens)
    first = tl.where(direction == 0, start, stop - 1)
    return direction, sequence, first, stop - start, 1 - 2 * direction


@triton.jit
def table_row(rows, token, live, table_rows):
    """Each token's row, and whether to read it: a row out of range reads as zeros."""
    if rows is None:
        return token, live
    else:
        row = tl.load(rows + token, live, -1)
        return row, (row >= 0) & (row < table_rows)


@triton.jit
def load_gates(base, row, direction, live, units, HIDDEN: tl.constexpr):
    starts = (row * 2 + direction) * (4 * HIDDEN)
    i = load_columns(base, starts, live, units, HIDDEN).to(tl.float32)
    f = load_columns(base, starts + HIDDEN, live, units, HIDDEN).to(tl.float32)
    g = load_columns(base, starts + 2 * HIDDEN, live, units, HIDDEN).to(tl.float32)
    o = load_columns(base, starts + 3 * HIDDEN, live, units, HIDDEN).to(tl.float32)
    return i, f, g, o


@triton.jit
def store_gates(base, token, direction, live, units, HIDDEN: tl.constexpr, i, f, g, o):
    starts = (token * 2 + direction) * (4 * HIDDEN)
    store_columns(base, starts, live, units, HIDDEN, i)
    store_columns(base, starts + HIDDEN, live, units, HIDDEN, f)
    store_columns(base, starts + 2 * HIDDEN, live, units, HIDDEN, g)
    store_columns(base, starts + 3 * HIDDEN, live, units, HIDDEN, o)


@triton.jit
def step(i, f, g, o, cell, out, gates, cells, token, direction, live, units, HIDDEN: tl.constexpr):
    """From the gates before activation, write a token's results and give the new h and c."""
    dtype: tl.constexpr = out.dtype.element_ty
    i, f, g, o = sigmoid(i, dtype), sigmoid(f, dtype), tanh(g, dtype), sigmoid(o, dtype)
    cell = f * cell + i * g
    state = o * tanh(cell, dtype)
    starts = (token * 2 + direction) * HIDDEN
    store_columns(out, starts, live, units, HIDDEN, state)
    if gates is not None:
        store_gates(gates, token, direction, live, units, HIDDEN, i, f, g, o)
        store_columns(cells, starts, live, units, HIDDEN, cell)
    return state, cell


@triton.jit
def step_backward(grad_state, grad_cell, cell, earlier_cell, i, f, g, o, dtype: tl.constexpr):
    """The gradients of the four gates before activation, and of the earlier cell."""
    squashed = tanh(cell, dtype)
    grad_cell += grad_state * o * (1 - squashed * squashed)
    grad_i = grad_cell * g * i * (1 - i)
    grad_f = grad_cell * earlier_cell * f * (1 - f)
    grad_g = grad_cell * i * (1 - g * g)
    return grad_i, grad_f, grad_g, grad_state * squashed * o * (1 - o), grad_cell * f
