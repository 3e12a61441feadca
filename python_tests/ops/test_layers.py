"""What the layers add to the ops."""

import copy

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close

from temporal_fast import nn, ops, reference, use_backend

from . import cases
from .checking import CPP

pytestmark = pytest.mark.cpp


@pytest.fixture(autouse=True)
def _native():
    with use_backend("native"):
        yield


def gradients(out, leaves):
    return torch.autograd.grad(out.sin().sum(), leaves)


def conv_and_graph(kind=nn.ATGCNConv, **options):
    conv = kind(5, 4, 3, **options).double()
    torch.nn.init.normal_(conv.bias)
    x = torch.randn(12, 5, dtype=torch.float64, requires_grad=True)
    return conv, x, *cases.random_edges(40, 12, 12, 3)


def test_the_literal_atgcn_equals_the_fused_one_and_its_target_half_has_no_gradient():
    conv, x, edge_index, edge_type = conv_and_graph()
    target_half = torch.randn_like(conv.attn_vector).requires_grad_()
    parameters = dict(conv.named_parameters())
    literal = reference.atgcn_conv(
        x, edge_index, edge_type, **parameters, target_vector=target_half
    )
    with CPP.running(["source_attention", "graph_conv"]):
        fused = conv(x, edge_index, edge_type)
    leaves = [x, *conv.parameters()]
    *expected, of_target_half = gradients(literal, [*leaves, target_half])
    assert_close(fused, literal)
    assert_close(gradients(fused, leaves), expected)
    assert of_target_half.abs().max() < 1e-14
    assert expected[-1].abs().max() > 1e-2, "the source half does learn"


def test_atgcn_has_the_documented_parameters():
    shapes = {
        n: list(p.shape) for n, p in nn.ATGCNConv(5, 4, 3, attn_channels=7).named_parameters()
    }
    assert shapes == {
        "weight": [6, 5, 4],
        "bias": [6, 4],
        "self_weight": [5, 4],
        "self_bias": [4],
        "attn_weight": [2, 5, 7],
        "attn_vector": [2, 7],
    }
    assert nn.ATGCNConv(5, 4, 3).attn_vector.shape == (2, 4)


@pytest.mark.parametrize("kind", [nn.ATGCNConv, nn.LabelGCNConv])
def test_every_form_of_a_graph_gives_the_same_result(kind):
    conv, x, edge_index, edge_type = conv_and_graph(kind)
    both_ways = (
        torch.cat([edge_index, edge_index.flip(0)], 1),
        torch.cat([edge_type, edge_type + 3]),
    )
    as_given = kind(5, 4, 3, add_inverses=False).double()
    as_given.load_state_dict(conv.state_dict())
    padded = (
        torch.cat([torch.full((2, 3), -1), edge_index], 1),
        torch.cat([edge_type[:3], edge_type]),
    )
    expected = conv(x, edge_index, edge_type)
    assert_close(conv(x, conv.prepare(edge_index, edge_type, 12)), expected)
    assert_close(conv(x, conv.prepare(*padded, 12)), expected)
    assert_close(conv(x, ops.EdgeGraph(edge_index, edge_type, 12, 3)), expected)
    assert_close(conv(x, ops.EdgeGraph(*both_ways, 12, 6)), expected)
    assert_close(as_given(x, *both_ways), expected)


@pytest.mark.parametrize("rows", [[7, 0, 6], [6, 6, 2, 6], []])
def test_chosen_rows_equal_those_of_the_whole_with_their_gradients(rows):
    conv, x, edge_index, edge_type = conv_and_graph()
    rows, leaves = torch.tensor(rows, dtype=torch.int64), [x, *conv.parameters()]
    forms = [(edge_index, edge_type), (ops.EdgeGraph(edge_index, edge_type, 12, 3),)]
    for graph in forms:
        chosen, whole = conv(x, *graph, rows=rows), conv(x, *graph)[rows]
        assert_close(chosen, whole)
        assert_close(gradients(chosen, leaves), gradients(whole, leaves))


def test_returned_weights_follow_the_callers_edges_then_their_inverses():
    conv, x, edge_index, edge_type = conv_and_graph()
    _, weights = conv(x, edge_index, edge_type, return_weights=True)
    targets = torch.cat([edge_index[1], edge_index[0]])
    segments = targets * 6 + torch.cat([edge_type, edge_type + 3])
    totals = weights.new_zeros(72).index_add(0, segments, weights)
    assert_close(totals[segments], torch.ones_like(weights))
    assert weights.min() < 0.2

    rows = torch.tensor([6, 1])
    _, chosen = conv(x, edge_index, edge_type, rows=rows, return_weights=True)
    assert_close(chosen, weights * torch.isin(targets, rows))


def test_activations():
    conv, x, *edges = conv_and_graph(activation=None)
    linear = conv(x, *edges)
    assert linear.min() < 0
    for activation, function in (("relu", torch.relu), (torch.tanh, torch.tanh)):
        other = nn.ATGCNConv(5, 4, 3, activation=activation).double()
        other.load_state_dict(conv.state_dict())
        assert_close(other(x, *edges), function(linear))


def test_a_graph_first_used_in_inference_mode_still_trains():
    conv, x, edge_index, edge_type = conv_and_graph()
    graph = ops.EdgeGraph(edge_index, edge_type, 12, 3)
    with torch.inference_mode():
        conv(x, graph)
    assert_close(gradients(conv(x, graph), x), gradients(conv(x, edge_index, edge_type), x))


@pytest.mark.parametrize("hidden", [1, 7, 50, 64, 128])
def test_bilstm_equals_torchs_on_packed_input(hidden):
    theirs = torch.nn.LSTM(6, hidden, bidirectional=True)
    ours = nn.BiLSTM(6, hidden)
    ours.load_state_dict(theirs.state_dict())
    theirs.load_state_dict(ours.state_dict())
    lengths = [4, 19, 1, 7, 19]
    x = torch.randn(sum(lengths), 6, requires_grad=True)
    packed, _ = theirs(pack_sequence(x.split(lengths), enforce_sorted=False))
    expected = torch.cat(unpack_sequence(packed))
    out = ours(x, cases.offsets_of(lengths))
    assert_close(out, expected, rtol=1e-5, atol=1e-6)
    assert_close(
        gradients(out, [x, *ours.parameters()]),
        gradients(expected, [x, *theirs.parameters()]),
        rtol=1e-4,
        atol=2e-5,
    )


def test_the_fused_lookup_equals_embedding_every_token():
    lstm = nn.BiLSTM(6, 5).double()
    words = torch.randn(9, 6, dtype=torch.float64, requires_grad=True)
    rows, offsets = torch.randint(8, (30,)), torch.tensor([0, 11, 30])
    fused, plain = lstm(words, offsets, rows), lstm(words[rows], offsets)
    leaves = [words, *lstm.parameters()]
    assert_close(fused, plain)
    assert_close(gradients(fused, leaves), gradients(plain, leaves))
    assert torch.equal(lstm.recur(lstm.project(words), offsets, rows), fused)


def test_weights_written_through_data_are_seen_at_once():
    """Such writes bump no version, so a cache of packed weights would go stale."""
    lstm, x, offsets = nn.BiLSTM(4, 8), torch.randn(9, 4), torch.tensor([0, 9])
    before = lstm(x, offsets)
    lstm.weight_hh_l0.data.mul_(-3)
    after = lstm(x, offsets)
    with use_backend("reference"):
        assert_close(after, lstm(x, offsets))
    assert not torch.allclose(after, before)


def test_the_pooling_layers_call_their_ops():
    pool, head = nn.AttentionPool(5, 4, hops=2), nn.PositionAttentionHead(5, 4, 2, 7, 3)
    h, offsets, positions = torch.randn(3, 6, 5), torch.tensor([0, 6, 18]), torch.tensor([6, 0, 2])
    assert_close(
        pool(h.flatten(0, 1), offsets, return_weights=True),
        reference.attention_pool(h.flatten(0, 1), offsets, **dict(pool.named_parameters())),
    )
    assert_close(
        head(h, positions, return_weights=True),
        reference.position_attention_logits(h, positions, **dict(head.named_parameters())),
    )


def test_the_heads_dropout_is_unbiased_and_only_in_training():
    head = nn.PositionAttentionHead(5, 4, 2, 7, 3, dropout=0.25)
    h, positions = torch.randn(1, 6, 5).expand(20_000, 6, 5), torch.full((20_000,), 3)
    dropped, kept = head(h, positions), copy.deepcopy(head).eval()(h[:2], positions[:2])
    assert_close(kept[0], kept[1])
    assert dropped.std(0).min() > 0.02
    assert_close(dropped.mean(0), kept[0], rtol=0, atol=0.01)
