"""One layer of an LSTM over ragged sequences, from its inputs or from their projections."""

from typing import Literal, overload

import torch
from torch import Tensor

from .. import reference
from .._kernel_support.checks import (
    check_index,
    check_offset_values,
    check_offsets,
    check_range,
    check_shape,
    floats,
    needs_gradient,
    widened,
    without_autocast,
)
from . import _trials
from ._backends import torch_lstm
from ._backends.choice import choose, kernels
from ._backends.cpu_autocast import rounds_products
from ._backends.first_use import verified
from ._backends.torch_lstm import Rival


def bilstm(table: Tensor, offsets: Tensor, weight_hh: Tensor, rows: Tensor | None = None) -> Tensor:
    """Run both directions of an LSTM from zero state, given their input projections.

    Args:
        table: `[U, 8H]`, biases included: gates i, f, g, o forwards, then the same backwards.
        offsets: `[B + 1]` bounds of the sequences among the T tokens.
        weight_hh: `[2, 4H, H]`, the recurrent weights of the two directions.
        rows: `[T]`, each token's row of the table; `None` if token t reads row t.

    Returns:
        `[T, 2H]`.
    """
    check_shape("weight_hh", weight_hh, 2, "4H", "H")
    hidden = weight_hh.shape[2]
    check_shape("weight_hh", weight_hh, 2, 4 * hidden, hidden)
    check_shape("table", table, "U", 8 * hidden)
    offsets, rows = widened(offsets), widened(rows)
    check_offsets(offsets, table.device)
    if rows is not None:
        check_index("rows", rows, table.device, "T")
    implementation = choose("bilstm", table.device)
    table, weight_hh = floats(implementation, {"table": table, "weight_hh": weight_hh})
    if torch_lstm.is_preferred(implementation, table.dtype, hidden, Rival.PADDED):
        implementation = "reference"
    implementation = verified(
        implementation,
        _trials.bilstm,
        table,
        weight_hh=weight_hh,
        lookup=rows is not None,
        least_batch=_trials.least_batch(implementation, offsets),
    )
    if implementation != "reference":
        save = needs_gradient(table, weight_hh)
        weight_hh = _as_multiplied(implementation, weight_hh)
        return kernels(implementation).bilstm(table, rows, offsets, weight_hh, save)[0]

    tokens = len(table if rows is None else rows)
    check_offset_values(offsets, tokens)
    if rows is not None:
        check_range("rows", rows, len(table))
    with without_autocast(table.device):
        if not (tokens and hidden and torch_lstm.stands_in()):
            return reference.bilstm(table, offsets, weight_hh, rows)
        # torch's LSTM always projects its inputs, so it is given the identity to do that with.
        identity = torch.eye(4 * hidden, dtype=table.dtype, device=table.device).expand(2, -1, -1)
        projections = table if rows is None else table.index_select(0, rows)
        return torch_lstm.padded(projections.chunk(2, dim=1), offsets, identity, weight_hh, None)


@overload
def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    *,
    return_state: Literal[False] = False,
) -> Tensor: ...
@overload
def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    *,
    return_state: Literal[True],
) -> tuple[Tensor, Tensor, Tensor]: ...
def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    *,
    return_state: bool = False,
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """Run one layer of an LSTM in D directions: forwards and, if D is 2, backwards.

    Args:
        x: `[T, I]`, the tokens of all sequences.
        offsets: `[B + 1]`; sequence b is `x[offsets[b]:offsets[b + 1]]`.
        weight_ih: `[D, 4H, I]`, with the gates in the order i, f, g, o.
        weight_hh: `[D, 4H, H]`.
        bias: `[D, 4H]` or `None`: the sum of torch's two biases.
        h_0: `[D, B, H]`, the initial hidden state, or `None` for zeros.
        c_0: `[D, B, H]`, the initial cell, or `None` for zeros.
        return_state: Also return `h_n` and `c_n`. An empty sequence keeps its initial state.

    Returns:
        `[T, D * H]`.
    """
    offsets = widened(offsets)
    _check_layer(x, offsets, weight_ih, weight_hh, bias, h_0, c_0)
    implementation = choose("lstm", x.device)
    tensors = {"x": x, "weight_ih": weight_ih, "weight_hh": weight_hh, "bias": bias}
    x, weight_ih, weight_hh, bias, h_0, c_0 = floats(
        implementation, {**tensors, "h_0": h_0, "c_0": c_0}
    )
    initial = _stacked_state(h_0, c_0)
    has_state = return_state or initial is not None
    rival = Rival.PACKED if has_state else Rival.PADDED
    if torch_lstm.is_preferred(implementation, x.dtype, weight_hh.shape[2], rival):
        implementation = "reference"
    implementation = verified(
        implementation,
        _trials.lstm,
        x,
        weight_ih,
        bias,
        initial,
        weight_hh=weight_hh,
        with_state=has_state,
        least_batch=_trials.least_batch(implementation, offsets),
    )
    if implementation != "reference":
        save = needs_gradient(x, weight_ih, weight_hh, bias, initial)
        weight_ih, weight_hh = (_as_multiplied(implementation, w) for w in (weight_ih, weight_hh))
        kernel = kernels(implementation).lstm
        out, final, _, _ = kernel(x, offsets, weight_ih, bias, weight_hh, initial, save)
        return (out, final[0], final[1]) if return_state else out

    check_offset_values(offsets, len(x))
    with without_autocast(x.device):
        if not (x.numel() and weight_hh.numel() and torch_lstm.stands_in()):
            out, h_n, c_n = reference.lstm(x, offsets, weight_ih, weight_hh, bias, h_0, c_0)
        elif has_state:
            out, h_n, c_n = torch_lstm.packed(x, offsets, weight_ih, weight_hh, bias, initial)
        else:
            return torch_lstm.padded([x] * len(weight_hh), offsets, weight_ih, weight_hh, bias)
    return (out, h_n, c_n) if return_state else out


def _as_multiplied(implementation: str, weight: Tensor) -> Tensor:
    if implementation == "cpp" and weight.dtype == torch.float32 and rounds_products(weight.device):
        return weight.bfloat16()
    return weight


def _check_layer(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None,
    h_0: Tensor | None,
    c_0: Tensor | None,
) -> None:
    check_shape("x", x, "T", "I")
    check_offsets(offsets, x.device)
    check_shape("weight_hh", weight_hh, "D", "4H", "H")
    directions, _, hidden = weight_hh.shape
    if directions not in (1, 2):
        raise ValueError(f"weight_hh must have one or two directions; got {directions}")
    check_shape("weight_hh", weight_hh, directions, 4 * hidden, hidden)
    check_shape("weight_ih", weight_ih, directions, 4 * hidden, x.shape[1])
    if bias is not None:
        check_shape("bias", bias, directions, 4 * hidden)
    for name, state in (("h_0", h_0), ("c_0", c_0)):
        if state is not None:
            check_shape(name, state, directions, offsets.shape[0] - 1, hidden)


def _stacked_state(h_0: Tensor | None, c_0: Tensor | None) -> Tensor | None:
    if h_0 is None:
        return None if c_0 is None else torch.stack([torch.zeros_like(c_0), c_0])
    return torch.stack([h_0, torch.zeros_like(h_0) if c_0 is None else c_0])
