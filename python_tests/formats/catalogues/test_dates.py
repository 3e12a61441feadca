import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import parse_date, parse_year, read_documents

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
        *((value, "cannot be read") for value in ("Box 1987", "2008-13-45", 2008.5, "1" * 5000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unclear_dates_get_a_message(value, cause):
    with pytest.raises(InputError, match=cause):
        parse_year(value)


PROGRAMS = [
    *("%a, %d %b %Y %H:%M:%S -0700 (PDT)", "%a, %d %b %Y %H:%M:%S +1000 (GMT+10:00)"),
    *("%d %b %Y %H:%M:%S UT", "%a, %d %b %Y %H:%M +0200 (MET DST)", "%a %b %d %H:%M:%S CEST %Y"),
    *("%A, %B %d, %Y %I:%M %p", "%B %d, %Y at %I:%M:%S %p GMT+2", "%H:%M, %d %B %Y"),
    *("%a %b %d %Y %H:%M:%S GMT+1200 (New Zealand Standard Time)", "%a %b %d %Y"),
    "%a %b %d %Y %H:%M:%S GMT+0100 (Mitteleuropäische Normalzeit)",
    "%A, %B %d, %Y at %I:%M:%S\u202f%p Central European Summer Time",
    *("%Y-%m-%dT%H:%M:%S.123Z", "%Y-%m-%dT%H:%M:%S+02:00[Europe/Berlin]", "%Y%m%dT%H%M%SZ"),
    *("%Y:%m:%d %H:%M:%S", "%Y:%m:%d %H:%M:%S.12-11:00", "%Y:%m:%d"),
    *("%Y-%m-%d %H:%M:%S.123456789+00:00", "%Y%m%dT%H%M%S+0200", "%a, %d %b %Y %H.%M.%S +0200"),
    *('%a, %d %b %Y %H:%M:%S "GMT"', "%a, %d %b %Y %H:%M:%S --0700"),
]


@given(st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)))
def test_what_mail_programs_javascript_exif_and_parquet_write(moment):
    for spelling in PROGRAMS:
        assert parse_date(moment.strftime(spelling)) == moment.date().isoformat(), spelling


@pytest.mark.parametrize(
    ("value", "date"),
    [
        *(("Tue, 3 May 94 10:00:00 EST", "1994-05-03"), ("3 Jan 100 10:00 -0500", "2000-01-03")),
        ("Fri, 4 Jun 65 10:00:00 EST", "1965-06-04"),
        ("Tuesday, 03-May-94 10:00:00 GMT", "1994-05-03"),
        *(
            ("03/04/2008", "2008"),
            ("5/5/2008, 9:00:00 AM", "2008-05-05"),
            ("13.04.2008", "2008-04-13"),
        ),
        *(("2008/03/04", "2008-03-04"), ("March 2008", "2008-03"), ("Spring 2008", "2008")),
        *(("3-5 May 2008", "2008-05"), ("2008-02-30", "2008-02"), ("2008-03-XX", "2008-03")),
        *(("0000:00:00 00:00:00", None), ("    :  :     :  :  ", None), ("Invalid Date", None)),
    ],
)
def test_a_date_is_as_exact_as_its_cell(value, date):
    assert parse_date(value) == date


@pytest.mark.parametrize("value", ["0001-01-01", "9999-12-31", 2500])
def test_a_placeholder_is_not_a_year(value):
    with pytest.raises(InputError, match="outside 1000 to 2199"):
        parse_year(value)


def test_a_day_that_its_month_lacks_is_reported_with_its_row(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,date\nOne,2013-02-00\nTwo,2013-02-30\n")
    with pytest.warns(TemporalFastWarning, match=r"does not have: 1 \(.2013-02-30. at .*3\)"):
        assert [one.date for one in read_documents(path, dates="required")] == ["2013-02"] * 2
