"""The timeline within half a point of the manual's scores, on the outside corpora."""

import pytest

from temporal_fast import Timeline
from temporal_fast.formats import read_documents


def evaluate(task, corpus, **reading):
    documents = read_documents(corpus, dates="optional", **reading)
    return Timeline.from_pretrained(device="cpu").evaluate(documents, task)


def near(score):
    return pytest.approx(score, abs=0.005)


def test_time_values_on_timebank(data_folder):
    scores = evaluate("times", data_folder / "timeml/tbaq.tar.xz/TimeBank")
    assert [scores[row]["f1"] for row in ("value", "exact span")] == near([0.795, 0.881])


def test_order_on_matres(data_folder):
    links = data_folder / "labels/matres.tar.xz/aquaint.txt"
    scores = evaluate("order", data_folder / "timeml/tbaq.tar.xz/AQUAINT", links=links)
    assert [scores[row]["f1"] for row in ("timeline", "the text's order")] == near([0.697, 0.533])


def test_statuses_and_their_calibration_on_timebank(data_folder):
    scores = evaluate("status", data_folder / "timeml/tbaq.tar.xz/TimeBank")["timeline"]
    assert (scores["macro-f1"], scores["calibration error"]) == near((0.819, 0.040))


def test_dates_of_events_on_tdg(data_folder):
    scores = evaluate("dates", data_folder / "timeml/tdg-wikinews.tar.xz/test.txt")["timeline"]
    assert (scores["precision"], scores["recall"]) == near((0.918, 0.626))
