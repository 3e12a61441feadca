"""The shipped daters within a point of their cards' scores, on the outside corpora."""

import pytest

from temporal_fast import AD3
from temporal_fast.dating._check import claims_of, judge
from temporal_fast.formats import read_documents
from temporal_fast.text import Document

NEWS, REUTERS = "dating/news/test.jsonl.xz", "dating/news/reuters-1987-test.jsonl.xz"
DIGESTS, ADDRESSES = "dating/wiki-events/test.jsonl.xz", "dating/sotu/test.jsonl.xz"
WIKINEWS = "timeml/tdg-wikinews.tar.xz"


def near(share):
    return pytest.approx(share, abs=0.007)  # One of Reuters's stories is 0.0062.


@pytest.mark.parametrize(
    ("model", "corpus", "accuracy", "mean_error", "coverage"),
    [
        ("general", REUTERS, 0.259, 6.55, 0.759),
        ("general", WIKINEWS, 0.307, 3.98, 0.865),
        ("general", DIGESTS, 0.736, 0.56, 0.927),
        ("wiki-events", DIGESTS, 0.775, 0.44, 0.930),
        ("wiki-events", WIKINEWS, 0.307, 2.44, 0.860),
        ("sotu", ADDRESSES, 0.512, 4.65, 0.847),
    ],
)
def test_a_card_s_scores(data_folder, model, corpus, accuracy, mean_error, coverage):
    scores = AD3.from_pretrained(model, device="cpu").evaluate(data_folder / corpus)
    if corpus == ADDRESSES:
        assert scores["decade_accuracy"] == near(0.702)
    if corpus == WIKINEWS:
        assert scores["documents"] == 500
        scores = scores["years_alike"]
    assert (scores["accuracy"], scores["coverage"]) == near((accuracy, coverage))
    assert scores["mean_error"] == pytest.approx(mean_error, rel=0.03)


def test_the_default_dater_and_its_networks_on_real_news(data_folder):
    scores = AD3.from_pretrained(device="cpu").evaluate(data_folder / NEWS, ablation=True)
    assert (scores["accuracy"], scores["coverage"]) == near((0.479, 0.883))
    assert (scores["mean_error"], scores["mean_width"]) == pytest.approx((1.99, 6.4), rel=0.03)
    parts = ("networks", "era", "profiles", "offsets")
    rows = [scores["ablation"][f"without {part}"] for part in parts]
    assert [row["accuracy"] for row in rows] == near([0.421, 0.475, 0.462, 0.445])


@pytest.mark.parametrize(
    ("genre", "mean_error", "coverage"),
    [
        ("letters", 17.6, 0.845),
        ("testimony", 19.6, 0.855),
        ("newspapers", 12.7, 0.855),
        ("memoirs", 18.7, 0.750),
        ("oral-arguments", 11.9, 0.840),
        ("captions", 12.1, 0.815),
    ],
)
def test_the_default_dater_on_a_genre_that_no_member_saw(data_folder, genre, mean_error, coverage):
    corpus = data_folder / f"dating/genres/{genre}-test.jsonl.xz"
    scores = AD3.from_pretrained(device="cpu").evaluate(corpus)
    assert scores["mean_error"] == pytest.approx(mean_error, rel=0.03)
    assert scores["coverage"] == pytest.approx(coverage, abs=0.011)  # two passages


def test_claims_about_real_news(data_folder):
    documents = list(read_documents(data_folder / NEWS))
    texts = [Document(document.text) for document in documents]
    readings = list(AD3.from_pretrained(device="cpu")._readings(texts, None, None, False))
    for shift, rejected in [(0, 0.027), (-5, 0.702)]:
        claims = claims_of(texts, [document.year + shift for document in documents])
        checks = list(map(judge, readings, claims))
        assert sum(not check.plausible for check in checks) / len(checks) == near(rejected)
