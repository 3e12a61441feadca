"""The recurrence of a bidirectional LSTM over ragged sequences."""

from torch import Tensor

from .. import reference
from .._backends.choice import choose, kernels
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


def bilstm(table: Tensor, offsets: Tensor, weight_hh: Tensor, rows: Tensor | None = None) -> Tensor:
    """Run both directions of an LSTM from zero state, given their input projections.

    Args:
        table: `[U, 8H]`, biases included: gates i, f, g, o forwards, then the same backwards.
        offsets: `[B + 1]` int64 bounds of the sequences among the T tokens.
        weight_hh: `[2, 4H, H]`, the recurrent weights of the two directions.
        rows: `[T]` int64, each token's row of the table; `None` if token t reads row t.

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
    if implementation != "reference":
        save = needs_gradient(table, weight_hh)
        return kernels(implementation).bilstm(table, rows, offsets, weight_hh, save)[0]
    check_offset_values(offsets, len(table if rows is None else rows))
    if rows is not None:
        check_range("rows", rows, len(table))
    with without_autocast(table.device):
        return reference.bilstm(table, offsets, weight_hh, rows)
