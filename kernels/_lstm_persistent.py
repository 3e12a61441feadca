"""The LSTM recurrence with the recurrent weights and the state on chip for a whole sequence.

Time goes in latency, so the loops are pipelined: later steps' inputs load during this step.
"""

import triton
import triton.language as tl

from ._lstm_cell import load_gates, own_sequences, step, step_backward, store_gates, table_row
from ._tiles import dot, load_columns, load_rows, narrow


@triton.jit
def _matrix(weight_hh, direction, gate, units, HIDDEN: tl.constexpr, TRANSPOSED: tl.constexpr):
    starts = ((direction * 4 + gate) * HIDDEN + units) * HIDDEN
    if TRANSPOSED:
        return load_columns(weight_hh, starts, units < HIDDEN, units, HIDDEN)
    else:
        return load_rows(weight_hh, starts, units < HIDDEN, units, HIDDEN)


@triton.jit(do_not_specialize=["batch", "num_tokens", "table_rows"])
def persistent_kernel(
    table,
    rows,
    weight_hh,
    out,
    gates,
    cells,
    table_rows,
    offsets,
    order,
    batch,
    num_tokens,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    TF32: tl.constexpr,
    UNITS: tl.constexpr,
):
    dtype: tl.constexpr = out.dtype.element_ty
    direction, _, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, SEQUENCES
    )
    units = tl.arange(0, UNITS)
    weight_i = _matrix(weight_hh, direction, 0, units, HIDDEN, False)
    weight_f = _matrix(weight_hh, direction, 1, units, HIDDEN, False)
    weight_g = _matrix(weight_hh, direction, 2, units, HIDDEN, False)
    weight_o = _matrix(weight_hh, direction, 3, units, HIDDEN, False)

    cell = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    state = narrow(cell, dtype)
    for time in tl.range(0, tl.max(length), num_stages=3):
        token, live = first + time * stride, time < length
        row, valid = table_row(rows, token, live, table_rows)
        i, f, g, o = load_gates(table, row, direction, valid, units, HIDDEN)
        i = dot(weight_i, state, i, TF32)
        f = dot(weight_f, state, f, TF32)
        g = dot(weight_g, state, g, TF32)
        o = dot(weight_o, state, o, TF32)
        wide, cell = step(
            i, f, g, o, cell, out, gates, cells, token, direction, live, units, HIDDEN
        )
        state = narrow(wide, dtype)


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def persistent_backward_kernel(
    grad_out,
    gates,
    cells,
    weight_hh,
    grad_gates,
    offsets,
    order,
    batch,
    num_tokens,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    TF32: tl.constexpr,
    UNITS: tl.constexpr,
):
    dtype: tl.constexpr = gates.dtype.element_ty
    direction, _, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, SEQUENCES
    )
    units = tl.arange(0, UNITS)
    weight_i = _matrix(weight_hh, direction, 0, units, HIDDEN, True)
    weight_f = _matrix(weight_hh, direction, 1, units, HIDDEN, True)
    weight_g = _matrix(weight_hh, direction, 2, units, HIDDEN, True)
    weight_o = _matrix(weight_hh, direction, 3, units, HIDDEN, True)

    last = first + (length - 1) * stride
    cell = load_columns(cells, (last * 2 + direction) * HIDDEN, length > 0, units, HIDDEN)
    grad_state = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    grad_cell = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    for time in tl.range(0, tl.max(length), num_stages=2):
        token, live = last - time * stride, time < length
        starts = (token * 2 + direction) * HIDDEN
        earlier = load_columns(
            cells, starts - stride * 2 * HIDDEN, time + 1 < length, units, HIDDEN
        )
        grad_state += load_columns(grad_out, starts, live, units, HIDDEN).to(tl.float32)
        i, f, g, o = load_gates(gates, token, direction, live, units, HIDDEN)
        i, f, g, o, grad_cell = step_backward(
            grad_state, grad_cell, cell, earlier, i, f, g, o, dtype
        )
        store_gates(grad_gates, token, direction, live, units, HIDDEN, i, f, g, o)
        grad_state = dot(weight_i, narrow(i, dtype), None, TF32)
        grad_state = dot(weight_f, narrow(f, dtype), grad_state, TF32)
        grad_state = dot(weight_g, narrow(g, dtype), grad_state, TF32)
        grad_state = dot(weight_o, narrow(o, dtype), grad_state, TF32)
        cell = earlier
