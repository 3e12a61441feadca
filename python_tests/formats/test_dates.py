import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.formats import parse_year

SPELLINGS = [
    *("%Y", "%Y.0", "c. %Y", "circa %Y", "ca.%Y", "[%Y?]", "Spring %Y", "%Y-%m", "%Y-%m-%d"),
    *("%Y%m%d", "%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S.%fZ", "%Y/%m/%d", "%d/%m/%Y"),
    *("%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%d-%m-%Y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%b. %Y"),
    *("%a, %d %b %Y %H:%M:%S -0500", "%A %d\xa0%B %Y", "%a %b %d %H:%M:%S EST %Y", "%m/%Y"),
    *("%d-%m-%Y %H:%M", "%Y-%m-%d %H:%M UTC"),
]


@given(st.datetimes(datetime.datetime(1000, 1, 1), datetime.datetime(2100, 1, 1)))
def test_usual_spellings(moment):
    for spelling in SPELLINGS:
        assert parse_year(moment.strftime(spelling)) == moment.year


@pytest.mark.parametrize(
    "value",
    [
        *(2008, 2008.0, np.int16(2008), np.float32(2008), "2,008", "2008-00-00", "2008-XX-XX"),
        *(pd.Timestamp("2008-03-04"), np.datetime64("2008-03-04"), "3rd of May, 2008"),
        *("3-5 May 2008", "Sept. 4, 2008", "c. March 2008", "2008 May 3-5", "2008 (approx.)"),
        *("2008 ca.", "Christmas 2008"),
    ],
)
def test_other_values(value):
    assert parse_year(value) == 2008


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        " ",
        "n.d.",
        "Undated",
        "Not dated",
        "#N/A",
        np.nan,
        pd.NA,
        pd.NaT,
        np.datetime64("NaT"),
    ],
)
def test_undated(value):
    assert parse_year(value) is None


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        *((value, "several years") for value in ("1914-18", "1914–1918", "2008/09", "1920s")),
        *((value, "several years") for value in ("before 1900", "19th century", "1923-", "1741/2")),
        ("May 1914-15", "several years"),
        *((value, "no four-digit year") for value in ("03/04/08", "May 3", 39511, 1201012800000)),
        *((value, "cannot read") for value in ("Box 1987", "2008-13-45", 2008.5, "1" * 5000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unclear_dates_get_a_message(value, cause):
    with pytest.raises(InputError, match=cause):
        parse_year(value)
