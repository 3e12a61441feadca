import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.times._numbers import parse_number
from temporal_fast.times._periods import MONTHS_IN, Period

DAYS = st.dates(datetime.date(1000, 1, 1), datetime.date(2199, 12, 31))


@given(st.sampled_from([*MONTHS_IN, "week", "day"]), DAYS)
def test_periods_tile_the_calendar_and_survive_their_values(unit, day):
    period = Period.containing(unit, day)
    assert period.first <= day <= period.last
    assert (period.shifted(1).first - period.last).days == 1
    assert Period.parse(period.value) == period


def test_a_week_has_the_year_of_its_thursday():
    assert Period.containing("week", datetime.date(2021, 1, 1)).value == "2020-W53"


@pytest.mark.parametrize("value", [None, "P3Y", "PRESENT_REF", "2013-13", "XXXX-WXX-1"])
def test_values_with_no_place(value):
    assert Period.parse(value) is None


def test_numbers():
    texts = ["a", "25th", "Twenty-first", "1,000", "a hundred and ten", "two dozen", "few"]
    assert [parse_number(text) for text in texts] == [1, 25, 21, 1000, 110, 24, None]
