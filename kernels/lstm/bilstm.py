"""The bidirectional LSTM: chooses a recurrence kernel, and forms the parameters' gradients."""

import contextlib
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.checks import check_range
from ..._kernel_support.gpu import entry_point, wide_empty, wide_product
from .._launch import (
    ALL_REGISTERS,
    cdiv,
    check_sequences,
    fits_on_chip,
    is_half,
    launch,
    multiprocessors,
    padded,
    uses_tf32,
)
from .._tiles import load_rows, sequence_bounds, store_rows
from .persistent import persistent_backward_kernel, persistent_kernel
from .streaming import streaming_backward_kernel, streaming_kernel
from .table_gradient import row_sums

TOKENS = tl.constexpr(32)


@triton.jit(do_not_specialize=["num_tokens"])
def earlier_states_kernel(
    out, offsets, earlier, num_tokens, HIDDEN: tl.constexpr, COLUMNS: tl.constexpr
):
    """The state that each token's step started from: zero at the start of a direction."""
    sequence, direction = tl.program_id(0).to(tl.int64), tl.program_id(1)
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    start, stop = sequence_bounds(offsets, sequence, tl.num_programs(0), num_tokens)
    for first in range(start, stop, TOKENS):
        token = first + tl.arange(0, TOKENS).to(tl.int64)
        before = token - 1 + 2 * direction
        exists = (before >= start) & (before < stop)
        states = load_rows(out, (before * 2 + direction) * HIDDEN, exists, columns, HIDDEN)
        starts = (token * 2 + direction) * HIDDEN
        store_rows(earlier, starts, token < stop, columns, HIDDEN, states.to(tl.float32))


def _recur(
    kernels: tuple[Any, Any], arguments: tuple, offsets: Tensor, num_tokens: int, weight_hh: Tensor
) -> None:
    """Launch the persistent kernel if the weights fit on chip, and the streaming one if not."""
    persistent, streaming = kernels
    batch, hidden = len(offsets) - 1, weight_hh.shape[2]
    if num_tokens == 0 or hidden == 0:
        return
    # A small batch is spread thin, for short steps. A large one is sorted, for few idle lanes.
    small = 2 * cdiv(batch, 8) <= multiprocessors(offsets.device)
    order = None if small else offsets.diff().argsort(descending=True, stable=True)
    arguments += (offsets, order, batch, num_tokens, hidden)
    units, tf32 = min(padded(hidden), 128), uses_tf32(weight_hh)
    warps = max(units // 16, 4)
    if fits_on_chip(weight_hh, hidden):
        with contextlib.suppress(triton.OutOfResources):
            grid, sizes = (2 * cdiv(batch, 8),), (8, tf32, units)
            launch(persistent, grid, *arguments, *sizes, num_warps=warps, maxnreg=ALL_REGISTERS)
            return
    sequences = 8 if small else 16
    launch(
        streaming,
        (2 * cdiv(batch, sequences),),
        *(*arguments, sequences, tf32, wide_empty(weight_hh, batch, 2, 2, hidden)),
        *(units, 32 if is_half(weight_hh) else 16),
        num_warps=warps,
        num_stages=2,
    )


@entry_point
def bilstm(
    table: Tensor, rows: Tensor | None, offsets: Tensor, weight_hh: Tensor, save_state: bool
) -> tuple[Tensor, ...]:
    tokens, hidden = len(table if rows is None else rows), weight_hh.shape[2]
    check_sequences(offsets, tokens)
    if rows is not None and rows.device.type == "cpu":
        check_range("rows", rows, len(table))
    out = table.new_empty(tokens, 2 * hidden)
    saved = tokens if save_state else 0
    gates, cells = table.new_empty(saved, 8 * hidden), wide_empty(table, saved, 2 * hidden)
    state = (gates, cells) if save_state else (None, None)
    arguments = (table, rows, weight_hh, out, *state, len(table))
    _recur((persistent_kernel, streaming_kernel), arguments, offsets, tokens, weight_hh)
    return out, gates, cells


@entry_point
def bilstm_backward(
    grad_out: Tensor,
    out: Tensor,
    gates: Tensor,
    cells: Tensor,
    rows: Tensor | None,
    offsets: Tensor,
    weight_hh: Tensor,
    table_rows: int,
) -> tuple[Tensor, Tensor]:
    tokens, hidden = len(out), weight_hh.shape[2]
    if len(gates) != tokens:
        raise ValueError("gates are missing: the forward pass must run with save_state")
    grad_gates = gates.new_empty(gates.shape)
    kernels = (persistent_backward_kernel, streaming_backward_kernel)
    _recur(kernels, (grad_out, gates, cells, weight_hh, grad_gates), offsets, tokens, weight_hh)

    earlier, columns = out.new_empty(out.shape), min(padded(hidden), 128)
    grid = (len(offsets) - 1, 2, cdiv(hidden, columns))
    launch(earlier_states_kernel, grid, out, offsets, earlier, tokens, hidden, columns)
    halves = zip(grad_gates.tensor_split(2, 1), earlier.tensor_split(2, 1), strict=True)
    grad_weight = torch.stack([wide_product(grad.T, states) for grad, states in halves])
    grad_table = grad_gates if rows is None else row_sums(grad_gates, rows, table_rows)
    return grad_table, grad_weight.to(weight_hh.dtype)
