"""The shipped annotators within half a point of their cards' scores, on the outside corpora."""

import pytest

from temporal_fast.annotator import Annotator, evaluate_annotator
from temporal_fast.formats import read_documents


def assert_f1(name, documents, measures, expected):
    scores = evaluate_annotator(Annotator.from_pretrained(name, device="cpu"), documents)
    assert [scores[measure]["f1"] for measure in measures] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("annotator", [0.987, 0.885, 0.942, 0.864]), ("annotator-2", [0.987, 0.893, 0.941, 0.872])],
)
def test_tags_and_heads_on_ewt(data_folder, name, expected):
    documents = read_documents(data_folder / "ud/en_ewt-ud-test.conllu.xz")
    assert_f1(name, documents, ("tokens", "sentences", "tags", "heads"), expected)


@pytest.mark.parametrize(
    ("name", "expected"), [("annotator", [0.796, 0.907]), ("annotator-2", [0.812, 0.919])]
)
def test_events_and_times_on_timebank(data_folder, name, expected):
    documents = list(read_documents(data_folder / "timeml/tbaq.tar.xz/TimeBank"))
    for document in documents:
        document.links = None
    assert_f1(name, documents, ("events", "times"), expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("annotator", [0.386, 0.569, 0.764]), ("annotator-2", [0.408, 0.592, 0.787])],
)
def test_links_on_tdg(data_folder, name, expected):
    documents = read_documents(data_folder / "timeml/tdg-wikinews.tar.xz/test.txt")
    measures = ("links", "links, gold mentions", "link labels, gold pairs")
    assert_f1(name, documents, measures, expected)
