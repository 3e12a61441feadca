from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from temporal_fast import Annotator, Document, InputError
from temporal_fast.annotator import evaluate_annotator, train_annotator
from temporal_fast.annotator._training.examples import EVENT, UNLABELLED, temporal_example
from temporal_fast.formats import write_conllu, write_timeml
from temporal_fast.text import DCT, Event, Link, Time

from ..cli.running import run
from ..models.torch_settings import TORCH_SETTINGS
from . import corpus
from .checks import assert_well_formed

QUIET = {"sizes": corpus.TINY, "device": "cpu", "progress": False}


@pytest.fixture(scope="module")
def trained():
    return train_annotator(corpus.documents(), epochs=50, learning_rate=0.02, **QUIET)


def test_training_learns_every_layer(trained):
    scores = evaluate_annotator(trained, corpus.documents(step=7))
    assert len(scores) == 9
    assert {name: row["f1"] for name, row in scores.items() if row["f1"] < 0.95} == {}


def test_saving_changes_nothing(trained, tmp_path):
    trained.save_pretrained(tmp_path / "model")
    loaded = Annotator.from_pretrained(tmp_path / "model", device="cpu")
    assert loaded.fingerprint == trained.fingerprint
    text = corpus.documents()[0].text
    assert loaded.encode([text])[0].states.equal(trained.encode([text])[0].states)


def test_format_version_1_still_loads():
    annotator = Annotator.from_pretrained(Path(__file__).parent / "fixtures" / "v1", device="cpu")
    expected = corpus.documents()[0]
    document = annotator(expected.text)
    assert (document.tags, document.heads) == (expected.tags, expected.heads)
    assert (document.events, document.times) == (expected.events, expected.times)


def test_the_seed_decides_the_weights():
    runs = [train_annotator(corpus.documents(), epochs=1, seed=seed, **QUIET) for seed in (0, 0, 1)]
    assert runs[0].fingerprint == runs[1].fingerprint != runs[2].fingerprint


def test_the_callers_torch_settings_do_not_reach_training():
    with ExitStack() as stack:
        for setting in TORCH_SETTINGS.values():
            stack.enter_context(setting())
        inside = train_annotator(corpus.documents(), epochs=1, **QUIET)
    assert inside.fingerprint == train_annotator(corpus.documents(), epochs=1, **QUIET).fingerprint


def test_going_on_from_a_model_leaves_it_unchanged(trained):
    events_only = [Document(one.text, events=one.events) for one in corpus.documents()]
    before = trained.encode([events_only[0]])[0].states
    tuned = train_annotator(events_only, initial=trained, epochs=1, **QUIET)
    assert tuned.fingerprint != trained.fingerprint
    assert trained.encode([events_only[0]])[0].states.equal(before)
    assert evaluate_annotator(tuned, corpus.documents())["heads"]["f1"] > 0.95


@pytest.mark.parametrize(("layer", "message"), [("heads", "CoNLL-U"), ("events", "TimeML")])
def test_a_new_annotator_needs_both_kinds_of_corpus(layer, message):
    documents = [replace(one, **{layer: None}, links=None) for one in corpus.documents()]
    with pytest.raises(InputError, match=message):
        train_annotator(documents, **QUIET)


def test_unlabelled_stretches_teach_nothing():
    text = "It fell. It rose. It sank."
    document = Document(text, events=[Event(12, 16)], metadata={"annotated": [[12, 17]]})
    example = temporal_example(document, style=0)
    assert example.words == ["It", "rose", "."] and example.events.tolist() == [[1, 2]]
    assert example.labels[:, EVENT].tolist() == [UNLABELLED, 1, 0]


def test_scores_worked_out_by_hand(trained):
    # The annotator gives "opened" BEFORE the creation time and IS_INCLUDED in "Monday".
    gold = Document(
        "The shop opened on Monday.",
        spans=[(0, 3), (4, 8), (9, 15), (16, 18), (19, 26)],
        tags=["DT", "VB", "VBD", "IN", "NNP"],
        heads=[1, 2, -1, 4, 2],
        events=[Event(4, 8), Event(9, 18)],
        times=[Time(16, 25)],
        links=[Link(DCT, 2, "AFTER"), Link(2, 3, "BEFORE"), Link(3, DCT, "BEFORE")],
        metadata={"vague_links": [[1, 2]]},
    )
    scores = evaluate_annotator(trained, [gold])
    pairs = {name: (row["precision"], row["recall"]) for name, row in scores.items()}
    assert pairs["tokens"] == (4 / 6, 4 / 5)
    assert pairs["tags"] == pairs["heads"] == (3 / 6, 3 / 5)
    assert (pairs["events"], pairs["times"]) == ((1, 1 / 2), (1, 1))
    assert pairs["links"] == (1 / 2, 1 / 3)
    assert pairs["link labels, gold pairs"] == (1 / 3, 1 / 4)
    with pytest.raises(InputError, match="no document has tags"):
        evaluate_annotator(trained, [Document("Bare text.")])


def test_the_commands_train_on_conllu_and_timeml_and_evaluate(tmp_path):
    documents = corpus.documents()[:6]
    treebank, timeml, model = tmp_path / "a.conllu", tmp_path / "timeml", tmp_path / "model"
    with treebank.open("w") as file:
        write_conllu([replace(one, events=None, times=None, links=None) for one in documents], file)
    timeml.mkdir()
    for number, document in enumerate(documents):
        with (timeml / f"{number}.tml").open("w") as file:
            write_timeml(document, file)
    command = ["train", "annotator", "--train", treebank, timeml, "--valid", treebank]
    command = [*map(str, command), "--epochs", "2", "--output", str(model)]
    assert run(*command).code == 0
    assert_well_formed(Annotator.from_pretrained(model)(documents[0].text))
    assert "already exists" in run(*command).err

    result = run("evaluate", "--model", str(model), str(treebank), str(timeml))
    assert result.code == 0
    assert all(name in result.out for name in ("tags", "heads", "events", "times", "links"))
