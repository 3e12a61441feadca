"""What the persistent and the streaming LSTM kernels share: their sequences and one step.

A program runs one direction of a few sequences. Its tiles are `[hidden units, sequences]`.
The four gates are stacked into one tile, so that they share one load and one store.

A *slot* is one direction of one token, `token * DIRECTIONS + direction`: the row of the output,
the gates or the cells in which that step's results go.
"""

import triton
import triton.language as tl

from .._tiles import narrow, sequence_bounds, sigmoid, store_columns, tanh, within


@triton.jit
def own_sequences(
    offsets, order, batch, num_tokens, DIRECTIONS: tl.constexpr, SEQUENCES: tl.constexpr
):
    """The direction; each sequence's index, first token in that direction and length; the step."""
    # Both directions of the longest sequences start first.
    direction = (tl.program_id(0) % DIRECTIONS).to(tl.int64)
    sequence = (tl.program_id(0) // DIRECTIONS).to(tl.int64) * SEQUENCES + tl.arange(0, SEQUENCES)
    if order is not None:
        sequence = tl.where(sequence < batch, tl.load(order + sequence, sequence < batch, 0), batch)
    start, stop = sequence_bounds(offsets, sequence, batch, num_tokens)
    first = tl.where(direction == 0, start, stop - 1)
    return direction, sequence, first, stop - start, 1 - 2 * direction


@triton.jit
def state_starts(sequence, direction, batch, DIRECTIONS: tl.constexpr, HIDDEN: tl.constexpr):
    """Where the hidden state and the cell begin in an initial or final state, `[2, D, B, H]`."""
    hidden = (direction * batch + sequence) * HIDDEN
    cell = ((DIRECTIONS + direction) * batch + sequence) * HIDDEN
    return hidden, cell


@triton.jit
def live_after_first(time, length):
    """`0 < time < length`. Triton 3.6 can fail to compile a mask that is derived from another."""
    return tl.where(time > 0, tl.cast(time, tl.int64), 2**62) < length


@triton.jit
def table_row(rows, token, live, table_rows):
    """Each token's row, and whether to read it: a row out of range reads as zeros."""
    if rows is None:
        return token, live
    else:
        row = tl.load(rows + token, live, -1)
        return row, within(row, table_rows)


@triton.jit
def gate_rows(first_unit, UNITS: tl.constexpr, HIDDEN: tl.constexpr):
    """A block of units of all four gates, stacked: their places among the 4H, and which exist."""
    stacked = tl.arange(0, 4 * UNITS)
    unit = first_unit + stacked % UNITS
    return stacked // UNITS * HIDDEN + unit, unit < HIDDEN


@triton.jit
def load_gates(base, slot, live, places, exists, HIDDEN: tl.constexpr):
    entries = (slot * (4 * HIDDEN))[None, :] + places[:, None]
    return tl.load(base + entries, live[None, :] & exists[:, None], 0.0)


@triton.jit
def store_gates(base, slot, live, places, exists, HIDDEN: tl.constexpr, stacked):
    entries = (slot * (4 * HIDDEN))[None, :] + places[:, None]
    tl.store(base + entries, stacked, live[None, :] & exists[:, None])


@triton.jit
def unstack(stacked):
    quarters = tl.reshape(stacked, [2, 2, stacked.shape[0] // 4, stacked.shape[1]])
    even, odd = tl.split(tl.permute(quarters, [2, 3, 0, 1]))
    i, g = tl.split(even)
    f, o = tl.split(odd)
    return i, f, g, o


@triton.jit
def _stack(i, f, g, o, dtype: tl.constexpr):
    quarters = tl.permute(tl.join(tl.join(i, g), tl.join(f, o)), [2, 3, 0, 1])
    return narrow(tl.reshape(quarters, [4 * i.shape[0], i.shape[1]]), dtype)


@triton.jit
def step(sums, cell, dtype: tl.constexpr):
    """From the four gates before activation: the state, the cell and the stacked gates."""
    i, f, g, o = sums
    i, f, g, o = sigmoid(i, dtype), sigmoid(f, dtype), tanh(g, dtype), sigmoid(o, dtype)
    cell = f * cell + i * g
    return o * tanh(cell, dtype), cell, _stack(i, f, g, o, dtype)


@triton.jit
def step_backward(grad_state, grad_cell, cell, earlier_cell, gates):
    """The gradients of the four gates before activation, and of the earlier cell.

    They are not stacked: feeding a product from a stack costs more changes of layout than it saves.
    """
    i, f, g, o = unstack(gates.to(tl.float32))
    squashed = tanh(cell, gates.dtype)
    grad_cell += grad_state * o * (1 - squashed * squashed)
    grad_i = grad_cell * g * i * (1 - i)
    grad_f = grad_cell * earlier_cell * f * (1 - f)
    grad_g = grad_cell * i * (1 - g * g)
    grad_o = grad_state * squashed * o * (1 - o)
    return (grad_i, grad_f, grad_g, grad_o), grad_cell * f


@triton.jit
def store_gradients(grad_gates, slot, live, units, HIDDEN: tl.constexpr, grads):
    for gate in tl.static_range(4):
        starts = (slot * 4 + gate) * HIDDEN
        store_columns(grad_gates, starts, live, units, HIDDEN, grads[gate])
