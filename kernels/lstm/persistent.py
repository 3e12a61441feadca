"""The LSTM recurrence with the recurrent weights and the state on chip for a whole sequence.

Time goes in latency, so the loops are pipelined: later steps' inputs load during this step.
`initial` and `final`, and their gradients, are all given or all `None`.
"""

import triton
import triton.language as tl

from .._tiles import dot, load_columns, load_rows, narrow, store_columns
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

LEAST_DEPTH = tl.constexpr(16)  # of a matrix product


@triton.jit
def _in_registers(matrix):
    """The same matrix, as the sum of a product. Triton keeps a loaded operand in shared memory and
    reads it again at each step, but leaves the result of a product in the registers."""
    left = tl.full([matrix.shape[0], LEAST_DEPTH], 0, matrix.dtype)
    right = tl.full([LEAST_DEPTH, matrix.shape[1]], 0, matrix.dtype)
    return narrow(dot(left, right, matrix.to(tl.float32), False), matrix.dtype)


@triton.jit
def _gate_matrices(
    weight_hh,
    direction,
    units,
    HIDDEN: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    IN_REGISTERS: tl.constexpr,
):
    """One direction's four matrices. The first `IN_REGISTERS` take no shared memory."""
    matrices = ()
    for gate in tl.static_range(4):
        starts = ((direction * 4 + gate) * HIDDEN + units) * HIDDEN
        if TRANSPOSED:
            matrix = load_columns(weight_hh, starts, units < HIDDEN, units, HIDDEN)
        else:
            matrix = load_rows(weight_hh, starts, units < HIDDEN, units, HIDDEN)
        if gate < IN_REGISTERS:
            matrix = _in_registers(matrix)
        matrices += (matrix,)
    return matrices


@triton.jit(do_not_specialize=["batch", "num_tokens", "table_rows"])
def lstm_persistent_kernel(
    table,
    rows,
    weight_hh,
    initial,
    out,
    final,
    gates,
    cells,
    table_rows,
    offsets,
    order,
    batch,
    num_tokens,
    DIRECTIONS: tl.constexpr,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    UNITS: tl.constexpr,
    IN_REGISTERS: tl.constexpr,
    TF32: tl.constexpr,
):
    dtype: tl.constexpr = out.dtype.element_ty
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, DIRECTIONS, SEQUENCES
    )
    units = tl.arange(0, UNITS)
    places, exists = gate_rows(0, UNITS, HIDDEN)
    matrices = _gate_matrices(weight_hh, direction, units, HIDDEN, False, IN_REGISTERS)

    cell = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    state = narrow(cell, dtype)
    if initial is not None:
        state_at, cell_at = state_starts(sequence, direction, batch, DIRECTIONS, HIDDEN)
        state = load_columns(initial, state_at, sequence < batch, units, HIDDEN)
        cell = load_columns(initial, cell_at, sequence < batch, units, HIDDEN).to(tl.float32)
    for time in tl.range(0, tl.max(length), num_stages=3):
        token, live = first + time * stride, time < length
        row, valid = table_row(rows, token, live, table_rows)
        inputs = load_gates(table, row * DIRECTIONS + direction, valid, places, exists, HIDDEN)
        shares, sums = unstack(inputs.to(tl.float32)), ()
        for gate in tl.static_range(4):
            sums += (dot(matrices[gate], state, shares[gate], TF32),)
        next_state, next_cell, activated = step(sums, cell, dtype)
        slot = token * DIRECTIONS + direction
        store_columns(out, slot * HIDDEN, live, units, HIDDEN, next_state)
        if gates is not None:
            store_gates(gates, slot, live, places, exists, HIDDEN, activated)
            store_columns(cells, slot * HIDDEN, live, units, HIDDEN, next_cell)
        if final is None:
            state, cell = narrow(next_state, dtype), next_cell
        else:  # a sequence that has ended keeps its state
            state = tl.where(live[None, :], narrow(next_state, dtype), state)
            cell = tl.where(live[None, :], next_cell, cell)
    if final is not None:
        store_columns(final, state_at, sequence < batch, units, HIDDEN, state.to(tl.float32))
        store_columns(final, cell_at, sequence < batch, units, HIDDEN, cell)


@triton.jit(do_not_specialize=["batch", "num_tokens"])
def lstm_persistent_backward_kernel(
    grad_out,
    grad_final,
    gates,
    cells,
    weight_hh,
    initial,
    grad_gates,
    grad_initial,
    offsets,
    order,
    batch,
    num_tokens,
    DIRECTIONS: tl.constexpr,
    HIDDEN: tl.constexpr,
    SEQUENCES: tl.constexpr,
    UNITS: tl.constexpr,
    IN_REGISTERS: tl.constexpr,
    TF32: tl.constexpr,
):
    direction, sequence, first, length, stride = own_sequences(
        offsets, order, batch, num_tokens, DIRECTIONS, SEQUENCES
    )
    units = tl.arange(0, UNITS)
    places, exists = gate_rows(0, UNITS, HIDDEN)
    matrices = _gate_matrices(weight_hh, direction, units, HIDDEN, True, IN_REGISTERS)

    last = first + (length - 1) * stride
    zeros = tl.full([UNITS, SEQUENCES], 0, tl.float32)
    cell, grad_state, grad_cell = zeros, zeros, zeros
    if initial is not None:
        owned = sequence < batch
        state_at, cell_at = state_starts(sequence, direction, batch, DIRECTIONS, HIDDEN)
        initial_cell = load_columns(initial, cell_at, owned, units, HIDDEN).to(tl.float32)
        grad_state = load_columns(grad_final, state_at, owned, units, HIDDEN).to(tl.float32)
        grad_cell = load_columns(grad_final, cell_at, owned, units, HIDDEN).to(tl.float32)
    # The idle step at -1 fetches the last cell.
    for time in tl.range(-1, tl.max(length), num_stages=3):
        slot = (last - time * stride) * DIRECTIONS + direction
        live, has_earlier = live_after_first(time + 1, length + 1), time + 1 < length
        earlier_slot = slot - stride * DIRECTIONS
        earlier = load_columns(cells, earlier_slot * HIDDEN, has_earlier, units, HIDDEN)
        if initial is not None:
            earlier = tl.where(has_earlier[None, :], earlier, initial_cell)
        grad_state += load_columns(grad_out, slot * HIDDEN, live, units, HIDDEN).to(tl.float32)
        activated = load_gates(gates, slot, live, places, exists, HIDDEN)
        grads, grad_earlier_cell = step_backward(grad_state, grad_cell, cell, earlier, activated)
        grad_earlier_state = zeros
        for gate in tl.static_range(4):
            grad_gate = narrow(grads[gate], activated.dtype)
            grad_earlier_state = dot(matrices[gate], grad_gate, grad_earlier_state, TF32)
        store_gradients(grad_gates, slot, live, units, HIDDEN, grads)
        cell = earlier
        if initial is None:
            grad_state, grad_cell = grad_earlier_state, grad_earlier_cell
        else:  # an idle sequence keeps its gradients
            grad_state = tl.where(live[None, :], grad_earlier_state, grad_state)
            grad_cell = tl.where(live[None, :], grad_earlier_cell, grad_cell)
    if initial is not None:
        store_columns(grad_initial, state_at, owned, units, HIDDEN, grad_state)
        store_columns(grad_initial, cell_at, owned, units, HIDDEN, grad_cell)
