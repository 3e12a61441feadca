"""The LSTM recurrence at any hidden size: weights and state stream through the cache each step.

A step reads the state that the step before wrote, so a barrier ends each one. Cells alternate
between the two halves of `carry`, `[batch, 2 directions, 2, hidden]`, so that no step reads an
address that it writes.
"""

import triton
import triton.language as tl

from .._tiles import dot, load_columns, load_rows, store_columns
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


@triton.jit
def _carried(sequence, direction, time, HIDDEN: tl.constexpr):
    return ((sequence * 2 + direction) * 2 + time % 2) * HIDDEN


@triton.jit(do_not_specialize=["batch", "num_tokens", "table_rows"])
def streaming_kernel(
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
    carry,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, SEQUENCES
    )
    for time in range(0, tl.max(length)):
        token, live = first + time * stride, time < length
        continued = live_after_first(time, length)
        starts = (token * 2 + direction) * HIDDEN
        row, valid = table_row(rows, token, live, table_rows)
        for block in range(0, HIDDEN, UNITS):
            units = block + tl.arange(0, UNITS)
            places, exists = gate_rows(block, UNITS, HIDDEN)
            matrix_rows = (direction * 4 * HIDDEN + places) * HIDDEN
            inputs = load_gates(table, row, direction, valid, places, exists, HIDDEN).to(tl.float32)
            read = _carried(sequence, direction, time + 1, HIDDEN)
            cell = load_columns(carry, read, continued, units, HIDDEN)
            for base in range(0, HIDDEN, DEPTH):
                inner = base + tl.arange(0, DEPTH)
                matrix = load_rows(weight_hh, matrix_rows, exists, inner, HIDDEN)
                earlier = load_columns(out, starts - stride * 2 * HIDDEN, continued, inner, HIDDEN)
                inputs = dot(matrix, earlier, inputs, TF32)
            state, cell, activated = step(inputs, cell, out.dtype.element_ty)
            store_columns(out, starts, live, units, HIDDEN, state)
            if gates is not None:
                store_gates(gates, token, direction, live, places, exists, HIDDEN, activated)
                store_columns(cells, starts, live, units, HIDDEN, cell)
            written = _carried(sequence, direction, time, HIDDEN)
            store_columns(carry, written, live, units, HIDDEN, cell)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def streaming_backward_kernel(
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
    carry,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, SEQUENCES
    )
    last = first + (length - 1) * stride
    for time in range(0, tl.max(length)):
        token, live = last - time * stride, time < length
        continued = live_after_first(time, length)
        starts = (token * 2 + direction) * HIDDEN
        later_gates = (starts + stride * 2 * HIDDEN) * 4
        for block in range(0, HIDDEN, UNITS):
            units = block + tl.arange(0, UNITS)
            grad_state = load_columns(grad_out, starts, live, units, HIDDEN).to(tl.float32)
            for base in range(0, 4 * HIDDEN, DEPTH):
                inner = base + tl.arange(0, DEPTH)
                matrix_rows = (direction * 4 * HIDDEN + inner) * HIDDEN
                matrix = load_columns(weight_hh, matrix_rows, inner < 4 * HIDDEN, units, HIDDEN)
                later = load_columns(grad_gates, later_gates, continued, inner, 4 * HIDDEN)
                grad_state = dot(matrix, later, grad_state, TF32)
            read = _carried(sequence, direction, time + 1, HIDDEN)
            grad_cell = load_columns(carry, read, continued, units, HIDDEN)
            cell = load_columns(cells, starts, live, units, HIDDEN)
            before = starts - stride * 2 * HIDDEN
            earlier = load_columns(cells, before, time + 1 < length, units, HIDDEN)
            places, exists = gate_rows(block, UNITS, HIDDEN)
            activated = load_gates(gates, token, direction, live, places, exists, HIDDEN)
            grads, grad_cell = step_backward(grad_state, grad_cell, cell, earlier, activated)
            store_gradients(grad_gates, token, direction, live, units, HIDDEN, grads)
            written = _carried(sequence, direction, time, HIDDEN)
            store_columns(carry, written, live, units, HIDDEN, grad_cell)
        tl.debug_barrier()
