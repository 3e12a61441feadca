"""Made-up inputs for each op: see `_backends/trials.py`. The defaults are the papers' sizes."""

import torch
from torch import Tensor

from .. import ops
from .._kernel_support.gpu import most_sequences_at_once
from ._backends.attention_conv import fused_attention_conv
from ._backends.trials import Call, Draw, Shape, trial


@trial
def edge_softmax(draw: Draw, heads: int = 1) -> Call:
    graph = ops.EdgeGraph(*draw.edges(3), 3)
    scores = draw.floats(graph.num_edges, heads)
    return lambda: ops.edge_softmax(scores, graph)


@trial
def edge_softmax_aggregate(
    draw: Draw, types: int = 10, heads: int = 1, width: int = 128, wide_scores: bool = False
) -> Call:
    graph = ops.EdgeGraph(*draw.edges(types), types)
    scores = draw.floats(graph.num_edges, heads, wide=wide_scores)
    values = draw.floats(graph.num_sources, types, heads, width)
    return lambda: ops.edge_softmax_aggregate(scores, values, graph)


@trial
def edge_aggregate(
    draw: Draw, types: int = 1, heads: int = 8, width: int = 8, valued_edges: bool = True
) -> Call:
    graph = ops.EdgeGraph(*draw.edges(types), types)
    weights = draw.floats(graph.num_edges, heads, wide=True)
    values = draw.floats(graph.num_sources, types, heads, width)
    edge_values = draw.floats(graph.num_edges, heads, width) if valued_edges else None
    return lambda: ops.edge_aggregate(weights, values, graph, edge_values=edge_values)


@trial
def edge_dropout(draw: Draw) -> Call:
    weights, seed = draw.floats(150 * draw.size, 8), draw.indices(2**62, 1)
    return lambda: ops.edge_dropout(weights, 0.6, seed=seed)


@trial
def softmax(draw: Draw, heads: int = 8) -> Call:
    (_, index), _, nodes = draw.edges(1)
    scores = draw.floats(len(index), heads)
    return lambda: ops.softmax(scores, index, num_nodes=nodes)


@trial
def additive_attention(draw: Draw, heads: int = 8, scored_edges: bool = False) -> Call:
    graph = ops.EdgeGraph(*draw.edges(1))
    ends = draw.floats(graph.num_sources, heads), draw.floats(graph.num_targets, heads)
    edge_scores = draw.floats(graph.num_edges, heads) if scored_edges else None
    return lambda: ops.additive_attention(*ends, graph, edge_scores=edge_scores)


@trial
def edge_scores(
    draw: Draw, heads: int = 4, width: int = 32, additive: bool = True, valued_edges: bool = False
) -> Call:
    graph = ops.EdgeGraph(*draw.edges(1))
    ends = (
        draw.floats(graph.num_sources, heads, width),
        draw.floats(graph.num_targets, heads, width),
    )
    vector = draw.weight((heads, width) if additive else None, width)
    edge_values = draw.floats(graph.num_edges, heads, width) if valued_edges else None
    return lambda: ops.edge_scores(*ends, graph, vector=vector, edge_values=edge_values)


@trial
def source_attention(draw: Draw, labels: int = 5, attn_weight: Shape = (2, 128, 128)) -> Call:
    _, width, keys = attn_weight
    graph = ops.ConvGraph.from_edges(*draw.edges(labels), labels)
    x = draw.floats(graph.num_sources, width)
    parameters = draw.weight(attn_weight, width), draw.weight((2, keys), keys)
    return lambda: ops.source_attention(x, graph, *parameters)


@trial
def graph_conv(
    draw: Draw, weight: Shape = (11, 128, 128), weighted: bool = True, relu: bool = True
) -> Call:
    types, width, out_width = weight
    graph = ops.EdgeGraph(*draw.edges(types), types)
    x = draw.floats(graph.num_sources, width)
    parameters = draw.weight(weight, width), draw.weight((types, out_width))
    edge_weights = draw.floats(graph.num_edges, wide=True) if weighted else None
    return lambda: ops.graph_conv(x, graph, *parameters, edge_weights, relu=relu)


@trial
def attention_conv(
    draw: Draw,
    weight: Shape = (10, 128, 128),
    attn_weight: Shape = (2, 128, 128),
    relu: bool = True,
) -> Call:
    (types, width, out_width), keys = weight, attn_weight[2]
    graph = ops.ConvGraph.from_edges(*draw.edges(types // 2), types // 2)
    x = draw.floats(graph.num_sources, width)
    by_label = draw.weight(weight, width), draw.weight((types, out_width))
    of_self = draw.weight((width, out_width), width), draw.weight((out_width,))
    attention = draw.weight(attn_weight, width), draw.weight((2, keys), keys)

    def call() -> Tensor:
        fused = fused_attention_conv(x, graph._sorted, (*by_label, *of_self, *attention), relu)
        if fused is not None:
            return fused
        matrix, bias = (torch.cat([a, b[None]]) for a, b in zip(by_label, of_self, strict=True))
        edge_weights = ops.source_attention(x, graph, *attention)
        return ops.graph_conv(x, graph, matrix, bias, edge_weights, relu=relu)

    return call


@trial
def attention_pool(
    draw: Draw,
    key_weight: Shape = (128, 128),
    key_bias: Shape | None = (128,),
    queries: Shape = (1, 128),
    return_weights: bool = False,
) -> Call:
    keys, width = key_weight
    offsets, tokens = draw.offsets()
    h = draw.floats(tokens, width)
    parameters = draw.weight(key_weight, width), draw.weight(key_bias), draw.weight(queries, keys)
    return lambda: ops.attention_pool(h, offsets, *parameters, return_weights=return_weights)


@trial
def position_attention_logits(
    draw: Draw,
    length: int = 15,
    key_weight: Shape = (100, 100),
    key_bias: Shape | None = (100,),
    queries: Shape = (4, 100),
    out_weight: Shape = (3, 445),
    out_bias: Shape | None = (3,),
    placed: bool = True,
    dropout: bool = False,
    return_weights: bool = False,
) -> Call:
    (keys, width), batch, features = key_weight, 9 * draw.size, out_weight[1]
    h = draw.floats(batch, length, width)
    bins = features - queries[0] * width
    positions = draw.indices(bins, batch) if placed and bins else None
    attention = draw.weight(key_weight, width), draw.weight(key_bias), draw.weight(queries, keys)
    classifier = draw.weight(out_weight, features), draw.weight(out_bias)
    mask = 2 * draw.indices(2, batch, features).to(h.dtype) if dropout else None
    return lambda: ops.position_attention_logits(
        h, positions, *attention, *classifier, dropout_mask=mask, return_weights=return_weights
    )


def sequence_lengths(draw: Draw, least_batch: int) -> list[int]:
    """The usual ones, then short ones up to `least_batch`, which chooses the LSTM's variant."""
    lengths = [9, 0, 1, 23] * draw.size
    return lengths + [index % 3 for index in range(least_batch - len(lengths))]


@trial
def bilstm(
    draw: Draw, weight_hh: Shape = (2, 512, 128), lookup: bool = True, least_batch: int = 0
) -> Call:
    hidden, words = weight_hh[2], 20 * draw.size
    offsets, tokens = draw.offsets(sequence_lengths(draw, least_batch))
    table = draw.floats(words if lookup else tokens, 8 * hidden)
    recurrent = draw.weight(weight_hh, hidden)
    rows = draw.indices(words, tokens) if lookup else None
    return lambda: ops.bilstm(table, offsets, recurrent, rows)


@trial
def lstm(
    draw: Draw, weight_hh: Shape = (2, 512, 128), with_state: bool = False, least_batch: int = 0
) -> Call:
    directions, gates, hidden = weight_hh
    width, lengths = 128, sequence_lengths(draw, least_batch)
    offsets, tokens = draw.offsets(lengths)
    x, weight_ih = draw.floats(tokens, width), draw.weight((directions, gates, width), width)
    layer = x, offsets, weight_ih, draw.weight(weight_hh, hidden), draw.weight((directions, gates))
    if not with_state:
        return lambda: ops.lstm(*layer)
    h_0, c_0 = (draw.floats(directions, len(lengths), hidden) for _ in range(2))
    return lambda: ops.lstm(*layer, h_0, c_0, return_state=True)


def least_batch(implementation: str, offsets: Tensor) -> int:
    """The smallest batch that takes the same variant of the LSTM as these sequences."""
    if implementation != "triton":
        return 0
    limit = most_sequences_at_once(offsets.device)
    return 0 if offsets.shape[0] - 1 <= limit else limit + 1
