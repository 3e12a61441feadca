"""What our versions of PyG's layers, and the fast paths of PyG's own, share."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._kernel_support.checks import check_device, check_graph, check_index, check_shape, widened
from .._kernel_support.dtypes import accumulation_dtype
from ..ops import EdgeGraph
from ._initialise import glorot

AGGREGATIONS = ("add", "sum", "mean")
FLOW = "source_to_target"

Nodes = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int | None, int | None] | None
WithAttention = tuple[Tensor, tuple[Tensor, Tensor]]


class MessagePassingOptions(torch.nn.Module):
    """Holds the options of PyG's `MessagePassing`, and refuses those that the kernels lack."""

    def __init__(
        self, aggr: str, aggr_kwargs: Mapping[str, Any] | None, flow: str, decomposed_layers: int
    ) -> None:
        super().__init__()
        if not isinstance(aggr, str) or aggr not in AGGREGATIONS:
            raise NotImplementedError(
                f"`aggr={aggr!r}` is not supported; use one of {AGGREGATIONS}"
            )
        if aggr_kwargs:
            raise NotImplementedError("`aggr_kwargs=` is not supported")
        if flow != FLOW:
            raise NotImplementedError(f"`flow={flow!r}` is not supported; flip edge_index instead")
        if decomposed_layers != 1:
            raise NotImplementedError(
                "`decomposed_layers=` is not supported; no messages are held in memory to split"
            )
        self.aggr, self.flow, self.decomposed_layers = aggr, flow, decomposed_layers


def checked_edge_index(edge_index: Tensor, like: Tensor) -> Tensor:
    """A plain `[2, E]` int64 tensor."""
    is_sparse = isinstance(edge_index, Tensor) and edge_index.layout != torch.strided
    if is_sparse or type(edge_index).__name__ == "SparseTensor":
        raise NotImplementedError("a sparse matrix as edge_index is not supported; pass [2, E]")
    if type(edge_index).__name__ == "EdgeIndex":
        edge_index = edge_index.as_tensor()  # type: ignore[attr-defined]
    edge_index = widened(edge_index)
    check_index("edge_index", edge_index, None, 2, "E")
    check_device("edge_index", edge_index, like.device)
    return edge_index


def check_prepared(graph: EdgeGraph, like: Tensor, counts: tuple[int, int], types: int) -> None:
    check_graph(graph, EdgeGraph, like)
    if (graph.num_sources, graph.num_targets) != counts or graph.num_types != types:
        raise ValueError(
            f"graph must have {counts[0]} sources, {counts[1]} targets and {types} types; "
            f"got {graph}"
        )


def split_nodes(x: Nodes, size: Size = None) -> tuple[Tensor, Tensor | None, tuple[int, int]]:
    """The sources, any targets, and the numbers of both."""
    sources, targets = x if isinstance(x, (tuple, list)) else (x, x)
    check_shape("x", sources, "N", "in_channels")
    if targets is not None:
        check_shape("x", targets, "N", "in_channels")
    num_sources, num_targets = (None, None) if size is None else size
    found = sources.shape[0], num_targets if targets is None else targets.shape[0]
    for given, count in zip((num_sources, num_targets), found, strict=True):
        if given is not None and given != count:
            raise ValueError(f"size gives {given} nodes where x has {count}")
    return sources, targets, (found[0], found[0] if found[1] is None else found[1])


def untyped_graph(edges: Tensor | EdgeGraph, like: Tensor, counts: tuple[int, int]) -> EdgeGraph:
    if isinstance(edges, EdgeGraph):
        check_prepared(edges, like, counts, 1)
        return edges
    return EdgeGraph(checked_edge_index(edges, like), None, counts)


def typed_graph(
    edges: Tensor | EdgeGraph,
    edge_type: Tensor | None,
    like: Tensor,
    counts: tuple[int, int],
    types: int,
) -> EdgeGraph:
    if isinstance(edges, EdgeGraph):
        if edge_type is not None:
            raise ValueError("edge_type cannot go with an EdgeGraph, which has its own types")
        check_prepared(edges, like, counts, types)
        return edges
    edges = checked_edge_index(edges, like)
    if edge_type is None:
        raise ValueError("edge_type is needed beside a tensor of edges")
    return EdgeGraph(edges, edge_type, counts, types)


def degrees(graph: EdgeGraph) -> Tensor:
    """The number of edges into each target, `[targets, 1]`."""
    return graph._sorted.target_offsets.diff().unsqueeze(1)


def takes_mean(layer: torch.nn.Module) -> bool:
    """In PyG's layers `aggr` is only a description, and the module decides."""
    if isinstance(layer, MessagePassingOptions):
        return layer.aggr == "mean"
    return type(layer.aggr_module).__name__ == "MeanAggregation"


def aggregated(layer: torch.nn.Module, sums: Tensor, graph: EdgeGraph) -> Tensor:
    """Each target's sum of messages, `[targets, D]`, or their mean if the layer takes that."""
    if not takes_mean(layer):
        return sums
    return (sums / degrees(graph).clamp(min=1).to(accumulation_dtype(sums.dtype))).to(sums.dtype)


def join_heads(layer: torch.nn.Module, sums: Tensor, graph: EdgeGraph) -> Tensor:
    """`aggregated` for `[targets, H, D]`, with the heads side by side or averaged."""
    return aggregated(layer, sums.flatten(1) if layer.concat else sums.mean(1), graph)


def plus(out: Tensor, *terms: Tensor | None) -> Tensor:
    for term in terms:
        if term is not None:
            out = out + term
    return out


class GlorotLinear(torch.nn.Linear):
    def reset_parameters(self) -> None:
        glorot(self.weight)


class LazyGlorotLinear(torch.nn.LazyLinear, GlorotLinear):
    cls_to_become = GlorotLinear  # type: ignore[assignment]


_PLAIN_LINEARS = {f"{__name__}.GlorotLinear", "torch_geometric.nn.dense.linear.Linear"}


def class_name(kind: type) -> str:
    """Classes are known by name, so that PyG is never imported for them."""
    return f"{kind.__module__}.{kind.__name__}"


def has_hooks(module: torch.nn.Module) -> bool:
    forward = module._forward_pre_hooks or module._forward_hooks
    return bool(forward or module._backward_pre_hooks or module._backward_hooks)


def plain_weight(linear: torch.nn.Module) -> Tensor | None:
    """The weight of a linear layer that only multiplies by it. A lazy layer has a hook."""
    is_plain = class_name(type(linear)) in _PLAIN_LINEARS and "forward" not in vars(linear)
    if not is_plain or has_hooks(linear) or linear.bias is not None:
        return None
    return linear.weight if type(linear.weight) in (Tensor, torch.nn.Parameter) else None  # type: ignore[return-value]


def projection(in_channels: int, out_channels: int) -> torch.nn.Linear:
    """A linear map without bias. As in PyG, a size of -1 is taken from the first input."""
    if in_channels > 0:
        return GlorotLinear(in_channels, out_channels, bias=False)
    return LazyGlorotLinear(out_channels, bias=False)
