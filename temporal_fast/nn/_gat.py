"""The graph attention layer (Velickovic et al. 2018), as PyG defines it."""

from collections.abc import Mapping
from typing import Any, Literal, overload

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import pad

from .. import ops
from .._kernel_support.checks import check_probability, check_shape, without_autocast
from ..ops import EdgeGraph
from ._initialise import glorot
from ._message_passing import (
    FLOW,
    MessagePassingOptions,
    check_prepared,
    checked_edge_index,
    projection,
)

Nodes = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int | None, int | None] | None
WithAttention = tuple[Tensor, tuple[Tensor, Tensor]]

_SUMS = ("add", "sum", "mean")
# By PyG's name: torch's name, and what a node without edges gets.
_OTHER_FILLS = {
    "min": ("amin", 0.0),
    "amin": ("amin", 0.0),
    "max": ("amax", 0.0),
    "amax": ("amax", 0.0),
    "mul": ("prod", 1.0),
}


class GATConv(MessagePassingOptions):
    """`torch_geometric.nn.GATConv`, with its arguments, state dict and results.

    It makes no tensor of messages. Dropout has PyG's distribution, but not its random numbers.

    Args:
        in_channels: The width of the input, or those of the sources and the targets. -1 takes a
            width from the first input.
        out_channels: The width of each head.
        heads: The number of heads.
        concat: Join the heads' outputs; if false, average them.
        negative_slope: The slope of the leaky ReLU on the scores.
        dropout: The probability of dropping an attention weight in training.
        add_self_loops: Replace the graph's self loops by one for each node.
        edge_dim: The width of `edge_attr`. Without it the layer does not read `edge_attr`.
        fill_value: The `edge_attr` of a self loop: a number, a tensor, or how to reduce that of
            the node's incoming edges ("add", "mean", "min", "max" or "mul").
        bias: Add a learned bias.
        residual: Add a learned projection of the targets' input.
        aggr: "add", "sum" or "mean".
        aggr_kwargs, flow, decomposed_layers: Only PyG's defaults are supported.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str | None = "mean",
        bias: bool = True,
        residual: bool = False,
        *,
        aggr: str = "add",
        aggr_kwargs: Mapping[str, Any] | None = None,
        flow: str = FLOW,
        decomposed_layers: int = 1,
    ) -> None:
        super().__init__(aggr, aggr_kwargs, flow, decomposed_layers)
        check_probability("dropout", dropout)
        if isinstance(fill_value, str) and fill_value not in (*_SUMS, *_OTHER_FILLS):
            raise NotImplementedError(f"`fill_value={fill_value!r}` is not supported")
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.negative_slope, self.dropout = concat, negative_slope, dropout
        self.add_self_loops, self.edge_dim, self.fill_value = add_self_loops, edge_dim, fill_value
        self.residual = residual

        width = heads * out_channels
        self.lin = self.lin_src = self.lin_dst = None
        if isinstance(in_channels, int):
            self.lin, target_channels = projection(in_channels, width), in_channels
        else:
            source_channels, target_channels = in_channels
            self.lin_src = projection(source_channels, width)
            self.lin_dst = projection(target_channels, width)
        self.att_src = Parameter(torch.empty(1, heads, out_channels))
        self.att_dst = Parameter(torch.empty(1, heads, out_channels))
        self.lin_edge = None if edge_dim is None else projection(edge_dim, width)
        self.att_edge = None if edge_dim is None else Parameter(torch.empty(1, heads, out_channels))
        out_width = width if concat else out_channels
        self.res = projection(target_channels, out_width) if residual else None
        self.bias = Parameter(torch.empty(out_width)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for linear in (self.lin, self.lin_src, self.lin_dst, self.lin_edge, self.res):
            if linear is not None:
                linear.reset_parameters()
        for vectors in (self.att_src, self.att_dst, self.att_edge):
            if vectors is not None:
                glorot(vectors)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    @overload
    def forward(
        self,
        x: Nodes,
        edge_index: Tensor | EdgeGraph,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: Literal[False] | None = None,
    ) -> Tensor: ...
    @overload
    def forward(
        self,
        x: Nodes,
        edge_index: Tensor | EdgeGraph,
        edge_attr: Tensor | None = None,
        size: Size = None,
        *,
        return_attention_weights: Literal[True],
    ) -> WithAttention: ...
    @overload
    def forward(
        self,
        x: Nodes,
        edge_index: Tensor | EdgeGraph,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor | WithAttention: ...
    def forward(
        self,
        x: Nodes,
        edge_index: Tensor | EdgeGraph,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor | WithAttention:
        """Map `[N, in]` to `[N, heads * out]`, or to `[N, out]` without `concat`.

        Args:
            x: The nodes, or `(sources, targets)`; the targets may be `None`.
            edge_index: `[2, E]`. Without `add_self_loops`, an `EdgeGraph` also serves.
            edge_attr: `[E, edge_dim]`, or `[E]` for a width of 1.
            size: The numbers of sources and targets, if `x` does not give both.
            return_attention_weights: Also return the edges that were used, self loops included,
                and their weights, `[edges, heads]`, after any dropout.
        """
        sources, targets = x if isinstance(x, (tuple, list)) else (x, x)
        check_shape("x", sources, "N", "in_channels")
        if targets is not None:
            check_shape("x", targets, "N", "in_channels")
        counts = _count_nodes(sources, targets, size)
        graph, used_edges, edge_attr = self._edges(edge_index, edge_attr, sources, counts)
        values, source_scores, target_scores = self._project(sources, targets, counts[1])

        edge_scores = None if edge_attr is None else self._edge_scores(edge_attr)
        weights = ops.additive_attention(
            source_scores,
            target_scores,
            graph,
            edge_scores=edge_scores,
            negative_slope=self.negative_slope,
        )
        if self.training and self.dropout:
            weights = ops.edge_dropout(weights, self.dropout)
        out = ops.edge_aggregate(weights, values.unflatten(1, (self.heads, -1)), graph)

        out = out.flatten(1) if self.concat else out.mean(1)
        if self.aggr == "mean":
            degrees = ops.edge_aggregate(None, out.new_ones(counts[0], 1), graph)
            out = out / degrees.clamp(min=1)
        if self.res is not None and targets is not None:
            out = out + self.res(targets)
        if self.bias is not None:
            out = out + self.bias
        if not return_attention_weights:
            return out
        return out, (graph.edge_index if used_edges is None else used_edges, weights)

    def _project(
        self, sources: Tensor, targets: Tensor | None, num_targets: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What each source sends, `[N, heads * out]`, and the scores of sources and targets."""
        of_sources, of_targets = self.lin or self.lin_src, self.lin or self.lin_dst
        assert of_sources is not None and of_targets is not None
        values = of_sources(sources)
        if targets is sources and self.lin is not None:
            both = _head_scores(values, torch.cat([self.att_src, self.att_dst]))
            return values, both[:, : self.heads], both[:, self.heads :]
        source_scores = _head_scores(values, self.att_src)
        if targets is None:
            return values, source_scores, source_scores.new_zeros(num_targets, self.heads)
        return values, source_scores, _head_scores(of_targets(targets), self.att_dst)

    def _edge_scores(self, edge_attr: Tensor) -> Tensor:
        assert self.lin_edge is not None and self.att_edge is not None
        # Both maps are linear, so they are joined, and no edge gets a row of `heads * out`.
        dtype = self.att_edge.dtype
        basis = torch.eye(edge_attr.shape[1], dtype=dtype, device=edge_attr.device)
        with without_autocast(edge_attr.device):
            return edge_attr.to(dtype) @ _head_scores(self.lin_edge(basis), self.att_edge)

    def _edges(
        self,
        edge_index: Tensor | EdgeGraph,
        edge_attr: Tensor | None,
        like: Tensor,
        counts: tuple[int, int],
    ) -> tuple[EdgeGraph, Tensor | None, Tensor | None]:
        """The graph to use, its `edge_index` if that is at hand, and its `edge_attr` if read."""
        if isinstance(edge_index, EdgeGraph):
            if self.add_self_loops:
                raise ValueError(
                    "an EdgeGraph is used as it is, so it needs `add_self_loops=False`"
                )
            check_prepared(edge_index, like, counts, 1)
            return edge_index, None, self._checked_attributes(edge_attr, edge_index.num_edges)
        edge_index = checked_edge_index(edge_index, like)
        edge_attr = self._checked_attributes(edge_attr, edge_index.shape[1])
        if not self.add_self_loops:
            return EdgeGraph(edge_index, None, counts), edge_index, edge_attr

        num_loops = torch.sym_min(*counts)
        loops = torch.arange(num_loops, device=like.device)
        if edge_index.is_meta:
            kept = torch.arange(edge_index.shape[1], device=like.device)
        else:
            kept = (edge_index[0] != edge_index[1]).nonzero().squeeze(1)
        rows = [torch.cat([row.index_select(0, kept), loops]) for row in edge_index.unbind()]
        edge_index = torch.stack(rows)
        graph = EdgeGraph(edge_index, None, counts)
        if edge_attr is not None:
            edge_attr = edge_attr.index_select(0, kept)
            filled = self._loop_attributes(edge_attr, edge_index[1], graph, num_loops)
            edge_attr = torch.cat([edge_attr, filled])
        return graph, edge_index, edge_attr

    def _checked_attributes(self, edge_attr: Tensor | None, num_edges: int) -> Tensor | None:
        if edge_attr is None or self.edge_dim is None:
            return None
        if isinstance(edge_attr, Tensor) and edge_attr.dim() == 1:
            edge_attr = edge_attr.unsqueeze(1)
        check_shape("edge_attr", edge_attr, num_edges, self.edge_dim if self.edge_dim > 0 else "D")
        return edge_attr

    def _loop_attributes(
        self, edge_attr: Tensor, target: Tensor, graph: EdgeGraph, num_loops: int
    ) -> Tensor:
        """`edge_attr` is that of the other edges, which come first in `target` and `graph`."""
        fill, (num_edges, width) = self.fill_value, edge_attr.shape
        if not isinstance(fill, str):
            constant = torch.as_tensor(1 if fill is None else fill, dtype=edge_attr.dtype)
            return constant.to(edge_attr.device).expand(num_loops, width)
        if fill in _SUMS:
            # A column of ones counts the edges, and the self loops add zeros.
            rows = pad(pad(edge_attr, (0, 1), value=1), (0, 0, 0, num_loops))
            wide = rows.to(torch.promote_types(rows.dtype, torch.float32))
            with without_autocast(rows.device):
                totals = ops.edge_aggregate(None, None, graph, edge_values=wide)[:num_loops]
            sums, degrees = totals[:, :-1], totals[:, -1:]
            return (sums / degrees.clamp(min=1) if fill == "mean" else sums).to(rows.dtype)
        reduction, empty = _OTHER_FILLS[fill]
        index = target[:num_edges, None].expand(-1, width)
        start = edge_attr.new_full((graph.num_targets, width), empty)
        return start.scatter_reduce(0, index, edge_attr, reduction, include_self=False)[:num_loops]

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"


def _count_nodes(sources: Tensor, targets: Tensor | None, size: Size) -> tuple[int, int]:
    num_sources, num_targets = (None, None) if size is None else size
    found = sources.shape[0], num_targets if targets is None else targets.shape[0]
    for given, count in zip((num_sources, num_targets), found, strict=True):
        if given is not None and given != count:
            raise ValueError(f"size gives {given} nodes where x has {count}")
    return found[0], found[0] if found[1] is None else found[1]


def _head_scores(values: Tensor, vectors: Tensor) -> Tensor:
    """Each head of `values`, `[N, H * C]`, times its own `vectors`, `[K, H, C]`: `[N, K * H]`.

    One product with a block-diagonal matrix is much faster than many sums of C numbers.
    """
    same_head = torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)
    matrix = vectors.permute(1, 2, 0)[..., None] * same_head[:, None, None, :]
    with without_autocast(values.device):
        return values.to(vectors.dtype) @ matrix.flatten(2).flatten(0, 1)
