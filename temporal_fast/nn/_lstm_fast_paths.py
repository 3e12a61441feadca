"""What `accelerate` runs for an `LSTM` or `LSTMCell`. `None` leaves the call to torch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from ..ops._backends import torch_lstm
from ..ops._backends.choice import current_backend
from ..ops._backends.packed import lstm_cell, records_gradient, takes_directly
from ._fast_path import FastPath, is_recording
from ._lstm import Result, State, infer, parameters_of, prefers_torch, run_layers

CELL_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def lstm_forward(
    layer: Any, input: Tensor | PackedSequence, hx: State | None = None
) -> Result | None:
    x: Any = input.data if type(input) is PackedSequence else input
    if type(x) is not Tensor:
        is_jagged = isinstance(x, Tensor) and x.layout == torch.jagged  # which torch would refuse
        return run_layers(layer, input, hx) if is_jagged else None
    # Under a CPU's autocast, our results would have another dtype than torch's.
    if x.is_cpu and (x.dtype is not torch.float32 or torch.is_autocast_enabled("cpu")):
        return None
    result = infer(layer, input, hx)
    if result is not None or x.is_nested:
        return result
    if x.is_cpu and _is_short(layer, input) and current_backend() == "auto":
        return _one_step(layer, x, hx) if x is input else None
    if x.is_meta or prefers_torch(layer, input) or is_recording() or not x.is_floating_point():
        return None
    if not all(type(p) in (Tensor, torch.nn.Parameter) for p in parameters_of(layer)):
        return None
    out, state = run_layers(layer, input, hx)
    if isinstance(out, Tensor) and out.dim() == 3 and layer.batch_first:
        out = out.transpose(0, 1).contiguous().transpose(0, 1)  # torch's strides
    return out, state


def _is_short(layer: Any, input: Tensor | PackedSequence) -> bool:
    """Such a call is too short to pay for `prefers_torch`, which would say yes."""
    if isinstance(input, PackedSequence):
        return input.batch_sizes.numel() < torch_lstm.FEWEST_STEPS
    return input.numel() < torch_lstm.FEWEST_TOKENS * layer.input_size


def _one_step(layer: Any, x: Tensor, hx: State | None) -> Result | None:
    """Trains on one step through torch's cell, which lacks the long set-up of its LSTM."""
    time = int(layer.batch_first)
    if x.dim() != 3 or x.shape[time] != 1 or layer.bidirectional or not takes_directly(x):
        return None
    if layer.dropout and layer.training:
        return None
    parameters, layers = parameters_of(layer), layer.num_layers
    shape, each = (layers, x.shape[1 - time], layer.hidden_size), len(parameters) // layers
    if hx is None:
        hx = (x.new_zeros(shape),) * 2
    if x.shape[2] != layer.input_size or [part.shape for part in hx] != [shape, shape]:
        return None
    x, h_n, c_n = x.squeeze(time), [], []
    for index, state in enumerate(zip(*hx, strict=True)):
        x, c = torch.lstm_cell(x, state, *parameters[index * each : (index + 1) * each])
        h_n.append(x)
        c_n.append(c)
    return x.unsqueeze(time), (torch.stack(h_n), torch.stack(c_n))


def cell_parameters(layer: Any) -> list[Tensor]:
    """Both weights, and both biases if there are any."""
    own = layer._parameters
    try:
        found = [own["weight_ih"], own["weight_hh"], own["bias_ih"], own["bias_hh"]]
    except KeyError:  # one is pruned or normalised
        found = [getattr(layer, name) for name in CELL_PARAMETERS]
    return found[:2] if found[2] is None and found[3] is None else found


def cell_forward(layer: Any, input: Tensor, hx: State | None = None) -> State | None:
    if type(input) is not Tensor or not (hx is None or (type(hx) is tuple and len(hx) == 2)):
        return None
    parameters = cell_parameters(layer)
    h, c = hx or (None, None)
    if not records_gradient(input, h, c, parameters) and takes_directly(input):
        rows, width = input.numel() // (layer.input_size or 1), layer.input_size
        wins = torch_lstm.steps_kernel_wins(rows, rows, max(width, layer.hidden_size))
        if wins and not torch.is_autocast_enabled("cpu"):
            try:
                return lstm_cell(input, h, c, parameters)
            except (ValueError, RuntimeError):
                return None
    # Skipping the original's attribute lookups pays for the questions above.
    if input.dim() == 2 and hx is None:
        h = c = input.new_zeros(input.size(0), layer.hidden_size)
    if h is None or c is None or not input.dim() == h.dim() == c.dim():
        return None
    if input.dim() == 1:
        h, c = torch.lstm_cell(input[None], (h[None], c[None]), *parameters)
        return h.squeeze(0), c.squeeze(0)
    return torch.lstm_cell(input, (h, c), *parameters) if input.dim() == 2 else None


FAST_PATHS = {
    "torch.nn.modules.rnn.LSTM": FastPath(
        lstm_forward, lambda layer: "`proj_size` is not supported" if layer.proj_size else None
    ),
    "torch.nn.modules.rnn.LSTMCell": FastPath(cell_forward),
}
