"""What `accelerate` runs for an `LSTM` or `LSTMCell`. `None` leaves the call to torch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from ..ops._backends import torch_lstm
from ..ops._backends.packed import lstm_cell, records_gradient, takes_directly
from ._fast_path import FastPath, is_recording
from ._lstm import State, infer, parameters_of, prefers_torch, run_layers

CELL_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def lstm_forward(
    layer: Any, input: Tensor | PackedSequence, hx: State | None = None
) -> tuple[Tensor | PackedSequence, State] | None:
    if layer.proj_size:
        return None
    result = infer(layer, input, hx)
    if result is not None:
        return result
    if isinstance(input, Tensor) and input.layout == torch.jagged:  # which torch would refuse
        return run_layers(layer, input, hx)
    x = input.data if type(input) is PackedSequence else input
    if type(x) is not Tensor or x.is_nested or x.is_meta or torch.compiler.is_compiling():
        return None
    # Under a CPU's autocast, our results would have another dtype than torch's.
    if x.is_cpu and (x.dtype is not torch.float32 or torch.is_autocast_enabled("cpu")):
        return None
    if prefers_torch(layer, input) or is_recording() or not x.is_floating_point():
        return None
    if not all(type(p) in (Tensor, torch.nn.Parameter) for p in parameters_of(layer)):
        return None
    out, state = run_layers(layer, input, hx)
    if isinstance(out, Tensor) and out.dim() == 3 and layer.batch_first:
        out = out.transpose(0, 1).contiguous().transpose(0, 1)  # torch's strides
    return out, state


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
    if (
        not records_gradient(input, h, c, parameters)
        and takes_directly(input)
        and not torch.is_autocast_enabled("cpu")
        and torch_lstm.steps_kernel_wins(
            rows := input.numel() // (layer.input_size or 1),
            rows,
            max(layer.hidden_size, layer.input_size),
        )
    ):
        try:
            return lstm_cell(input, h, c, parameters)
        except (ValueError, RuntimeError):
            return None
    # Skipping the original's attribute lookups pays for the questions above.
    if h is not None and c is not None and input.dim() == h.dim() == c.dim() == 2:
        return torch.lstm_cell(input, (h, c), *parameters)
    return None


FAST_PATHS = {
    "torch.nn.modules.rnn.LSTM": FastPath(
        lstm_forward, lambda layer: "`proj_size` is not supported" if layer.proj_size else None
    ),
    "torch.nn.modules.rnn.LSTMCell": FastPath(cell_forward),
}
