"""Each case marks its expressions as [words|value], or [words|value|type] if not a DATE."""

import datetime
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.times import find_times, resolve

WEDNESDAY = "2013-03-20"
MARK = re.compile(r"\[([^|]+)\|([^|\]]*)(?:\|(\w+))?\]")


def check(marked, written):
    text = MARK.sub(r"\1", marked)
    expected = [(m[1], m[2] or None, m[3] or "DATE") for m in MARK.finditer(marked)]
    found = find_times(text, written)
    assert [(time.text, time.value, time.type) for time in found] == expected
    assert all(text[time.start : time.end] == time.text for time in found)


@pytest.mark.parametrize(
    "marked",
    [
        "On [2 May 2008|2008-05-02], [Sept. 4th, 1999|1999-09-04] and [2001-02-03|2001-02-03].",
        "It fell on [the twenty-first of June, 1931|1931-06-21] and on [25/04/2008|2008-04-25].",
        "It fell on [2\xa0May\n2008|2008-05-02], in [1914|1914]–[18|1918] and in [44 BC|BC0044].",
        "It stood from [May|1944-05] to [July 1944|1944-07].",
        "It stood on [3|1950-05-03]-[5 May 1950|1950-05-05].",
        "In [the late 1980s|198] and [the 19th century|18] it was [03/04/2008|2008].",
        "Sales rose in [the first quarter of 2009|2009-Q1] and [the summer of 2010|2010-SU].",
        "In [2010|2010] people left, and its [1989|1989] earnings fell.",
        "It was shut on [Good Friday 2016|2016-03-25].",
        "It was shut at [9 p.m. on 2 May 2008|2008-05-02T21:00|TIME].",
        "It took [three weeks|P3W|DURATION] or [half an hour|PT30M|DURATION].",
        "It took [several years|PXY|DURATION].",
        "In [the past two decades|P20Y|DURATION] it ran a [five-year|P5Y|DURATION] plan.",
        "It lasted [two and a half hours|PT2H30M|DURATION].",
        "It opens [daily|P1D|SET], [every two weeks|P2W|SET] or on [Mondays|XXXX-WXX-1|SET].",
        "It is shut [now|PRESENT_REF], as in [the past|PAST_REF] and [the future|FUTURE_REF].",
        "It began on [6 June 1944|1944-06-06] and ended [the next day|1944-06-07].",
        "They landed on [6 June 1944|1944-06-06]. On [25 August|1944-08-25] the city fell.",
        "It was dug in [March 1990|1990-03]. On [19 December|1990-12-19] it opened.",
        "It was built in [1908|1908], and [ten years later|1918] it fell.",
        "There is no [30 February 2008|], and it died out [65 million years ago|].",
    ],
)
@pytest.mark.parametrize("written", [None, 2013, WEDNESDAY])
def test_what_needs_no_date_of_writing(marked, written):
    check(marked, written)


@pytest.mark.parametrize(
    "marked",
    [
        "[Yesterday|2013-03-19], [last night|2013-03-19TNI|TIME].",
        "It opens [tomorrow morning|2013-03-21TMO|TIME].",
        "[Last week|2013-W11], [next month|2013-04] or at [the end of this year|2013].",
        "[Three days ago|2013-03-17], [two months ago|2013-01] or [a decade ago|2003].",
        "It shut on [Monday|2013-03-18] and will open on [Monday|2013-03-25].",
        "It shut [half a century ago|1963], or [a quarter of a century ago|1988].",
        "It shut in [June|2012-06]. It will open in [February|2014-02].",
        "She said on [Wednesday|2013-03-20] that the vote was postponed until [Friday|2013-03-22].",
        "It has been shut since [5 May|2012-05-05].",
        "It shut [last March|2012-03], and opens [next autumn|2013-FA].",
        "It shut in [May last year|2012-05], and opens on [Friday next week|2013-03-29].",
        "It opens at [10:30 a.m. Friday|2013-03-22T10:30|TIME].",
        "It opens on [Saturday at noon|2013-03-23T12:00|TIME].",
        "It opens in [two weeks|2013-W14], for the first time in [ten years|P10Y|DURATION].",
        "Profit rose in [the fourth quarter|2012-Q4] from [a year earlier|2011-Q4].",
        "It sailed at [9 a.m. on Monday, 18 March|2013-03-18T09:00|TIME].",
        "It sails on [Friday 22 March at noon|2013-03-22T12:00|TIME].",
        "it sailed on [monday, march 4|2013-03-04].",
        "It sails [a week on Friday|2013-03-29], or [two weeks from today|2013-04-03].",
        "It sails [once a week|P1W|SET] from [Friday|2013-03-22].",
        "It will open on [Monday 20 January|2014-01-20].",
        "It shut on [Friday, 14 March|], or at [9 a.m. on 30 February||TIME].",
        "It shut on [Monday|2013-03-18] and will open at [noon||TIME].",
        "It will open on [Friday|2013-03-22]. The owner resigned at [noon||TIME].",
        "Sales rose from [1995|1995] to [2000|2000].",
        "The doors shut at [3:30||TIME], and [two hours later|] they opened.",
    ],
)
def test_what_counts_from_the_day_of_writing(marked):
    check(marked, WEDNESDAY)


def test_a_coarser_date_of_writing_leaves_more_unknown():
    marked = "It shut [yesterday|{}], in [January|{}], and [last year|{}]."
    check(marked.format("", "2013-01", "2012"), "2013-03")
    check(marked.format("", "", ""), None)
    check("It shut on [Monday|], in [June|], [last month|] and [last year|2012].", 2013)


@pytest.mark.parametrize(
    "text",
    [
        "Some 1800 soldiers came, and shares closed at 2004.",
        "The index fell to 1999 points, or $2010, on a load of 1950 kg.",
        "Write to 1901 Harbour Road, Suite 2020, or ring 555-1987 or 020 7946 2001.",
        "The number of staff rose from 1800 to 2000.",
        "The 30-year bond fell, said a 40-year-old trader whose son is 12 years old.",
        "May I march with April Jones, who is in her 80s?",
        "USA Today and the Sunday Times wrote of the fall of the city.",
        "A second attempt got three quarters of the vote, as in John 3:16.",
        "See https://example.org/2008/05/02/wall for version 1.2.2010.3.",
    ],
)
def test_look_alikes_are_not_times(text):
    assert find_times(text, WEDNESDAY) == []


def test_the_status_of_its_event_decides_a_bare_weekday():
    def value(status):
        return find_times("The vote: Friday.", WEDNESDAY, status_at=lambda *_: status)[0].value

    assert (value("BEFORE"), value("AFTER")) == ("2013-03-15", "2013-03-22")
    assert resolve("May", WEDNESDAY, status="BEFORE") == "2012-05"
    assert resolve("a wall") is None


@pytest.mark.parametrize(
    "written",
    [
        *(datetime.date(2013, 3, 20), datetime.datetime(2013, 3, 20, 23), "2013-03-20T09:00Z"),
        *("20 March 2013", "20/03/2013", "2013/3/20", 20130320),
    ],
)
def test_spellings_of_the_date_of_writing(written):
    assert resolve("tomorrow", written) == "2013-03-21"


@pytest.mark.parametrize("written", ["soon", "", "2013-02-30", "March", 13, True, 2013.5, [2013]])
def test_a_date_of_writing_that_is_no_date(written):
    with pytest.raises(InputError, match="is not a date"):
        find_times("today", written)


WORDS = "the last next 0 31 9999 1999 1000000 May Friday years ago week of at pm quarter - / ,"


@given(st.lists(st.sampled_from([*WORDS.split(), "half", "every", "century", "'05"]), max_size=8))
def test_any_words_give_ordered_spans(words):
    found = find_times(" ".join(words), WEDNESDAY)
    edges = [edge for time in found for edge in (time.start, time.end)]
    assert edges == sorted(edges)
