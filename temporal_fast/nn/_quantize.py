"""Inference copies of models, in int8 or bfloat16."""

import copy
from typing import TypeVar

import torch

from .._kernel_support.packing import PACKED_PRECISIONS
from ._bilstm import BiLSTM
from ._lstm import LSTM
from ._quantized_layers import Quantized, QuantizedBiLSTM, QuantizedLinear, QuantizedLSTM

Model = TypeVar("Model", bound=torch.nn.Module)

# Exact types: a subclass may compute something else.
_REPLACEMENTS: dict[type, type[Quantized]] = {
    torch.nn.Linear: QuantizedLinear,
    torch.nn.LSTM: QuantizedLSTM,
    LSTM: QuantizedLSTM,
    BiLSTM: QuantizedBiLSTM,
}


def quantize(module: Model, precision: str = "int8") -> Model:
    """An inference copy of `module` whose LSTMs and linear layers multiply in low precision.

    The copy is called like the original and has its state dict. It runs on the CPU, in evaluation
    mode and without gradients. A row's or a sequence's result does not depend on its batch.

    Args:
        module: A layer, or a model that holds `torch.nn.Linear`, `torch.nn.LSTM`, `nn.LSTM` or
            `nn.BiLSTM` layers. It is left as it is.
        precision: "int8" or "bfloat16".
    """
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module must be a torch.nn.Module; got {type(module).__name__}")
    if precision not in PACKED_PRECISIONS:
        choices = ", ".join(PACKED_PRECISIONS)
        raise ValueError(f"precision must be one of {choices}; got {precision!r}")
    result = copy.deepcopy(module).cpu().eval().requires_grad_(False)
    for name, layer in result.named_modules():
        if type(layer) is torch.nn.LSTM and layer.proj_size:
            raise NotImplementedError(
                f"{name or 'the LSTM'} has `proj_size`, which is not supported"
            )
        if type(layer) in _REPLACEMENTS and not _is_modified(layer):
            layer.__class__ = _REPLACEMENTS[type(layer)]
        _leave_fused_path(layer)
        if isinstance(layer, Quantized):
            layer.precision = precision
            layer.pack()
    return result


def _is_modified(layer: torch.nn.Module) -> bool:
    """`spectral_norm` and its kin hold a weight as a plain tensor, and remake it at each call."""
    own = vars(layer)
    weights = (name for name in own if name.startswith(("weight", "bias")))
    return "forward" in own or any(isinstance(own[name], torch.Tensor) for name in weights)


def _leave_fused_path(layer: torch.nn.Module) -> None:
    """In inference, torch's encoder reads its linear layers' weights and never calls them."""
    if isinstance(layer, torch.nn.TransformerEncoderLayer):
        layer.activation_relu_or_gelu = 0
    elif isinstance(layer, torch.nn.TransformerEncoder):
        layer.use_nested_tensor = False
