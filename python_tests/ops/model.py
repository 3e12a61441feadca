"""A small model that uses every layer and op, for the tests of whole programs."""

import torch

from temporal_fast import nn, ops

from .cases import offsets_of, random_edges


class EveryLayer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.BiLSTM(5, 3)
        self.syntax = nn.SGCNConv(6, 6, gated=True)
        self.temporal = nn.ATGCNConv(6, 6, 2)
        self.pool = nn.AttentionPool(6, 4, hops=2)
        self.head = nn.PositionAttentionHead(6, 4, 2, 7, 3)

    def forward(self, x, offsets, positions, syntax, temporal, edges):
        """Each graph is a tuple: the tensors that define it, or one prepared graph."""
        rows = torch.arange(x.shape[0], device=x.device) // 2
        h = self.syntax(self.lstm(x, offsets) + self.lstm(x, offsets, rows), *syntax)
        # Returning the weights takes the two separate ops.
        h = self.temporal(h, *temporal) + self.temporal(h, *temporal, return_weights=True)[0]
        graph = edges[0] if len(edges) == 1 else ops.EdgeGraph(*edges, x.shape[0], 2)
        scores = h.index_select(0, graph.edge_index[0])[:, 0]
        scores = scores + ops.edge_softmax(scores, graph)
        h = h + ops.edge_softmax_aggregate(scores, torch.stack([h, -h], dim=1), graph)
        weights = ops.additive_attention(h[:, 1], h[:, 2], graph)
        weights = weights + ops.edge_scores(h, h, graph, vector=self.temporal.self_bias)
        weights = weights + ops.softmax(scores, graph.edge_index[1])
        weights = ops.edge_dropout(weights, 0.5, seed=offsets[-1:])
        h = h + ops.edge_aggregate(weights, torch.stack([h, -h], dim=1), graph)
        return self.head(self.pool(h, offsets), positions)


def batch(lengths, edges, form="raw", device="cpu"):
    """The model's arguments, with the graphs "raw", as "EdgeGraph"s, or fully "prepared"."""
    tokens = sum(lengths)
    syntax = ((torch.arange(tokens) - 2).clamp(min=-1),)
    temporal = plain = random_edges(edges, tokens, tokens, 2)
    if form == "EdgeGraph":
        temporal = plain = (ops.EdgeGraph(*plain, tokens, 2),)
    if form == "prepared":
        syntax = (ops.ConvGraph.from_heads(*syntax),)
        temporal = (ops.ConvGraph.from_edges(*plain, tokens, 2),)
        plain = (ops.EdgeGraph(*plain, tokens, 2),)
    tensors = torch.randn(tokens, 5), offsets_of(lengths), torch.randint(7, (len(lengths),))
    graphs = (tuple(part.to(device) for part in graph) for graph in (syntax, temporal, plain))
    return *(tensor.to(device) for tensor in tensors), *graphs


def step(model, arguments):
    """The logits, then the gradient of each parameter."""
    model.zero_grad()
    logits = model(*arguments)
    logits.square().sum().backward()
    return logits.detach(), *(parameter.grad.clone() for parameter in model.parameters())
