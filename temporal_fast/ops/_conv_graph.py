"""The graph that a convolution runs on: original edges, their inverses and self loops."""

import torch
from torch import Tensor

from .._kernel_support.checks import check_index, check_range
from ._edge_graph import EdgeGraph, SortedGraph, check_count, checked_edge_type
from ._edge_sort import allocate, library, sort_edges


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


# An opaque op, so that reading values does not break a compiled graph.
library.define(
    "build_conv_graph(Tensor edge_index, Tensor edge_type, Tensor? rows, SymInt num_nodes, "
    "SymInt num_labels, bool add_inverses, str name, bool prepared) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    tags=(torch.Tag.cudagraph_unsafe,),
)
library.impl("build_conv_graph", _build, "CompositeExplicitAutograd")
torch.library.register_fake("temporal_fast::build_conv_graph", _allocate, lib=library)


class ConvGraph(SortedGraph):
    """A graph prepared for `graph_conv` and the convolution layers.

    Its edges are the caller's, then their inverses, then one self loop a target. With L labels,
    label l has type l, its inverse l + L, and a self loop 2L. An edge with -1 at both ends is
    padding and is ignored, as is one whose target is not among `rows`.
    """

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
            edge_index: `[2, E]` int64; row 0 holds the sources and row 1 the targets.
            edge_type: `[E]` int64 labels, or `None` for label 0.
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
        check_index("heads", heads, None, "T")
        tokens = torch.arange(heads.shape[0], device=heads.device)
        edge_index = torch.stack([heads, tokens.masked_fill(heads < 0, -1)])
        return cls._build(edge_index, None, heads.shape[0], 1, rows, True, "heads", prepared=True)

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
        if rows is not None or torch.compiler.is_compiling():
            return cls._build(*arguments)
        # Tensors made in inference mode could not be saved for a later backward pass.
        with torch.inference_mode(False):
            built = cls._build(*arguments)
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
        edge_type = checked_edge_type(edge_index, edge_type)
        if rows is not None:
            check_index("rows", rows, edge_index.device, "R")
        return cls._wrap(
            torch.ops.temporal_fast.build_conv_graph(
                edge_index, edge_type, rows, num_nodes, num_labels, add_inverses, name, prepared
            )
        )

    @property
    def num_labels(self) -> int:
        return self.num_types // 2
