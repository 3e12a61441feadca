"""`GATConv`, `GATv2Conv` and `TransformerConv`. Dropout draws the random numbers that PyG does."""

import math

import torch
from torch import Tensor
from torch.nn.functional import dropout

from ... import ops
from ...ops import EdgeGraph
from .._gat import attend
from .._message_passing import (
    Nodes,
    Size,
    WithAttention,
    join_heads,
    plus,
    split_nodes,
    untyped_graph,
)
from .._self_loops import Edges, checked_attributes, looped_edges
from .guard import Layer, check_flag, guarded


def _gain(layer: Layer, nodes: int, edges: int) -> int:
    width = layer.heads * layer.out_channels
    return edges * (2 * width - (40 if layer.edge_dim else 20)) - nodes * (width + 20)


def _both_ends(x: Nodes) -> tuple[Tensor, Tensor, tuple[int, int]]:
    sources, targets, counts = split_nodes(x)
    if targets is None:
        raise ValueError("x must give the targets' features")
    return sources, targets, counts


def _by_head(layer: Layer, rows: Tensor) -> Tensor:
    return rows.unflatten(1, (layer.heads, layer.out_channels))


def _edge_values(layer: Layer, edges: Edges) -> Tensor | None:
    return None if edges.attributes is None else _by_head(layer, layer.lin_edge(edges.attributes))


@guarded(_gain, fewest_edges=256)
def gat(
    layer: Layer,
    x: Nodes,
    edge_index: Tensor | EdgeGraph,
    edge_attr: Tensor | None = None,
    size: Size = None,
    return_attention_weights: bool | None = None,
) -> Tensor | WithAttention:
    check_flag(return_attention_weights)
    return attend(layer, dropout, x, edge_index, edge_attr, size, return_attention_weights)


@guarded(_gain, fewest_edges=256)
def gatv2(
    layer: Layer,
    x: Nodes,
    edge_index: Tensor | EdgeGraph,
    edge_attr: Tensor | None = None,
    return_attention_weights: bool | None = None,
) -> Tensor | WithAttention:
    check_flag(return_attention_weights)
    sources, targets, counts = _both_ends(x)
    edges = looped_edges(layer, edge_index, edge_attr, sources, counts)
    residual = None if layer.res is None else layer.res(targets)
    values = _by_head(layer, layer.lin_l(sources))
    is_shared = layer.share_weights and isinstance(x, Tensor)
    scores = ops.edge_scores(
        values,
        values if is_shared else _by_head(layer, layer.lin_r(targets)),
        edges.graph,
        vector=layer.att.squeeze(0),
        edge_values=_edge_values(layer, edges),
        negative_slope=layer.negative_slope,
    )
    weights = dropout(ops.edge_softmax(scores, edges.graph), layer.dropout, layer.training)
    out = join_heads(layer, ops.edge_aggregate(weights, values, edges.graph), edges.graph)
    out = plus(out, residual, layer.bias)
    return (out, (edges.edge_index(), weights)) if return_attention_weights else out


@guarded(_gain, fewest_edges=256)
def transformer(
    layer: Layer,
    x: Nodes,
    edge_index: Tensor | EdgeGraph,
    edge_attr: Tensor | None = None,
    return_attention_weights: bool | None = None,
) -> Tensor | WithAttention:
    check_flag(return_attention_weights)
    if edge_attr is None and layer.lin_edge is not None:
        raise ValueError("a layer with `edge_dim=` needs edge_attr")
    sources, targets, counts = _both_ends(x)
    graph = untyped_graph(edge_index, sources, counts)
    edge_attr = checked_attributes(edge_attr, graph.num_edges, layer.edge_dim)
    edges = Edges(graph, edge_attr, edge_index if isinstance(edge_index, Tensor) else None)
    queries = _by_head(layer, layer.lin_query(targets))
    keys = _by_head(layer, layer.lin_key(sources))
    values = _by_head(layer, layer.lin_value(sources))
    edge_values = _edge_values(layer, edges)

    scores = ops.edge_scores(keys, queries, graph, edge_values=edge_values)
    weights = ops.edge_softmax(scores / math.sqrt(layer.out_channels), graph)
    kept = dropout(weights, layer.dropout, layer.training)
    out = join_heads(layer, ops.edge_aggregate(kept, values, graph, edge_values=edge_values), graph)
    if layer.root_weight:
        skip = layer.lin_skip(targets)
        if layer.lin_beta is None:
            out = out + skip
        else:
            beta = layer.lin_beta(torch.cat([out, skip, out - skip], dim=-1)).sigmoid()
            out = beta * skip + (1 - beta) * out
    return (out, (edges.edge_index(), weights)) if return_attention_weights else out
