"""The classes that `quantize` gives to layers. They keep the float32 parameters and no other state:
each matrix is packed when it is first used, and again whenever it has changed."""

import functools
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.utils.rnn import PackedSequence

from .. import reference
from .._kernel_support.checks import (
    check_index,
    check_offset_values,
    check_offsets,
    check_range,
    check_shape,
    widened,
    without_autocast,
)
from .._kernel_support.packing import Rounding, in_float32, packed_matrices
from .._kernel_support.torch_compat import in_forward_mode
from ..ops._backends import packed
from ..ops._backends.choice import choose
from ..ops._backends.packed import records_gradient, refuse_gradient, takes_directly
from ..reference._quantized import GATE_SATURATION
from ._bilstm import BiLSTM
from ._lstm import LSTM, State, parameters_of, run_layers, run_steps
from ._lstm_fast_paths import CELL_PARAMETERS, cell_parameters
from ._lstm_layouts import Jagged

_BILSTM_PARAMETERS = [name + end for end in ("_l0", "_l0_reverse") for name in CELL_PARAMETERS]


class Quantized(Module):
    """Comes before a layer's own class, in a class that `quantized_class` makes."""

    rounding: Rounding

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, precision={self.rounding.precision!r}"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state = super().__reduce_ex__(protocol)[2:]
        return _new_layer, (type(self).__bases__[1],), *state


class _Linear(Quantized):
    in_features: int
    out_features: int

    def forward(self, input: Tensor) -> Tensor:
        own = self._parameters
        weight, bias = own.get("weight"), own.get("bias")
        if weight is None or "bias" not in own:  # it has been pruned or normalised since
            weight, bias = self.weight, self.bias  # type: ignore[assignment]
        parameters: list[Any] = [weight] if bias is None else [weight, bias]
        if takes_directly(input) and not records_gradient(input):
            try:
                return packed.packed_linear(
                    input, parameters, packed_matrices(parameters, self.rounding)
                )
            except (ValueError, RuntimeError):
                pass  # another shape or dtype, or an error that is named below
        if input.layout == torch.jagged:
            jagged = Jagged(input)
            return jagged.restore(self.forward(jagged.x))
        x = input.unsqueeze(0).flatten(0, -2)
        check_shape("input", x, "...", self.in_features)
        out = _linear(x, parameters, self.rounding)
        return out.view(*input.shape[:-1], self.out_features).to(input.dtype)


class _BiLSTM(Quantized):
    input_size: int
    hidden_size: int

    def project(self, x: Tensor) -> Tensor:
        check_shape("x", x, "T", self.input_size)
        parameters = [getattr(self, name) for name in _BILSTM_PARAMETERS]
        return _linear(x, _projections(parameters), self.rounding)

    def recur(self, table: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        check_shape("table", table, "U", 8 * self.hidden_size)
        offsets, rows = widened(offsets), widened(rows)
        check_offsets(offsets, table.device)
        if rows is not None:
            check_index("rows", rows, table.device, "T")
        weights = [getattr(self, name) for name in _BILSTM_PARAMETERS[1::4]]
        if _runs_kernels(table):
            inputs = table.float(), rows, offsets
            return _run(
                packed.packed_bilstm, packed.quantized_bilstm, inputs, weights, self.rounding
            )
        if rows is not None:
            check_range("rows", rows, len(table))
            table = table[rows]
        return _reference_recurrence(table, offsets, weights, None, self.rounding)[0]

    def forward(self, x: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        if rows is not None:
            return self.recur(self.project(x), offsets, rows).to(x.dtype)
        check_shape("x", x, "T", self.input_size)
        offsets = widened(offsets)
        check_offsets(offsets, x.device)
        parameters = [getattr(self, name) for name in _BILSTM_PARAMETERS]
        return _lstm_layer(self.rounding, parameters, x, offsets, None)[0]


class _LSTM(Quantized):
    def forward(
        self: Any, input: Tensor | PackedSequence, hx: State | None = None
    ) -> tuple[Tensor | PackedSequence, State]:
        parameters = parameters_of(self)
        x = input.data if type(input) is PackedSequence else input
        if takes_directly(x) and not records_gradient(x, hx):  # type: ignore[arg-type]
            matrices = packed_matrices(parameters, self.rounding)
            result = run_steps(self, input, hx, packed.packed_lstm_steps, parameters, matrices)
            if result is not None:
                return result
        return run_layers(self, input, hx, functools.partial(_lstm_layer, self.rounding))


class _LSTMCell(Quantized):
    input_size: int
    hidden_size: int

    def forward(self, input: Tensor, hx: State | None = None) -> State:
        parameters = cell_parameters(self)
        h, c = (None, None) if hx is None else hx
        if takes_directly(input) and not records_gradient(input, h, c):
            try:
                return packed.packed_lstm_cell(
                    input, h, c, parameters, packed_matrices(parameters, self.rounding)
                )
            except (ValueError, RuntimeError):
                pass  # weights of another dtype, or an error that is named below
        batch = input.shape[:-1][:1]
        check_shape("input", input, *batch, self.input_size)
        initial = None
        if h is not None and c is not None:
            check_shape("hx[0]", h, *batch, self.hidden_size)
            check_shape("hx[1]", c, *batch, self.hidden_size)
            initial = torch.atleast_2d(h)[None], torch.atleast_2d(c)[None]
        x = torch.atleast_2d(input)
        offsets = torch.arange(x.shape[0] + 1, device=x.device)
        _, h, c = _lstm_layer(self.rounding, parameters, x, offsets, initial)
        return h.view(*batch, self.hidden_size), c.view(*batch, self.hidden_size)


QUANTIZED_METHODS: dict[type[Module], type[Quantized]] = {
    torch.nn.Linear: _Linear,
    torch.nn.LSTM: _LSTM,
    torch.nn.LSTMCell: _LSTMCell,
    LSTM: _LSTM,
    BiLSTM: _BiLSTM,
}


def supported_base(kind: type[Module]) -> type[Module] | None:
    return next((base for base in kind.__mro__ if base in QUANTIZED_METHODS), None)


@functools.cache
def quantized_class(kind: type) -> type[Quantized]:
    """The subclass of `kind` that multiplies in low precision."""
    methods = QUANTIZED_METHODS[supported_base(kind) or kind]
    return type(f"Quantized{kind.__name__}", (methods, kind), {"__module__": __name__})


def set_rounding(layer: Module, rounding: Rounding) -> None:
    """Makes `layer` a quantised one, in place."""
    if not isinstance(layer, Quantized):
        layer.__class__ = quantized_class(cast(type, type(layer)))
    vars(layer)["rounding"] = rounding


def _new_layer(kind: type) -> Quantized:
    return object.__new__(quantized_class(kind))


def _run(
    kernel: packed.Kernel,
    op: packed.Kernel,
    inputs: Sequence[Tensor | None],
    parameters: list[Tensor],
    rounding: Rounding,
) -> Any:
    """Calls the kernel, or its op where autograd or a tracer must see the call."""
    if takes_directly(inputs[0]) and not records_gradient(*inputs):
        parameters = [in_float32(parameter) for parameter in parameters]
        return kernel(*inputs, parameters, packed_matrices(parameters, rounding))
    return op(*inputs, [parameter.float() for parameter in parameters], *rounding)


def _linear(x: Tensor, parameters: list[Tensor], rounding: Rounding) -> Tensor:
    """`parameters` are a weight, or pairs of a weight and a bias, whose outputs are joined."""
    if _runs_kernels(x):
        return _run(
            packed.packed_linear, packed.quantized_linear, [x.float()], parameters, rounding
        )
    return _reference_linear(x, parameters, rounding, torch.inf)


def _projections(parameters: list[Tensor]) -> list[Tensor]:
    """Each direction's input weight and summed biases."""
    if all(parameter.dim() == 2 for parameter in parameters):
        return [t for weight in parameters[::2] for t in (weight, weight.new_zeros(len(weight)))]
    cells = (parameters[first : first + 4] for first in range(0, len(parameters), 4))
    return [t for cell in cells for t in (cell[0], cell[2].float() + cell[3].float())]


def _lstm_layer(
    rounding: Rounding, parameters: list[Tensor], x: Tensor, offsets: Tensor, initial: State | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Flat tokens to flat outputs, `h_n` and `c_n`, given one layer's parameters."""
    state = None if initial is None else torch.stack(initial).float()
    if _runs_kernels(x):
        inputs = x.float(), offsets, state
        out, state = _run(packed.packed_lstm, packed.quantized_lstm, inputs, parameters, rounding)
    else:
        table = _reference_linear(x, _projections(parameters), rounding, GATE_SATURATION)
        weights = [parameter for parameter in parameters if parameter.dim() == 2][1::2]
        out, state = _reference_recurrence(table, offsets, weights, state, rounding)
    h_n, c_n = state.to(x.dtype)
    return out.to(x.dtype), h_n, c_n


def _runs_kernels(x: Tensor) -> bool:
    """Whether the C++ kernels take `x`, and not the reference."""
    if x.device.type != "cpu":
        raise ValueError(f"a quantised layer runs on the CPU; got an input on {x.device}")
    if not x.is_floating_point():
        raise TypeError(f"a quantised layer needs a floating-point input; got {x.dtype}")
    if in_forward_mode():
        raise RuntimeError("a quantised layer has no forward-mode derivative")
    implementation = choose("bilstm", x.device)
    if implementation not in ("cpp", "reference"):
        raise RuntimeError(f"the {implementation} backend has no quantised layers")
    return implementation == "cpp"


def _without_gradient(x: Tensor) -> Tensor:
    """Rounding has a gradient of zero, which must not pass for the layer's."""
    x = x.float().clone()
    if x.requires_grad:
        x.register_hook(refuse_gradient)
    return x


def _reference_linear(
    x: Tensor, parameters: list[Tensor], rounding: Rounding, saturation: float
) -> Tensor:
    x, (precision, guarded) = _without_gradient(x), rounding
    weights, biases = parameters[::2], parameters[1::2] or [x.new_zeros(())]
    with without_autocast(x.device):
        parts = [
            reference.quantized_linear(
                x, weight.float(), bias.float(), precision, guarded=guarded, saturation=saturation
            )
            for weight, bias in zip(weights, biases, strict=True)
        ]
    return torch.cat(parts, dim=1)


def _reference_recurrence(
    table: Tensor,
    offsets: Tensor,
    weights: list[Tensor],
    initial: Tensor | None,
    rounding: Rounding,
) -> tuple[Tensor, Tensor]:
    check_offset_values(offsets, len(table))
    table, weight_hh = _without_gradient(table), torch.stack(weights).float()
    with without_autocast(table.device):
        return reference.quantized_recurrence(
            table, offsets, weight_hh, initial, rounding.precision, guarded=rounding.guarded
        )
