"""The fast paths compute what the paper's equations do."""

import dataclasses

import numpy as np
import pytest
import torch

from python_tests.backends import KernelLog
from temporal_fast import use_backend
from temporal_fast.dating._members.networks import NETWORKS
from temporal_fast.dating._members.networks.batches import pieces as _pieces
from temporal_fast.dating._members.networks.batches.padding import Buckets
from temporal_fast.dating._members.networks.batches.plan import plan_batch
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.dating._members.networks.training import soft_cross_entropy
from temporal_fast.dating._members.protocol import MemberInput
from temporal_fast.text import LINK_LABELS, token_batches, token_ranges
from temporal_fast.training._loop.gradients import batch_signature

from .corpus import PLAIN, SMALL, document_of, odd_documents, random_documents, training_data

DOCUMENTS = random_documents(4, seed=1) + odd_documents() + random_documents(2, seed=2)


@pytest.fixture(scope="module")
def data():
    return training_data(DOCUMENTS + random_documents(200))


def randomised(name, config, data):
    """Biases, gates and the DCT's vector start at zero, which would hide a fault in them."""
    member = NetworkMember.create(name, config, data)
    generator = torch.Generator().manual_seed(0)
    for parameter in member.network.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    member.network.eval()
    return member


def gradients(member, loss):
    names, parameters = zip(*member.network.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def full_logits(member, document):
    """One document, with every token projected and every row of every layer computed."""
    network = member.network
    words = torch.from_numpy(member.lexicon.vocabulary.encode(document.tokens))
    context = network.encoder(network.word_inputs(words, None), torch.tensor([0, len(words)]))
    tokens = network.sgcn(context, torch.tensor(document.heads, dtype=torch.int64))
    parts = []
    if network.pool is not None:
        scores = torch.tanh(tokens @ network.pool.key_weight.T) @ network.pool.queries[0]
        parts.append(scores.softmax(0) @ tokens)
    elif network.architecture.pools_words:
        parts.append(tokens.sum(0) / max(len(tokens), 1))
    if network.temporal:
        ranges = token_ranges(document.spans, document.events + document.times)
        mentions = [tokens[first:last].mean(0) for first, last in ranges]
        nodes = torch.stack([sum(mentions) / max(len(mentions), 1) + network.dct_vector, *mentions])
        links = [(*link[:2], LINK_LABELS.index(link.label)) for link in document.links]
        links = torch.tensor(links, dtype=torch.int64).view(-1, 3).T
        for layer in network.temporal:
            nodes = layer(nodes, links[:2], links[2])
        parts.append(nodes[0])
    return network.classifier(torch.cat(parts))


@pytest.mark.parametrize(("name", "gated"), [(n, False) for n in NETWORKS] + [("oe-gcn", True)])
def test_outputs_and_gradients_equal_the_full_computation(name, gated, data):
    member = randomised(name, dataclasses.replace(PLAIN, gated=gated), data)
    pruned = member.network(member.batch(data.train_arrays, range(len(DOCUMENTS))))
    full = torch.stack([full_logits(member, document) for document in DOCUMENTS])
    assert full.std(dim=0).min() > 0.01
    torch.testing.assert_close(pruned, full)
    found, expected = (gradients(member, logits.square().mean()) for logits in (pruned, full))
    assert all(gradient.abs().max() > 1e-7 for gradient in expected.values())
    for key, gradient in expected.items():
        assert (found[key] - gradient).norm() <= 1e-3 * gradient.norm(), key


def test_oe_gcn_computes_fewer_rows_at_each_layer(data):
    batch = NetworkMember.create("oe-gcn", SMALL, data).batch(data.train_arrays, range(20))
    first, second = batch.temporal
    assert batch.syntax.num_targets < batch.syntax.num_sources / 2
    assert first.num_sources > first.num_targets > second.num_targets == 20


@pytest.mark.parametrize("name", NETWORKS)
def test_fused_and_reference_backends_agree(name, data):
    member = randomised(name, SMALL, data)
    with use_backend("native"), KernelLog() as log:
        fused = member.log_probabilities(DOCUMENTS)
    with use_backend("reference"):
        plain = member.log_probabilities(DOCUMENTS)
    assert log.backends == {"cpp"}
    assert len(set(plain.argmax(axis=1))) > 1
    np.testing.assert_allclose(fused, plain, atol=1e-4)
    np.testing.assert_array_equal(fused.argmax(axis=1), plain.argmax(axis=1))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_result_does_not_depend_on_its_neighbours(name, data):
    member = randomised(name, SMALL, data)
    alone = np.concatenate([member.log_probabilities([document]) for document in DOCUMENTS])
    np.testing.assert_allclose(member.log_probabilities(DOCUMENTS), alone, atol=1e-4)
    assert member.log_probabilities([]).shape == (0, 4)


@pytest.mark.parametrize("config", [SMALL, PLAIN], ids=["profiles", "plain"])
@pytest.mark.parametrize("name", NETWORKS)
def test_padding_changes_no_loss_or_gradient(name, config, data):
    member, buckets = randomised(name, config, data), Buckets()
    member.training_batch(data, range(20), buckets)
    for indices in ([4, 5], range(len(DOCUMENTS))):
        padded_batch = member.training_batch(data, indices, buckets)
        assert len(padded_batch[1]) > len(indices)
        padded = soft_cross_entropy(member.network, padded_batch)
        exact = soft_cross_entropy(member.network, member.training_batch(data, indices))
        torch.testing.assert_close(padded, exact)
        torch.testing.assert_close(gradients(member, padded), gradients(member, exact))


def test_padded_batches_have_few_shapes(data):
    member, buckets = NetworkMember.create("oe-gcn", SMALL, data), Buckets()
    rng = np.random.default_rng(0)
    plan = [b for _ in range(5) for b in token_batches(data.train_arrays.lengths, 400, rng=rng)]
    shapes = {batch_signature(member.training_batch(data, b, buckets))[0] for b in plan}
    assert len(plan) > 50
    assert len(shapes) <= 4


@pytest.mark.parametrize("name", ["ac-gcn", "neuraldater"])
def test_a_step_reads_no_value_from_the_device(name, data):
    """Fake tensors have no values: whatever would make a host wait for a GPU fails on them."""
    from torch._subclasses import FakeTensorMode

    config = dataclasses.replace(SMALL, dropout=0.2, word_dropout=0.1)
    member = NetworkMember.create(name, config, data)
    example = member.training_batch(data, range(8))
    with use_backend("native"), FakeTensorMode(allow_non_fake_inputs=True):
        found = gradients(member, soft_cross_entropy(member.network, example))
    assert found["embeddings"].shape == member.network.embeddings.shape


def test_the_cached_table_is_the_same_and_never_stale(data):
    member, other = randomised("ac-gcn", SMALL, data), NetworkMember.create("ac-gcn", SMALL, data)
    network = member.network

    def is_cached():
        return member.batch(data.train_arrays, [0]).projections is not None

    expected = member.log_probabilities(DOCUMENTS)
    assert not is_cached()
    np.testing.assert_allclose(member.freeze().log_probabilities(DOCUMENTS), expected, atol=1e-4)
    for change in (
        network.train,
        lambda: network.half().float(),
        lambda: network.load_state_dict(other.network.state_dict()),
    ):
        member.freeze()
        assert is_cached()
        change()
        assert not is_cached()


def attention(name, data, document):
    return randomised(name, SMALL, data).findings(MemberInput.of([document]), None)[:2]


def test_attention_is_per_token_and_per_link(data):
    document = DOCUMENTS[0]
    words, links = attention("attentive-neuraldater", data, document)
    assert words.shape == (len(document.spans),)
    assert words.sum() == pytest.approx(1) and words.std() > 0
    totals = {}
    for (source, target, label), (forward, backward) in zip(document.links, links, strict=True):
        for key, weight in (((target, label, "in"), forward), ((source, label, "out"), backward)):
            totals[key] = totals.get(key, 0) + weight
    assert list(totals.values()) == pytest.approx([1] * len(totals))
    assert attention("ac-gcn", data, document)[1] is None
    assert attention("neuraldater", data, document) == (None, None)
    words, links = attention("oe-gcn", data, odd_documents()[0])
    assert words is None and links.shape == (0, 2)


def test_padding_is_spread_over_the_spare_nodes(data):
    member, buckets = NetworkMember.create("oe-gcn", SMALL, data), Buckets()
    plan = plan_batch(data.train_arrays, range(100), member.network.architecture)
    plan.words, plan.rows = np.unique(plan.rows, return_inverse=True)
    padded = buckets.pad(plan)
    sources, targets = padded.mean_edges[:, len(plan.mean_scores) :]
    assert len(targets) > 200 and targets.min() == plan.num_nodes
    for indices in (sources, targets, padded.rows[len(plan.rows) :]):
        assert np.bincount(indices).max() < len(indices) / 10


def test_a_long_document_is_scored_as_the_mean_of_its_pieces(data, monkeypatch):
    first, second = (d.tokens[:12] for d in DOCUMENTS[:2])
    heads = list(range(-1, 11))
    halves = [
        document_of(first, [(1, 2), (5, 6)], links=[(1, 0, "AFTER"), (2, 1, "BEFORE")]),
        document_of(second, [(3, 4)], [(6, 8)], links=[(0, 1, "BEFORE"), (1, 2, "INCLUDES")]),
    ]
    links = [(1, 0, "AFTER"), (2, 1, "BEFORE"), (0, 3, "BEFORE"), (3, 4, "INCLUDES")]
    crossing = [(2, 3, "AFTER")]
    events, times = [(1, 2), (5, 6), (15, 16)], [(18, 20)]
    whole = document_of(
        first + second, events, times, links + crossing, heads + list(range(11, 23))
    )
    member = randomised("attentive-neuraldater", SMALL, data)
    expected = torch.tensor(member.log_probabilities(halves)).mean(dim=0).log_softmax(dim=0)
    assert not np.allclose(member.log_probabilities([whole])[0], expected, atol=1e-3)
    monkeypatch.setattr(_pieces, "MAX_TOKENS", 12)
    found = member.log_probabilities([halves[0], whole, halves[1]])
    np.testing.assert_allclose(found[1], expected, atol=1e-5)
    np.testing.assert_allclose(found[::2], member.log_probabilities(halves), atol=1e-5)
