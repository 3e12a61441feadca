"""The LSTM recurrence with the recurrent weights and the state on chip for a whole sequence.

Time goes in latency, so the loops are pipelined: later steps' inputs load during this step.
"""

import triton
import triton.language as tl

from .._tiles import dot, load_columns, load_rows, narrow, store_columns
from .cell import (
    gate_rows,
    live_after_first,
    load_gates,
    own_sequences,
    step,
    step_backward,
    store_gates,
    store_gradients,
    table_row,
)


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
    places, exists = gate_rows(0, UNITS, HIDDEN)
    matrix = load_rows(weight_hh, (direction * 4 * HIDDEN + places) * HIDDEN, exists, units, HIDDEN)

    cell = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    state = narrow(cell, dtype)
    for time in tl.range(0, tl.max(length), num_stages=3):
        token, live = first + time * stride, time < length
        row, valid = table_row(rows, token, live, table_rows)
        inputs = load_gates(table, row, direction, valid, places, exists, HIDDEN).to(tl.float32)
        wide_state, cell, activated = step(dot(matrix, state, inputs, TF32), cell, dtype)
        state = narrow(wide_state, dtype)
        starts = (token * 2 + direction) * HIDDEN
        store_columns(out, starts, live, units, HIDDEN, wide_state)
        if gates is not None:
            store_gates(gates, token, direction, live, places, exists, HIDDEN, activated)
            store_columns(cells, starts, live, units, HIDDEN, cell)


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
    direction, _, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, SEQUENCES
    )
    units = tl.arange(0, UNITS)
    places, exists = gate_rows(0, UNITS, HIDDEN)
    matrices = ()
    for gate in tl.static_range(4):
        matrix_rows = ((direction * 4 + gate) * HIDDEN + units) * HIDDEN
        matrices += (load_columns(weight_hh, matrix_rows, units < HIDDEN, units, HIDDEN),)

    last = first + (length - 1) * stride
    cell = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    grad_state, grad_cell = cell, cell
    # The idle step at -1 fetches the last cell.
    for time in tl.range(-1, tl.max(length), num_stages=3):
        token, live = last - time * stride, live_after_first(time + 1, length + 1)
        starts = (token * 2 + direction) * HIDDEN
        earlier = load_columns(
            cells, starts - stride * 2 * HIDDEN, time + 1 < length, units, HIDDEN
        )
        grad_state += load_columns(grad_out, starts, live, units, HIDDEN).to(tl.float32)
        activated = load_gates(gates, token, direction, live, places, exists, HIDDEN)
        grads, grad_cell = step_backward(grad_state, grad_cell, cell, earlier, activated)
        grad_state = tl.full([UNITS, SEQUENCES], 0, tl.float32)
        for gate in tl.static_range(4):
            grad_state = dot(matrices[gate], narrow(grads[gate], activated.dtype), grad_state, TF32)
        store_gradients(grad_gates, token, direction, live, units, HIDDEN, grads)
        cell = earlier
