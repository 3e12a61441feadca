"""The shipped annotator against its targets, on the outside corpora."""

from temporal_fast.annotator import evaluate_annotator
from temporal_fast.formats import read_documents


def test_tags_and_heads_on_ewt(annotator, data_folder):
    scores = evaluate_annotator(
        annotator, read_documents(data_folder / "ud/en_ewt-ud-test.conllu.xz")
    )
    assert scores["tags"]["f1"] >= 0.93 and scores["heads"]["f1"] >= 0.82


def test_events_and_times_on_timebank(annotator, data_folder):
    documents = list(read_documents(data_folder / "timeml/tbaq.tar.xz/TimeBank"))
    for document in documents:
        document.links = None
    scores = evaluate_annotator(annotator, documents)
    assert scores["events"]["f1"] >= 0.72 and scores["times"]["f1"] >= 0.82
