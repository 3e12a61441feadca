"""The graph that a convolution runs on: original edges, their inverses and self loops."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .._kernel_support.checks import check_index, check_range, widened
from .._kernel_support.torch_compat import in_transform
from ._edge_graph import (
    EdgeGraph,
    SortedGraph,
    check_count,
    checked_batch,
    checked_edges,
    register_graph,
)
from ._edge_sort import allocate, declare_builder, outside_inference_mode, sort_edges


def _build(
    edge_index: Tensor,
    edge_type: Tensor,
    rows: Tensor | None,
    num_nodes: int,
    num_labels: int,
    add_inverses: bool,
    name: str,
    prepared: bool,
) -> tuple[Tensor, ...]:
    """A graph that the user `prepared` may hold padding; one built within a call, repeated rows."""
    check_range(name, edge_index, num_nodes, start=-1 if prepared else 0)
    padding = edge_index < 0
    if not torch.equal(padding[0], padding[1]):
        raise ValueError(f"{name} holds -1, out of range [0, {num_nodes})")
    edge_type = edge_type.masked_fill(padding[0], 0)
    check_range("edge_type", edge_type, num_labels if add_inverses else 2 * num_labels)

    source, target = edge_index
    if add_inverses:
        source, target = torch.cat([source, target]), torch.cat([target, source])
        edge_type = torch.cat([edge_type, edge_type + num_labels])
    outputs = torch.arange(num_nodes if rows is None else len(rows), device=source.device)
    if rows is not None:
        check_range("rows", rows, num_nodes)
        # The spare last entry maps padding to padding.
        output_of = rows.new_full((num_nodes + 1,), -1)
        output_of.scatter_reduce_(0, rows, outputs, "amin", include_self=False)
        if prepared and not torch.equal(output_of[rows], outputs):
            raise ValueError("rows must not repeat a node")
        target = output_of[target]
    source = torch.cat([source, outputs if rows is None else rows])
    edge_index = torch.stack([source, torch.cat([target, outputs])])
    edge_type = torch.cat([edge_type, torch.full_like(outputs, 2 * num_labels)])
    return sort_edges(edge_index, edge_type, num_nodes, len(outputs), 2 * num_labels + 1)


def _allocate(
    edge_index: Tensor,
    edge_type: Tensor,
    rows: Tensor | None,
    num_nodes: int,
    num_labels: int,
    add_inverses: bool,
    name: str,
    prepared: bool,
) -> tuple[Tensor, ...]:
    num_targets = num_nodes if rows is None else rows.shape[0]
    num_edges = edge_index.shape[1] * (2 if add_inverses else 1) + num_targets
    return allocate(edge_index, num_edges, num_nodes, num_targets, 2 * num_labels + 1)


declare_builder(
    "build_conv_graph",
    "Tensor edge_index, Tensor edge_type, Tensor? rows, SymInt num_nodes, SymInt num_labels, "
    "bool add_inverses, str name, bool prepared",
    _build,
    _allocate,
)


class ConvGraph(SortedGraph):
    """A graph prepared for `graph_conv` and the convolution layers.

    Its edges are the caller's, then their inverses, then one self loop a target. With L labels,
    label l has type l, its inverse l + L, and a self loop 2L. An edge with -1 at both ends is
    padding and is ignored, as is one whose target is not among `rows`.
    """

    _has_inverses = True  # for graphs that were saved without it

    @classmethod
    def from_edges(
        cls,
        edge_index: Tensor,
        edge_type: Tensor | None,
        num_nodes: int,
        num_labels: int,
        rows: Tensor | None = None,
        add_inverses: bool = True,
    ) -> "ConvGraph":
        """Prepare labelled edges.

        Args:
            edge_index: `[2, E]` integers; row 0 holds the sources and row 1 the targets.
            edge_type: `[E]` labels, or `None` for label 0.
            num_nodes: The number of nodes.
            num_labels: The number of labels, without inverses.
            rows: Distinct nodes whose outputs alone are computed, in this order.
            add_inverses: If false, `edge_type` may name inverse labels itself.
        """
        check_count("num_nodes", num_nodes, 0)
        check_count("num_labels", num_labels, 1)
        return cls._build(
            edge_index, edge_type, num_nodes, num_labels, rows, add_inverses, prepared=True
        )

    @classmethod
    def from_heads(cls, heads: Tensor, rows: Tensor | None = None) -> "ConvGraph":
        """Prepare a dependency forest: one edge from `heads[t]` to token t, unless that is -1."""
        heads = widened(heads)
        check_index("heads", heads, None, "T")
        tokens = torch.arange(heads.shape[0], device=heads.device)
        edge_index = torch.stack([heads, tokens.masked_fill(heads < 0, -1)])
        return cls._build(edge_index, None, heads.shape[0], 1, rows, True, "heads", prepared=True)

    @classmethod
    def concat(cls, graphs: Iterable["ConvGraph"]) -> "ConvGraph":
        """Join graphs into a batch: what `from_edges` gives for their joined edges and `rows`.

        Nodes and outputs keep their order. All the callers' edges come first, then all the
        inverses, then all the self loops.
        """
        graphs = checked_batch(cls, graphs)
        if len({graph._has_inverses for graph in graphs}) > 1:
            raise ValueError("graphs must all have been built with the same `add_inverses=`")
        groups, num_sources, num_targets = [], 0, 0
        for graph in graphs:
            (source, target), edge_type = graph._sorted.unsorted()
            edges = torch.stack([source + num_sources, target + num_targets, edge_type])
            groups.append(edges.masked_fill(target < 0, -1).split(graph._edge_groups(), dim=1))
            num_sources += graph.num_sources
            num_targets += graph.num_targets
        edges = torch.cat([part for group in zip(*groups, strict=True) for part in group], dim=1)
        with outside_inference_mode():
            built = sort_edges(edges[:2], edges[2], num_sources, num_targets, graphs[0].num_types)
        return cls._wrap(built, graphs[0]._has_inverses)

    @classmethod
    def _from_graph(
        cls, graph: EdgeGraph, num_labels: int, rows: Tensor | None, add_inverses: bool
    ) -> "ConvGraph":
        """Derived once a graph, unless rows are chosen."""
        key = (num_labels, add_inverses)
        if rows is None and graph._derived is not None and key in graph._derived:
            return graph._derived[key]
        edge_index, edge_type = graph._sorted.unsorted()
        arguments = (edge_index, edge_type, graph.num_sources, num_labels, rows, add_inverses)
        built = cls._build(*arguments)
        if rows is None and not torch.compiler.is_compiling() and not in_transform():
            graph._derived = {**(graph._derived or {}), key: built}
        return built

    @classmethod
    def _build(
        cls,
        edge_index: Tensor,
        edge_type: Tensor | None,
        num_nodes: int,
        num_labels: int,
        rows: Tensor | None,
        add_inverses: bool,
        name: str = "edge_index",
        prepared: bool = False,
    ) -> "ConvGraph":
        edge_index, edge_type = checked_edges(edge_index, edge_type)
        rows = widened(rows)
        if rows is not None:
            check_index("rows", rows, edge_index.device, "R")
        with outside_inference_mode():
            built = torch.ops.temporal_fast.build_conv_graph(
                edge_index, edge_type, rows, num_nodes, num_labels, add_inverses, name, prepared
            )
        return cls._wrap(built, add_inverses)

    @property
    def num_labels(self) -> int:
        return self.num_types // 2

    def _edge_groups(self) -> list[int]:
        """The numbers of the caller's edges, of their inverses and of the self loops."""
        others = self.num_edges - self.num_targets
        inverses = others // 2 if self._has_inverses else 0
        return [others - inverses, inverses, self.num_targets]


register_graph(ConvGraph)
