import csv
import datetime
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import as_documents, read_documents
from temporal_fast.text import Document, Event

from .helpers import read, save, texts, words

rows = st.lists(
    st.fixed_dictionaries({"id": words, "date": st.integers(1500, 2100), "text": texts()}),
    min_size=1,
    max_size=5,
)


def facts(documents):
    return [{"id": d.id, "date": d.year, "text": d.text} for d in documents]


@given(
    rows,
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.permutations(["id", "date", "text"]),
    st.sampled_from(["", "sep=;\r\n", "Letters, 1900, by year\r\n\r\n", "Our letters{0}{0}\r\n"]),
    st.sampled_from([str, str.upper, str.title]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_as_people_save_it(tmp_path, rows, delimiter, encoding, order, title, case, quoting):
    out = io.StringIO(newline="")
    out.write(title.format(delimiter))
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting)
    writer.writerow(map(case, order))
    for row in rows:
        writer.writerows([[row[name] for name in order], ["", "", ""], []])
    assert facts(read(tmp_path / "a.CSV", out.getvalue().encode(encoding))) == rows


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


def test_a_long_json_array_is_streamed_with_its_lines(tmp_path):
    items = [json.dumps({"text": f"{n} " + "word " * 100}) for n in range(1000)]
    stream = iter(read_documents(save(tmp_path / "a.json", "[\n" + ",\n".join(items) + ",\n{oops")))
    for number in range(1000):
        document = next(stream)
        assert document.text.startswith(f"{number} ") and document.id.endswith(f":{number + 2}")
    with pytest.raises(InputError, match=r"a\.json:1002: is not valid JSON"):
        next(stream)


def test_ids_are_file_and_line_and_cells_may_be_large(tmp_path):
    large = "word\n" * 40_000
    documents = read(tmp_path / "a.csv", f'Title\n\ntext,n\n"{large}",1\nlast,2\n')
    assert [(d.id, d.text) for d in documents] == [
        (f"{tmp_path}/a.csv:4", large),
        (f"{tmp_path}/a.csv:40005", "last"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,text\n1,a\n2,\n3,c\n"),
        ("a.csv", 'text\na\n""\nc\n'),
        ("a.jsonl", '{"text": "a"}\n{"text": null}\n{"text": "c"}\n'),
        ("a.json", '["a", null, "c"]'),
    ],
)
def test_an_empty_cell_keeps_its_row(tmp_path, name, content):
    with pytest.warns(TemporalFastWarning, match="1 of 3 records have no text"):
        assert [d.text for d in read(tmp_path / name, content)] == ["a", "", "c"]
    with pytest.raises(InputError, match=rf"{name}:[\d#]+: the text is empty"):
        read(tmp_path / name, allow_empty=False)


def test_a_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv:1: .*'kind', 'story'"):
        read(tmp_path / "a.csv", "kind,story\narticle,It rained.\nletter,It snowed.\n")
    assert len(read(tmp_path / "a.csv", "text\nA note\nAn essay, article, or review\n")) == 2


@pytest.mark.parametrize(
    "opening",
    [
        "Transcript\nid;date;text\n",
        "Contents;;\n;;\nid;date;text\n",
        "Letters, full text\nid;date;text\n",
        "File;letters.xlsx\nExported;today\n\nid;date;text\n",
        'id;"Date\nwritten";"Full\ntext"\n',
    ],
)
def test_titles_that_name_a_column_and_headers_that_wrap(tmp_path, opening):
    (document,) = read(tmp_path / "a.csv", f"{opening}7;1999;It rained.\n")
    assert document == Document("It rained.", id="7", year=1999)


def test_a_title_is_not_taken_for_the_only_column(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv:2: .*unclear.*'ref', 'story'"):
        read(tmp_path / "a.csv", "Transcript\nref;story\n7;It rained.\n")


def test_a_table_is_recognised_without_its_suffix(tmp_path):
    content = "Our letters\t\t\r\nID\tDate\tBody\r\n7\t1999\tIt rained.\r\n"
    path = save(tmp_path / "a.txt", content.encode("utf-16"))
    assert read(path) == [Document("It rained.", id="7", year=1999)]
    assert read(path, format="text")[0].text == content
    for prose in ("Article\tPage\nOn rain\t3\n", "Text, date\nand place, too\n", "id,text\nOh.\n"):
        assert read(path, prose)[0].text == prose


def test_a_record_may_hold_lists_of_paragraphs_and_tags(tmp_path):
    (document,) = read(tmp_path / "a.jsonl", '{"text": ["a", "b"], "tags": ["x", "y"]}')
    assert document.text == "a\n\nb"


def test_open_quotes_do_not_have_the_file_read_again_for_each_row(tmp_path):
    path = save(tmp_path / "a.csv", "id,text\n" + f'1","{"word " * 200}\n' * 1000)
    documents = read_documents(path, on_error="skip")
    with pytest.warns(TemporalFastWarning) as caught:
        assert not list(documents)
    assert documents.skipped < 30 and "row after row" in str(caught[-1].message)


def test_a_quoted_cell_of_a_tsv_may_have_indented_lines(tmp_path):
    assert read(tmp_path / "a.tsv", 'id\ttext\n1\t"Sir,\n\tNo."\n')[0].text == "Sir,\n\tNo."


@pytest.mark.parametrize("last", ["Plain", 'A nail of 6"'])
def test_tsv_without_quoting(tmp_path, last):
    lines = ['"Go," she said.', '"Never closed', "Plain", last]
    content = "id\ttext\n" + "".join(f"{n}\t{line}\n" for n, line in enumerate(lines))
    assert [d.text for d in read(tmp_path / "a.tsv", content)] == lines


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,text\n1,a\n2,one, two\n3,c\n", ":3: has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"open\n3,c\n', ":3: a quote"),
        ("a.csv", "id,text\n1,a\n2\n3,c\n", ":3: ends before its text"),
        ("a.csv", "date,text\n2001,a\n03/04/08,b\n,c\n", ":3: the date '03/04/08'"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n{"text": "c"}', ":2: is not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": 5}\n{"text": "c"}', ":2: the text is '5'"),
        ("a.jsonl", '{"text": "a"}\n' + "[" * 99_999 + '\n{"text": "c"}', ":2: .*too deeply"),
        ("a.json", '[{"text": "a"},\n7,\n{"text": "c"}]', ":2: expected an object"),
    ],
    ids=range(8),
)
def test_a_bad_record_stops_or_is_skipped(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=name + cause):
        read(tmp_path / name, content)
    documents = read_documents(tmp_path / name, on_error="skip")
    with pytest.warns(TemporalFastWarning, match=name + cause):
        assert [d.text for d in documents] == ["a", "c"]
    assert documents.skipped == 1


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("a,b,c", {}, "text column is unclear.*'a', 'b', 'c'.*`text_column=`"),
        ("body,content,c", {}, "text column is unclear"),
        ("text,b,c", {"dates": "required"}, "date column is unclear.*`date_column=`"),
        ("text,date sent,date_filed", {"dates": "required"}, "date column is unclear"),
        ("text,b,c", {"id_column": "key"}, "no columns are named 'key'.*`id_column=`"),
        ("text,b,c", {"keep_columns": ["d"]}, "no columns are named 'd'"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_unclear_columns_are_listed(tmp_path, name, header, options, message):
    row = dict.fromkeys(header.split(","), "1999")
    content = json.dumps(row) if name == "a.jsonl" else f"{header}\n1999,1999,1999\n"
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content, **options)


def test_chosen_columns(tmp_path):
    path = save(tmp_path / "a.csv", "Ref,Story,When,Box,URL\n007,It rained.,c. 1923,B1,/1923/a\n")
    options = {"text_column": "story", "id_column": "ref", "date_column": "when"}
    assert read(path, **options, group_column="box", keep_columns=["url"]) == [
        Document("It rained.", id="007", year=1923, group="B1", metadata={"url": "/1923/a"})
    ]


def test_dates_can_be_left_unread(tmp_path):
    assert read(tmp_path / "a.csv", "text,date\nWar,1914-18\n", dates="ignore")[0].year is None


def test_a_catalogue_may_name_files(tmp_path):
    save(tmp_path / "box" / "1.txt", "Café".encode("utf-16"))
    stream = iter(read_documents(save(tmp_path / "a.csv", "file,year\nbox\\1.txt,1950\n2.txt,1\n")))
    assert next(stream) == Document("Café", id="box\\1.txt", year=1950)
    with pytest.raises(InputError, match=r"a\.csv:3: there is no file '2\.txt'"):
        next(stream)


def test_the_markup_of_a_named_file_is_never_its_text(tmp_path):
    save(tmp_path / "page", '<html><meta name="date" content="1950"><p>It rained.</p></html>')
    save(tmp_path / "1.tml", "<TimeML><DOCID>19500101</DOCID><TEXT>It rained.</TEXT></TimeML>")
    stream = iter(read_documents(save(tmp_path / "a.csv", "file\npage\n1.tml\n")))
    assert next(stream).text == "It rained."
    with pytest.raises(InputError, match=r"a\.csv:3: .*1\.tml: is xml"):
        next(stream)


def test_labelled_events(tmp_path):
    def record(events):
        return json.dumps({"text": "It rains", "domain": "forum", "events": events})

    path = tmp_path / "a.jsonl"
    (document,) = read(path, record([{"start": 3, "end": 8, "status": "overlap"}, [0, 2]]))
    assert document.events == [Event(3, 8, "OVERLAP"), Event(0, 2)] and document.domain == "forum"
    assert read(path, record(["a fair"]))[0].events is None
    with pytest.raises(InputError, match=r"a\.jsonl:1: the span 3-9 is not inside"):
        read(path, record([[3, 9]]))
    with pytest.raises(InputError, match=r"a\.jsonl:1: unknown status 'SOON'"):
        read(path, record([[3, 8, "SOON"]]))


@pytest.mark.parametrize(
    "column",
    [
        ["a", None, Document("c")],
        np.array(["a", np.nan, "c"], dtype=object),
        pd.Series(["a", None, "c"], index=[7, 3, 5]),
        pd.Series(["a", pd.NA, "c"], dtype="string"),
        pd.DataFrame({"Text": ["a", None, "c"]}),
        {"text": ["a", None, "c"]},
        [Document("a"), Document(np.nan), Document("c")],
        (text for text in ("a", "", "c")),
    ],
)
def test_python_iterables_keep_their_rows(column):
    documents = as_documents(column, [2008.0, None, datetime.date(1999, 1, 2)])
    assert [(d.text, d.year) for d in documents] == [("a", 2008), ("", None), ("c", 1999)]


def test_faults_in_python_iterables():
    with pytest.raises(InputError, match="item 1: expected a text, found the int"):
        list(as_documents(["a", 5]))
    with pytest.raises(InputError, match="item 0: its text is bytes"):
        list(as_documents([Document(b"a")]))
    with pytest.raises(InputError, match="iterable of texts, not NoneType"):
        list(as_documents(None))
    with pytest.raises(InputError, match="only 1 years"):
        list(as_documents(["a", "b"], [2001]))
