"""What the replacements for PyG's layers share."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._kernel_support.checks import check_device, check_graph, check_index, widened
from ..ops import EdgeGraph
from ._initialise import glorot

AGGREGATIONS = ("add", "sum", "mean")
FLOW = "source_to_target"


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


class GlorotLinear(torch.nn.Linear):
    def reset_parameters(self) -> None:
        glorot(self.weight)


class LazyGlorotLinear(torch.nn.LazyLinear, GlorotLinear):
    cls_to_become = GlorotLinear  # type: ignore[assignment]


def projection(in_channels: int, out_channels: int) -> torch.nn.Linear:
    """A linear map without bias. As in PyG, a size of -1 is taken from the first input."""
    if in_channels > 0:
        return GlorotLinear(in_channels, out_channels, bias=False)
    return LazyGlorotLinear(out_channels, bias=False)
