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
    if precision not in PACKED_PRECISIONS:
        choices = ", ".join(PACKED_PRECISIONS)
        raise ValueError(f"precision must be one of {choices}; got {precision!r}")
    result = copy.deepcopy(module).cpu().eval().requires_grad_(False)
    for name, layer in result.named_modules():
        if type(layer) is torch.nn.LSTM and layer.proj_size:
            raise NotImplementedError(
                f"{name or 'the LSTM'} has `proj_size`, which is not supported"
            )
        layer.__class__ = _REPLACEMENTS.get(type(layer), type(layer))
        if isinstance(layer, Quantized):
            layer.precision = precision
            layer.pack()
    return result
