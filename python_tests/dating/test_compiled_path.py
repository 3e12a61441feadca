"""The default dater as a whole: which code runs, and what odd text and batches do to it."""

import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from temporal_fast import AD3, use_backend
from temporal_fast.formats import read_documents

from ..text.compiled import TextOpLog, texts_of
from .corpus import EXAMPLES

TEXTS = [document.text for document in read_documents(EXAMPLES / "articles")]
ODD_TEXTS = texts_of(
    *("\0", "\ud800", "\udfff", "\u0301", "\ufeff", " ", "\r", "\n\n", ". ", "İ", "ﬁ", "２００８"),
    *("the ", "COVID", "1999", " 3 March ", "Monday, ", " years ago", "0", "-", "/"),
)


@pytest.fixture(scope="module")
def general():
    return AD3.from_pretrained(device="cpu", precision="float32")


def assert_alike(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=tolerance)


def test_the_compiled_ops_run_and_give_the_references_answers(general):
    with use_backend("native"), TextOpLog() as log:
        found = general.predict(TEXTS)
    assert {"split_words", "count_terms", "lexical_scores", "profile_sums"} <= log.names
    with use_backend("reference"), TextOpLog() as log:
        assert_alike(found, general.predict(TEXTS), 1e-4)
    assert not log.names


def test_a_result_depends_on_neither_its_batch_nor_the_threads(general):
    alone, threads = [general.predict(text) for text in TEXTS], torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = general.predict(["", *TEXTS * 10, "\0", *TEXTS[::-1]])
    finally:
        torch.set_num_threads(threads)
    assert_alike(together[1 : 1 + len(TEXTS)], alone, 1e-5)
    assert_alike(together[-len(TEXTS) :], alone[::-1], 1e-5)


@settings(max_examples=40, deadline=None)
@given(ODD_TEXTS)
def test_any_string_gets_a_distribution(general, texts):
    for prediction in general.predict(texts):
        assert sum(prediction.probabilities.values()) == pytest.approx(1)


@pytest.mark.slow
def test_a_word_of_50_megabytes_is_too_short_to_date(general):
    assert "too_short" in general.predict("a" * 50_000_000).flags


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ["a", "é", "\u0301\u0316", "1999 ", "1", " ", "\n ", "Monday ", "years ago ", "COVID "]
)
def test_time_is_linear_in_the_length(general, piece):
    def seconds(repeats):
        start = time.process_time()
        general.predict(f"It was {piece * repeats}.")
        return time.process_time() - start

    small = np.median([seconds(4000) for _ in range(3)])
    assert seconds(40_000) < 30 * small
