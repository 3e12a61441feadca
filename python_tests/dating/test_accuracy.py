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
        ("general", REUTERS, 0.216, 6.70, 0.772),
        ("general", WIKINEWS, 0.322, 2.94, 0.808),
        ("general", DIGESTS, 0.722, 0.64, 0.900),
        ("wiki-events", DIGESTS, 0.774, 0.44, 0.924),
        ("wiki-events", WIKINEWS, 0.306, 2.44, 0.812),
        ("sotu", ADDRESSES, 0.512, 4.65, 0.841),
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
    assert (scores["accuracy"], scores["coverage"]) == near((0.464, 0.831))
    assert (scores["mean_error"], scores["mean_width"]) == pytest.approx((2.02, 5.6), rel=0.03)
    rows = [scores["ablation"][f"without {part}"] for part in ("networks", "ac-gcn", "oe-gcn")]
    assert [row["accuracy"] for row in rows] == near([0.419, 0.452, 0.442])


def test_claims_about_real_news(data_folder):
    """Reading the articles takes a minute, so both claims are judged on one reading."""
    documents = list(read_documents(data_folder / NEWS))
    texts = [Document(document.text) for document in documents]
    readings = list(AD3.from_pretrained(device="cpu")._readings(texts, None, None, False))
    for shift, rejected in [(0, 0.035), (-5, 0.715)]:
        claims = claims_of(texts, [document.year + shift for document in documents])
        checks = list(map(judge, readings, claims))
        assert sum(not check.plausible for check in checks) / len(checks) == near(rejected)
