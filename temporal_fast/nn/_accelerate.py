"""Runs the layers of someone else's model on our kernels."""

import warnings
from typing import TypeVar

from torch.nn import Module
from torch.nn.utils.parametrize import type_before_parametrizations

from .._errors import TemporalFastWarning
from . import _lstm_fast_paths, _pyg
from ._fast_path import install, is_accelerated
from ._lstm import LSTM
from ._message_passing import class_name

Model = TypeVar("Model", bound=Module)

_FAST_PATHS = _lstm_fast_paths.FAST_PATHS | _pyg.FAST_PATHS
# Layers that a caller may expect to be accelerated.
_RELATIVES = {
    "torch.nn.modules.rnn.RNNBase",
    "torch.nn.modules.rnn.RNNCellBase",
    "torch_geometric.nn.conv.message_passing.MessagePassing",
}
# What a subclass may override, and still compute what its base does.
_HARMLESS = {"__init__", "__repr__", "__setstate__", "extra_repr", "reset_parameters"}


def accelerate(model: Model) -> Model:
    """Run the LSTMs and graph layers of a model on the fused kernels, in place.

    It knows torch's `LSTM` and `LSTMCell`, and PyG's `GATConv`, `GATv2Conv`, `GCNConv`,
    `RGATConv`, `RGCNConv`, `SAGEConv` and `TransformerConv`. A layer stays the same object, of the
    same class, and runs its own `forward` whenever the kernels do not apply or would be slower.
    One `TemporalFastWarning` names each recurrent or graph layer that is left, and why.

    Returns:
        `model`, which may itself be such a layer.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be a torch.nn.Module; got {type(model).__name__}")
    left = [
        f"\n  {name or 'the model'} ({type(layer).__name__}): {reason}"
        for name, layer in model.named_modules()
        if (reason := _accelerate(layer))
    ]
    if left:
        message = "accelerate left these layers as they are:" + "".join(left)
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return model


def _accelerate(layer: Module) -> str | None:
    """Gives the reason, for a layer that it leaves and that the caller may care about."""
    if is_accelerated(layer) or isinstance(layer, LSTM):
        return None
    kinds = type_before_parametrizations(layer).__mro__
    names = [class_name(kind) for kind in kinds]
    if names[0].startswith("torch.jit."):
        original = getattr(layer, "original_name", None)
        is_known = any(name.endswith(f".{original}") for name in _FAST_PATHS)
        return "it is compiled to TorchScript" if is_known else None
    known = next((index for index, name in enumerate(names) if name in _FAST_PATHS), None)
    if known is None:
        return "it has no fast path" if _RELATIVES.intersection(names) else None
    overridden = {name for kind in kinds[:known] for name in _written_in(kind)} - _HARMLESS
    if any(callable(getattr(kinds[known], name, None)) for name in overridden):
        return "a subclass may compute something else"
    if "forward" in vars(layer):
        return "its `forward` has been replaced"
    path = _FAST_PATHS[names[known]]
    reason = path.obstacle(layer)
    if reason is None:
        install(layer, path.forward)
    return reason


def _written_in(kind: type) -> list[str]:
    """A class's own attributes, less the methods that PyG generates for each subclass."""
    generated = tuple(f"_{kind.__name__}_{step}" for step in ("propagate", "edge_updater"))
    return [
        name
        for name, value in vars(kind).items()
        if not name.startswith(("_orig_", "_jinja_"))
        and not str(getattr(value, "__module__", "")).endswith(generated)
    ]
