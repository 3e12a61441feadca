"""Arrays, the lexicon and year profiles."""

import dataclasses

import numpy as np
import pytest
import torch

from temporal_fast import InputError
from temporal_fast.dating._members.networks import Lexicon, TrainingData
from temporal_fast.dating._members.networks.batches import arrays as _arrays
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.text import Document, Link

from .corpus import SMALL, YEARS, document_of, random_documents, training_data


def test_a_profile_worked_by_hand():
    train = [
        document_of(["Rain", "rain", "the"], year=1900),
        document_of(["sun", "the"], year=1901),
    ]
    lexicon = training_data(train, years=(1900, 1901)).lexicon
    words = lexicon.vocabulary.encode(["rain", "the", "snow"])
    assert lexicon.counts[words].toarray().tolist() == [[1, 0], [1, 1], [0, 0]]
    # "rain": one document, over a prior of 1/2, shared 1 : 0.15, with 3 added above and below.
    rain = np.log([(2 / 1.15 + 3) / 4, (2 * 0.15 / 1.15 + 3) / 4])
    expected = [[*rain, rain[0], np.log(2) / 4], [0, 0, 0, np.log(3) / 4], [0, 0, 0, 0]]
    np.testing.assert_allclose(lexicon.profiles(words), expected, atol=1e-6)


def test_training_profiles_never_see_a_documents_own_group():
    train = random_documents(60)
    for index, document in enumerate(train):
        document.group = f"story{index // 3}"
    data = training_data(train)
    assert all(len(set(folds)) == 1 for folds in data.folds.reshape(-1, 3))
    assert len(set(data.folds)) == 10

    network = NetworkMember.create("ac-gcn", SMALL, data)
    batch, _ = network.training_batch(data, [7, 20])
    for place, index in enumerate([7, 20]):
        others = [d for d, fold in zip(train, data.folds, strict=True) if fold != data.folds[index]]
        lexicon = training_data(others).lexicon
        expected = lexicon.profiles(lexicon.vocabulary.encode(train[index].tokens))
        rows = batch.rows[batch.offsets[place] : batch.offsets[place + 1]]
        assert expected.std() > 0.1
        np.testing.assert_allclose(batch.profiles[rows], expected, atol=1e-6)


def test_arrays_on_disk_equal_those_in_memory(monkeypatch):
    documents = random_documents(30)
    in_memory = training_data(documents)
    assert in_memory.key
    monkeypatch.setattr(_arrays, "_SPILL_BYTES", 500)
    on_disk = training_data(documents)
    assert not on_disk.train_arrays.tokens.rows.flags.owndata
    assert isinstance(on_disk.train_arrays.tokens.rows.base.base, np.memmap)
    assert on_disk.key == in_memory.key != training_data(documents[::-1]).key


def test_the_documents_are_read_once():
    class Counting(list):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    train = Counting(random_documents(8))
    data = TrainingData(train, [0, 1, 2, 3] * 2, [], [], YEARS, stories=np.arange(8))
    for name in ("ac-gcn", "oe-gcn"):
        NetworkMember.create(name, SMALL, data).fit(data, SMALL.training_options(epochs=2))
    assert train.passes == 1


def test_the_lexicon_round_trips_and_refuses_damage():
    train = [*random_documents(8), document_of(["naïve", "🙂", 'a"b'], year=2001)]
    lexicon = training_data(train).lexicon
    config, tensors = lexicon.export()
    restored = Lexicon.restore(config, tensors)
    assert restored.vocabulary.words == lexicon.vocabulary.words
    words = np.arange(len(lexicon.vocabulary))
    np.testing.assert_array_equal(restored.profiles(words), lexicon.profiles(words))
    for key, value in [("classes", tensors["classes"] + 9), ("words", tensors["words"][:-3])]:
        with pytest.raises(InputError, match="lexicon is damaged"):
            Lexicon.restore(config, {**tensors, key: value})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"heads": [-1, 2]}, r"heads\[1\]"),
        ({"heads": [-1]}, "1 heads for 2 tokens"),
        ({"links": [Link(0, 2, "AFTER")]}, "outside 0 to 1"),
        ({"links": [Link(0, 1, "DURING")]}, "DURING"),
        ({"links": None}, "annotate it"),
    ],
)
def test_a_faulty_document_is_named(change, message):
    lexicon = training_data(random_documents(4)).lexicon
    faulty = dataclasses.replace(document_of(["a", "b"], events=[(0, 1)], id="memo"), **change)
    with pytest.raises(InputError, match=f"memo: .*{message}"):
        lexicon.encode([faulty])


def test_labels_are_checked():
    with pytest.raises(InputError, match="one label"):
        TrainingData([Document("a")], [4], [], [], YEARS)
    with pytest.raises(InputError, match="no documents"):
        TrainingData([], [], [], [], YEARS)


def test_targets_lean_towards_neighbouring_years():
    data = training_data(random_documents(4))
    config = dataclasses.replace(SMALL, neighbour_smoothing=0.5)
    _, targets = NetworkMember.create("s-gcn", config, data).training_batch(data, [1])
    expected = torch.tensor([[0.5, 1, 0.5, 0.5**4]])
    torch.testing.assert_close(targets, expected / expected.sum())
    config = dataclasses.replace(SMALL, neighbour_smoothing=0.0)
    _, targets = NetworkMember.create("s-gcn", config, data).training_batch(data, [1])
    assert targets.tolist() == [[0, 1, 0, 0]]
