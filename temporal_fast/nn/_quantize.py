"""Inference copies of models, in int8 or bfloat16."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear
from torch.nn.utils import parametrize

from .._errors import TemporalFastWarning
from .._kernel_support.packing import ERROR_BOUNDS, PACKED_PRECISIONS, Rounding
from ..ops._backends.choice import LIBRARIES, use_backend
from ._bilstm import BiLSTM
from ._fast_path import install, is_accelerated, uninstall
from ._lstm import LSTM
from ._lstm_fast_paths import cell_forward, lstm_forward
from ._quantized_layers import Quantized, set_rounding, supported_base

Model = TypeVar("Model", bound=Module)

# Below these, rounding a linear layer's inputs takes longer than the smaller product saves.
_FEWEST_WEIGHTS, _FEWEST_INPUTS, _FEWEST_OUTPUTS = 128 * 128, 64, 64
_TRIAL_STEPS, _TRIAL_SEQUENCES = 48, 4
_NEGLIGIBLE_NORM = 1e-3  # of outputs behind closed gates


def quantize(module: Model, precision: str = "int8", *, skip: Iterable[str] = ()) -> Model:
    """Make an inference copy of `module` whose LSTMs and linear layers multiply in low precision.

    The copy is called like the original and has its state dict. It runs on the CPU, in evaluation
    mode and without gradients. A row's or a sequence's result does not depend on its batch. One
    `TemporalFastWarning` names each layer with weight matrices that is left alone, and why.

    Args:
        module: A layer, or a model that holds `torch.nn.Linear`, `LSTM` or `LSTMCell`, `nn.LSTM` or
            `nn.BiLSTM` layers. It is left as it is.
        precision: "int8" or "bfloat16".
        skip: Names from `module.named_modules()`, which stay as they are with all that they hold.
    """
    if not isinstance(module, Module):
        raise TypeError(f"module must be a torch.nn.Module; got {type(module).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise TypeError("module is compiled to TorchScript; quantise the original model")
    if precision not in PACKED_PRECISIONS:
        choices = ", ".join(PACKED_PRECISIONS)
        raise ValueError(f"precision must be one of {choices}; got {precision!r}")
    result = _frozen_copy(module)
    passed, left = _skipped(result, skip), []
    for name, layer in result.named_modules():
        if layer in passed:
            continue
        reason = _obstacle(layer)
        if reason is None and supported_base(type(layer)):
            reason = _quantize_layer(layer, precision)
        if reason is not None:
            left.append(f"\n  {name or 'the model'} ({type(layer).__name__}): {reason}")
            if isinstance(layer, torch.jit.ScriptModule) or parametrize.is_parametrized(layer):
                passed.update(layer.modules())
        _leave_fused_path(layer)
    if left:
        message = f"quantize left these layers out of {precision}:" + "".join(left)
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return result


def _frozen_copy(module: Model) -> Model:
    # Pruning and `weight_norm` keep computed weights, which `deepcopy` refuses.
    computed = {
        id(value): value.detach().clone()
        for layer in module.modules()
        for value in vars(layer).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    result = copy.deepcopy(module, computed).cpu().eval()
    for parameter in result.parameters():
        parameter.requires_grad = False
    return result


def _skipped(model: Module, names: Iterable[str]) -> set[Module]:
    layers = dict(model.named_modules(remove_duplicate=False))
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in layers]:
        raise ValueError(f"skip names no layer of the model: {', '.join(map(repr, unknown))}")
    return {layer for name in names for layer in layers[name].modules()}


def _obstacle(layer: Any) -> str | None:
    """Why a layer that multiplies by weight matrices must stay as it is."""
    if isinstance(layer, torch.jit.ScriptModule):
        return "it is compiled to TorchScript" if list(layer.parameters()) else None
    own = dict(layer.named_parameters(recurse=False))
    if any(map(torch.nn.parameter.is_lazy, own.values())):
        return "its weights are not initialised yet"
    base: Any = supported_base(type(layer))
    if base is None:
        is_table = isinstance(layer, (torch.nn.Embedding, torch.nn.EmbeddingBag))
        has_matrix = any(parameter.dim() > 1 for parameter in own.values())
        multiplies = (has_matrix or parametrize.is_parametrized(layer)) and not is_table
        return "it has no low-precision form" if multiplies else None
    plain = (value for name, value in vars(layer).items() if name.startswith(("weight", "bias")))
    if parametrize.is_parametrized(layer) or any(isinstance(value, Tensor) for value in plain):
        return "its weights are recomputed at each call, as by pruning or normalisation"
    if "forward" in vars(layer) and not is_accelerated(layer):
        return "its `forward` has been replaced"
    kind = type(layer).__bases__[1] if isinstance(layer, Quantized) else type(layer)
    for method in ("forward", "project", "recur") if base is BiLSTM else ("forward",):
        if getattr(kind, method) is not getattr(base, method):
            return f"its class has its own `{method}`"
    if not all(parameter.is_floating_point() for parameter in own.values()):
        return "its weights are not real numbers"
    if getattr(layer, "proj_size", 0):
        return "`proj_size` is not supported"
    if isinstance(layer, NonDynamicallyQuantizableLinear):
        return "attention reads its weights without calling it"
    if base is torch.nn.Linear:
        outputs, inputs = layer.weight.shape
        if (
            inputs * outputs < _FEWEST_WEIGHTS
            or inputs < _FEWEST_INPUTS
            or outputs < _FEWEST_OUTPUTS
        ):
            return "it is too small to gain"
    return None


def _quantize_layer(layer: Module, precision: str) -> str | None:
    """Gives the reason if the layer ends in another precision."""
    error = _trial_error(layer, precision)
    chosen, reason = precision, None
    if error > ERROR_BOUNDS[precision]:
        reason = f"it amplifies rounding, to an error of {error:.2g} on random input"
        has_other = precision == "int8" and "bfloat16" in LIBRARIES.fast_precisions
        if not has_other or _trial_error(layer, "bfloat16") > ERROR_BOUNDS[precision]:
            if "forward" not in vars(layer) and not isinstance(layer, (Quantized, BiLSTM)):
                if isinstance(layer, torch.nn.LSTMCell):
                    install(layer, cell_forward)
                elif not isinstance(layer, LSTM):
                    install(layer, lstm_forward)
            return reason
        chosen, reason = "bfloat16", f"{reason}, so it runs in bfloat16"
    uninstall(layer)
    set_rounding(layer, Rounding(chosen))
    return reason


def _trial_error(layer: Any, precision: str) -> float:
    """The relative error of a recurrent layer on random sequences.

    The kernels bound each product's error, but some recurrences amplify it from step to step.
    """
    if isinstance(layer, torch.nn.Linear):
        return 0.0
    is_cell = isinstance(layer, torch.nn.LSTMCell)
    weights = {name + "_l0" * is_cell: p for name, p in layer.named_parameters(recurse=False)}
    exact = LSTM(
        layer.input_size,
        layer.hidden_size,
        getattr(layer, "num_layers", 1),
        bias="bias_ih_l0" in weights,
        bidirectional="weight_ih_l0_reverse" in weights,
        device="meta",
    ).eval()
    for name in exact._flat_weights_names:
        setattr(exact, name, torch.nn.Parameter(weights[name].float(), requires_grad=False))
    rounded = copy.copy(exact)
    set_rounding(rounded, Rounding(precision))
    shape, generator = (_TRIAL_STEPS, _TRIAL_SEQUENCES, layer.input_size), torch.Generator()
    x = torch.randn(shape, generator=generator.manual_seed(0), dtype=torch.float32, device="cpu")
    # Inputs that move the gates by about 1, where they respond the most.
    x /= torch.linalg.vector_norm(exact.weight_ih_l0, dim=1).mean().clamp(min=1e-6)
    with use_backend("auto"), torch.autocast("cpu", enabled=False):
        expected, found = exact(x)[0], rounded(x)[0]
    return float((found - expected).norm() / expected.norm().clamp(min=_NEGLIGIBLE_NORM))


def _leave_fused_path(layer: Module) -> None:
    """In inference, torch's encoder reads its linear layers' weights and never calls them."""
    if isinstance(layer, torch.nn.TransformerEncoderLayer):
        layer.activation_relu_or_gelu = 0
    elif isinstance(layer, torch.nn.TransformerEncoder):
        layer.use_nested_tensor = False
