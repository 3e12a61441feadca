"""A small example of each op, worked out by hand."""

from math import atanh, log, tanh

import pytest
import torch

from temporal_fast import nn, ops


@pytest.fixture(autouse=True)
def _on_its_device(any_backend):
    with torch.device(any_backend.device):
        yield


def leaf(values):
    return torch.tensor(values, dtype=torch.float32, requires_grad=True)


def assert_values(tensor, expected):
    expected = torch.tensor(expected, dtype=torch.float32)
    torch.testing.assert_close(tensor.detach(), expected, rtol=2e-6, atol=2e-6)


def four_edges():
    """0 -> 2 and 1 -> 2 share type 0; 1 -> 2 of type 1 and 2 -> 0 are alone."""
    edge_index = torch.tensor([[0, 2, 1, 1], [2, 0, 2, 2]])
    return ops.EdgeGraph(edge_index, torch.tensor([0, 1, 1, 0]), 3, 2)


def test_edge_softmax(any_backend):
    scores = leaf([0, 5, -7, log(3)])
    with any_backend.running(["edge_softmax", "edge_softmax_backward"]):
        weights = ops.edge_softmax(scores, four_edges())
        weights[0].backward()
    assert_values(weights, [1 / 4, 1, 1, 3 / 4])
    assert_values(scores.grad, [3 / 16, 0, 0, -3 / 16])


def test_edge_softmax_aggregate(any_backend):
    scores, values = leaf([0, 5, -7, log(3)]), leaf([[[4], [9]], [[8], [10]], [[9], [2]]])
    with any_backend.running(["edge_softmax_aggregate", "edge_softmax_aggregate_backward"]):
        out = ops.edge_softmax_aggregate(scores, values, four_edges())
        out.sum().backward()
    assert_values(out, [[2], [0], [4 / 4 + 8 * 3 / 4 + 10]])
    # A score's gradient is its weight times its value's distance from the segment's mean, 7.
    assert_values(scores.grad, [(4 - 7) / 4, 0, 0, (8 - 7) * 3 / 4])
    assert_values(values.grad, [[[1 / 4], [0]], [[3 / 4], [1]], [[0], [1]]])


def two_into_one():
    """0 -> 2 and 1 -> 2. The graph's edges: those, their inverses, and three self loops."""
    return ops.ConvGraph.from_edges(torch.tensor([[0, 1], [2, 2]]), None, 3, 1)


def test_source_attention(any_backend):
    # The sources score 2 ln 3 times tanh(0) = 0 and times tanh(atanh(1/2)) = 1/2.
    x = leaf([[0], [1], [5]])
    with any_backend.running(["source_attention"]):
        weights = ops.source_attention(
            x, two_into_one(), leaf([[[atanh(1 / 2)]], [[1]]]), leaf([[2 * log(3)], [1]])
        )
    assert_values(weights, [1 / 4, 3 / 4, 1, 1, 1, 1, 1])


def test_graph_conv(any_backend):
    x, weight, bias = leaf([[1], [2], [3]]), leaf([[[10]], [[-1]], [[1]]]), leaf([[1], [0], [0.5]])
    edge_weights = leaf([2, 1, 1, 0.5, 1, 1, 1])
    with any_backend.running(["graph_conv", "graph_conv_backward"]):
        out = ops.graph_conv(x, two_into_one(), weight, bias, edge_weights, relu=True)
        out.sum().backward()
    # Node 0 sums to -3 + 1.5, which ReLU cuts.
    assert_values(out, [[0], [-1.5 + 2.5], [2 * 11 + 21 + 3.5]])
    assert_values(x.grad, [[20], [10 + 1], [-0.5 + 1]])
    assert_values(weight.grad, [[[2 * 1 + 2]], [[0.5 * 3]], [[2 + 3]]])
    assert_values(bias.grad, [[3], [0.5], [2]])
    assert_values(edge_weights.grad, [11, 21, 0, -3, 0, 2.5, 3.5])


def load(layer, **parameters):
    layer.load_state_dict({name: leaf(values) for name, values in parameters.items()})
    return layer


def test_atgcn_layer(any_backend):
    conv = load(
        nn.ATGCNConv(1, 1, 1),
        weight=[[[8]], [[-1]]],
        bias=[[1], [5]],
        self_weight=[[2]],
        self_bias=[-1],
        attn_weight=[[[atanh(1 / 2)]], [[1]]],
        attn_vector=[[2 * log(3)], [1]],
    )
    edges = torch.tensor([[0, 1], [2, 2]]), torch.tensor([0, 0])
    with any_backend.running(["source_attention", "graph_conv"]):
        out, weights = conv(leaf([[0], [1], [5]]), *edges, return_weights=True)
    assert_values(weights, [1 / 4, 3 / 4, 1, 1])
    # The inverses carry -5 + 5 = 0. The self loops give -1, 1 and 9.
    assert_values(out, [[0], [1], [1 / 4 * 1 + 3 / 4 * 9 + 9]])


def test_sgcn_layer(any_backend):
    conv = load(
        nn.SGCNConv(1, 1),
        weight=[[[10]], [[100]]],
        bias=[[0], [0]],
        self_weight=[[1]],
        self_bias=[0],
    )
    with any_backend.running(["graph_conv"]):
        out = conv(leaf([[1], [2], [3]]), torch.tensor([1, -1, 1]))
    assert_values(out, [[1 + 20], [2 + 100 + 300], [3 + 20]])


def keys():
    """A token whose first feature is 0 scores 0; one whose first feature is 1 scores +-ln 3."""
    return leaf([[atanh(1 / 2), 0]]), None, leaf([[2 * log(3)], [-2 * log(3)]])


def test_attention_pool(any_backend):
    h, offsets = leaf([[0, 4], [1, 8], [1, 5]]), torch.tensor([0, 2, 2, 3])
    with any_backend.running(["attention_pool"]):
        pooled, weights = ops.attention_pool(h, offsets, *keys(), return_weights=True)
    assert_values(weights, [[1 / 4, 3 / 4], [3 / 4, 1 / 4], [1, 1]])
    assert_values(pooled, [[[3 / 4, 7], [1 / 4, 5]], [[0, 0], [0, 0]], [[1, 5], [1, 5]]])


def test_position_attention_logits(any_backend):
    # u = [3/4, 7, 1/4, 5] and p = [0, 1, 0].
    out_weight = leaf([[4, 1, 4, 1, 100, 200, 300], [0, 0, 0, -1, 7, 8, 9]])
    arguments = (leaf([[[0, 4], [1, 8]]]), torch.tensor([1]), *keys(), out_weight, leaf([0.5, 0]))
    mask = torch.tensor([[2.0, 0, 2, 0, 2, 2, 0]])
    with any_backend.running(["position_attention_logits", "position_attention_logits_backward"]):
        logits = ops.position_attention_logits(*arguments)
        dropped = ops.position_attention_logits(*arguments, dropout_mask=mask)
        logits[0, 0].backward()
    assert_values(logits, [[3 + 7 + 1 + 5 + 200 + 0.5, -5 + 8]])
    assert_values(dropped, [[6 + 2 + 400 + 0.5, 16]])
    assert_values(out_weight.grad, [[3 / 4, 7, 1 / 4, 5, 0, 1, 0], [0] * 7])


def test_bilstm(any_backend):
    # i = 3/4, f = 1/2 and o = 1/4 throughout. Only g reads the token, and the last state times 2.
    first, second = ([log(3), 0, atanh(g), -log(3)] * 2 for g in (0.8, -0.4))
    weight_hh = leaf([[[0], [0], [2], [0]]] * 2)
    with any_backend.running(["bilstm"]):
        out = ops.bilstm(leaf([first, second]), torch.tensor([0, 2]), weight_hh)
    ahead, behind = tanh(0.6) / 4, tanh(-0.3) / 4
    last_ahead = tanh(0.6 / 2 + 3 / 4 * tanh(atanh(-0.4) + 2 * ahead)) / 4
    last_behind = tanh(-0.3 / 2 + 3 / 4 * tanh(atanh(0.8) + 2 * behind)) / 4
    assert_values(out, [[ahead, last_behind], [last_ahead, behind]])
