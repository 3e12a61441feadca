"""Turns the layers of someone else's model into ours."""

import inspect
import warnings
from typing import TypeVar

import torch
from torch.nn import Module

from .._errors import TemporalFastWarning
from ._gat import GATConv
from ._lstm import LSTM
from ._rgcn import RGCNConv

Model = TypeVar("Model", bound=Module)

# By name, so that PyG need not be installed.
_REPLACEMENTS: dict[str, type[Module]] = {
    "torch.nn.modules.rnn.LSTM": LSTM,
    "torch_geometric.nn.conv.gat_conv.GATConv": GATConv,
    "torch_geometric.nn.conv.rgcn_conv.RGCNConv": RGCNConv,
}
# Layers that a caller may expect to be swapped.
_RELATIVES = {
    "torch.nn.modules.rnn.RNNBase",
    "torch.nn.modules.rnn.RNNCellBase",
    "torch_geometric.nn.conv.message_passing.MessagePassing",
}
# These shape only the parameters, which a swapped layer keeps.
_PARAMETER_OPTIONS = ("bias", "root_weight")
_PYG_STAGES = ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")


def accelerate(model: Model) -> Model:
    """Swap each `torch.nn.LSTM`, and PyG's `GATConv` and `RGCNConv`, for ours, in place.

    A layer stays the same object, with its parameters and hooks, so an optimiser made before still
    trains it. One `TemporalFastWarning` names each recurrent or graph layer that is left, and why.

    Returns:
        `model`, which may itself be such a layer.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be a torch.nn.Module; got {type(model).__name__}")
    left = []
    for name, layer in list(model.named_modules()):
        try:
            _swap(layer)
        except NotImplementedError as reason:
            left.append(f"\n  {name or 'the model'} ({type(layer).__name__}): {reason}")
    if left:
        message = "accelerate left these layers as they are:" + "".join(left)
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return model


def _swap(layer: Module) -> None:
    """Raises `NotImplementedError`, with the reason, for a layer that it leaves."""
    own, *bases = (f"{kind.__module__}.{kind.__name__}" for kind in type(layer).__mro__)
    if own in _REPLACEMENTS:
        _check_unmodified(layer)
        if _REPLACEMENTS[own] is not LSTM:  # which hands any other dtype to torch
            _check_dtypes(layer)
        _become(layer, _REPLACEMENTS[own])
    elif isinstance(layer, torch.jit.ScriptModule):
        if any(name.endswith(f".{layer.original_name}") for name in _REPLACEMENTS):
            raise NotImplementedError("it is compiled to TorchScript")
    elif _REPLACEMENTS.keys() & bases:
        raise NotImplementedError("a subclass may compute something else")
    elif _RELATIVES.intersection(bases) and not isinstance(layer, LSTM):
        raise NotImplementedError("it has no replacement")


def _check_unmodified(layer: Module) -> None:
    if getattr(layer, "explain", False):
        raise NotImplementedError("`explain` is on, and ours takes no edge mask")
    for method in ("forward", *_PYG_STAGES):
        if method in vars(layer):
            raise NotImplementedError(f"its `{method}` has been replaced")
    for stage in _PYG_STAGES:
        if any(getattr(layer, f"_{stage}_forward{kind}_hooks", None) for kind in ("", "_pre")):
            raise NotImplementedError(f"it has a hook on `{stage}`, a step that ours fuses away")


def _check_dtypes(layer: Module) -> None:
    lacking = {"cpu": (torch.float16, torch.bfloat16), "cuda": (torch.float64,)}
    for parameter in layer.parameters():
        if parameter.dtype in lacking.get(parameter.device.type, ()):
            raise NotImplementedError(
                f"the kernels lack its dtype, {parameter.dtype}, on {parameter.device.type}"
            )


def _become(layer: Module, kind: type[Module]) -> None:
    names = inspect.signature(kind).parameters.keys() - _PARAMETER_OPTIONS
    options = {name: getattr(layer, name) for name in names if hasattr(layer, name)}
    # The constructor refuses any option that we lack. On this device it draws no random numbers.
    with torch.device("meta"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the original's constructor has given them
        twin = kind(**options)
    if hasattr(layer, "aggr_module"):
        del layer.aggr_module
    layer.__class__ = kind
    for name, value in vars(twin).items():
        if not hasattr(layer, name):
            setattr(layer, name, value)
