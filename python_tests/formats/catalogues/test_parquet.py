import datetime
import gzip
import io
import os
import subprocess
import sys

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import as_documents

from ..helpers import facts, read, rows, save


@given(rows, st.booleans())
def test_parquet(tmp_path, rows, compressed):
    content = pd.DataFrame(rows).to_parquet()
    path = tmp_path / ("a.parquet.gz" if compressed else "a.parquet")
    assert facts(read(path, gzip.compress(content) if compressed else content)) == rows


def test_parquet_types_pass_through_as_plain_values(tmp_path):
    frame = pd.DataFrame({"text": ["a", "b"], "date": pd.to_datetime(["1999-02-03", None])})
    first, second = read(tmp_path / "a.parquet", frame.to_parquet(), keep_columns=["date"])
    assert (first.year, first.metadata) == (1999, {"date": "1999-02-03T00:00:00"})
    assert (second.year, second.metadata) == (None, {"date": None})


def parquet(dates, **options):
    content = io.BytesIO()
    table = pyarrow.table({"text": ["a"] * len(dates), "date": dates})
    pyarrow.parquet.write_table(table, content, **options)
    return content.getvalue()


def test_nanoseconds_need_no_pandas(tmp_path):
    moments = pyarrow.array([1_304_416_800_123_456_789, None, -1], pyarrow.timestamp("ns", "UTC"))
    path = save(tmp_path / "a.parquet", parquet(moments))
    code = (
        "import sys; from temporal_fast.formats import read_documents;"
        "print([d.date for d in read_documents(sys.argv[1])])"
    )
    save(tmp_path / "pandas.py", "raise ImportError")
    search_path = f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
    environment = {**os.environ, "PYTHONPATH": search_path}
    output = subprocess.check_output([sys.executable, "-c", code, path], env=environment, text=True)
    assert output.strip() == "['2011-05-03', None, '1969-12-31']"


def test_an_old_date_in_sparks_timestamps(tmp_path):
    content = parquet([datetime.datetime(1605, 11, 5)], use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "a.parquet", content)[0].date == "1605-11-05"


@pytest.mark.parametrize(
    "dates",
    [
        pyarrow.array([0, 2**48, 0], pyarrow.timestamp("ms")),
        pyarrow.array([0, 4_000_000, 0], pyarrow.date32()),
    ],
    ids=["timestamp", "date"],
)
def test_a_date_past_the_year_9999_is_one_bad_row(tmp_path, dates):
    with pytest.warns(TemporalFastWarning, match=r"a\.parquet:2: the date in 'date' is outside"):
        documents = read(tmp_path / "a.parquet", parquet(dates), on_error="skip")
    assert [d.year for d in documents] == [1970, 1970]


def test_a_damaged_page_gets_one_line(tmp_path):
    content = parquet(["1999"])
    with pytest.raises(InputError, match=r"a\.parquet: ") as caught:
        read(tmp_path / "a.parquet", content[:5] + b"\xff" * 20 + content[25:])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("frequency", "date"), [("D", "1975-06-11"), ("W", "1975-06"), ("M", "1975-06"), ("Q", "1975")]
)
def test_a_pandas_period_gives_what_it_fixes(tmp_path, frequency, date):
    frame = pd.DataFrame({"text": ["a", "b"], "date": [pd.Period("1975-06-11", frequency), None]})
    assert [d.date for d in read(tmp_path / "a.parquet", frame.to_parquet())] == [date, None]
    assert [d.date for d in as_documents(frame)] == [date, None]


def test_a_date_in_a_binary_column(tmp_path):
    assert read(tmp_path / "a.parquet", parquet([b"1975-06-11"]))[0].date == "1975-06-11"
