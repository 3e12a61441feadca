"""`train status`, `evaluate`, `experiment status` and the rhythm plots."""

import json
from dataclasses import replace

import pytest

from python_tests.cli.running import run
from temporal_fast import InputError
from temporal_fast.formats import read_documents
from temporal_fast.report import plot_rhythms
from temporal_fast.status import Rhythm
from temporal_fast.training import load_experiment

from .corpus import by_position, by_tense, write_jsonl


@pytest.fixture
def news(tmp_path):
    return write_jsonl(tmp_path / "news.jsonl", by_position(10))


@pytest.fixture
def blog(tmp_path):
    return write_jsonl(
        tmp_path / "blog.jsonl", by_position(10, 1, "blog", ["AFTER", "BEFORE", "OVERLAP"])
    )


def test_train_then_evaluate_by_domain(news, blog, tmp_path):
    model, corpus = tmp_path / "model", (news, "--domain", "blog", blog)
    words = (
        "train",
        "status",
        "--model",
        "enriched",
        "--learning-rate",
        0.05,
        "-o",
        model,
        "--train",
        *corpus,
    )
    assert "unknown domain 'blog'; the known ones are news, forum" in run(*words).error
    assert run(*words, "--bins", "blog=6").code == 0
    assert "already exists" in run(*words).error
    scores = json.loads(run("evaluate", "--model", model, "--format", "json", *corpus).out)
    assert list(scores["domains"]) == ["news", "blog"]
    assert scores["overall"]["macro"]["f1"] > 0.7
    assert "on blog" in run("evaluate", "--model", model, *corpus).out


def test_a_study_prints_its_table_and_saves_its_record(news, tmp_path):
    words = ("experiment", "status", "cross-validation", news, "--models", "linear", "--folds", 2)
    result = run(*words, "--seeds", 0, 1, "-o", tmp_path / "study.json")
    assert "linear" in result.out and "±" in result.out
    assert len(load_experiment(tmp_path / "study.json")["predictions"]["linear"]) == 2
    assert "already exists" in run(*words, "-o", tmp_path / "study.json").error


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"start": 3, "end": 7}, "no event has a status"),
        ({"start": 3, "end": 7, "status": "SOON"}, "SOON"),
        ({"start": 3, "end": 99, "status": "AFTER"}, "3-99 is not inside the text"),
    ],
)
def test_bad_labels_name_the_file(tmp_path, event, message):
    path = tmp_path / "bad.jsonl"
    path.write_text(json.dumps({"id": "a", "text": "It fell.", "events": [event]}) + "\n")
    error = run("train", "status", "--train", path, "-o", tmp_path / "model").error
    assert message in error and "bad.jsonl" in error


def test_the_open_anafora_note_is_scored(shipped, data_folder):
    note = read_documents(data_folder / "anafora/ctakes-demo.tar.xz")
    scores = shipped.evaluate(note)["overall"]
    assert [scores[s]["support"] for s in ("BEFORE", "OVERLAP", "AFTER")] == [59, 73, 13]


def test_a_rhythm_counts_statuses_by_position_and_the_plot_draws_their_shares():
    corpus = by_position(2) + by_position(1, order=["AFTER", "OVERLAP", "AFTER"])
    rhythm = Rhythm.of(corpus, bins=3)
    assert rhythm.counts.tolist() == [[8, 0, 4], [0, 12, 0], [0, 0, 12]]
    (axes,) = plot_rhythms({"$5 or $^": rhythm}).axes
    heights = [[bar.get_height() for bar in bars] for bars in axes.containers]
    assert heights == [pytest.approx(row) for row in ([2 / 3, 0, 0], [0, 1, 0], [1 / 3, 0, 1])]
    with pytest.raises(InputError, match="no event has a status"):
        Rhythm.of(replace(corpus[0], events=[]))


def test_each_domain_has_the_thesis_s_bins():
    rhythms = Rhythm.by_domain(by_tense(2) + by_tense(2, domain="forum"))
    assert {name: len(r.counts) for name, r in rhythms.items()} == {"news": 15, "forum": 30}


def test_rhythms_are_plotted_from_labels_or_from_raw_text(news, tmp_path):
    words = ("experiment", "rhythm", "-o")
    assert run(*words, tmp_path / "a.png", news, "--id", "news-0-1").code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "raw.txt").write_text("The mill closed in May. It will open again next year.")
    assert run(*words, tmp_path / "b.svg", tmp_path / "raw.txt").code == 0
    assert "raw.txt (predicted)" in (tmp_path / "b.svg").read_text()
    assert "must end in .png" in run(*words, tmp_path / "c.doc", news).error
    assert "no document has the id" in run(*words, tmp_path / "c.png", news, "--id", "x").error
