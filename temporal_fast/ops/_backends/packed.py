"""Declares the C++ kernels that only infer: whole LSTMs in one call, and all on packed weights.

The kernels skip autograd and tracing, whose Python would cost more than a small step. Each packed
kernel that a graph may hold has an op `quantized_*`, which packs the float32 weights itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from ..._kernel_support.packing import Rounding, packed_matrices
from ..._kernel_support.torch_compat import (
    any_requires_grad,
    in_transform,
    is_tracing,
)
from .choice import chooses_cpp

_LIBRARY = torch.library.Library("temporal_fast", "FRAGMENT")
_PACKED = "Tensor[] parameters, Tensor[] packed"
_STEPS = (
    "Tensor x, Tensor? batch_sizes, Tensor? h_0, Tensor? c_0, bool bidirectional, bool batch_first"
)
_CELL = "Tensor x, Tensor? h_0, Tensor? c_0"

Kernel = Callable[..., Any]


def takes_directly(x: object) -> bool:
    """Whether `x` is an ordinary float32 tensor in an eager call that the C++ kernels may run."""
    return (
        type(x) is Tensor
        and x.dtype is torch.float32
        and x.is_cpu
        and not torch.compiler.is_compiling()
        and not is_tracing()
        and not in_transform()
        and chooses_cpp()
    )


def records_gradient(*tensors: Tensor | Sequence[Tensor] | None) -> bool:
    return torch.is_grad_enabled() and any_requires_grad(*tensors)


def refuse_gradient(*_: Any) -> NoReturn:
    raise RuntimeError("a quantised layer has no gradient; train the original, then quantise it")


def _kernel(name: str, arguments: str, outputs: int) -> Kernel:
    _LIBRARY.define(f"{name}({arguments}) -> ({', '.join(['Tensor'] * outputs)})")
    _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return getattr(torch.ops.temporal_fast, name).default


def _packed_kernel(
    name: str, arguments: str, outputs: int, allocate: Kernel
) -> tuple[Kernel, Kernel]:
    """The kernel, and the op that takes a `Rounding`'s fields in place of packed weights."""
    kernel = _kernel(f"packed_{name}", f"{arguments}, {_PACKED}", outputs)

    def pack_and_run(*inputs: Any) -> Any:
        return kernel(*inputs[:-2], packed_matrices(inputs[-3], Rounding(*inputs[-2:])))

    op = f"quantized_{name}"
    _LIBRARY.define(
        f"{op}({arguments}, Tensor[] parameters, str precision, bool guarded)"
        f" -> ({', '.join(['Tensor'] * outputs)})",
        tags=(torch.Tag.pt2_compliant_tag,),
    )
    _LIBRARY.impl(op, pack_and_run, "CPU")
    torch.library.register_fake(f"temporal_fast::{op}", allocate, lib=_LIBRARY)
    torch.library.register_autograd(f"temporal_fast::{op}", refuse_gradient, lib=_LIBRARY)
    return kernel, getattr(torch.ops.temporal_fast, op).default


def _linear(x: Tensor, parameters: list[Tensor], *_: object) -> Tensor:
    return x.new_empty(*x.shape[:-1], sum(weight.shape[0] for weight in parameters[::2]))


def _lstm(
    x: Tensor, offsets: Tensor, initial: Tensor | None, parameters: list[Tensor], *_: object
) -> tuple[Tensor, Tensor]:
    directions, hidden = sum(p.dim() == 2 for p in parameters) // 2, parameters[1].shape[1]
    final_state = x.new_empty(2, directions, offsets.shape[0] - 1, hidden)
    return x.new_empty(x.shape[0], directions * hidden), final_state


def _bilstm(table: Tensor, rows: Tensor | None, *_: object) -> Tensor:
    return table.new_empty((table if rows is None else rows).shape[0], table.shape[1] // 4)


# `parameters` are in torch's order, and `packed` holds one tensor for each matrix among them.
lstm_steps = _kernel("lstm_steps", f"{_STEPS}, Tensor[] parameters", 3)
lstm_cell = _kernel("lstm_cell", f"{_CELL}, Tensor[] parameters", 2)
packed_lstm_steps = _kernel("packed_lstm_steps", f"{_STEPS}, {_PACKED}", 3)
packed_lstm_cell = _kernel("packed_lstm_cell", f"{_CELL}, {_PACKED}", 2)
packed_linear, quantized_linear = _packed_kernel("linear", "Tensor x", 1, _linear)
packed_lstm, quantized_lstm = _packed_kernel(
    "lstm", "Tensor x, Tensor offsets, Tensor? initial", 2, _lstm
)
packed_bilstm, quantized_bilstm = _packed_kernel(
    "bilstm", "Tensor table, Tensor? rows, Tensor offsets", 1, _bilstm
)
PACKED_KERNELS = ("packed_linear", "packed_lstm", "packed_bilstm")
