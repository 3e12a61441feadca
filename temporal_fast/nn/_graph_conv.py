"""Graph convolutions over labelled, directed edges (Ray et al. 2018, sections 3 and 4.2.2)."""

from collections.abc import Callable
from typing import Literal, overload

import torch
from torch import Tensor
from torch.nn import Parameter

from .. import ops
from .._kernel_support.checks import check_device, check_graph, check_index, check_shape, widened
from ..ops import ConvGraph, EdgeGraph
from ..ops._backends.attention_conv import fused_attention_conv
from ._initialise import glorot

Activation = str | Callable[[Tensor], Tensor] | None


class _TypedConv(torch.nn.Module):
    """One affine map for each label, each inverse label and the self loop."""

    def __init__(
        self, in_channels: int, out_channels: int, num_labels: int, activation: Activation
    ) -> None:
        super().__init__()
        if num_labels < 1:
            raise ValueError(f"num_labels must be at least 1; got {num_labels}")
        if not (activation is None or activation == "relu" or callable(activation)):
            raise ValueError(f'activation must be "relu", a function or None; got {activation!r}')
        self.in_channels, self.out_channels, self.num_labels = in_channels, out_channels, num_labels
        self.activation = activation
        self.weight = Parameter(torch.empty(2 * num_labels, in_channels, out_channels))
        self.bias = Parameter(torch.empty(2 * num_labels, out_channels))
        self.self_weight = Parameter(torch.empty(in_channels, out_channels))
        self.self_bias = Parameter(torch.empty(out_channels))
        _TypedConv.reset_parameters(self)

    def reset_parameters(self) -> None:
        glorot(self.weight)
        glorot(self.self_weight)
        torch.nn.init.zeros_(self.bias)
        torch.nn.init.zeros_(self.self_bias)

    def _check_prepared(self, x: Tensor, graph: ConvGraph, rows: Tensor | None) -> None:
        check_graph(graph, ConvGraph, x)
        check_shape("x", x, graph.num_sources, self.in_channels)
        if graph.num_labels != self.num_labels:
            raise ValueError(f"graph has {graph.num_labels} labels, not {self.num_labels}")
        if rows is not None:
            raise ValueError("rows cannot go with a prepared graph; pass them to prepare()")

    def _convolve(self, x: Tensor, graph: ConvGraph, edge_weights: Tensor | None) -> Tensor:
        weight = torch.cat([self.weight, self.self_weight.unsqueeze(0)])
        bias = torch.cat([self.bias, self.self_bias.unsqueeze(0)])
        relu = self.activation == "relu"
        return self._activated(ops.graph_conv(x, graph, weight, bias, edge_weights, relu=relu))

    def _activated(self, out: Tensor) -> Tensor:
        """The kernels have applied "relu" already."""
        return self.activation(out) if callable(self.activation) else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, num_labels={self.num_labels}"


class SGCNConv(_TypedConv):
    """S-GCN: a convolution over dependency trees, whose edges run from head to dependent.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        gated: Scale each message by a sigmoid of its source, as the authors' code does.
        activation: "relu" (fused), a function or `None`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        gated: bool = False,
        *,
        activation: Activation = "relu",
    ) -> None:
        super().__init__(in_channels, out_channels, 1, activation)
        self.gate = torch.nn.Linear(in_channels, 3) if gated else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.gate is not None:
            self.gate.reset_parameters()

    def prepare(self, heads: Tensor, rows: Tensor | None = None) -> ConvGraph:
        """Check and sort once; see `ConvGraph.from_heads`."""
        return ConvGraph.from_heads(heads, rows)

    def forward(self, x: Tensor, heads: Tensor | ConvGraph, rows: Tensor | None = None) -> Tensor:
        """Map `[T, in]` to `[T, out]`, or only the distinct `rows` of it.

        `heads` gives each token's head as an index into `x`, and -1 for a root.
        """
        if not isinstance(heads, ConvGraph):
            check_shape("x", x, "T", self.in_channels)
            heads = widened(heads)
            check_index("heads", heads, x.device, x.shape[0])
            heads, rows = self.prepare(heads, rows), None
        self._check_prepared(x, heads, rows)
        gates = None
        if self.gate is not None:
            edge_index, edge_type = heads._sorted.unsorted()
            gates = _take(self.gate(x).sigmoid().view(-1, 1), edge_index[0] * 3 + edge_type)[:, 0]
        return self._convolve(x, heads, gates)


def _take(rows: Tensor, index: Tensor) -> Tensor:
    """Gather rows, with a backward pass that needs no atomics. Padding reads row 0."""
    return torch.nn.functional.embedding(index.clamp(min=0), rows)


def _first_occurrences(rows: Tensor) -> Tensor:
    """Where each entry's value first stands. Only that output of a repeated row is whole."""
    ordered, order = rows.sort(stable=True)
    return order[torch.searchsorted(ordered, rows.contiguous())]


class LabelGCNConv(_TypedConv):
    """The sum of `W_label x_j + b_label` over edges, inverses and a self loop: NeuralDater's T-GCN.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        num_labels: The number of labels; the inverse of label l is `l + num_labels`.
        activation: "relu" (fused), a function or `None`.
        add_inverses: If false, the edges are used as given and may carry inverse labels.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_labels: int,
        *,
        activation: Activation = "relu",
        add_inverses: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, num_labels, activation)
        self.add_inverses = add_inverses

    def prepare(
        self,
        edge_index: Tensor,
        edge_type: Tensor | None,
        num_nodes: int,
        rows: Tensor | None = None,
    ) -> ConvGraph:
        """Check and sort once; see `ConvGraph.from_edges`."""
        return ConvGraph.from_edges(
            edge_index, edge_type, num_nodes, self.num_labels, rows, self.add_inverses
        )

    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | EdgeGraph | ConvGraph,
        edge_type: Tensor | None = None,
        *,
        rows: Tensor | None = None,
        return_weights: Literal[False] = False,
    ) -> Tensor: ...
    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | EdgeGraph | ConvGraph,
        edge_type: Tensor | None = None,
        *,
        rows: Tensor | None = None,
        return_weights: Literal[True],
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | EdgeGraph | ConvGraph,
        edge_type: Tensor | None = None,
        *,
        rows: Tensor | None = None,
        return_weights: bool,
    ) -> Tensor | tuple[Tensor, Tensor]: ...
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | EdgeGraph | ConvGraph,
        edge_type: Tensor | None = None,
        *,
        rows: Tensor | None = None,
        return_weights: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Map `[N, in]` to `[N, out]`.

        Args:
            x: The nodes.
            edge_index: The original edges, `[2, E]`; an `EdgeGraph` of them; or a result of
                `prepare`. An `EdgeGraph` with `2 * num_labels` types already has its inverses.
            edge_type: `[E]` labels, to go with a tensor of edges.
            rows: The indices of the only outputs to compute.
            return_weights: Also return each edge's weight: the given edges, then any added
                inverses, with 0 where the target is not among `rows`.
        """
        check_shape("x", x, "N", self.in_channels)
        if isinstance(edge_index, ConvGraph):
            graph = edge_index
            self._check_prepared(x, graph, rows)
        else:
            graph = self._graph(x, edge_index, edge_type, rows)

        out, weights = self._propagate(x, graph, return_weights)
        if rows is not None:
            out = _take(out, _first_occurrences(rows))
        if not return_weights:
            return out
        if weights is None:
            weights = graph.edge_type >= 0
        return out, weights[: graph.num_edges - graph.num_targets].to(out.dtype)

    def _propagate(
        self, x: Tensor, graph: ConvGraph, with_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and any weights other than ones."""
        return self._convolve(x, graph, None), None

    def _graph(
        self, x: Tensor, edges: Tensor | EdgeGraph, edge_type: Tensor | None, rows: Tensor | None
    ) -> ConvGraph:
        if not isinstance(edges, EdgeGraph):
            check_shape("edge_index", edges, 2, "E")
            check_device("edge_index", edges, x.device)
            if edge_type is None and self.num_labels > 1:
                raise ValueError("edge_type is needed, since the layer has several labels")
            return ConvGraph._build(
                edges, edge_type, x.shape[0], self.num_labels, rows, self.add_inverses
            )
        check_graph(edges, EdgeGraph, x)
        if edges.num_sources != x.shape[0] or edges.num_targets != x.shape[0]:
            raise ValueError(f"graph must have the {x.shape[0]} nodes of x; got {edges}")
        if edges.num_types not in (self.num_labels, 2 * self.num_labels):
            raise ValueError(f"graph must have {self.num_labels} types, one a label; got {edges}")
        add_inverses = self.add_inverses and edges.num_types == self.num_labels
        return ConvGraph._from_graph(edges, self.num_labels, rows, add_inverses)


class ATGCNConv(LabelGCNConv):
    """AT-GCN: `LabelGCNConv` with attention among the edges that share a target and a label.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        num_labels: The number of labels; the inverse of label l is `l + num_labels`.
        attn_channels: The width F of the attention's projection; `out_channels` by default.
        activation: "relu" (fused), a function or `None`.
        add_inverses: If false, the edges are used as given and may carry inverse labels.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_labels: int,
        *,
        attn_channels: int | None = None,
        activation: Activation = "relu",
        add_inverses: bool = True,
    ) -> None:
        super().__init__(
            in_channels, out_channels, num_labels, activation=activation, add_inverses=add_inverses
        )
        self.attn_channels = out_channels if attn_channels is None else attn_channels
        self.attn_weight = Parameter(torch.empty(2, in_channels, self.attn_channels))
        self.attn_vector = Parameter(torch.empty(2, self.attn_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self.attn_weight)
        glorot(self.attn_vector)

    def _propagate(
        self, x: Tensor, graph: ConvGraph, with_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        attention = self.attn_weight, self.attn_vector
        if not with_weights:
            parameters = self.weight, self.bias, self.self_weight, self.self_bias, *attention
            out = fused_attention_conv(x, graph._sorted, parameters, self.activation == "relu")
            if out is not None:
                return self._activated(out), None
        weights = ops.source_attention(x, graph, *attention)
        return self._convolve(x, graph, weights), weights
