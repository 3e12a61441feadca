"""The shipped daters against their targets, on the outside corpora."""

from temporal_fast import AD3


def test_the_default_model_on_digests(shipped, data_folder):
    scores = shipped.evaluate(data_folder / "dating/wiki-events/test.jsonl.xz")
    assert scores["accuracy"] >= 0.76 and scores["mean_error"] <= 0.60
    assert scores["coverage"] >= 0.76


def test_the_default_model_on_articles(shipped, data_folder):
    scores = shipped.evaluate(data_folder / "timeml/tdg-wikinews.tar.xz")
    assert scores["documents"] == 500 and scores["coverage"] >= 0.70
    assert scores["years_alike"]["accuracy"] >= 0.25 and scores["years_alike"]["mean_error"] <= 3.2


def test_the_model_of_two_centuries(data_folder):
    scores = AD3.from_pretrained("sotu").evaluate(data_folder / "dating/sotu/test.jsonl.xz")
    assert scores["decade_accuracy"] >= 0.66 and scores["mean_error"] <= 6.0
