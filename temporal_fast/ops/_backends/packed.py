"""Declares the C++ kernels that read packed int8 or bfloat16 weights. They only infer."""

from typing import Any, NoReturn

import torch
from torch import Tensor

_WEIGHTS = "Tensor panels, Tensor scales, Tensor starts"
_INPUT_WEIGHTS = "Tensor input_panels, Tensor input_scales, Tensor input_starts"


def _linear(x: Tensor, panels: Tensor, scales: Tensor, starts: Tensor, bias: Tensor) -> Tensor:
    return x.new_empty(x.shape[0], bias.shape[0])


def _lstm(x: Tensor, offsets: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    bias = others[3]
    directions, hidden = bias.shape[0], bias.shape[1] // 4
    final_state = x.new_empty(2, directions, offsets.shape[0] - 1, hidden)
    return x.new_empty(x.shape[0], directions * hidden), final_state


def _bilstm(table: Tensor, rows: Tensor | None, *others: Any) -> Tensor:
    return table.new_empty((table if rows is None else rows).shape[0], table.shape[1] // 4)


def refuse_gradient(*_: Any) -> NoReturn:
    raise RuntimeError("a quantised layer has no gradient; train the original, then quantise it")


_KERNELS: dict[str, tuple[str, Any]] = {
    "packed_linear": (f"(Tensor x, {_WEIGHTS}, Tensor bias) -> Tensor", _linear),
    "packed_lstm": (
        f"(Tensor x, Tensor offsets, {_INPUT_WEIGHTS}, Tensor bias, {_WEIGHTS}, Tensor? initial)"
        " -> (Tensor, Tensor)",
        _lstm,
    ),
    "packed_bilstm": (
        f"(Tensor table, Tensor? rows, Tensor offsets, {_WEIGHTS}) -> Tensor",
        _bilstm,
    ),
}
PACKED_KERNELS = tuple(_KERNELS)

_LIBRARY = torch.library.Library("temporal_fast", "FRAGMENT")
for _name, (_schema, _allocate) in _KERNELS.items():
    _LIBRARY.define(_name + _schema, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.register_fake(f"temporal_fast::{_name}", _allocate, lib=_LIBRARY)
    torch.library.register_autograd(f"temporal_fast::{_name}", refuse_gradient, lib=_LIBRARY)

packed_kernels = torch.ops.temporal_fast
