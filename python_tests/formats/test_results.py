import csv
import io
import json
from typing import ClassVar, NamedTuple

import pyarrow.parquet
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast._io.terminal import Table, format_table, terminal_safe
from temporal_fast.formats import ResultWriter
from temporal_fast.formats._result_list import ResultList

from .helpers import read, texts


def written(rows, format, **options):
    stream = io.StringIO(newline="")
    with ResultWriter(stream, format, **options) as writer:
        for row in rows:
            writer.write(row)
    return stream.getvalue()


@given(st.lists(texts(), min_size=2, max_size=4), st.sampled_from(["csv", "tsv", "jsonl"]))
@example(texts=["A", "A\t0\n0"], format="tsv")
@example(texts=["A", "A\n0\t0"], format="tsv")
def test_round_trip_when_appended_in_two_runs(tmp_path, texts, format):
    # In TSV, a cell with several lines and tabs can also be a run of rows without quoting.
    is_ambiguous = any(text.count("\t") > 1 and len(text.splitlines()) > 1 for text in texts)
    assume(format != "tsv" or not is_ambiguous)
    rows = [{"id": str(n), "text": text, "year": 2000 + n} for n, text in enumerate(texts)]
    content = written(rows[:1], format) + written(rows[1:], format, header=False)
    documents = read(tmp_path / f"a.{format}", content)
    assert [{"id": d.id, "text": d.text, "year": d.year} for d in documents] == rows


@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\u202e\u2028\n")))
def test_json_lines_hold_any_text_on_one_harmless_line(text):
    line = written([{"text": text, "score": float("nan")}], "jsonl")
    assert json.loads(line) == {"text": text, "score": None}
    assert len(line.splitlines()) == 1 and not set(line) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-1+2"])
def test_csv_has_no_formulas(formula):
    content = written([{formula: formula, "id": "-5", "error": -1.5, "range": (1, 2)}], "csv")
    header, row = csv.reader(io.StringIO(content))
    assert (header[0], row) == (f"'{formula}", [f"'{formula}", "-5", "-1.5", "[1, 2]"])


def test_terminal_text_is_escaped():
    assert terminal_safe("é\x1b[2J\n\u202e\udc80") == r"é\x1b[2J\n\u202e\udc80"
    assert "\x1b" not in written([{"\x1b": ["\x1b"]}], "table") + written([{"a": "\x1b"}], "csv")


def test_a_table_aligns_numbers_and_wide_characters():
    assert format_table(
        [["東京", 5, None], ["a", 0.25, "x"]], ["id", "n", "note"]
    ).splitlines() == [
        "id        n  note",
        "----  -----  ------",
        "東京      5",
        "a     0.250  x",
    ]


def test_a_long_table_is_streamed():
    stream = io.StringIO()
    writer = ResultWriter(stream)
    for number in range(200):
        writer.write({"n": number})
    assert stream.getvalue().split() == ["n", "---", *map(str, range(200))]


def test_later_rows_keep_a_tables_columns():
    table = Table(["id", "n"])
    first = table.lines([["a long name", 100000]], heading=True)
    assert first[-1] == "a long name  100000"
    assert table.lines([["007", 5], []], heading=False) == ["007               5", ""]


def parquet(rows, columns=None):
    stream = io.BytesIO()
    with ResultWriter(stream, "parquet", columns) as writer:
        for row in rows:
            writer.write(row)
            writer.flush()
    return pyarrow.parquet.read_table(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_parquet_has_the_given_schema_whatever_the_rows_hold(count):
    rows = [{}, {"id": "=1\udc80", "year": 1999, "p": 1, "ok": True}, {"id": {"a": [1]}, "p": 0.5}]
    table = parquet(rows[:count], {"id": str, "year": int, "p": float, "ok": bool})
    assert list(map(str, table.schema.types)) == ["string", "int64", "double", "bool"]
    expected = [[None] * 4, ["=1\\udc80", 1999, 1.0, True], ['{"a": [1]}', None, 0.5, None]]
    assert [list(row.values()) for row in table.to_pylist()] == expected[:count]


def test_parquet_takes_other_types_from_the_first_rows_and_never_rounds():
    rows = [{"n": 1, "note": None}, {"n": 2, "note": "b"}]
    assert parquet(rows).to_pylist() == rows
    with pytest.raises(InputError, match="the column n holds int64"):
        parquet([*rows, {"n": 1.5}])
    with pytest.raises(InputError, match='"wb"'):
        ResultWriter(io.StringIO(), "parquet")


class Source(NamedTuple):
    document: str | None
    start: int


class Finding(dict):
    to_row = dict.copy


class Findings(ResultList):
    columns: ClassVar = {"id": str, "p": float, "ok": bool, "sources": list[Source]}


def test_arrow_and_parquet_have_one_schema_whatever_the_batch():
    sources = [Source("a\udc80", 1), {"document": None, "start": 2}]
    findings = [Finding(), Finding(id=7, p=1, ok=False, sources=sources), Finding(sources=[])]
    whole = Findings(findings).to_arrow()
    stored = [{"document": "a\\udc80", "start": 1}, {"document": None, "start": 2}]
    assert whole.to_pylist()[1] == {"id": "7", "p": 1.0, "ok": False, "sources": stored}
    batches = [Findings(findings[n : n + 1]).to_arrow() for n in range(4)]
    assert pyarrow.concat_tables(batches).equals(whole)
    assert parquet(findings, Findings.columns).equals(whole)
