"""Training, saving and loading, for every kind of model."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from temporal_fast import Document, EventStatus, InputError, TemporalFastWarning
from temporal_fast._models.status_models import MODELS
from temporal_fast.status import StatusConfig
from temporal_fast.status._classifiers.joint import JointClassifier
from temporal_fast.text import STATUSES, Event

from ..models.torch_settings import TORCH_SETTINGS
from .corpus import by_tense, small

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_and_survives_saving(train, annotator, tmp_path, name):
    model, test = train(by_tense(28), small(name, epochs=6, learning_rate=0.02)), by_tense(5, 1)
    assert model.evaluate(test)["overall"]["macro"]["f1"] > 0.95
    model.save_pretrained(tmp_path / name)
    loaded = EventStatus.from_pretrained(tmp_path / name, annotator=annotator, device="cpu")
    assert loaded.predict(test) == model.predict(test)
    assert (loaded.config, loaded.fingerprint) == (model.config, model.fingerprint)


@pytest.mark.parametrize("name", ["joint", "enriched"])
def test_the_seed_fixes_the_weights_and_spares_the_caller_s_generator(train, name):
    state = torch.get_rng_state()
    prints = [train(by_tense(6), small(name, epochs=1), seed=s).fingerprint for s in (1, 1, 2)]
    assert prints[0] == prints[1] != prints[2]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", ["joint", "enriched", "linear"])
def test_the_callers_torch_settings_do_not_reach_training(train, name):
    arguments = by_tense(6), small(name, epochs=1)
    with ExitStack() as stack:
        for setting in TORCH_SETTINGS.values():
            stack.enter_context(setting())
        model = train(*arguments)
    assert model.fingerprint == train(*arguments).fingerprint


@pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning")
def test_documents_without_ids_are_not_taken_for_one_story(train):
    corpus = [replace(document, id=None) for document in by_tense(4)]
    assert train(corpus[:2], small("normal", epochs=1), corpus[2:]).predict(corpus[0])


def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    arguments, steps = (by_tense(6), small("joint", epochs=3)), iter(range(8, -99, -1))
    unbroken, original = train(*arguments), JointClassifier.forward

    def forward(*inputs):
        if next(steps) == 0:
            raise KeyboardInterrupt
        return original(*inputs)

    monkeypatch.setattr(JointClassifier, "forward", forward)
    with pytest.raises(KeyboardInterrupt):
        train(*arguments, checkpoints=tmp_path)
    assert train(*arguments, checkpoints=tmp_path, resume=True).fingerprint == unbroken.fingerprint
    assert next(steps) == 8 - (9 + 12)  # Only the last two epochs of six steps ran again.


@pytest.mark.parametrize("statuses", [STATUSES[:1], STATUSES[1:]])
def test_the_linear_model_predicts_only_statuses_that_it_saw(train, statuses):
    corpus = [
        replace(d, events=[e for e in d.events if e.status in statuses]) for d in by_tense(12)
    ]
    events = train(corpus, small("linear")).predict(by_tense(1, 1)[0])
    assert {event.status for event in events} == set(statuses)


@pytest.mark.parametrize("name", ["enriched", "joint"])
def test_a_version_1_model_still_predicts(annotator, name):
    model = EventStatus.from_pretrained(FIXTURES / f"{name}-1", annotator=annotator, device="cpu")
    assert model.evaluate(by_tense(3, 5))["overall"]["macro"]["f1"] == 1


def test_another_annotator_is_refused_where_its_states_are_read(shipped, annotator, monkeypatch):
    monkeypatch.setattr(annotator, "fingerprint", "another")
    with pytest.raises(InputError, match="reads the hidden states of annotator"):
        EventStatus.from_pretrained(annotator=annotator)


def test_another_parser_gets_a_warning(train):
    model = train(by_tense(4), small("normal", epochs=1))
    with pytest.warns(TemporalFastWarning, match="parser builtin, .* stanza"):
        model.predict(replace(by_tense(1)[0], parser="stanza"))


def test_vectors_are_refused_where_they_would_be_ignored(train):
    with pytest.raises(InputError, match="the joint model takes no vectors"):
        train(by_tense(2), small("joint", vectors="glove.txt"))


def test_validation_stories_leave_the_training_set(train):
    corpus = by_tense(6)
    with pytest.warns(TemporalFastWarning, match="held out: 2 documents"):
        train(corpus, small("normal", epochs=1), [replace(d, id=None) for d in corpus[:2]])


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "the empty corpus: no event has a status"),
        ([Document("It fell.", events=[Event(3, 7)], id="a.txt")], "a.txt: no event has a status"),
        ([Document("It fell.", events=[Event(3, 7, "PAST")], id="a")], r"a: events\[0\] .*'PAST'"),
        ([Document("It fell.", events=[Event(3, 70, "AFTER")])], r"document 1: events\[0\]"),
        (["It fell."], "document 1: a str"),
        (by_tense(1), "too few separate stories in 1 labelled document"),
    ],
)
def test_a_bad_corpus_is_named(train, documents, message):
    with pytest.raises(InputError, match=message):
        train(documents, small("normal"))


@pytest.mark.parametrize("bad", [{"model": "x"}, {"window": 4}, {"bins": {"a": 0}}, {"hops": 0}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=f"{next(iter(bad))} must be"):
        StatusConfig(**bad)
