"""The layers that `quantize` puts in place. Each keeps the parameters that it has packed."""

import torch
from torch import Tensor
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
from .._kernel_support.packing import pack_weights
from ..ops._backends.choice import choose
from ..ops._backends.packed import packed_kernels, refuse_gradient
from ._bilstm import BiLSTM
from ._lstm import LSTM, State
from ._lstm_layouts import Jagged


class Quantized(torch.nn.Module):
    """What the layers share. Packed weights are plain attributes, so casts leave them alone."""

    precision: str

    def pack(self) -> None:
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, precision={self.precision!r}"

    def _load_from_state_dict(self, *arguments: object, **options: object) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self.pack()


class QuantizedLinear(Quantized, torch.nn.Linear):
    def pack(self) -> None:
        self._weights = pack_weights(self.weight[None], self.precision)
        self._bias = _float_bias(self.bias, self.weight)

    def forward(self, input: Tensor) -> Tensor:
        if input.layout == torch.jagged:
            jagged = Jagged(input)
            return jagged.restore(self.forward(jagged.x))
        x = input.unsqueeze(0).flatten(0, -2)
        check_shape("input", x, "...", self.in_features)
        if _runs_kernels(x):
            out = packed_kernels.packed_linear(x.float(), *self._weights, self._bias)
        else:
            out = _reference_linear(x, self.weight, self._bias, self.precision)
        return out.view(*input.shape[:-1], self.out_features).to(input.dtype)


class _PackedLayer:
    """One layer of an LSTM, in one or two directions."""

    def __init__(
        self, weight_ih: Tensor, weight_hh: Tensor, bias: Tensor | None, precision: str
    ) -> None:
        self.bias = _float_bias(bias, weight_ih)
        self.input_weights = pack_weights(weight_ih, precision)
        self.weights = pack_weights(weight_hh, precision)

    def run(self, x: Tensor, offsets: Tensor, initial: Tensor | None) -> tuple[Tensor, Tensor]:
        return packed_kernels.packed_lstm(
            x.float(), offsets, *self.input_weights, self.bias, *self.weights, initial
        )


class QuantizedBiLSTM(Quantized, BiLSTM):
    def pack(self) -> None:
        weight_ih = self._input_weight()
        bias = torch.stack(
            [self.bias_ih_l0 + self.bias_hh_l0, self.bias_ih_l0_reverse + self.bias_hh_l0_reverse]
        )
        self._layer = _PackedLayer(weight_ih, self._recurrent_weight(), bias, self.precision)
        self._table_weights = pack_weights(weight_ih.flatten(0, 1)[None], self.precision)

    def project(self, x: Tensor) -> Tensor:
        check_shape("x", x, "T", self.input_size)
        bias = self._layer.bias.flatten()
        if _runs_kernels(x):
            return packed_kernels.packed_linear(x.float(), *self._table_weights, bias)
        return _reference_linear(x, self._input_weight().flatten(0, 1), bias, self.precision)

    def recur(self, table: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        check_shape("table", table, "U", 8 * self.hidden_size)
        offsets, rows = widened(offsets), widened(rows)
        check_offsets(offsets, table.device)
        if rows is not None:
            check_index("rows", rows, table.device, "T")
        if _runs_kernels(table):
            return packed_kernels.packed_bilstm(table.float(), rows, offsets, *self._layer.weights)
        if rows is not None:
            check_range("rows", rows, len(table))
            table = table[rows]
        weight_hh = self._recurrent_weight()
        return _reference_recurrence(table, offsets, weight_hh, None, self.precision)[0]

    def forward(self, x: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        check_shape("x", x, "T", self.input_size)
        if rows is not None or not _runs_kernels(x):
            return self.recur(self.project(x), offsets, rows).to(x.dtype)
        offsets = widened(offsets)
        check_offsets(offsets, x.device)
        return self._layer.run(x, offsets, None)[0].to(x.dtype)

    def _input_weight(self) -> Tensor:
        return torch.stack([self.weight_ih_l0, self.weight_ih_l0_reverse])


class QuantizedLSTM(Quantized, LSTM):
    def pack(self) -> None:
        layers = map(self._layer_parameters, range(self.num_layers))
        self._layers = [_PackedLayer(*parameters, self.precision) for parameters in layers]

    def _prefers_torch(self, input: Tensor | PackedSequence) -> bool:
        return False

    def _run_layer(
        self, layer: int, x: Tensor, offsets: Tensor, initial: State | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        packed = self._layers[layer]
        state = None if initial is None else torch.stack(initial).float()
        if _runs_kernels(x):
            out, state = packed.run(x, offsets, state)
        else:
            weight_ih, weight_hh, _ = self._layer_parameters(layer)
            bias = packed.bias.flatten()
            table = _reference_linear(x, weight_ih.flatten(0, 1), bias, self.precision)
            out, state = _reference_recurrence(table, offsets, weight_hh, state, self.precision)
        h_n, c_n = state.to(x.dtype)
        return out.to(x.dtype), h_n, c_n


def _float_bias(bias: Tensor | None, weight: Tensor) -> Tensor:
    if bias is None:
        return torch.zeros(weight.shape[:-1], dtype=torch.float32, device="cpu")
    return bias.detach().to("cpu", torch.float32)


def _runs_kernels(x: Tensor) -> bool:
    """Whether the C++ kernels take `x`, and not the reference."""
    if x.device.type != "cpu":
        raise ValueError(f"a quantised layer runs on the CPU; got an input on {x.device}")
    if not x.is_floating_point():
        raise TypeError(f"a quantised layer needs a floating-point input; got {x.dtype}")
    if torch.autograd.forward_ad._current_level >= 0:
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


def _reference_linear(x: Tensor, weight: Tensor, bias: Tensor, precision: str) -> Tensor:
    with without_autocast(x.device):
        return reference.quantized_linear(_without_gradient(x), weight.float(), bias, precision)


def _reference_recurrence(
    table: Tensor, offsets: Tensor, weight_hh: Tensor, initial: Tensor | None, precision: str
) -> tuple[Tensor, Tensor]:
    check_offset_values(offsets, len(table))
    with without_autocast(table.device):
        return reference.quantized_recurrence(
            _without_gradient(table), offsets, weight_hh.float(), initial, precision
        )
