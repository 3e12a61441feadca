"""The fast paths compute what the paper's equations do."""

import dataclasses

import numpy as np
import pytest
import torch

from python_tests.backends import KernelLog
from temporal_fast import use_backend
from temporal_fast.dating._members.networks import NETWORKS, NetworkDater
from temporal_fast.dating._members.networks.batches.padding import Buckets
from temporal_fast.dating._members.networks.dropout import dropout
from temporal_fast.dating._members.networks.member import soft_cross_entropy
from temporal_fast.text import LINK_LABELS, token_batches, token_ranges
from temporal_fast.training._loop.gradients import batch_signature

from .corpus import SMALL, odd_documents, random_documents, training_data

DOCUMENTS = random_documents(4, seed=1) + odd_documents() + random_documents(2, seed=2)
PLAIN = dataclasses.replace(SMALL, profiles=False)


@pytest.fixture(scope="module")
def data():
    return training_data(DOCUMENTS + random_documents(200))


def randomised(name, config, data):
    """Biases, gates and the DCT's vector start at zero, which would hide a fault in them."""
    network = NetworkDater.create(name, config, data)
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network.eval()


def gradients(network, loss):
    names, parameters = zip(*network.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def full_logits(network, document):
    """One document, with every token projected and every row of every layer computed."""
    words = torch.from_numpy(network.lexicon.vocabulary.encode(document.tokens))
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
    network = randomised(name, dataclasses.replace(PLAIN, gated=gated), data)
    pruned = network(network.batch(data.train_arrays, range(len(DOCUMENTS))))
    full = torch.stack([full_logits(network, document) for document in DOCUMENTS])
    assert full.std(dim=0).min() > 0.01
    torch.testing.assert_close(pruned, full)
    found, expected = (gradients(network, logits.square().mean()) for logits in (pruned, full))
    assert all(gradient.abs().max() > 1e-7 for gradient in expected.values())
    for key, gradient in expected.items():
        assert (found[key] - gradient).norm() <= 1e-3 * gradient.norm(), key


def test_oe_gcn_computes_fewer_rows_at_each_layer(data):
    batch = NetworkDater.create("oe-gcn", SMALL, data).batch(data.train_arrays, range(20))
    first, second = batch.temporal
    assert batch.syntax.num_targets < batch.syntax.num_sources / 2
    assert first.num_sources > first.num_targets > second.num_targets == 20


@pytest.mark.parametrize("name", NETWORKS)
def test_fused_and_reference_backends_agree(name, data):
    network = randomised(name, SMALL, data)
    with use_backend("native"), KernelLog() as log:
        fused = network.log_probabilities(DOCUMENTS)
    with use_backend("reference"):
        plain = network.log_probabilities(DOCUMENTS)
    assert log.backends == {"cpp"}
    assert len(set(plain.argmax(axis=1))) > 1
    np.testing.assert_allclose(fused, plain, atol=1e-4)
    np.testing.assert_array_equal(fused.argmax(axis=1), plain.argmax(axis=1))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_result_does_not_depend_on_its_neighbours(name, data):
    network = randomised(name, SMALL, data)
    alone = np.concatenate([network.log_probabilities([document]) for document in DOCUMENTS])
    np.testing.assert_allclose(network.log_probabilities(DOCUMENTS), alone, atol=1e-4)
    assert network.log_probabilities([]).shape == (0, 4)


@pytest.mark.parametrize("config", [SMALL, PLAIN], ids=["profiles", "plain"])
@pytest.mark.parametrize("name", NETWORKS)
def test_padding_changes_no_loss_or_gradient(name, config, data):
    network, buckets = randomised(name, config, data), Buckets()
    network.training_batch(data, range(20), buckets)
    for indices in ([4, 5], range(len(DOCUMENTS))):
        padded_batch = network.training_batch(data, indices, buckets)
        assert len(padded_batch[1]) > len(indices)
        padded = soft_cross_entropy(network, padded_batch)
        exact = soft_cross_entropy(network, network.training_batch(data, indices))
        torch.testing.assert_close(padded, exact)
        torch.testing.assert_close(gradients(network, padded), gradients(network, exact))


def test_padded_batches_have_few_shapes(data):
    network, buckets = NetworkDater.create("oe-gcn", SMALL, data), Buckets()
    rng = np.random.default_rng(0)
    plan = [b for _ in range(5) for b in token_batches(data.train_arrays.lengths, 400, rng=rng)]
    shapes = {batch_signature(network.training_batch(data, b, buckets))[0] for b in plan}
    assert len(plan) > 50
    assert len(shapes) <= 4


@pytest.mark.parametrize("name", ["ac-gcn", "neuraldater"])
def test_a_step_reads_no_value_from_the_device(name, data):
    """Fake tensors have no values: whatever would make a host wait for a GPU fails on them."""
    from torch._subclasses import FakeTensorMode

    config = dataclasses.replace(SMALL, dropout=0.2, word_dropout=0.1)
    network = NetworkDater.create(name, config, data)
    example = network.training_batch(data, range(8))
    with use_backend("native"), FakeTensorMode(allow_non_fake_inputs=True):
        found = gradients(network, soft_cross_entropy(network, example))
    assert found["embeddings"].shape == network.embeddings.shape


def test_the_cached_table_is_the_same_and_never_stale(data):
    network, other = randomised("ac-gcn", SMALL, data), NetworkDater.create("ac-gcn", SMALL, data)
    expected = network.log_probabilities(DOCUMENTS)
    assert network.cache is None
    np.testing.assert_allclose(network.freeze().log_probabilities(DOCUMENTS), expected, atol=1e-4)
    assert len(network.cache.table) == len(data.lexicon.vocabulary)
    for change in (
        network.train,
        network.float,
        lambda: network.load_state_dict(other.state_dict()),
    ):
        network.freeze()
        change()
        assert network.cache is None


def test_attention_is_per_token_and_per_link(data):
    document = DOCUMENTS[0]
    words, links = randomised("attentive-neuraldater", SMALL, data).attention(document)
    assert words.shape == (len(document.spans),)
    assert words.sum() == pytest.approx(1) and words.std() > 0
    totals = {}
    for (source, target, label), (forward, backward) in zip(document.links, links, strict=True):
        for key, weight in (((target, label, "in"), forward), ((source, label, "out"), backward)):
            totals[key] = totals.get(key, 0) + weight
    assert list(totals.values()) == pytest.approx([1] * len(totals))
    assert randomised("ac-gcn", SMALL, data).attention(document).links is None
    assert randomised("neuraldater", SMALL, data).attention(document) == (None, None)
    words, links = randomised("oe-gcn", SMALL, data).attention(odd_documents()[0])
    assert words is None and links.shape == (0, 2)


@pytest.mark.parametrize("rows", [100, 1024, 1300])
def test_dropout_drops_its_share_and_backward_uses_the_same_mask(rows):
    torch.manual_seed(0)
    x = torch.ones(rows, 64, requires_grad=True)
    out = dropout(x, 0.2, training=True)
    out.sum().backward()
    assert out.unique().tolist() == [0, 1.25]
    assert (out == 0).float().mean().item() == pytest.approx(0.2, abs=0.02)
    assert torch.equal(x.grad, out)
    assert not torch.equal(dropout(x, 0.2, training=True), out)
    assert dropout(x, 0.2, training=False) is x
