"""The LSTM: `bilstm` reads its inputs' projections from a table, and `lstm` makes them.

The backward kernels read the saved gates and cells and not the output, so a caller may change the
output in place. The gates stay differentiable in name: that ties the backward kernel to the inputs,
so that a second derivative raises instead of being zero. `lstm` has one, from torch's LSTM.

The C++ kernels also take bfloat16 weights beside float32 data, and then multiply in bfloat16.
"""

from itertools import compress
from typing import Any

import torch
from torch import Tensor

from ...._kernel_support.checks import without_autocast
from ...._kernel_support.gpu import wide_product
from ...._kernel_support.torch_compat import in_transform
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
    "Tensor grad_out, Tensor gates, Tensor cells, Tensor? rows, Tensor offsets, "
    "Tensor weight_hh, SymInt table_rows",
    2,
)
def bilstm_backward(grad_out: Tensor, gates: Tensor, *others: Any) -> tuple[Tensor, ...]:
    """-> the gradients of table and weight_hh."""
    weight_hh, table_rows = others[-2:]
    return gates.new_empty(table_rows, 2 * weight_hh.shape[1]), *like(weight_hh)


@FAMILY.kernel(
    "Tensor x, Tensor offsets, Tensor weight_ih, Tensor? bias, Tensor weight_hh, Tensor? initial, "
    "bool save_state",
    4,
)
def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    bias: Tensor | None,
    weight_hh: Tensor,
    initial: Tensor | None,
    save_state: bool,
) -> tuple[Tensor, ...]:
    """x [T, I], weight_ih [D, 4H, I], bias [D, 4H], weight_hh [D, 4H, H], initial [2, D, B, H]
    -> [T, DH], final [2, D, B, H], gates [T, 4DH], wide cells [T, DH].

    An initial or final state is the hidden state, then the cell. No `initial` stands for zeros.
    """
    tokens, (directions, _, hidden) = x.shape[0], weight_hh.shape
    width, saved = directions * hidden, tokens if save_state else 0
    final = x.new_empty(2, directions, offsets.shape[0] - 1, hidden)
    return x.new_empty(tokens, width), final, x.new_empty(saved, 4 * width), wide(x, saved, width)


@FAMILY.kernel(
    "Tensor grad_out, Tensor? grad_final, Tensor gates, Tensor cells, Tensor offsets, "
    "Tensor weight_hh, Tensor? initial",
    3,
)
def lstm_backward(
    grad_out: Tensor,
    grad_final: Tensor | None,
    gates: Tensor,
    cells: Tensor,
    offsets: Tensor,
    weight_hh: Tensor,
    initial: Tensor | None,
) -> tuple[Tensor, ...]:
    """-> the gradients of the gates before activation, weight_hh and initial (B = 0 if absent)."""
    directions, _, hidden = weight_hh.shape
    batch = 0 if initial is None else initial.shape[2]
    grad_gates = weight_hh.new_empty(gates.shape)
    return grad_gates, *like(weight_hh), gates.new_empty(2, directions, batch, hidden)


def _check_saved(ctx: Any) -> None:
    if not ctx.saved_state:
        raise RuntimeError(
            "this LSTM was traced or exported without gradients, so it keeps nothing for a "
            "backward pass; trace or export it again outside torch.no_grad()"
        )


def _save_bilstm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    table, rows, offsets, weight_hh, ctx.saved_state = inputs
    _, gates, cells = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(cells)
    ctx.table_rows = table.shape[0]
    ctx.save_for_backward(gates, cells, rows, offsets, weight_hh)


def _bilstm(kernel: Any, ctx: Any, grad: Tensor | None, *_: Tensor | None) -> Gradients:
    if grad is None:
        return (None,) * 5
    _check_saved(ctx)
    grad_table, grad_weight = kernel(grad, *ctx.saved_tensors, ctx.table_rows)
    return grad_table, None, None, grad_weight, None


def _save_lstm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *arguments, ctx.saved_state = inputs
    _, _, gates, cells = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(cells)
    ctx.save_for_backward(*arguments, gates, cells)


def _lstm(
    kernel: Any, ctx: Any, grad: Tensor | None, grad_final: Tensor | None, *unused: Tensor | None
) -> Gradients:
    if grad is None and grad_final is None:
        return (None,) * 7
    _check_saved(ctx)
    *arguments, gates, cells = ctx.saved_tensors
    x, offsets, weight_ih, _, weight_hh, initial = arguments
    if grad is None:
        grad = gates.new_zeros(cells.shape)
    if torch.is_grad_enabled() and not in_transform() and x.numel() and cells.numel():
        return _differentiable_gradients(arguments, ctx.needs_input_grad, grad, grad_final)
    grad_gates, grad_weight_hh, grad_initial = kernel(
        grad, grad_final, gates, cells, offsets, weight_hh, initial
    )
    grad_x = grad_weight_ih = grad_bias = None
    needs_x, _, needs_weight_ih, needs_bias, _, needs_initial, _ = ctx.needs_input_grad
    with without_autocast(x.device):
        if needs_x:
            grad_x = (grad_gates @ weight_ih.flatten(0, 1)).to(x.dtype)
        if needs_weight_ih:
            product = wide_product if x.element_size() == 2 else torch.mm
            summed = product(grad_gates.T, x.to(weight_ih.dtype))
            grad_weight_ih = summed.to(weight_ih.dtype).view(weight_ih.shape)
        if needs_bias:
            grad_bias = grad_gates.sum(0).to(x.dtype).view(weight_ih.shape[:2])
    if not needs_initial:
        grad_initial = None
    return grad_x, None, grad_weight_ih, grad_bias, grad_weight_hh, grad_initial, None


def _differentiable_gradients(
    arguments: list[Any], needed: tuple[bool, ...], grad: Tensor, grad_final: Tensor | None
) -> Gradients:
    """For `create_graph=True`, runs the layer again on torch's own LSTM."""
    from ..torch_lstm import packed  # which imports this module

    # Views, so that a gradient takes no path through another argument.
    views = [a.view_as(a) if wanted else a for a, wanted in zip(arguments, needed, strict=False)]
    x, offsets, weight_ih, bias, weight_hh, initial = views
    with without_autocast(x.device):
        out, *final = packed(
            x, offsets, weight_ih.to(x.dtype), weight_hh.to(x.dtype), bias, initial
        )
        outputs, grads = [out], [grad]
        if grad_final is not None:
            outputs, grads = [out, *final], [grad, *grad_final]
        inputs = list(compress(views, needed))
        found = iter(torch.autograd.grad(outputs, inputs, grads, create_graph=True))
    return tuple(next(found) if wanted else None for wanted in needed)


FAMILY.rules.update(bilstm=Rule(_save_bilstm, _bilstm), lstm=Rule(_save_lstm, _lstm))
