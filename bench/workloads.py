"""Each op's inputs at the papers' sizes, on the device under test, and our way to run it."""

import dataclasses
from collections.abc import Callable

import torch

from temporal_fast import nn, ops

from . import shapes
from .harness import DEVICE, DTYPE, forward_backward, forward_only

WIDTH = 128


@dataclasses.dataclass
class Workload:
    """`ours(*inputs)` gives an output like `gradient`. `indices` are what a peer prepares from.

    `flops` counts the forward pass's necessary matrix products; with backward it is three times
    that. `forward_bytes` and `backward_bytes` count each input and output once.
    """

    ours: Callable
    inputs: list
    gradient: torch.Tensor
    layer: torch.nn.Module | None = None
    indices: tuple = ()
    flops: int = 0

    @property
    def forward_bytes(self):
        return sum(tensor.nbytes for tensor in (*self.inputs, self.gradient))

    @property
    def backward_bytes(self):
        return self.forward_bytes + sum(t.nbytes for t in self.inputs if t.requires_grad)

    def forward(self, function):
        return forward_only(lambda: function(*self.inputs))

    def both(self, function, layer=None):
        """Forward and backward; `layer` holds the parameters, if not our layer."""
        layer = layer or self.layer
        leaves = [tensor for tensor in self.inputs if tensor.requires_grad]
        leaves += layer.parameters() if layer else []
        return forward_backward(lambda: function(*self.inputs), leaves, self.gradient)


def _leaf(*shape):
    return torch.randn(shape, device=DEVICE, dtype=DTYPE, requires_grad=True)


def _gradient(*shape):
    # Small, so that sums over a million rows stay within the range of float16.
    return torch.randn(shape, device=DEVICE, dtype=DTYPE) / 16


def _on_device(graph):
    edge_index, edge_type, node_offsets = graph
    return edge_index.to(DEVICE), edge_type.to(DEVICE), int(node_offsets[-1])


def edge_softmax_aggregate(graph):
    *edges, nodes = _on_device(graph)
    indices = (*shapes.with_inverses(*edges), nodes, 2 * shapes.NUM_LABELS)
    prepared = ops.EdgeGraph(*indices)
    return Workload(
        lambda scores, values: ops.edge_softmax_aggregate(scores, values, prepared),
        [_leaf(prepared.num_edges), _leaf(nodes, prepared.num_types, WIDTH)],
        _gradient(nodes, WIDTH),
        indices=indices,
    )


def atgcn(graph):
    *edges, nodes = _on_device(graph)
    layer = nn.ATGCNConv(WIDTH, WIDTH, shapes.NUM_LABELS).to(DEVICE, DTYPE)
    prepared = layer.prepare(*edges, nodes)
    edge_index, edge_type = shapes.with_inverses(*edges)
    segments = len((edge_type * nodes + edge_index[1]).unique())
    return Workload(
        lambda x: layer(x, prepared),
        [_leaf(nodes, WIDTH)],
        _gradient(nodes, WIDTH),
        layer,
        (edge_index, edge_type, nodes),
        flops=2 * WIDTH**2 * (3 * nodes + segments),
    )


def sgcn(lengths):
    heads = shapes.dependency_heads(lengths).to(DEVICE)
    layer = nn.SGCNConv(2 * WIDTH, WIDTH).to(DEVICE, DTYPE)
    prepared = layer.prepare(heads)
    # A head sends one message to all its dependents, and sums theirs before transforming them.
    products = len(heads) + 2 * len(heads[heads >= 0].unique())
    return Workload(
        lambda x: layer(x, prepared),
        [_leaf(len(heads), 2 * WIDTH)],
        _gradient(len(heads), WIDTH),
        layer,
        (heads,),
        flops=4 * WIDTH**2 * products,
    )


def attention_pool(lengths):
    offsets, tokens = shapes.offsets_of(lengths).to(DEVICE), int(lengths.sum())
    layer = nn.AttentionPool(WIDTH, WIDTH).to(DEVICE, DTYPE)
    return Workload(
        lambda h: layer(h, offsets),
        [_leaf(tokens, WIDTH)],
        _gradient(len(lengths), 1, WIDTH),
        layer,
        (offsets,),
        flops=2 * tokens * WIDTH * (WIDTH + 2),
    )


def position_head(windows, length=15, width=100, hops=4, positions=45, classes=3):
    layer = nn.PositionAttentionHead(width, width, hops, positions, classes).to(DEVICE, DTYPE)
    return Workload(
        layer,
        [_leaf(windows, length, width), torch.randint(positions, (windows,), device=DEVICE)],
        _gradient(windows, classes),
        layer,
        flops=2 * windows * width * (length * (width + 2 * hops) + hops * classes),
    )


def bilstm(lengths, hidden=WIDTH, input_size=300):
    """The input holds each distinct word once. `ours` embeds every token, as the peers do."""
    offsets, tokens = shapes.offsets_of(lengths).to(DEVICE), int(lengths.sum())
    distinct, rows = shapes.zipf_words(tokens).to(DEVICE).unique(return_inverse=True)
    layer = nn.BiLSTM(input_size, hidden).to(DEVICE, DTYPE)
    return Workload(
        lambda words: layer(words.index_select(0, rows), offsets),
        [_leaf(len(distinct), input_size)],
        _gradient(tokens, 2 * hidden),
        layer,
        (offsets, rows),
        flops=16 * tokens * hidden * (input_size + hidden),
    )
