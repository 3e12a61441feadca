"""The LSTM ops: they choose a recurrence kernel, and form the gradients around it."""

import contextlib
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from ..._kernel_support import gpu
from ..._kernel_support.checks import assert_range
from ..._kernel_support.gpu import LSTM_SEQUENCES, entry_point, few_sequences, wide_empty
from .._launch import (
    ALL_REGISTERS,
    LARGE_SHARED_MEMORY,
    cdiv,
    check_sequences,
    fits_on_chip,
    is_half,
    padded,
    uses_tf32,
)
from .._tuning import Tiling, launch_tuned
from .persistent import lstm_persistent_backward_kernel, lstm_persistent_kernel
from .streaming import lstm_streaming_backward_kernel, lstm_streaming_kernel
from .table_gradient import row_sums
from .weight_gradient import recurrent_weight_gradient

MOST_UNITS = 128
UNITS_A_WARP = 16
STREAMING_FEW = [{"SEQUENCES": LSTM_SEQUENCES, "num_stages": 2}]
STREAMING_MANY = [
    {"SEQUENCES": 2 * LSTM_SEQUENCES, "num_stages": 2},
    {"SEQUENCES": 4 * LSTM_SEQUENCES, "num_stages": 2},
    {"SEQUENCES": 2 * LSTM_SEQUENCES, "num_stages": 3},
]


class Pass(NamedTuple):
    """The two kernels that can run one pass."""

    persistent: Any
    streaming: Any


FORWARD = Pass(lstm_persistent_kernel, lstm_streaming_kernel)
BACKWARD = Pass(lstm_persistent_backward_kernel, lstm_streaming_backward_kernel)


def _recur(
    kernels: Pass, result: Tensor, offsets: Tensor, weight_hh: Tensor, **arguments: Any
) -> None:
    """Launch the persistent kernel if the weights fit on chip, and the streaming one if not.

    `result` is the argument that receives a row for each token.
    """
    num_tokens = len(result)
    batch, (directions, _, hidden) = len(offsets) - 1, weight_hh.shape
    if num_tokens == 0 or hidden == 0:
        return
    # A small batch is spread thin, for short steps. A large one is sorted, for few idle lanes.
    small = few_sequences(batch, offsets.device)
    units = min(padded(hidden), MOST_UNITS)
    arguments.update(
        weight_hh=weight_hh,
        offsets=offsets,
        order=None if small else offsets.diff().argsort(descending=True, stable=True),
        batch=batch,
        num_tokens=num_tokens,
        DIRECTIONS=directions,
        HIDDEN=hidden,
        UNITS=units,
        TF32=uses_tf32(weight_hh),
        num_warps=max(units // UNITS_A_WARP, 4),
    )

    def grid(tiling: Tiling) -> tuple[int]:
        return (directions * cdiv(batch, tiling["SEQUENCES"]),)

    if fits_on_chip(weight_hh, hidden):
        tilings = _persistent_tilings(offsets.device, units)
        with contextlib.suppress(triton.OutOfResources):
            launch_tuned(
                kernels.persistent, grid, tilings, [result], maxnreg=ALL_REGISTERS, **arguments
            )
            return
    launch_tuned(
        kernels.streaming,
        grid,
        STREAMING_FEW if small else STREAMING_MANY,
        [result],
        carry=wide_empty(weight_hh, batch, directions, 2, hidden),
        DEPTH=32 if is_half(weight_hh) else 16,
        **arguments,
    )


def _persistent_tilings(device: torch.device, units: int) -> list[Tiling]:
    """128 units have 128 KiB of weights, so a chip with 99 KiB holds two gates' in registers."""
    is_tight = units == MOST_UNITS and gpu.chip(device).capability not in LARGE_SHARED_MEMORY
    held = 2 if is_tight else 0
    return [
        {"SEQUENCES": LSTM_SEQUENCES, "IN_REGISTERS": held},
        {"SEQUENCES": 2 * LSTM_SEQUENCES, "IN_REGISTERS": held},
        {"SEQUENCES": LSTM_SEQUENCES, "IN_REGISTERS": held + 2},
    ]


def _forward(
    table: Tensor,
    rows: Tensor | None,
    offsets: Tensor,
    weight_hh: Tensor,
    save_state: bool,
    initial: Tensor | None = None,
    final: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    tokens = len(table if rows is None else rows)
    width = weight_hh.shape[0] * weight_hh.shape[2]
    check_sequences(offsets, tokens)
    out = table.new_empty(tokens, width)
    saved = tokens if save_state else 0
    gates, cells = table.new_empty(saved, 4 * width), wide_empty(table, saved, width)
    _recur(
        FORWARD,
        out,
        offsets,
        weight_hh,
        table=table,
        table_rows=len(table),
        rows=rows,
        initial=initial,
        out=out,
        final=final,
        gates=gates if save_state else None,
        cells=cells if save_state else None,
    )
    return out, gates, cells


def _backward(
    grad_out: Tensor,
    gates: Tensor,
    cells: Tensor,
    offsets: Tensor,
    weight_hh: Tensor,
    initial: Tensor | None = None,
    grad_final: Tensor | None = None,
    grad_initial: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The gradients of each token's gates, and of the recurrent weights."""
    if len(gates) != len(grad_out):
        raise ValueError("gates are missing: the forward pass must run with save_state")
    grad_gates = gates.new_empty(gates.shape)
    _recur(
        BACKWARD,
        grad_gates,
        offsets,
        weight_hh,
        grad_out=grad_out,
        grad_final=grad_final,
        gates=gates,
        cells=cells,
        initial=initial,
        grad_gates=grad_gates,
        grad_initial=grad_initial,
    )
    grad_weight = recurrent_weight_gradient(grad_gates, gates, cells, offsets, weight_hh, initial)
    return grad_gates, grad_weight


def _zero_state(offsets: Tensor, weight_hh: Tensor) -> Tensor:
    directions, _, hidden = weight_hh.shape
    return weight_hh.new_zeros(2, directions, len(offsets) - 1, hidden)


@entry_point
def bilstm(
    table: Tensor, rows: Tensor | None, offsets: Tensor, weight_hh: Tensor, save_state: bool
) -> tuple[Tensor, ...]:
    if rows is not None:
        assert_range("rows", rows, len(table))
    return _forward(table, rows, offsets, weight_hh, save_state)


@entry_point
def bilstm_backward(
    grad_out: Tensor,
    gates: Tensor,
    cells: Tensor,
    rows: Tensor | None,
    offsets: Tensor,
    weight_hh: Tensor,
    table_rows: int,
) -> tuple[Tensor, ...]:
    grad_gates, grad_weight = _backward(grad_out, gates, cells, offsets, weight_hh)
    grad_table = grad_gates if rows is None else row_sums(grad_gates, rows, table_rows)
    return grad_table, grad_weight


@entry_point
def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    bias: Tensor | None,
    weight_hh: Tensor,
    initial: Tensor | None,
    save_state: bool,
) -> tuple[Tensor, ...]:
    flat_bias = None if bias is None else bias.flatten()
    table = torch.nn.functional.linear(x, weight_ih.flatten(0, 1), flat_bias)
    if initial is None:
        initial = _zero_state(offsets, weight_hh)
    final = initial.clone()  # as it stays for an empty sequence
    out, gates, cells = _forward(table, None, offsets, weight_hh, save_state, initial, final)
    return out, final, gates, cells


@entry_point
def lstm_backward(
    grad_out: Tensor,
    grad_final: Tensor | None,
    gates: Tensor,
    cells: Tensor,
    offsets: Tensor,
    weight_hh: Tensor,
    initial: Tensor | None,
) -> tuple[Tensor, ...]:
    directions, _, hidden = weight_hh.shape
    no_gradient = weight_hh.new_empty(2, directions, 0, hidden)
    if initial is None and grad_final is None:
        return *_backward(grad_out, gates, cells, offsets, weight_hh), no_gradient
    start = _zero_state(offsets, weight_hh) if initial is None else initial
    if grad_final is None:
        grad_final = _zero_state(offsets, weight_hh)
    grad_start = grad_final.clone()  # as it stays if there are no tokens
    grads = _backward(grad_out, gates, cells, offsets, weight_hh, start, grad_final, grad_start)
    return *grads, no_gradient if initial is None else grad_start
