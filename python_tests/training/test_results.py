import csv
import json
import os

import pyarrow.parquet
import pytest

from temporal_fast import InputError
from temporal_fast.formats import RESULT_FORMATS, read_documents
from temporal_fast.text import Event, StatedDate
from temporal_fast.training import write_documents, write_results

from .test_jobs import documents

COLUMNS = {"id": str, "length": int, "words": str}


def measure(chunk):
    for document in chunk:
        if document.text == "interrupt":
            raise KeyboardInterrupt
        yield {"id": document.id, "length": len(document.text), "words": document.text.split()}


def interrupted(path, **options):
    with pytest.raises(KeyboardInterrupt):
        write_results(documents(d70="interrupt"), measure, path, **options)


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_every_format_resumes_to_the_bytes_of_an_unbroken_job(tmp_path, format):
    options = {"columns": COLUMNS, "format": format}
    write_results(documents(), measure, tmp_path / "whole", **options)
    interrupted(tmp_path / "resumed", **options)
    summary = write_results(documents(), measure, tmp_path / "resumed", resume=True, **options)
    assert summary == (100, 0, 64) and sorted(os.listdir(tmp_path)) == ["resumed", "whole"]
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_parquet_appears_only_when_whole(tmp_path):
    path, options = tmp_path / "out.parquet", {"columns": COLUMNS, "format": "parquet"}
    interrupted(path, **options)
    assert not path.exists()
    write_results(documents(), measure, path, resume=True, **options)
    rows = pyarrow.parquet.read_table(path).to_pylist()
    assert len(rows) == 100 and rows[99] == {"id": "d99", "length": 7, "words": '["café", "99"]'}
    for place, message in ((None, "name it with"), (tmp_path / "a.parquet.gz", "leave out .gz")):
        with pytest.raises(InputError, match=message):
            write_results(documents(), measure, place, **options)


def test_a_csv_file_begun_with_fewer_columns_keeps_them(tmp_path):
    path = tmp_path / "out.csv"
    interrupted(path, columns={"id": str, "words": str}, format="csv")
    with pytest.raises(InputError, match="other columns"):
        write_results(documents(), measure, path, columns={"id": str}, format="csv", resume=True)
    write_results(documents(), measure, path, columns=COLUMNS, format="csv", resume=True)
    rows = list(csv.reader(path.read_text("utf-8").splitlines()))
    assert (rows[0], rows[100]) == (["id", "words"], ["d99", '["café", "99"]'])


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_documents_as_rows_read_back(tmp_path, format):
    source, path = list(documents(3, d1='a\t"b"\nc')), tmp_path / f"out.{format}"
    source[0].year, source[0].events = 1999, [Event(0, 4)]
    write_documents(source, list, path, format=format)
    found = read_documents(path, dates="optional", events_column="events")
    fields = [[(d.id, d.text, d.year, d.events) for d in side] for side in (found, source)]
    assert fields[0] == fields[1]


def test_a_stated_date_is_written_with_its_names(capsys):
    (document,) = documents(1)
    document.stated = StatedDate("2017-03", "page metadata", "March 2017")
    write_documents([document], list, format="jsonl")
    assert json.loads(capsys.readouterr().out)["stated"]["source"] == "page metadata"
