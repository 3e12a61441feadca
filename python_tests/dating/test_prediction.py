import copy
import json
import textwrap
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import AD3, Document, InputError, TemporalFastWarning
from temporal_fast._models.precision import Precision
from temporal_fast.dating._prediction import Bounds
from temporal_fast.dating._year_classes import YearClasses

from .corpus import EXAMPLES, chances, documents, train

ARTICLE = (EXAMPLES / "article.txt").read_text(encoding="utf-8")
LETTER = (EXAMPLES / "letter-1850.txt").read_text(encoding="utf-8")
ADDRESS_OF_1850 = (
    "The people of California having formed a constitution, I recommend their admission into the "
    "Union. The treaty with Mexico has been faithfully executed, and the boundary between Texas "
    "and the Territory of New Mexico calls for your early attention. A mint at San Francisco is "
    "required by the discovery of gold, and a railroad across the Isthmus of Panama or a canal "
    "through Nicaragua would bind our possessions on the Pacific, with Oregon, to the Atlantic."
)


@pytest.mark.parametrize(
    ("name", "year"),
    [("article", 2010), ("articles/hurricane", 2005), ("articles/canal", 2021)],
)
def test_the_model_of_digests_dates_the_examples(shipped, name, year):
    with warnings.catch_warnings():
        warnings.simplefilter("error", TemporalFastWarning)  # It fits the shipped annotator.
        prediction = shipped.predict((EXAMPLES / f"{name}.txt").read_text(encoding="utf-8"))
    assert (prediction.year, prediction.flags) == (year, [])
    assert list(prediction.probabilities) == list(range(2003, 2026))
    assert sum(prediction.probabilities.values()) == pytest.approx(1)
    assert json.loads(json.dumps(prediction.to_dict()))["model_range"] == [2003, 2025]


def test_the_second_model_spans_two_centuries():
    dater = AD3.from_pretrained("sotu", device="cpu")
    old, new = dater.predict([LETTER, ARTICLE])
    assert dater.year_range == (1790, 2021)
    assert new.year > 2000
    # The model knows no letters, and is far out on this one: what it must do is say so.
    assert "unfamiliar" in old.flags
    assert dater.predict(ADDRESS_OF_1850).year in range(1845, 1860)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("The talks have ended.", "too_short"),
        ("Die Regierung hat am Montag in Berlin ein neues Gesetz beschlossen. " * 4, "not_english"),
        (
            "El gobierno ha aprobado una ley para ayudar a los agricultores. " * 4,
            "not_english",
        ),
        ("政府は月曜日に新しい法律を承認しました。" * 4, "not_english"),
        (LETTER, "unfamiliar"),
        (ARTICLE.replace("2009", "1931"), "years_out_of_range"),
    ],
    ids=["short", "German", "Spanish", "Japanese", "1850", "1931"],
)
def test_doubtful_texts_are_flagged(shipped, text, flag):
    assert flag in shipped.predict(text).flags


def test_a_text_that_says_nothing_gets_a_wide_range(shipped):
    first, last = shipped.predict("The talks have ended.").interval
    assert last - first >= 10


def test_a_result_does_not_depend_on_its_neighbours(shipped):
    texts = [ARTICLE, "", LETTER * 5, "Short.", None, "?!"]
    together = shipped.predict(pandas.Series(texts))
    alone = [shipped.predict([text])[0] for text in texts]
    np.testing.assert_allclose(chances(together), chances(alone), rtol=1e-3)
    assert together[1].flags == ["too_short"] and together[1].confidence == pytest.approx(1 / 23)


def test_typography_changes_nothing(shipped):
    wrapped = "\r\n\r\n".join(
        "\r\n".join(textwrap.wrap(part, 60, break_on_hyphens=False))
        for part in ARTICLE.split("\n\n")
    )
    curly = (
        ARTICLE.replace("'", "’").replace("of 2009", "of\u00a02009").replace("lcano", "l\u00adcano")
    )
    clean, *others = chances(shipped.predict([ARTICLE, wrapped, curly]))
    np.testing.assert_allclose(others, [clean, clean], rtol=1e-3)


def test_only_the_text_reaches_the_model(shipped):
    labelled = Document(ARTICLE, id="2020-01-01", year=2020, metadata={"date": "2020"})
    plain, prediction = shipped.predict([ARTICLE, labelled])
    assert prediction.probabilities == pytest.approx(plain.probabilities, rel=1e-3)
    assert (prediction.id, prediction.metadata) == (labelled.id, labelled.metadata)


def test_a_stream_is_read_only_as_far_as_needed(small):
    texts = iter([ARTICLE] * 1000)
    next(small.predict_stream(texts))
    assert len(list(texts)) > 800


@pytest.mark.parametrize("text", ["", " \n", Document("")])
def test_an_empty_text_is_an_error(shipped, text):
    with pytest.raises(InputError, match="empty"):
        shipped.predict(text)


def test_bounds_condition_the_distribution(shipped):
    free = shipped.predict(ARTICLE).probabilities
    bounded = shipped.predict(ARTICLE, not_before=2012, not_after=2015)
    mass = sum(free[year] for year in range(2012, 2016))
    expected = {year: p / mass * (2012 <= year <= 2015) for year, p in free.items()}
    assert bounded.probabilities == pytest.approx(expected)
    assert 2012 <= bounded.interval[0] <= bounded.year <= bounded.interval[1] <= 2015


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"not_after": 1990}, "range is 2001 to 2003, 2007"),
        ({"not_before": 2004, "not_after": 2006}, "knows no year"),
        ({"not_before": 2003, "not_after": 2002}, "both"),
        ({"not_before": "2003"}, "whole number"),
    ],
)
def test_impossible_bounds_are_refused(small, bounds, message):
    with pytest.raises(InputError, match=message):
        small.predict(ARTICLE, **bounds)


def test_a_bound_inside_a_bin_keeps_its_share():
    bounds = Bounds(YearClasses.from_years([1900, 1919], 10), not_before=1908)
    prediction = bounds.predictions(np.array([0.9, 0.1])[None], [[]], [Document("")])[0]
    assert prediction.probabilities == pytest.approx({1908: 0.18 / 0.28, 1915: 0.1 / 0.28})
    assert prediction.interval == (1908, 1919)


@given(st.lists(st.floats(1e-6, 1), min_size=2, max_size=12))
def test_the_interval_is_the_shortest_with_80_percent(weights):
    years, shares = range(len(weights)), np.array(weights) / sum(weights)
    prediction = Bounds(YearClasses.from_years(years)).predictions(
        shares[None], [[]], [Document("")]
    )[0]
    first, last = prediction.interval
    assert first <= prediction.year <= last and shares[first : last + 1].sum() > 0.8 - 1e-9
    for start in range(max(prediction.year - (last - first) + 1, 0), prediction.year + 1):
        assert shares[start : start + last - first].sum() < 0.8 + 1e-9


def test_a_notebook_shows_the_range_and_escapes_the_id(shipped):
    page = shipped.predict(Document("Too short.", id="<script>"))._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "2025" in page and "too short to tell" in page and page.count("title=") == 23


def test_an_explanation_has_every_part(shipped):
    explanation = shipped.explain(ARTICLE)
    document = explanation.document
    assert explanation.prediction.year == 2010
    assert explanation.word_attention.shape == (len(document.spans),)
    assert explanation.word_attention.sum() == pytest.approx(1, abs=1e-4)
    assert explanation.link_attention.shape == (len(document.links), 2)
    assert all(" ".join(ARTICLE[e.start : e.end].split()) == e.text for e in explanation.evidence)
    assert any("Eyjafjallajökull" in e.text and e.weight > 0 for e in explanation.evidence[:15])
    logs = np.log(list(explanation.members["lexical"].values()))
    total = sum(evidence.weight for evidence in explanation.evidence)
    assert total == pytest.approx(logs[2010 - 2003] - logs.mean(), abs=1e-2)


@pytest.mark.parametrize("change", [{"annotator": "another"}, {"parser": "stanza"}])
def test_another_annotator_or_parser_gets_one_warning(small, change):
    document = replace(small.annotator(ARTICLE), **change)
    with pytest.warns(TemporalFastWarning, match=next(iter(change))) as caught:
        small.predict([document, document])
        small.predict(document)
    assert len(caught) == 1


def test_it_is_a_module_and_freezing_changes_nothing(small):
    before = small([ARTICLE, LETTER])
    assert before.shape == (2, 4) and len(list(small.parameters())) > 10
    frozen = copy.deepcopy(small).freeze()
    torch.testing.assert_close(frozen([ARTICLE, LETTER]), before, rtol=1e-3, atol=1e-6)


def test_training_mode_gives_gradients_and_leaves_predictions_alone(small):
    dater, expected = copy.deepcopy(small), small.predict(ARTICLE)
    assert not dater([ARTICLE]).requires_grad
    dater.train()(documents(1, seed=5))[0, 2].log().backward()
    assert all(network.embeddings.grad.any() for network in dater.members.networks.values())
    assert dater.predict(ARTICLE).probabilities == pytest.approx(expected.probabilities, rel=1e-3)
    assert all(module.training for module in dater.modules())


@contextmanager
def float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting", [float64_default, torch.inference_mode, partial(torch.autocast, "cpu")]
)
def test_the_caller_s_torch_settings_change_nothing(setting, small, tmp_path):
    small.save_pretrained(tmp_path / "model")

    def answers():
        dater = AD3.from_pretrained(tmp_path / "model", device="cpu")
        attention = dater.explain(ARTICLE).word_attention
        return dater.predict(ARTICLE), dater([LETTER]).tolist(), attention.tolist()

    expected = answers()
    with setting():
        assert answers() == expected
        assert train(documents(12), members=None).fingerprint == small.fingerprint


def test_half_precision_prediction_is_close(shipped, monkeypatch):
    expected = shipped.predict(ARTICLE).probabilities
    monkeypatch.setattr(Precision, "on", lambda self, device: "float16")
    found = shipped.predict(ARTICLE).probabilities
    assert found != expected and found == pytest.approx(expected, abs=2e-3)
