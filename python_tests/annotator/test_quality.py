"""The shipped annotator within a point of its card's scores, on the outside corpora."""

import pytest

from temporal_fast.annotator import evaluate_annotator
from temporal_fast.formats import read_documents


def near(score):
    return pytest.approx(score, abs=0.005)


def test_tags_and_heads_on_ewt(annotator, data_folder):
    scores = evaluate_annotator(
        annotator, read_documents(data_folder / "ud/en_ewt-ud-test.conllu.xz")
    )
    assert scores["tags"]["f1"] == near(0.942) and scores["heads"]["f1"] == near(0.864)
    assert scores["tokens"]["f1"] == near(0.987) and scores["sentences"]["f1"] == near(0.885)


def test_events_and_times_on_timebank(annotator, data_folder):
    documents = list(read_documents(data_folder / "timeml/tbaq.tar.xz/TimeBank"))
    for document in documents:
        document.links = None
    scores = evaluate_annotator(annotator, documents)
    assert scores["events"]["f1"] == near(0.796) and scores["times"]["f1"] == near(0.907)


def test_links_on_tdg(annotator, data_folder):
    scores = evaluate_annotator(
        annotator, read_documents(data_folder / "timeml/tdg-wikinews.tar.xz/test.txt")
    )
    measures = ("links", "links, gold mentions", "link labels, gold pairs")
    assert [scores[name]["f1"] for name in measures] == near([0.386, 0.569, 0.764])
