"""Text from outside a model's years gets a wide or open range."""

import numpy as np
import pytest

from temporal_fast import AD3

from .corpus import EXAMPLES, news, train

YEARS = range(1980, 1996)


def text_of(year, rng):
    """Its subjects are those of the years around it."""
    return " ".join(news(year + step, rng) for step in (-1, 0, 0, 1))


@pytest.fixture(scope="module")
def dater():
    rng = np.random.default_rng(0)
    return train([{"text": text_of(y, rng), "year": y} for y in YEARS for _ in range(8)])


@pytest.mark.parametrize("year", [1900, 1978, 1979, 1996, 1997, 2020])
def test_the_range_holds_a_year_that_the_model_lacks(year, dater):
    first, last = dater.predict(text_of(year, np.random.default_rng(1))).interval
    assert first <= year <= last


def test_a_year_that_it_knows_keeps_a_narrow_range(dater):
    first, last = dater.predict(text_of(1987, np.random.default_rng(1))).interval
    assert 1986 <= first <= 1987 <= last <= 1988


def test_a_later_year_that_the_text_looks_back_on_opens_the_range(dater):
    text = text_of(1987, np.random.default_rng(1)) + " The bridge collapsed in 2004."
    assert dater.predict(text).interval[1] == 2199


def test_an_open_end_stops_at_the_user_s_bound(dater):
    text = text_of(1996, np.random.default_rng(1))
    assert dater.predict(text, not_after=2005).interval[1] == 2005
    assert dater.predict(text, not_after=1995).interval[1] == 1995


def test_a_dater_of_recent_news_is_not_sure_of_an_old_letter():
    letter = (EXAMPLES / "letter-1850.txt").read_text(encoding="utf-8")
    prediction = AD3.from_pretrained("wiki-events").predict(letter, ignore_stated=True)
    assert prediction.interval[0] <= 1850
