"""Decides whether a call to one of PyG's layers runs on our kernels."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from ..._kernel_support.checks import autocasting
from ...ops import EdgeGraph
from ...ops._backends.choice import choose, current_backend
from .._fast_path import is_recording
from .._message_passing import FLOW, class_name, has_hooks

Layer = Any  # one of PyG's, whose classes are not imported
Forward = Callable[..., Any]

_OLDEST_PYG = (2, 6)
_AGGREGATIONS = {f"torch_geometric.nn.aggr.basic.{name}Aggregation" for name in ("Sum", "Mean")}
_STEPS = ("propagate", "edge_updater", "message", "aggregate", "edge_update", "update")
_HOOKS = [
    f"_{step}_forward{kind}_hooks"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for kind in ("", "_pre")
]
_OBSERVED = "it is being explained, or has hooks on its messages"
_DTYPES = {"cpu": (torch.float32, torch.float64), "cuda": (torch.float32,)}
# Sorting edges waits for a GPU, and takes dozens of launches. This margin is not a measured one.
_GPU_MARGIN = 256


def obstacle(layer: Layer) -> str | None:
    """Why no call to the layer, as it is now, can take the fast path."""
    version = sys.modules["torch_geometric"].__version__
    if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST_PYG:
        return "it needs PyG {}.{} or later".format(*_OLDEST_PYG)
    return _option_obstacle(layer)


def _option_obstacle(layer: Layer) -> str | None:
    if class_name(type(layer.aggr_module)) not in _AGGREGATIONS:
        return f"`aggr={layer.aggr!r}` is not supported"
    if layer.flow != FLOW:
        return f"`flow={layer.flow!r}` is not supported"
    if layer.node_dim not in (0, -2):
        return f"`node_dim={layer.node_dim}` is not supported"
    return None


def _is_observed(layer: Layer) -> bool:
    """Whether anything looks at or changes the steps that the kernels fuse away."""
    if layer.explain or has_hooks(layer.aggr_module):
        return True
    if any(getattr(layer, hooks) for hooks in _HOOKS):
        return True
    replaced = [step for step in _STEPS if step in layer.__dict__]
    if replaced == ["propagate"]:  # as PyG leaves it after an explanation
        return getattr(layer.propagate, "__func__", None) is not type(layer).propagate
    return bool(replaced)


def _is_dense(value: object) -> bool:
    return type(value) in (Tensor, Parameter) and value.layout == torch.strided  # type: ignore[attr-defined]


def _applies(layer: Layer, edge_index: Tensor, values: list[object]) -> bool:
    device = edge_index.device
    if not _is_dense(edge_index) or edge_index.dtype != torch.int64 or autocasting(device):
        return False
    tensors = [value for value in values if isinstance(value, Tensor)]
    if not all(_is_dense(tensor) and tensor.device == device for tensor in tensors):
        return False
    dtypes = {t.dtype for t in (*tensors, *layer.parameters()) if t.is_floating_point()}
    if len(dtypes) != 1 or dtypes.pop() not in _DTYPES.get(device.type, ()):
        return False
    return choose("edge_aggregate", device) != "reference"


def guarded(gain: Callable[[Layer, Any, int], float], least: int) -> Callable[[Forward], Forward]:
    """Make a function decline the calls that it would answer differently, or more slowly.

    Args:
        gain: From the layer, its `x` and the number of edges, the entries of PyG's messages that
            the kernels spare, less what sorting the edges costs in the same unit.
        least: The gain that repays our fixed costs on a CPU. A named backend waives it.
    """

    def decorate(forward: Forward) -> Forward:
        @functools.wraps(forward)
        def fast(layer: Layer, x: Any, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
            if type(edge_index) is not Tensor:
                if not isinstance(edge_index, EdgeGraph):
                    return None
                if reason := _option_obstacle(layer) or (_is_observed(layer) and _OBSERVED):
                    raise ValueError(f"this layer cannot take an EdgeGraph: {reason}")
                return forward(layer, x, edge_index, *args, **kwargs)
            if is_recording():
                return None
            needed = least if edge_index.is_cpu else least * _GPU_MARGIN
            if gain(layer, x, edge_index.numel() // 2) < needed and current_backend() == "auto":
                return None
            values = [*(x if isinstance(x, (tuple, list)) else [x]), *args, *kwargs.values()]
            if not _applies(layer, edge_index, values):
                return None
            if _option_obstacle(layer) or _is_observed(layer):
                return None
            try:
                return forward(layer, x, edge_index, *args, **kwargs)
            except (TypeError, ValueError):
                # Our checks are stricter than PyG's. It takes these arguments or names the fault.
                return None

        return fast

    return decorate


def check_flag(return_attention_weights: bool | None) -> None:
    """PyG's layers and versions disagree on whether `False` returns the weights."""
    if return_attention_weights is not None and return_attention_weights is not True:
        raise ValueError("return_attention_weights must be True or None")
