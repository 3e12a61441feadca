import calendar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.dating._members import hashed_text as _hashed_text
from temporal_fast.dating._members import passages as _passages
from temporal_fast.dating._members.calendar.member import CalendarMember, _weekday_fit
from temporal_fast.dating._members.calendar.mentions import FUTURE, PAST, find_mentions
from temporal_fast.dating._members.hashed_text import HashedText, HashedTexts
from temporal_fast.dating._members.lexical import term_table as _term_table
from temporal_fast.dating._members.lexical import term_weights as _term_weights
from temporal_fast.dating._members.lexical.member import LexicalMember
from temporal_fast.dating._members.lexical.scoring import term_scales, term_vector
from temporal_fast.dating._members.packing import pack, pack_signed, unpack, unpack_signed
from temporal_fast.dating._members.passages import PassagesMember
from temporal_fast.dating._members.protocol import MemberTask
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.text import Document
from temporal_fast.text._terms import look_up

from .corpus import YEARS, documents, place

CLASSES = YearClasses.from_years(YEARS)


def trained(member, dated):
    labels = CLASSES.index([document.year for document in dated])
    return member.train(member.name, MemberTask(CLASSES, HashedTexts(dated), labels))


def scores_of(member, text):
    return member.score_texts([HashedText.of(text)])[0]


@given(st.lists(st.integers(0, 2**32 - 1)), st.booleans())
def test_tables_survive_packing(values, ascending):
    values = np.array(sorted(values) if ascending else values, np.int64)
    assert unpack(pack(values, ascending)).tolist() == values.tolist()
    signed = values // 4 - 2**29
    assert unpack_signed(pack_signed(signed)).tolist() == signed.tolist()


def test_a_cut_table_is_refused():
    with pytest.raises(ValueError, match="cut short"):
        unpack(pack(np.arange(1000))[:-20])


@given(st.lists(st.integers(1000, 2100), min_size=1), st.none() | st.integers(1, 30))
def test_every_year_lies_in_its_class(years, width):
    classes = YearClasses.from_years(years, width)
    labels = classes.index(years)
    assert ((classes.firsts[labels] <= years) & (years <= classes.lasts[labels])).all()
    assert set(labels) == set(range(len(classes)))
    assert classes.range == (min(years), max(years))
    assert width or len(classes) <= 64


def test_a_year_in_a_gap_or_outside_gets_the_nearest_class():
    assert CLASSES.index([1990, 2004, 2006, 2030]).tolist() == [0, 2, 3, 3]


def test_years_are_told_from_other_numbers():
    text = "It cost $2001 or 2002%, 3.2003, A2004, 20051 or 2006.5. "
    text += "It opened in 1999. Work will end by 2012."
    assert {(m.year, m.tense) for m in find_mentions(text).years} == {(1999, PAST), (2012, FUTURE)}


@pytest.mark.parametrize(
    "text",
    ["on Tuesday, September 11", "on Tuesday the 11th of September", "Tuesday\nmorning (Sept. 11)"],
)
def test_a_weekday_with_a_date_picks_out_its_years(text):
    scores = scores_of(trained(CalendarMember, documents(1)), text)[:, 0]
    assert (scores > 1).tolist() == [True, False, False, True]  # 2001 and 2007


@given(st.integers(0, 6), st.integers(1, 12), st.integers(0, 39))
def test_a_weekday_fits_the_years_that_the_calendar_gives(weekday, month, day):
    def fits(year):
        is_real = 1 <= day <= calendar.monthrange(year, month)[1]
        return is_real and calendar.weekday(year, month, day) == weekday

    classes = YearClasses.from_years([1793, 1895, 1900, 1999, 2000, 2004], yearly_from=1990)
    spans = zip(classes.firsts, classes.lasts + 1, strict=True)
    shares = [np.mean([*map(fits, range(*span))]) for span in spans]
    assert _weekday_fit(weekday, month, day, classes) == pytest.approx(shares)


def test_the_calendar_learns_how_far_back_a_corpus_looks():
    dated = [Document(f"The accounts for {year - 2} were read.", year=year) for year in YEARS * 20]
    member = trained(CalendarMember, dated)
    assert scores_of(member, "The accounts for 2001 were read.").argmax() == YEARS.index(2003)
    assert not scores_of(member, "No date here, nor on Monday, February 30.").any()


@pytest.mark.parametrize("kind", [LexicalMember, PassagesMember])
def test_a_story_points_to_its_year(kind):
    member = trained(kind, documents(8))
    for label, year in enumerate(YEARS):
        scores = scores_of(member, f"News from {place(year, 1)}.")
        assert scores[:, 0].argmax() == scores.sum(1).argmax() == label


def test_the_linear_model_is_ridge_regression_on_each_class_s_terms():
    dated = documents(5)
    member, labels = trained(LexicalMember, dated), CLASSES.index([d.year for d in dated])
    table, everything = member.table, np.arange(len(member.table.keys))
    counts, levels = table.dense(everything, len(CLASSES), table.counts, member.levels)
    scales = term_scales(table.keys, counts, member._shares, len(dated))
    inputs = np.zeros((len(dated), len(table.keys)))
    for row, document in zip(inputs, dated, strict=True):
        keys, occurrences = HashedText.of(document.text).terms
        columns, _ = look_up(table.keys, keys)
        row[columns] = term_vector(occurrences, scales[columns])
    assert np.array_equal(counts, (inputs > 0).T @ np.eye(4)[labels])
    for label in range(len(CLASSES)):
        own = inputs * (counts[:, label] > 0)
        duals = np.linalg.solve(own @ own.T + 0.3 * np.eye(len(own)), (labels == label) - 0.25)
        assert np.abs(own.T @ duals / member.step - levels[:, label]).max() < 0.51
    assert np.abs(levels).max() > 5


def test_a_corpus_read_in_blocks_from_disk_gives_the_same_model(monkeypatch):
    dated = documents(10)
    whole = trained(LexicalMember, dated)
    monkeypatch.setattr(_term_weights, "_BLOCK_DOCUMENTS", 7)
    monkeypatch.setattr(_term_weights, "CACHED_DOCUMENTS", 0)
    monkeypatch.setattr(_hashed_text, "CACHED_DOCUMENTS", 0)
    in_blocks = trained(LexicalMember, dated)
    assert np.array_equal(whole.table.counts, in_blocks.table.counts)
    assert np.abs(whole.levels - in_blocks.levels).max() <= 1


def test_tables_stop_growing_at_their_limits(monkeypatch):
    monkeypatch.setattr(_term_table, "MAX_TERMS", 20)
    monkeypatch.setattr(_passages, "_MAX_PASSAGES", 10)
    table = trained(LexicalMember, documents(10)).table
    assert len(table.keys) == 20 and HashedText.of("council").words[0] in table.keys
    assert trained(PassagesMember, documents(10)).class_sizes.sum() == 10
