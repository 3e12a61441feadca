"""The default dater, on texts written for these tests."""

import json
import textwrap
import warnings

import numpy as np
import pytest
import torch

from temporal_fast import AD3, Document, TemporalFastWarning
from temporal_fast._models.location import SHIPPED
from temporal_fast.dating._members.lexical import term_weights
from temporal_fast.text._terms import code_of

from .corpus import EXAMPLES, chances

ARTICLE = (EXAMPLES / "article.txt").read_text(encoding="utf-8")
OLD_REPORT = (
    "The steamer Persia, from Liverpool on the 4th inst., arrived at this port yesterday morning, "
    "bringing three days later intelligence. Cotton was dull and breadstuffs firm. A dreadful "
    "accident occurred on the railroad near Trenton on Tuesday last, by which the locomotive and "
    "two cars were precipitated down an embankment, and several persons were severely injured. "
    "The rebel army is reported to be falling back upon Richmond, and Gen. Grant is in pursuit."
)
UNLIKE_ANY_SOURCE = {
    "recipe": "Heat the oven. Whisk the eggs with the sugar until pale, then fold in the flour and "
    "melted butter. Pour the batter into a greased tin and bake until a skewer comes out clean.",
    "fiction": "She opened the door and looked at him. He did not move. The rain had soaked "
    "through his coat, and she thought of her mother, who would never have let him in.",
    "parish": "The sewing circle met at the chapel on Saturday afternoon. There was a good "
    "attendance, and a collection was taken for the poor. Many came by horse and cart, and a "
    "letter from the vicar was read.",
}


@pytest.fixture(scope="module")
def general():
    return AD3.from_pretrained(device="cpu")


def test_it_has_single_years_from_1946(general):
    assert general.year_range == (1790, 2026) and not general.year_gaps
    assert general.year_bins[15:] == [(1940, 1945), *((year, year) for year in range(1946, 2027))]


def test_all_the_shipped_models_together_fit_in_52_megabytes():
    assert sum(file.stat().st_size for file in SHIPPED.glob("*/*")) < 52e6


@pytest.mark.parametrize(
    ("name", "year"),
    [("article", 2010), ("articles/hurricane", 2005), ("articles/canal", 2021)],
)
def test_it_dates_the_examples(general, name, year):
    with warnings.catch_warnings():
        warnings.simplefilter("error", TemporalFastWarning)  # It fits a shipped annotator.
        prediction = general.predict((EXAMPLES / f"{name}.txt").read_text(encoding="utf-8"))
    assert (prediction.text_year, prediction.flags) == (year, [])
    assert json.loads(json.dumps(prediction.to_dict()))["model_range"] == [1790, 2026]


def test_an_old_report_lands_in_its_century(general):
    assert 1800 <= general.predict(OLD_REPORT).year < 1900


@pytest.mark.parametrize("kind", UNLIKE_ANY_SOURCE)
def test_text_unlike_any_source_gets_a_wide_range(general, kind):
    first, last = general.predict(UNLIKE_ANY_SOURCE[kind]).interval
    assert last - first >= 50


def test_prose_that_may_be_of_any_modern_year_is_flagged(general):
    text = (
        "The committee met on Tuesday to discuss the report. Members asked several questions "
        "about the program and its cost, and the staff agreed to provide more information "
        "before the next meeting."
    )
    assert general.predict(text).flags == ["little_evidence"]


def test_prose_that_may_be_of_any_time_rejects_no_early_year(general):
    letter = (EXAMPLES / "letter-1850.txt").read_text(encoding="utf-8")
    assert general.check(letter, 1850).plausible and not general.check(ARTICLE, 1850).plausible
    headed = general.predict(f"Leeds, 3 February 1850\n\n{letter}")
    assert headed.date == "1850-02-03" and "stated_conflict" not in headed.flags


@pytest.mark.slow
def test_fine_tuning_does_not_give_ordinary_words_to_the_new_years(general, monkeypatch):
    # Without the rehearsal of 97 classes, the linear model is fitted in a moment.
    monkeypatch.setattr(term_weights, "_REHEARSED_PER_CLASS", 1)
    sentences = [*OLD_REPORT.split(". "), *UNLIKE_ANY_SOURCE.values()]
    added = [Document(f"{sentence} So says Quibbleton.", year=2027) for sentence in sentences]
    tuned = general.fine_tune(added, progress=False)
    keys = [dater.members.by_name["lexical"].table.keys for dater in (tuned, general)]
    assert np.setdiff1d(*keys).tolist() == [code_of("Quibbleton")]
    assert tuned.year_range == (1790, 2027) and tuned.predict(ARTICLE).year == 2010


@pytest.mark.parametrize(("word", "year"), [("COVID", 2020), ("ChatGPT", 2023)])
def test_it_knows_the_first_use_of_a_new_word(general, word, year):
    (newest, *_) = general.newest_terms(f"The school wrote to parents about {word} on Monday.")
    assert (newest.text, newest.year) == (word, year)


def test_typography_and_neighbours_change_nothing(general):
    wrapped = "\r\n\r\n".join(
        "\r\n".join(textwrap.wrap(part, 60, break_on_hyphens=False))
        for part in ARTICLE.split("\n\n")
    )
    curly = ARTICLE.replace("'", "’").replace("of 2009", "of\u00a02009")
    alone = chances([general.predict(ARTICLE)])[0]
    together = chances(general.predict([wrapped, "", OLD_REPORT, "?!", curly]))
    np.testing.assert_allclose(together[[0, -1]], [alone, alone], atol=1e-5)


def test_the_caller_s_torch_settings_change_nothing(general):
    expected = chances(general.predict([ARTICLE, OLD_REPORT]))
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            found = chances(AD3.from_pretrained(device="cpu").predict([ARTICLE, OLD_REPORT]))
    finally:
        torch.set_default_dtype(torch.float32)
    assert np.array_equal(found, expected)
