"""The LSTM recurrence at any hidden size: weights and state stream through the cache each step.

A step reads the state that the step before wrote, so a barrier ends each one. Cells alternate
between the two halves of `carry`, `[batch, directions, 2, hidden]`, so that no step reads an
address that it writes. `initial` and `final`, and their gradients, are all given or all `None`.
"""

import triton
import triton.language as tl

from .._tiles import dot, load_columns, load_rows, store_columns
from .cell import (
    gate_rows,
    live_after_first,
    load_gates,
    own_sequences,
    state_starts,
    step,
    step_backward,
    store_gates,
    store_gradients,
    table_row,
    unstack,
)


@triton.jit
def _carried(sequence, direction, time, DIRECTIONS: tl.constexpr, HIDDEN: tl.constexpr):
    return ((sequence * DIRECTIONS + direction) * 2 + time % 2) * HIDDEN


@triton.jit(do_not_specialize=["batch", "num_tokens", "table_rows"])
def lstm_streaming_kernel(
    table,
    rows,
    weight_hh,
    initial,
    out,
    final,
    gates,
    cells,
    carry,
    table_rows,
    offsets,
    order,
    batch,
    num_tokens,
    DIRECTIONS: tl.constexpr,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    """It leaves the final state of an empty sequence as it finds it."""
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, DIRECTIONS, SEQUENCES
    )
    state_at, cell_at = state_starts(sequence, direction, batch, DIRECTIONS, HIDDEN)
    for time in range(0, tl.max(length)):
        token, live = first + time * stride, time < length
        continued = live_after_first(time, length)
        starting, ending = time < tl.minimum(length, 1), time + 1 == length
        slot = token * DIRECTIONS + direction
        earlier_slot = slot - stride * DIRECTIONS
        row, valid = table_row(rows, token, live, table_rows)
        for block in range(0, HIDDEN, UNITS):
            units = block + tl.arange(0, UNITS)
            places, exists = gate_rows(block, UNITS, HIDDEN)
            matrix_rows = (direction * 4 * HIDDEN + places) * HIDDEN
            inputs = load_gates(table, row * DIRECTIONS + direction, valid, places, exists, HIDDEN)
            inputs = inputs.to(tl.float32)
            read = _carried(sequence, direction, time + 1, DIRECTIONS, HIDDEN)
            cell = load_columns(carry, read, continued, units, HIDDEN)
            if initial is not None:
                cell += load_columns(initial, cell_at, starting, units, HIDDEN).to(tl.float32)
            for base in range(0, HIDDEN, DEPTH):
                inner = base + tl.arange(0, DEPTH)
                matrix = load_rows(weight_hh, matrix_rows, exists, inner, HIDDEN)
                earlier = load_columns(out, earlier_slot * HIDDEN, continued, inner, HIDDEN)
                if initial is not None:
                    given = load_columns(initial, state_at, starting, inner, HIDDEN)
                    earlier = tl.where(time == 0, given, earlier)
                inputs = dot(matrix, earlier, inputs, TF32)
            state, cell, activated = step(unstack(inputs), cell, out.dtype.element_ty)
            store_columns(out, slot * HIDDEN, live, units, HIDDEN, state)
            if gates is not None:
                store_gates(gates, slot, live, places, exists, HIDDEN, activated)
                store_columns(cells, slot * HIDDEN, live, units, HIDDEN, cell)
            if final is not None:
                store_columns(final, state_at, ending, units, HIDDEN, state)
                store_columns(final, cell_at, ending, units, HIDDEN, cell)
            written = _carried(sequence, direction, time, DIRECTIONS, HIDDEN)
            store_columns(carry, written, live, units, HIDDEN, cell)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def lstm_streaming_backward_kernel(
    grad_out,
    grad_final,
    gates,
    cells,
    weight_hh,
    initial,
    grad_gates,
    grad_initial,
    carry,
    offsets,
    order,
    batch,
    num_tokens,
    DIRECTIONS: tl.constexpr,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    TF32: tl.constexpr,
):
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, DIRECTIONS, SEQUENCES
    )
    state_at, cell_at = state_starts(sequence, direction, batch, DIRECTIONS, HIDDEN)
    last = first + (length - 1) * stride
    steps = length
    if initial is not None:
        # One more step, which has no token, receives the initial state's gradients.
        steps = tl.where(sequence < batch, length + 1, 0)
    for time in range(0, tl.max(steps)):
        slot, live = (last - time * stride) * DIRECTIONS + direction, time < length
        continued = live_after_first(time, steps)
        starting, ending = time < tl.minimum(steps, 1), time + 1 == steps
        earlier_slot, later_slot = slot - stride * DIRECTIONS, slot + stride * DIRECTIONS
        for block in range(0, HIDDEN, UNITS):
            units = block + tl.arange(0, UNITS)
            grad_state = load_columns(grad_out, slot * HIDDEN, live, units, HIDDEN).to(tl.float32)
            for base in range(0, 4 * HIDDEN, DEPTH):
                inner = base + tl.arange(0, DEPTH)
                matrix_rows = (direction * 4 * HIDDEN + inner) * HIDDEN
                matrix = load_columns(weight_hh, matrix_rows, inner < 4 * HIDDEN, units, HIDDEN)
                later_starts = later_slot * (4 * HIDDEN)
                later = load_columns(grad_gates, later_starts, continued, inner, 4 * HIDDEN)
                grad_state = dot(matrix, later, grad_state, TF32)
            read = _carried(sequence, direction, time + 1, DIRECTIONS, HIDDEN)
            grad_cell = load_columns(carry, read, continued, units, HIDDEN)
            cell = load_columns(cells, slot * HIDDEN, live, units, HIDDEN)
            earlier = load_columns(cells, earlier_slot * HIDDEN, time + 1 < length, units, HIDDEN)
            if initial is not None:
                grad_state += load_columns(grad_final, state_at, starting, units, HIDDEN)
                grad_cell += load_columns(grad_final, cell_at, starting, units, HIDDEN)
                earlier += load_columns(initial, cell_at, time + 1 == length, units, HIDDEN)
                store_columns(grad_initial, state_at, ending, units, HIDDEN, grad_state)
                store_columns(grad_initial, cell_at, ending, units, HIDDEN, grad_cell)
            places, exists = gate_rows(block, UNITS, HIDDEN)
            activated = load_gates(gates, slot, live, places, exists, HIDDEN)
            grads, grad_cell = step_backward(grad_state, grad_cell, cell, earlier, activated)
            store_gradients(grad_gates, slot, live, units, HIDDEN, grads)
            written = _carried(sequence, direction, time, DIRECTIONS, HIDDEN)
            store_columns(carry, written, live, units, HIDDEN, grad_cell)
        tl.debug_barrier()
