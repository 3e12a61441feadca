"""Training, resuming, saving and fine-tuning the networks."""

import dataclasses

import numpy as np
import pytest
import torch

from temporal_fast import InputError
from temporal_fast._models.encoder import input_embeddings
from temporal_fast.dating._members.networks import ENCODERS, NETWORKS, NetworkConfig
from temporal_fast.dating._members.networks import training as _training
from temporal_fast.dating._members.networks.member import NetworkMember

from ...models.tiny_encoder import save_tiny_encoder
from .corpus import SMALL, YEARS, random_documents, stored, training_data

LEARNT = 0.7  # chance is 0.25
QUICK = dataclasses.replace(
    SMALL, learning_rate=0.01, batch_documents=16, dropout=0.1, word_dropout=0.1
)
PLAIN = dataclasses.replace(QUICK, profiles=False, width=16, embedding_size=32)


@pytest.fixture(scope="module")
def data():
    return training_data(random_documents(400), random_documents(24, seed=1))


def trained(name, config, data, **options):
    network = NetworkMember.create(name, config, data)
    network.fit(data, config.training_options(**{"epochs": 4, "progress": False, **options}))
    return network


def accuracy(network, data):
    return (network.log_probabilities(data.valid).argmax(axis=1) == data.valid_labels).mean()


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_learns_from_embeddings_alone(name, data):
    assert accuracy(trained(name, PLAIN, data), data) >= LEARNT


def test_profiles_are_enough_as_input(data):
    config = dataclasses.replace(PLAIN, profiles=True, embedded_words=1, direct_path=False)
    assert accuracy(trained("ac-gcn", config, data), data) >= LEARNT


def test_training_on_padded_batches(data):
    assert accuracy(trained("oe-gcn", PLAIN, data, cuda_graphs=True), data) >= LEARNT


def test_a_broken_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    data = training_data(data.train[:160], data.valid)
    unbroken = trained("oe-gcn", QUICK, data, epochs=2)
    build, calls = _training.training_batch, iter(range(13))

    def failing(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return build(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_training, "training_batch", failing)
        trained("oe-gcn", QUICK, data, epochs=2, checkpoints=tmp_path)
    resumed = trained("oe-gcn", QUICK, data, epochs=2, checkpoints=tmp_path, resume=True)
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )


def test_export_and_restore(data):
    network = trained(
        "attentive-neuraldater", dataclasses.replace(QUICK, gated=True), data, epochs=1
    )
    parts = network.export()
    _, tensors = parts[network.name]
    restored = NetworkMember.restore(network.name, stored(parts))
    assert {tensor.dtype for tensor in tensors.values()} == {torch.float16, torch.int32}
    expected = np.exp(network.log_probabilities(data.valid))
    np.testing.assert_allclose(np.exp(restored.log_probabilities(data.valid)), expected, atol=2e-3)
    del tensors["classifier.bias"]
    with pytest.raises(InputError, match=r"damaged.*classifier\.bias"):
        NetworkMember.restore(network.name, stored(parts))


@pytest.mark.parametrize("config", [QUICK, PLAIN], ids=["profiles", "plain"])
def test_fine_tuning_adds_words_and_years(config, data):
    network = trained("ac-gcn", config, data)
    years = (1999, *YEARS[:3], 2004, YEARS[3])
    new = [random_documents(count, seed=count, years=years) for count in (400, 24)]
    more = training_data(*new, years=years, lexicon=data.lexicon)
    grown = network.adapted(more)
    assert "topic1999x0" in grown.lexicon.vocabulary
    assert "topic1999x0" not in network.lexicon.vocabulary
    before = np.array(years)[grown.log_probabilities(data.valid).argmax(axis=1)]
    assert (before == [document.year for document in data.valid]).mean() >= LEARNT
    with pytest.raises(InputError, match="adapted"):
        network.fit(more)
    grown.fit(more, config.training_options(epochs=4, progress=False))
    assert accuracy(grown, more) >= LEARNT


def test_pretrained_vectors_start_the_embeddings(data, tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("unused 9 9 9\ncommon3 1 2 3\n")
    network = NetworkMember.create("ac-gcn", dataclasses.replace(PLAIN, vectors=path), data)
    word = torch.tensor([data.lexicon.vocabulary["common3"]])
    assert network.network.eval().word_inputs(word).tolist() == [[1, 2, 3]]
    path.unlink()
    assert NetworkMember.restore("ac-gcn", stored(network.export())).config.embedding_size == 3


def test_a_hub_model_s_input_embeddings_start_the_embeddings(data, tmp_path):
    encoder = save_tiny_encoder(tmp_path / "encoder")
    network = NetworkMember.create("ac-gcn", dataclasses.replace(PLAIN, vectors=encoder), data)
    words = data.lexicon.vocabulary.encode(["common3", "common4"])
    found = network.network.eval().word_inputs(torch.as_tensor(words)).detach()
    pieces = torch.from_numpy(input_embeddings(encoder, ["common3", "common4"]))
    assert torch.cosine_similarity(found, pieces).tolist() == pytest.approx([1, 1], abs=1e-5)


def test_another_encoder(data, monkeypatch):
    class WordByWord(torch.nn.Linear):
        def __init__(self, input_size, width):
            super().__init__(input_size, 2 * width)

        def forward(self, x, offsets, rows):
            return super().forward(x)[rows]

    with monkeypatch.context() as patch:
        patch.setitem(ENCODERS, "word-by-word", WordByWord)
        network = trained("ac-gcn", dataclasses.replace(PLAIN, encoder="word-by-word"), data)
        exported = network.export()
        assert accuracy(NetworkMember.restore("ac-gcn", stored(exported)).freeze(), data) >= LEARNT
    with pytest.raises(InputError, match="unknown encoder 'word-by-word'"):
        NetworkMember.restore("ac-gcn", stored(exported))


def test_bad_settings_are_named(data):
    with pytest.raises(InputError, match="dropout must be"):
        NetworkConfig(dropout=1.0)
    with pytest.raises(InputError, match="choose from ac-gcn"):
        NetworkMember.create("gcn", SMALL, data)
