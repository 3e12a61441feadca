import datetime
import re

import pytest

from temporal_fast.text import _calendar as calendar


def test_the_year_pattern_covers_the_range_exactly():
    years = [year for year in range(10_000) if re.fullmatch(calendar.YEAR, str(year))]
    assert years == list(range(calendar.FIRST_YEAR, calendar.LAST_YEAR + 1))


@pytest.mark.parametrize("name, number", [("May", 5), ("SEPT", 9), ("sep", 9), ("December", 12)])
def test_months(name, number):
    assert re.fullmatch(calendar.MONTH, name, re.IGNORECASE)
    assert calendar.month_number(name) == number


def test_weekdays_count_as_datetime_does():
    assert calendar.weekday_number("Thurs") == datetime.date(2024, 2, 29).weekday()
    assert calendar.weekday_number("FRİDAY") == 4


def test_a_longer_word_is_no_month():
    assert not re.match(calendar.MONTH, "Marching")


def test_days():
    assert [calendar.day_number(day) for day in ("03", "2d", "21ST")] == [3, 2, 21]
