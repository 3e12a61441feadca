"""Decides whether a call to one of PyG's layers runs on our kernels."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import Parameter

from ..._kernel_support.checks import autocasting
from ...ops import EdgeGraph
from ...ops._backends.choice import choose, current_backend
from .._fast_path import is_recording
from .._message_passing import FLOW, class_name, has_hooks

Layer = Any  # one of PyG's, whose classes are not imported
Forward = Callable[..., Any]
Gain = Callable[[Layer, int, int], int]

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
# What checking and sorting a graph, and calling the kernels, cost at any size.
_FIXED_COST = 600_000
# Sorting edges waits for a GPU, and takes dozens of launches. This margin is not a measured one.
_GPU_MARGIN = 100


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


def _count_nodes(x: object) -> int:
    ends = x if isinstance(x, (tuple, list)) else [x]
    return max([end.shape[0] for end in ends if isinstance(end, Tensor) and end.dim()] or [0])


def guarded(gain: Gain, fewest_edges: int = 0) -> Callable[[Forward], Forward]:
    """Make a function decline the calls that it would answer differently, or more slowly.

    Args:
        gain: From the layer and the numbers of nodes and edges, a low estimate of the time saved,
            roughly in nanoseconds. A named backend waives it.
        fewest_edges: Smaller calls are declined at once, as the estimate would slow them.
    """
    fewest_bytes = 2 * torch.int64.itemsize * fewest_edges

    def decorate(forward: Forward) -> Forward:
        @functools.wraps(forward)
        def fast(layer: Layer, x: Any, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
            if type(edge_index) is not Tensor or edge_index.layout is not torch.strided:
                if not isinstance(edge_index, EdgeGraph):
                    return None
                if reason := _option_obstacle(layer) or (_is_observed(layer) and _OBSERVED):
                    raise ValueError(f"this layer cannot take an EdgeGraph: {reason}")
                return forward(layer, x, edge_index, *args, **kwargs)
            # Unlike a size, `nbytes` is not recorded in a trace.
            is_tiny = not is_compiling() and edge_index.nbytes < fewest_bytes
            if (is_tiny and current_backend() == "auto") or is_recording():
                return None
            needed = _FIXED_COST if edge_index.is_cpu else _FIXED_COST * _GPU_MARGIN
            saved = gain(layer, _count_nodes(x), edge_index.numel() // 2)
            if saved < needed and current_backend() == "auto":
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
