"""The LSTM's recurrence."""

from typing import Any

from torch import Tensor

from .family import Family, Gradients, Rule, like, wide

FAMILY = Family()


@FAMILY.kernel("Tensor table, Tensor? rows, Tensor offsets, Tensor weight_hh, bool save_state", 3)
def bilstm(
    table: Tensor, rows: Tensor | None, offsets: Tensor, weight_hh: Tensor, save_state: bool
) -> tuple[Tensor, ...]:
    """table [U, 8H], rows [T], weight_hh [2, 4H, H] -> [T, 2H], gates [T, 8H], wide cells [T, 2H].

    A row of the table or of the activated gates is i, f, g, o forwards, then the same backwards.
    Without `save_state`, gates and cells have no rows.
    """
    tokens, hidden = (table if rows is None else rows).shape[0], weight_hh.shape[2]
    saved = tokens if save_state else 0
    gates, cells = table.new_empty(saved, 8 * hidden), wide(table, saved, 2 * hidden)
    return table.new_empty(tokens, 2 * hidden), gates, cells


@FAMILY.kernel(
    "Tensor grad_out, Tensor out, Tensor gates, Tensor cells, Tensor? rows, Tensor offsets, "
    "Tensor weight_hh, SymInt table_rows",
    2,
)
def bilstm_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of table and weight_hh."""
    weight_hh, table_rows = arguments[-2:]
    return weight_hh.new_empty(table_rows, 2 * weight_hh.shape[1]), *like(weight_hh)


def _save_bilstm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    table, rows, offsets, weight_hh, _ = inputs
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*output[1:])
    ctx.table_rows = table.shape[0]
    ctx.save_for_backward(*output, rows, offsets, weight_hh)


def _bilstm(kernel: Any, ctx: Any, grad: Tensor | None, *_: None) -> Gradients:
    if grad is None:
        return (None,) * 5
    grad_table, grad_weight = kernel(grad, *ctx.saved_tensors, ctx.table_rows)
    return grad_table, None, None, grad_weight, None


FAMILY.rules.update(bilstm=Rule(_save_bilstm, _bilstm))
