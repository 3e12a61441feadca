import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast._io.terminal import format_table, terminal_safe
from temporal_fast.formats import ResultWriter

from .helpers import read, texts


def written(rows, format, **options):
    stream = io.StringIO(newline="")
    with ResultWriter(stream, format, **options) as writer:
        for row in rows:
            writer.write(row)
    return stream.getvalue()


@given(st.lists(texts(), min_size=2, max_size=4), st.sampled_from(["csv", "jsonl"]))
def test_round_trip_when_appended_in_two_runs(tmp_path, texts, format):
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
        "----  -----  ----",
        "東京      5",
        "a     0.250  x",
    ]


def test_a_long_table_is_streamed():
    stream = io.StringIO()
    writer = ResultWriter(stream)
    for number in range(200):
        writer.write({"n": number})
    assert stream.getvalue().split() == ["n", "--", *map(str, range(200))]
