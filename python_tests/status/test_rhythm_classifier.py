"""The thesis's network as an ordinary module."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from temporal_fast import Document, InputError
from temporal_fast.status import RhythmClassifier, collate
from temporal_fast.text import STATUSES, Vocabulary

from .corpus import by_tense, parsed, small

DOCUMENTS = by_tense(3)
VOCABULARY = Vocabulary.build(document.tokens for document in DOCUMENTS)


@pytest.mark.parametrize("positions", [0, 15])
def test_it_is_built_from_sizes_and_every_weight_gets_a_gradient(positions):
    network = RhythmClassifier(len(VOCABULARY), positions=positions)
    batch = collate(DOCUMENTS, VOCABULARY).to("cpu")
    statuses = [event.status for document in DOCUMENTS for event in document.events]
    assert [STATUSES[label] for label in batch.labels] == statuses
    logits = network(batch)
    assert logits.shape == (len(statuses), 3)
    assert network.head.out_weight.shape == (3, 400 + positions)
    F.cross_entropy(logits, batch.labels).backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


def test_it_is_the_class_that_the_product_trains(train):
    model = train(by_tense(8), small("enriched", epochs=1))
    trained = model.classifier
    assert isinstance(trained, RhythmClassifier)
    assert type(trained).forward is RhythmClassifier.forward
    sizes = {"word_size": 12, "tag_size": 4, "hidden_size": 8, "hops": 2}
    network = RhythmClassifier(len(trained.words), num_tags=len(trained.tags), **sizes).eval()
    network.load_state_dict(trained.state_dict())
    logits = network(collate(DOCUMENTS, trained.words, tags=trained.tags, window=5))
    rows = [list(e.probabilities.values()) for events in model.predict(DOCUMENTS) for e in events]
    torch.testing.assert_close(logits.softmax(1), torch.tensor(rows))


def test_a_window_is_padded_at_the_edge_and_finds_words_in_either_case():
    document = parsed(["Crews/NNS/2/? Open/VBP/0/AFTER zoos/XYZ/2"])
    batch = collate([document, document], Vocabulary(["open", "Crews"]), window=3, positions=3)
    assert batch.words[batch.rows].tolist() == [[-1, 2, 1], [2, 1, 0]] * 2
    assert batch.positions.tolist() == [0, 1] * 2 and batch.labels.tolist() == [-100, 2] * 2
    assert batch.tags[batch.rows][1, 2] == Vocabulary.UNKNOWN


@pytest.mark.parametrize("documents", [[], [replace(DOCUMENTS[0], events=[])]])
def test_no_events_give_no_logits(documents):
    assert RhythmClassifier(len(VOCABULARY))(collate(documents, VOCABULARY)).shape == (0, 3)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("It fell.", "item 0: a str"),
        (Document("It fell.", id="a"), "a: has no tokens; annotate it first"),
        (replace(DOCUMENTS[0], events=None), "needs tags, heads and events"),
    ],
)
def test_what_is_not_annotated_is_named(document, message):
    with pytest.raises(InputError, match=message):
        collate([document], VOCABULARY)


def test_the_example_learns(capsys):
    example = Path(__file__).parents[2] / "examples" / "train_rhythm_classifier.py"
    with torch.random.fork_rng([]):
        losses = runpy.run_path(str(example))["main"]([])
    assert losses[-1] < losses[0] / 4
    assert "training accuracy" in capsys.readouterr().out
