import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.formats import read_documents
from temporal_fast.formats._sources import files
from temporal_fast.text import Document

from ..helpers import facts, losses, read, rows, save

JSON_LAYOUTS = [
    lambda rows: "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    json.dumps,
    lambda rows: json.dumps(rows, indent=2),
    lambda rows: json.dumps({"count": len(rows), "results": rows}),
    lambda rows: pd.DataFrame(rows).to_json(),
    lambda rows: json.dumps(pd.DataFrame(rows).to_dict("list")),
]


@given(rows, st.sampled_from(JSON_LAYOUTS), st.sampled_from(["a.json", "a.jsonl"]))
def test_json_layouts(tmp_path, rows, layout, name):
    assert facts(read(tmp_path / name, layout(rows))) == rows


def test_a_long_json_array_is_streamed_with_its_lines(tmp_path):
    items = [json.dumps({"text": f"{n} " + "word " * 100}) for n in range(1000)]
    stream = iter(read_documents(save(tmp_path / "a.json", "[\n" + ",\n".join(items) + ",\n{oops")))
    for number in range(1000):
        document = next(stream)
        assert document.text.startswith(f"{number} ") and document.id.endswith(f":{number + 2}")
    with pytest.raises(InputError, match=r"a\.json:1002: is not valid JSON"):
        next(stream)


def test_a_record_may_hold_lists_of_paragraphs_and_tags(tmp_path):
    (document,) = read(tmp_path / "a.jsonl", '{"text": ["a", "b"], "tags": ["x", "y"]}')
    assert document.text == "a\n\nb"


@pytest.mark.parametrize("indent", [None, 1])
def test_what_python_writes_for_a_missing_number(tmp_path, indent):
    items = [{"text": 'Is "x": NaN, or \ud83d?', "year": float("nan"), "id": 10**30}] * 1500
    documents = read(tmp_path / "a.json", json.dumps(items, indent=indent))
    assert documents == [Document(items[0]["text"], id=str(10**30))] * 1500


def test_items_on_one_line_are_numbered(tmp_path):
    documents = read(tmp_path / "a.json", '[\n{"text": "a"}, {"text":\n"b"},\n"c"\n]')
    assert [d.id.removeprefix(f"{tmp_path}/a.json") for d in documents] == [":2", ":2#2", ":4"]


def test_the_limits_on_a_value(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"a\.json:1: .*too deeply"):
        read(tmp_path / "a.json", "[" * 500_000)
    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 1000)
    assert len(read(tmp_path / "a.json", json.dumps([{"text": "a" * 900}] * 9, indent=0))) == 9
    with pytest.raises(InputError, match="over the limit of 1,000"):
        read(tmp_path / "a.json", json.dumps([{"text": ["a" * 900] * 2}], indent=0))


def test_a_row_that_the_first_column_lacks_is_kept(tmp_path):
    content = json.dumps({"year": {"0": 1999}, "text": {"0": "a", "1": "b"}})
    assert [(d.text, d.year) for d in read(tmp_path / "a.json", content)] == [
        ("a", 1999),
        ("b", None),
    ]


def test_a_wrapper_with_a_text_of_its_own_hides_no_record(tmp_path):
    inner = [{"text": "a"}, {"text": "b"}]
    documents, warning = losses(tmp_path / "a.json", json.dumps({"body": "All", "records": inner}))
    assert [d.text for d in documents] == ["a", "b"] and "texts of wrappers: 1" in warning
    documents, warning = losses(tmp_path / "a.json", json.dumps({"body": "Post", "replies": inner}))
    assert [d.text for d in documents] == ["Post"] and "texts inside a record: 2" in warning
