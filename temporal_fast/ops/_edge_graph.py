"""A typed graph, validated and sorted once."""

from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._kernel_support.checks import check_index, check_range, widened
from .._kernel_support.torch_compat import pytree
from ._edge_sort import (
    SortedEdges,
    allocate,
    concatenate,
    declare_builder,
    outside_inference_mode,
    sort_edges,
)

Graph = TypeVar("Graph", bound="SortedGraph")


def _build(edge_index: Tensor, edge_type: Tensor, *counts: int) -> tuple[Tensor, ...]:
    num_sources, num_targets, num_types = counts
    check_range("edge_index[0]", edge_index[0], num_sources)
    check_range("edge_index[1]", edge_index[1], num_targets)
    check_range("edge_type", edge_type, num_types)
    return sort_edges(edge_index, edge_type, *counts)


def _allocate(edge_index: Tensor, edge_type: Tensor, *counts: int) -> tuple[Tensor, ...]:
    return allocate(edge_index, edge_index.shape[1], *counts)


declare_builder(
    "build_edge_graph",
    "Tensor edge_index, Tensor edge_type, SymInt num_sources, SymInt num_targets, SymInt num_types",
    _build,
    _allocate,
)


def checked_edges(edge_index: Tensor, edge_type: Tensor | None) -> tuple[Tensor, Tensor]:
    """Both as int64, with their shapes checked; no types means that every edge has type 0."""
    edge_index, edge_type = widened(edge_index), widened(edge_type)
    check_index("edge_index", edge_index, None, 2, "E")
    if edge_type is None:
        return edge_index, edge_index.new_zeros(edge_index.shape[1])
    check_index("edge_type", edge_type, edge_index.device, edge_index.shape[1])
    return edge_index, edge_type


def check_count(name: str, count: Any, least: int) -> None:
    if not hasattr(type(count), "__index__"):
        raise TypeError(f"{name} must be an integer; got {type(count).__name__}")
    if count < least:
        raise ValueError(f"{name} must be at least {least}; got {count}")


class SortedGraph:
    """What `EdgeGraph` and `ConvGraph` share."""

    _sorted: SortedEdges
    _has_inverses = False  # whether the caller's edges are followed by their inverses

    @classmethod
    def _wrap(cls: type[Graph], tensors: Iterable[Tensor], has_inverses: bool = False) -> Graph:
        graph = object.__new__(cls)
        graph._sorted = SortedEdges(*tensors)
        graph._has_inverses = has_inverses
        return graph

    @property
    def num_edges(self) -> int:
        return self._sorted.edges.shape[1]

    @property
    def num_sources(self) -> int:
        return self._sorted.source_offsets.shape[0] - 1

    @property
    def num_targets(self) -> int:
        return self._sorted.target_offsets.shape[0] - 1

    @property
    def num_types(self) -> int:
        return self._sorted.type_offsets.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self._sorted.edges.device

    @property
    def edge_index(self) -> Tensor:
        """The edges in the caller's order, `[2, E]`."""
        return self._sorted.unsorted()[0]

    @property
    def edge_type(self) -> Tensor:
        """The types in the caller's order, `[E]`."""
        return self._sorted.unsorted()[1]

    def to(self: Graph, device: torch.device | str, non_blocking: bool = False) -> Graph:
        """The same graph on another device."""
        return self._wrap(self._sorted.to(device, non_blocking), self._has_inverses)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(edges={self.num_edges}, sources={self.num_sources}, "
            f"targets={self.num_targets}, types={self.num_types}, device={self.device})"
        )


class EdgeGraph(SortedGraph):
    """Typed edges, checked and sorted once for the edge ops.

    Args:
        edge_index: `[2, E]` integers; row 0 holds the sources and row 1 the targets.
        edge_type: `[E]` integers, or `None` for one type.
        num_nodes: The number of nodes, or `(num_sources, num_targets)`.
        num_types: The number of edge types.
    """

    # Layers keep here what they derive from the graph, by (num_labels, add_inverses).
    _derived: dict[tuple[int, bool], Any] | None = None

    def __init__(
        self,
        edge_index: Tensor,
        edge_type: Tensor | None,
        num_nodes: int | tuple[int, int],
        num_types: int = 1,
    ) -> None:
        edge_index, edge_type = checked_edges(edge_index, edge_type)
        counts = num_nodes if isinstance(num_nodes, (tuple, list)) else (num_nodes, num_nodes)
        if len(counts) != 2:
            raise ValueError("num_nodes must be a count or (num_sources, num_targets)")
        for count in counts:
            check_count("num_nodes", count, 0)
        check_count("num_types", num_types, 1)
        build = torch.ops.temporal_fast.build_edge_graph
        with outside_inference_mode():
            self._sorted = SortedEdges(*build(edge_index, edge_type, *counts, num_types))

    @classmethod
    def concat(cls, graphs: Iterable["EdgeGraph"]) -> "EdgeGraph":
        """Join graphs into a batch without sorting again; nodes and edges keep their order."""
        graphs = checked_batch(cls, graphs)
        with outside_inference_mode():
            return cls._wrap(concatenate([graph._sorted for graph in graphs]))


def checked_batch(kind: type[Graph], graphs: Iterable[Graph]) -> list[Graph]:
    """The graphs that `concat` was given."""
    graphs = list(graphs)
    if not all(isinstance(graph, kind) for graph in graphs):
        raise TypeError(f"graphs must all be of type ops.{kind.__name__}")
    if len({(graph.num_types, graph.device) for graph in graphs}) != 1:
        raise ValueError("graphs must be one or more graphs with the same num_types and device")
    return graphs


def register_graph(kind: type[SortedGraph]) -> None:
    """Make a class of graph a pytree of its tensors, and let `torch.load` trust it."""

    def flatten(graph: SortedGraph) -> tuple[list[Any], bool]:
        return [graph._sorted], graph._has_inverses

    def flatten_with_keys(graph: SortedGraph) -> tuple[list[Any], bool]:
        return [(pytree.GetAttrKey("_sorted"), graph._sorted)], graph._has_inverses

    def unflatten(children: Iterable[Any], has_inverses: bool) -> SortedGraph:
        (tensors,) = children
        return kind._wrap(tensors, has_inverses)

    pytree.register_pytree_node(
        kind,
        flatten,
        unflatten,
        serialized_type_name=f"temporal_fast.ops.{kind.__name__}",
        flatten_with_keys_fn=flatten_with_keys,
    )
    torch.serialization.add_safe_globals([kind])


register_graph(EdgeGraph)
