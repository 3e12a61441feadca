"""Splits, and the studies built on them."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from temporal_fast import InputError
from temporal_fast.status import Experiments
from temporal_fast.status._classifiers.joint import JointClassifier
from temporal_fast.status._event_document import EventDocument
from temporal_fast.status._splits import Stories
from temporal_fast.status._studies.transfer import _counts
from temporal_fast.training import load_experiment

from .corpus import by_position, by_tense, small

TWO_DOMAINS = by_tense(12) + by_tense(9, 1, "forum")


@pytest.fixture
def experiments(annotator):
    def make(documents, epochs=1, **options):
        config = small("joint", epochs=epochs, learning_rate=0.03)
        options = {"annotator": annotator, "device": "cpu", "progress": False, **options}
        return Experiments(documents, config, **options)

    return make


@given(st.integers(2, 6), st.integers(0, 99))
def test_folds_hold_each_document_once_and_share_out_each_domain(count, seed):
    documents = [EventDocument.of(document) for document in TWO_DOMAINS]
    folds = Stories(documents).folds(documents, count, seed)
    assert Counter(p for fold in folds for p in fold) == Counter(documents)
    for domain in ("news", "forum"):
        sizes = [sum(p.domain == domain for p in fold) for fold in folds]
        assert max(sizes) - min(sizes) <= 1


def test_a_story_is_known_by_its_id_its_group_or_its_text():
    a, b, c, d, e = by_tense(5)
    copies = [replace(a, id="copy", group="g"), replace(b, group="g"), replace(c, id=b.id)]
    first, *others = documents = [EventDocument.of(document) for document in (a, *copies, d, e)]
    assert Stories(documents).apart_from(others, [first]) == others[3:]


def test_cross_validation_saves_what_its_scores_come_from(experiments, tmp_path):
    study = experiments(TWO_DOMAINS, seeds=[3, 4]).cross_validation(["normal", "linear"], folds=3)
    study.save(tmp_path / "study.json")
    saved = load_experiment(tmp_path / "study.json")
    assert saved["config"]["seeds"] == [3, 4] and saved["splits"]["3"] != saved["splits"]["4"]
    everything = sorted(document.id for document in TWO_DOMAINS)
    assert sorted(name for split in saved["splits"]["3"] for name in split["test"]) == everything
    for split in saved["splits"]["3"]:
        assert all(split.values())
        assert sorted(split["train"] + split["valid"] + split["test"]) == everything
    for scores, documents in zip(
        saved["results"]["normal"], saved["predictions"]["normal"], strict=True
    ):
        _, _, gold, predicted = zip(*(e for d in documents for e in d["events"]), strict=True)
        assert scores["macro"]["f1"] == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert "linear, on forum" in study.table() and "100.0 ± 0.0" in study.table()


def test_other_corpora_never_show_a_held_out_story(experiments, monkeypatch):
    corpus, seen, original = by_tense(6), [], JointClassifier._fit

    def spy(model, data, options):
        seen.append({document.source.text for document in data.pooled})
        original(model, data, options)

    monkeypatch.setattr(JointClassifier, "_fit", spy)
    other = [replace(d, id=f"edition {d.id}") for d in corpus] + by_tense(2, 1)
    study = experiments(corpus, extra=[other]).ablation(folds=2)
    texts = {document.id: document.text for document in corpus}
    assert len(study.results) == 7
    assert [len(trained) for trained in seen] == [5] * 12 + [3] * 2
    for trained, split in zip(seen, study.splits["0"] * 7, strict=True):
        assert not trained & {texts[name] for name in split["test"]}


def test_the_domain_study_follows_a_corpus_s_own_splits(experiments):
    marks = {0: "test", 1: "valid"}
    corpus = [replace(d, metadata={"split": marks.get(n)}) for n, d in enumerate(TWO_DOMAINS)]
    study = experiments(corpus).domains(["enriched"])
    split = study.splits["0"]
    assert [name for name in split["test"] if name.startswith("news")] == ["news-0-0"]
    assert "news-0-1" in split["valid"] and len(split["test"]) == 3
    support = {row: runs[0]["micro"]["support"] for row, runs in study.results.items()}
    assert len(support) == 5
    for domain in ("news", "forum"):
        together = support[f"enriched trained on all, on {domain}"]
        assert together == support[f"enriched trained on {domain}"] > 0


def test_transfer_stops_at_the_first_try_that_catches_up(experiments):
    study = experiments(by_position(14) + by_tense(14, 1, "forum"), epochs=4).transfer(growth=2)
    assert len(study.results) == 4
    for (run,) in study.results.values():
        *earlier, last = run["tries"]
        assert all(attempt["macro_f1"] < run["goal"] for attempt in earlier)
        assert run["needed"] == (last if last["macro_f1"] >= run["goal"] else None)
    longest, shortest = (
        study.results[f"news to forum, {order} first"][0]["tries"][1]["mentions"]
        for order in ("longest", "shortest")
    )
    assert longest > shortest
    assert "forum to news, shortest first" in study.table()


def test_transfer_tries_none_then_ever_more_then_all():
    assert list(_counts(10, 1.5)) == [0, 1, 2, 3, 5, 8, 10]
    assert list(_counts(4, 1)) == [0, 1, 2, 3, 4]


def test_a_corpus_too_small_for_a_study_is_refused(experiments):
    with pytest.raises(InputError, match="3 labelled documents to fill 5 folds"):
        experiments(by_tense(3)).cross_validation()
    with pytest.raises(InputError, match="needs two domains"):
        experiments(by_tense(9)).transfer()
