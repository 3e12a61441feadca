"""The graph attention layer (Velickovic et al. 2018), as PyG defines it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, overload

import torch
from torch import Tensor
from torch.nn import Parameter

from .. import ops
from .._kernel_support.checks import check_probability, without_autocast
from ..ops import EdgeGraph
from ._initialise import glorot
from ._message_passing import (
    FLOW,
    MessagePassingOptions,
    Nodes,
    Size,
    WithAttention,
    join_heads,
    plain_weight,
    plus,
    projection,
    split_nodes,
)
from ._self_loops import FILLS, looped_edges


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
        if isinstance(fill_value, str) and fill_value not in FILLS:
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
        arguments = x, edge_index, edge_attr, size, return_attention_weights
        return attend(self, ops.edge_dropout, *arguments)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"


def attend(
    layer: GATConv,
    dropout: Callable[[Tensor, float], Tensor],
    x: Nodes,
    edge_index: Tensor | EdgeGraph,
    edge_attr: Tensor | None,
    size: Size,
    return_attention_weights: bool | None,
) -> Tensor | WithAttention:
    """`forward`, for our layer or for PyG's, which has the same attributes."""
    sources, targets, counts = split_nodes(x, size)
    edge_attr = None if layer.lin_edge is None else edge_attr
    edges = looped_edges(layer, edge_index, edge_attr, sources, counts)
    residual = None if layer.res is None or targets is None else layer.res(targets)
    values, source_scores, target_scores = _project(layer, sources, targets, counts[1])
    weights = ops.additive_attention(
        source_scores,
        target_scores,
        edges.graph,
        edge_scores=None if edges.attributes is None else _edge_scores(layer, edges.attributes),
        negative_slope=layer.negative_slope,
    )
    if layer.training and layer.dropout:
        weights = dropout(weights, layer.dropout)
    out = ops.edge_aggregate(weights, values.unflatten(1, (layer.heads, -1)), edges.graph)
    out = plus(join_heads(layer, out, edges.graph), residual, layer.bias)
    return (out, (edges.edge_index(), weights)) if return_attention_weights else out


def _project(
    layer: GATConv, sources: Tensor, targets: Tensor | None, num_targets: int
) -> tuple[Tensor, Tensor, Tensor]:
    """What each source sends, `[N, heads * out]`, and the scores of sources and targets."""
    of_sources, of_targets = layer.lin or layer.lin_src, layer.lin or layer.lin_dst
    assert of_sources is not None and of_targets is not None
    values = of_sources(sources)
    if targets is sources and layer.lin is not None:
        both = _head_scores(values, torch.cat([layer.att_src, layer.att_dst]))
        return values, both[:, : layer.heads], both[:, layer.heads :]
    source_scores = _head_scores(values, layer.att_src)
    if targets is None:
        return values, source_scores, source_scores.new_zeros(num_targets, layer.heads)
    return values, source_scores, _head_scores(of_targets(targets), layer.att_dst)


def _edge_scores(layer: GATConv, edge_attr: Tensor) -> Tensor:
    assert layer.lin_edge is not None and layer.att_edge is not None
    weight = plain_weight(layer.lin_edge)
    if weight is None:
        return _head_scores(layer.lin_edge(edge_attr), layer.att_edge)
    # Both maps are linear, so they are joined, and no edge gets a row of `heads * out`.
    with without_autocast(edge_attr.device):
        joined = layer.att_edge.transpose(0, 1) @ weight.unflatten(0, (layer.heads, -1))
        return edge_attr.to(joined.dtype) @ joined.squeeze(1).T


def _head_scores(values: Tensor, vectors: Tensor) -> Tensor:
    """Each head of `values`, `[N, H * C]`, times its own `vectors`, `[K, H, C]`: `[N, K * H]`.

    One product with a block-diagonal matrix is much faster than many sums of C numbers.
    """
    same_head = torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)
    matrix = vectors.permute(1, 2, 0)[..., None] * same_head[:, None, None, :]
    with without_autocast(values.device):
        return values.to(vectors.dtype) @ matrix.flatten(2).flatten(0, 1)
