"""The gradient of the recurrent weights: each step's gate gradients times its starting state."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import wide_product
from .._launch import cdiv, launch, padded
from .._tiles import load_rows, load_vector, sequence_bounds, store_rows, tanh

TOKENS = tl.constexpr(32)
MOST_COLUMNS = 128
OUTPUT_GATE = tl.constexpr(3)


@triton.jit(do_not_specialize=["num_tokens"])
def lstm_earlier_states_kernel(
    gates,
    cells,
    initial,
    offsets,
    earlier,
    num_tokens,
    DIRECTIONS: tl.constexpr,
    HIDDEN: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """The state that each step started from. The caller may have changed the output in place, so
    it is computed again from the gates and the cells."""
    sequence, direction, batch = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.num_programs(0)
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    start, stop = sequence_bounds(offsets, sequence, batch, num_tokens)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        before = token - 1 + 2 * direction
        exists = (before >= start) & (before < stop)
        slot = before * DIRECTIONS + direction
        gate = load_rows(gates, (slot * 4 + OUTPUT_GATE) * HIDDEN, exists, columns, HIDDEN)
        cell = load_rows(cells, slot * HIDDEN, exists, columns, HIDDEN)
        states = gate.to(tl.float32) * tanh(cell, gate.dtype)
        if initial is not None:
            given = load_vector(initial + (direction * batch + sequence) * HIDDEN, columns, HIDDEN)
            states = tl.where(exists[:, None], states, given[None, :])
        starts = (token * DIRECTIONS + direction) * HIDDEN
        store_rows(earlier, starts, token < stop, columns, HIDDEN, states)


def recurrent_weight_gradient(
    grad_gates: Tensor,
    gates: Tensor,
    cells: Tensor,
    offsets: Tensor,
    weight_hh: Tensor,
    initial: Tensor | None,
) -> Tensor:
    directions, _, hidden = weight_hh.shape
    earlier, columns = gates.new_empty(cells.shape), min(padded(hidden), MOST_COLUMNS)
    launch(
        lstm_earlier_states_kernel,
        (len(offsets) - 1, directions, cdiv(hidden, columns)),
        gates=gates,
        cells=cells,
        initial=initial,
        offsets=offsets,
        earlier=earlier,
        num_tokens=len(gates),
        DIRECTIONS=directions,
        HIDDEN=hidden,
        COLUMNS=columns,
    )
    pairs = zip(
        grad_gates.tensor_split(directions, 1), earlier.tensor_split(directions, 1), strict=True
    )
    return torch.stack([wide_product(grad.T, states) for grad, states in pairs]).to(weight_hh.dtype)
