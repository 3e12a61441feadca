import datetime
import json

import pytest

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.text import Document, Event

from ..documents.test_docx import word_file
from ..documents.test_mail import message
from ..documents.test_pdf import pdf
from ..helpers import read, save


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


IDS = ["B2", "B2 ", " B2", "007", "1.0", "1e3", "NA"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "".join(json.dumps({"id": id, "text": "a"}) + "\n" for id in IDS)),
        ("a.csv", "id,text\n" + "".join(f"{id},a\n" for id in IDS)),
    ],
    ids=["jsonl", "csv"],
)
def test_ids_are_kept_exactly(tmp_path, name, content):
    assert [d.id for d in read(tmp_path / name, content)] == IDS


def test_a_date_column_is_a_label_and_not_a_stated_date(tmp_path):
    (document,) = read(tmp_path / "a.csv", "text,date\nRain,3 May 2011\n")
    assert (document.year, document.date, document.stated) == (2011, "2011-05-03", None)


def test_named_files_bring_their_stated_dates(tmp_path):
    save(tmp_path / "1.eml", message("By mail.").as_bytes())
    save(tmp_path / "2.pdf", pdf(["In print."], created="D:20010203"))
    save(tmp_path / "3.docx", word_file(["In Word."], created=datetime.datetime(2009, 8, 7)))
    documents = read(tmp_path / "a.csv", "file,year\n1.eml,1999\n2.pdf,\n3.docx,\n")
    assert [(d.text.strip(), d.stated.value, d.year) for d in documents] == [
        ("By mail.", "2017-03-14", 1999),
        ("In print.", "2001-02-03", None),
        ("In Word.", "2009-08-07", None),
    ]
