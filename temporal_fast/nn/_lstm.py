"""A replacement for `torch.nn.LSTM`."""

from collections.abc import Callable
from operator import is_
from typing import Any, overload

import torch
from torch import Tensor
from torch.nn import RNNBase
from torch.nn.utils.rnn import PackedSequence

from .. import ops
from .._kernel_support.checks import autocasting, exporting_to_onnx, needs_gradient
from ..ops._backends import torch_lstm
from ..ops._backends.choice import choose
from ..ops._backends.packed import Kernel, lstm_steps, records_gradient, takes_directly
from ._fast_path import is_accelerated
from ._lstm_layouts import Jagged, Layout, Packed, Padded

State = tuple[Tensor, Tensor]
Result = tuple[Tensor | PackedSequence, State]
# From one layer's parameters, flat tokens, offsets and initial state to outputs, h_n and c_n.
RunLayer = Callable[[list[Tensor], Tensor, Tensor, State | None], tuple[Tensor, Tensor, Tensor]]


class _CountsAccelerated(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """An accelerated `torch.nn.LSTM` keeps its class, and counts as an `LSTM` too."""
        if cls is LSTM and isinstance(instance, torch.nn.LSTM) and is_accelerated(instance):
            return True
        return super().__instancecheck__(instance)


# Not a subclass of torch's LSTM, which torch.compile refuses to trace.
class LSTM(RNNBase, metaclass=_CountsAccelerated):
    """This is `torch.nn.LSTM`, with its arguments, state dict and results, on the fused kernels.

    It also takes a nested tensor of layout `torch.jagged`. Where torch's own implementation is the
    faster one, the "auto" backend calls that.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            "LSTM",
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first,
            dropout,
            bidirectional,
            proj_size,
            device,
            dtype,
        )
        if proj_size:
            raise NotImplementedError("`proj_size` is not supported; use torch.nn.LSTM")

    @overload
    def forward(
        self, input: PackedSequence, hx: State | None = None
    ) -> tuple[PackedSequence, State]: ...
    @overload
    def forward(self, input: Tensor, hx: State | None = None) -> tuple[Tensor, State]: ...
    def forward(self, input: Tensor | PackedSequence, hx: State | None = None) -> Result:
        """Gives `output, (h_n, c_n)`. A jagged input always has the batch first."""
        result = infer(self, input, hx)
        if result is None:
            is_jagged = isinstance(input, Tensor) and input.is_nested
            if not is_jagged and prefers_torch(self, input):
                return torch.nn.LSTM.forward(self, input, hx)  # type: ignore[call-overload]
            return run_layers(self, input, hx)
        out, state = result
        return out.contiguous() if isinstance(out, Tensor) else out, state

    # torch's `forward` and its subclasses call these, and those of `RNNBase` know no cell.
    get_expected_cell_size = torch.nn.LSTM.get_expected_cell_size
    check_forward_args = torch.nn.LSTM.check_forward_args  # type: ignore[assignment]
    permute_hidden = torch.nn.LSTM.permute_hidden  # type: ignore[assignment]


def parameters_of(layer: RNNBase) -> list[Tensor]:
    """What torch's `forward` would read, in its order."""
    names = layer._flat_weights_names
    if torch.compiler.is_compiling():
        return [getattr(layer, name) for name in names]
    if not all(map(is_, layer._flat_weights, map(layer._parameters.get, names))):
        layer._update_flat_weights()
    return layer._flat_weights  # type: ignore[return-value]


def infer(layer: RNNBase, input: Tensor | PackedSequence, hx: State | None) -> Result | None:
    """The result of one call of the inference kernel, if that applies and is the fastest."""
    x: Any = input.data if type(input) is PackedSequence else input
    if not takes_directly(x) or records_gradient(layer._flat_weights):  # type: ignore[arg-type]
        return None
    parameters = parameters_of(layer)
    if records_gradient(x, hx, parameters) or torch.is_autocast_enabled("cpu"):
        return None
    tokens, _, batch = _sizes(layer, input)
    if not torch_lstm.steps_kernel_wins(tokens, batch, max(layer.hidden_size, layer.input_size)):
        return None
    return run_steps(layer, input, hx, lstm_steps, parameters)


def run_steps(
    layer: RNNBase, input: Any, hx: State | None, kernel: Kernel, *weights: list[Tensor]
) -> Result | None:
    """Runs all layers in one call. `None` if the kernel lacks an option or refuses an argument."""
    if layer.dropout and layer.training and layer.num_layers > 1:
        return None
    options = bool(layer.bidirectional), bool(layer.batch_first)
    try:
        if type(input) is PackedSequence:
            h, c = (None, None) if hx is None else _permuted(hx, input.sorted_indices)
            out, h, c = kernel(input.data, input.batch_sizes, h, c, *options, *weights)
            return input._replace(data=out), _permuted((h, c), input.unsorted_indices)
        h, c = (None, None) if hx is None else hx
        out, h, c = kernel(input, None, h, c, *options, *weights)
    except (ValueError, RuntimeError, IndexError):
        return None  # the caller's general path runs it, or raises what torch would
    return out, (h, c)


def prefers_torch(layer: RNNBase, input: Tensor | PackedSequence) -> bool:
    """Whether torch's own implementation takes this padded, unbatched or packed batch."""
    if torch.jit.is_tracing() or exporting_to_onnx():
        return True
    if torch.compiler.is_compiling():  # which would unroll torch's LSTM, step by step
        return False
    x = input.data if isinstance(input, PackedSequence) else input
    gradients = needs_gradient(x, *layer._flat_weights)
    directions = 2 if layer.bidirectional else 1
    work = torch_lstm.Work(*_sizes(layer, input), layer.hidden_size, directions, gradients)
    return torch_lstm.is_preferred_for_layers(choose("lstm", x.device), x, work)


def _sizes(layer: RNNBase, input: Tensor | PackedSequence) -> tuple[int, int, int]:
    """The numbers of tokens, steps and sequences."""
    if isinstance(input, PackedSequence):
        return input.data.shape[0], input.batch_sizes.shape[0], int(input.batch_sizes[0])
    if input.is_nested or not 2 <= len(shape := input.shape) <= 3:
        return 0, 0, 0
    if len(shape) == 2:
        return shape[0], shape[0], 1
    first, second, _ = shape
    return (first * second, second, first) if layer.batch_first else (first * second, first, second)


def _float_layer(
    parameters: list[Tensor], x: Tensor, offsets: Tensor, initial: State | None
) -> tuple[Tensor, Tensor, Tensor]:
    each = 4 if parameters[-1].dim() == 1 else 2
    weight_ih, weight_hh, *biases = (
        parameters[i].unsqueeze(0) if len(parameters) == each else torch.stack(parameters[i::each])
        for i in range(each)
    )
    bias = biases[0] + biases[1] if biases else None
    h_0, c_0 = (None, None) if initial is None else initial
    return ops.lstm(x, offsets, weight_ih, weight_hh, bias, h_0, c_0, return_state=True)


def run_layers(
    layer: RNNBase,
    input: Tensor | PackedSequence,
    hx: State | None,
    run_layer: RunLayer = _float_layer,
) -> Result:
    """Runs layer after layer on flat tokens. It raises what torch's LSTM raises."""
    if isinstance(input, Tensor) and not input.is_nested and input.dim() != 3:
        if input.dim() != 2:
            raise ValueError(f"LSTM: Expected input to be 2D or 3D, got {input.dim()}D instead")
        if hx is not None:
            _check_state_rank(hx, 2, "unbatched")
            hx = hx[0].unsqueeze(1), hx[1].unsqueeze(1)
        batch_dim = 0 if layer.batch_first else 1
        out, state = run_layers(layer, input.unsqueeze(batch_dim), hx, run_layer)
        assert isinstance(out, Tensor)
        return out.squeeze(batch_dim), (state[0].squeeze(1), state[1].squeeze(1))

    parameters, directions = parameters_of(layer), 2 if layer.bidirectional else 1
    layout = _layout(layer, input, parameters[0].dtype)
    if hx is not None:
        _check_state_rank(hx, 3, "batched")
        shape = layer.num_layers * directions, layout.offsets.shape[0] - 1, layer.hidden_size
        for index in range(2):
            layer.check_hidden_size(
                hx[index], shape, f"Expected hidden[{index}] size {{}}, got {{}}"
            )
    x, h_n, c_n, each = layout.x, [], [], len(parameters) // layer.num_layers
    for index in range(layer.num_layers):
        if index and layer.training and layer.dropout:
            # Drawn in torch's order, so that on a CPU one seed gives both the same mask.
            mask = torch.nn.functional.dropout(torch.ones_like(x), layer.dropout)
            x = x * layout.from_steps(mask)
        own = slice(index * directions, (index + 1) * directions)
        initial = None if hx is None else (hx[0][own], hx[1][own])
        x, h, c = run_layer(
            parameters[index * each : (index + 1) * each], x, layout.offsets, initial
        )
        h_n.append(h)
        c_n.append(c)
    return layout.restore(x), (torch.cat(h_n), torch.cat(c_n))


def _layout(layer: RNNBase, input: Tensor | PackedSequence, dtype: torch.dtype) -> Layout:
    layout: Layout
    if isinstance(input, PackedSequence):
        layout = Packed(input)
    elif input.is_nested:
        layout = Jagged(input)
    elif input.shape[1 if layer.batch_first else 0] == 0:
        raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
    else:
        layout = Padded(input, layer.batch_first)
    x = layout.x
    if x.dtype != dtype and not autocasting(x.device):
        raise ValueError(f"input must have the weights' dtype, {dtype}; got {x.dtype}")
    if x.dim() != 2:
        raise RuntimeError(f"input must have 2 dimensions, got {x.dim()}")
    if x.shape[-1] != layer.input_size:
        raise RuntimeError(
            "input.size(-1) must be equal to input_size. "
            f"Expected {layer.input_size}, got {x.shape[-1]}"
        )
    return layout


def _check_state_rank(hx: State, rank: int, kind: str) -> None:
    if len(hx) != 2:
        raise RuntimeError("hx must be a pair of tensors, (h_0, c_0)")
    if hx[0].dim() != rank or hx[1].dim() != rank:
        raise RuntimeError(
            f"For {kind} {rank}-D input, hx and cx should also be {rank}-D "
            f"but got ({hx[0].dim()}-D, {hx[1].dim()}-D) tensors"
        )


def _permuted(state: State, order: Tensor | None) -> State:
    if order is None:
        return state
    return state[0].index_select(1, order), state[1].index_select(1, order)
