"""`RGATConv` (Busbridge et al. 2019), without the weight matrix that PyG copies for each edge."""

import torch
from torch import Tensor
from torch.nn.functional import dropout, leaky_relu

from ... import ops
from ..._kernel_support.checks import check_shape
from ...ops import EdgeGraph
from .._message_passing import (
    Size,
    WithAttention,
    degrees,
    join_heads,
    plain_weight,
    plus,
    split_nodes,
    typed_graph,
)
from .._rgcn import block_diagonal, convolve
from .._self_loops import checked_attributes
from .guard import Layer, check_flag, guarded


def _gain(layer: Layer, nodes: int, edges: int) -> int:
    matrix = layer.in_channels * layer.heads * layer.out_channels
    passes = layer.heads * layer.dim + (layer.mod == "additive")
    each_pass = 150_000 + edges * (48 + layer.in_channels) + nodes * (16 + 2 * layer.out_channels)
    copies = edges * (matrix // (layer.num_blocks or 1) - matrix // 32 - 64)
    return copies - 4 * layer.num_relations * matrix - passes * each_pass


@guarded(_gain, fewest_edges=16)
def rgat(
    layer: Layer,
    x: Tensor,
    edge_index: Tensor | EdgeGraph,
    edge_type: Tensor | None = None,
    edge_attr: Tensor | None = None,
    size: Size = None,
    return_attention_weights: bool | None = None,
) -> Tensor | WithAttention:
    check_flag(return_attention_weights)
    check_shape("x", x, "N", layer.in_channels)
    graph = typed_graph(edge_index, edge_type, x, split_nodes(x, size)[2], layer.num_relations)
    if isinstance(edge_index, EdgeGraph) or edge_type is None:
        edge_index, edge_type = graph._sorted.unsorted()
    edge_attr = checked_attributes(edge_attr, graph.num_edges, layer.edge_dim)
    weight = _weight(layer)
    scores = _scores(layer, x, weight, edge_index, edge_type, edge_attr)
    if layer.attention_mechanism == "within-relation":
        attention = ops.edge_softmax(scores, graph)
    else:
        attention = ops.softmax(scores, edge_index[1], num_nodes=graph.num_targets)

    weights = attention
    if layer.mod == "f-additive":
        weights = torch.where(weights > 0, weights + 1, weights)
    elif layer.mod == "f-scaled":
        weights = weights * degrees(graph).index_select(0, edge_index[1])
    elif layer.mod not in ("additive", "scaled"):
        weights = dropout(weights, layer.dropout, layer.training)

    # Each head has `dim` columns of weights, which all apply to the head's messages.
    matrices = weight.chunk(layer.heads, dim=2)
    sums = [
        convolve(x, graph, matrices[index // layer.dim], column)
        for index, column in enumerate(weights.unbind(1))
    ]
    out = torch.stack(sums, dim=1) if len(sums) > 1 else sums[0].unsqueeze(1)
    out = out.unflatten(1, (layer.heads, layer.dim))
    if layer.mod == "additive":
        out = out + layer.w * convolve(x, graph, weight, None).unflatten(1, (layer.heads, 1, -1))
    elif layer.mod == "scaled":
        hidden = layer.activation(degrees(graph).to(x.dtype) @ layer.l1 + layer.b1)
        out = out * (hidden @ layer.l2 + layer.b2)[:, None, None]
    out = plus(join_heads(layer, out.flatten(2), graph), layer.bias)
    return (out, (edge_index, attention)) if return_attention_weights else out


def _weight(layer: Layer) -> Tensor:
    """`[relations, in, heads * out]`."""
    if layer.num_bases is not None:
        return (layer.att @ layer.basis.flatten(1)).unflatten(1, layer.basis.shape[1:])
    return layer.weight if layer.num_blocks is None else block_diagonal(layer.weight)


def _scores(
    layer: Layer,
    x: Tensor,
    weight: Tensor,
    edge_index: Tensor,
    edge_type: Tensor,
    edge_attr: Tensor | None,
) -> Tensor:
    """`[E, heads * dim]`. A query `(x W) q` is taken as `x (W q)`, which is far narrower."""
    queries = _products(x, weight @ layer.q, edge_index[1], edge_type)
    keys = _products(x, weight @ layer.k, edge_index[0], edge_type)
    own = None
    if edge_attr is not None:
        matrix = plain_weight(layer.lin_edge)
        if matrix is None:
            own = layer.lin_edge(edge_attr) @ layer.e
        else:
            own = edge_attr @ (matrix.T @ layer.e)
    if layer.attention_mode == "additive-self-attention":
        return leaky_relu(plus(queries + keys, own), layer.negative_slope)
    return queries * keys if own is None else queries * keys * own


def _products(x: Tensor, matrices: Tensor, nodes: Tensor, types: Tensor) -> Tensor:
    """`x[node] @ matrices[type]` for each edge: from a table of all pairs, unless few occur."""
    count, width, columns = matrices.shape
    if x.shape[0] * count * 4 > nodes.shape[0] * width:
        rows = x.index_select(0, nodes).unsqueeze(1)
        return (rows * matrices.mT.index_select(0, types)).sum(2)
    table = x @ matrices.transpose(0, 1).flatten(1)
    return table.view(-1, columns).index_select(0, nodes * count + types)
