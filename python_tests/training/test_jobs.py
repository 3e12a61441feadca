import dataclasses
import gzip
import itertools
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from temporal_fast import Document, InputError, TemporalFastWarning
from temporal_fast._io import progress as _progress
from temporal_fast.text import Event, StatedDate
from temporal_fast.training import run_job, write_documents

HEADER = "id,text\n"


def documents(count=100, **texts):
    return (Document(texts.get(f"d{i}", f"café {i}"), id=f"d{i}") for i in range(count))


def rows(chunk):
    for document in chunk:
        if document.text == "bad":
            raise InputError("too long")
        if document.text == "interrupt":
            raise KeyboardInterrupt
        if document.text == "huge":
            torch.empty(2**60, dtype=torch.uint8)
    return [f"{document.id},{document.text}\n" for document in chunk]


def render(results, first):
    return "".join([HEADER, *results] if first else results)


def expected(count=100, without=()):
    return HEADER + "".join(f"d{i},café {i}\n" for i in range(count) if i not in without)


def job(path, source=None, process=rows, **options):
    source = documents() if source is None else source
    return run_job(source, process, path, render=render, **options)


def interrupted(path, **options):
    with pytest.raises(KeyboardInterrupt):
        job(path, documents(d70="interrupt"), **options)


def contents(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.csv"


@pytest.mark.parametrize("count", [0, 1, 16, 100])
def test_results_are_in_order_in_a_file_and_on_standard_output(path, capsys, count):
    assert job(path, documents(count)) == job(None, documents(count)) == (count, 0, 0)
    assert contents(path) == capsys.readouterr().out == expected(count)
    assert os.listdir(path.parent) == [path.name]


def test_progress_is_a_bar_on_a_terminal_and_occasional_lines_in_a_log(path, capsys, monkeypatch):
    job(path)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_progress, "_SECONDS_PER_LOG_LINE", 0)
    job(path, list(documents()), overwrite=True)
    logged = capsys.readouterr().err
    assert "/100" in logged and "doc/s" in logged and "\r" not in logged
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    job(path, overwrite=True)
    assert re.match(r"\r.*doc/s", capsys.readouterr().err)
    job(path, overwrite=True, progress=False)
    assert capsys.readouterr().err == ""


def test_reading_stays_one_bounded_chunk_ahead(path):
    sizes, counter = [], itertools.count(1)
    texts = ["short"] * 5000 + ["long " * 15_000] * 30
    read = []

    def process(chunk):
        sizes.append(len(chunk))
        assert read[-1] == sum(sizes)
        return rows(chunk)

    job(path, (read.append(next(counter)) or Document(text) for text in texts), process)
    assert max(sizes) == 1024 and sizes[-2] == 4


def test_a_bad_document_stops_the_job_after_those_before_it_or_is_skipped(path):
    with pytest.raises(InputError, match=r"^d41: too long$"):
        job(path, documents(d41="bad", d77="bad"))
    assert contents(path) == expected(41)
    with pytest.warns(TemporalFastWarning) as caught:
        summary = job(path, documents(d41="bad", d77="bad"), on_error="skip", resume=True)
    assert [str(w.message) for w in caught] == ["skipped d41: too long", "skipped d77: too long"]
    assert summary == (98, 2, 32) and contents(path) == expected(without=(41, 77))


def test_a_bad_record_comes_after_the_results_before_it(path):
    def source():
        yield from documents(21)
        raise InputError("in.jsonl:22: not JSON")

    with pytest.raises(InputError, match="not JSON"):
        job(path, source())
    assert contents(path) == expected(21)


def test_nothing_is_overwritten_unasked_or_by_a_job_that_fails_at_once(path):
    path.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        job(path)
    with pytest.raises(InputError, match="too long"):
        job(path, documents(d0="bad"), overwrite=True)
    for _ in range(2):
        with pytest.raises(InputError, match="another job's"), pytest.warns(TemporalFastWarning):
            job(path, resume=True)
    assert contents(path) == "mine"
    job(path, overwrite=True)
    assert contents(path) == expected()


@pytest.mark.parametrize("tail", [b"", b"d64,caf\xc3", b"d64,caf\xc3\xa9 64\nd6", b"\0" * 99])
def test_resuming_does_only_what_is_left_whatever_follows_the_recorded_part(path, tail):
    interrupted(path)
    path.write_bytes(path.read_bytes() + tail)
    seen = []
    summary = job(path, process=lambda chunk: seen.extend(chunk) or rows(chunk), resume=True)
    assert contents(path) == expected() and summary.resumed == 64 and len(seen) == 36
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("size", [3, 300, 700, 10_000])
def test_a_file_without_its_record_is_checked_and_completed(path, size):
    path.write_bytes(expected().encode()[:size])
    with pytest.warns(TemporalFastWarning, match="checked again"):
        job(path, resume=True)
    assert contents(path) == expected()


def test_a_file_shorter_than_its_record_loses_no_row(path):
    interrupted(path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.warns(TemporalFastWarning, match="checked again"):
        job(path, resume=True)
    assert contents(path) == expected()


def test_a_version_1_record_resumes(path):
    shutil.copytree(Path(__file__).parent / "fixtures" / "job-v1", path.parent, dirs_exist_ok=True)
    assert job(path, resume=True).resumed == 64 and contents(path) == expected()


def test_resuming_refuses_another_model_other_input_or_a_newer_record(path):
    interrupted(path, identity={"model": "a"})
    with pytest.raises(InputError, match=r"a change in model \(a then, b now\)"):
        job(path, identity={"model": "b"}, resume=True)
    for source in (documents(d5="edited"), documents(10)):
        with pytest.raises(InputError, match="the input has changed"):
            job(path, source, identity={"model": "a"}, resume=True)
    record = Path(f"{path}.progress")
    record.write_text(json.dumps({**json.loads(record.read_text()), "format_version": 3}))
    with pytest.raises(InputError, match="newer format"):
        job(path, identity={"model": "a"}, resume=True)
    assert contents(path) == expected(64)
    with pytest.raises(InputError, match="needs `output=`"):
        job(None, resume=True)


def test_a_disk_that_fills_leaves_whole_rows_and_resumes(path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def process(chunk):
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, limits[1]))
        return rows(chunk)

    try:
        with pytest.raises(OSError, match=r"results\.csv"):
            job(path, process=process)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(path) == expected(32)
    assert job(path, resume=True).resumed == 32 and contents(path) == expected()


def test_compressed_results_resume(tmp_path):
    path = tmp_path / "results.csv.gz"
    interrupted(path)
    job(path, resume=True)
    assert gzip.decompress(path.read_bytes()).decode() == expected()


def test_a_failed_last_step_is_repeated_alone(path):
    with pytest.raises(ZeroDivisionError):
        job(path, finish=lambda: 1 / 0)
    seen = []
    job(path, process=None, resume=True, finish=lambda: seen.append(contents(path)))
    assert seen == [expected()]


def test_two_jobs_cannot_write_one_file(path):
    def process(chunk):
        if chunk[0].id == "d32":
            with pytest.raises(InputError, match="another job is writing"):
                job(path, resume=True)
        return rows(chunk)

    job(path, process=process)
    assert contents(path) == expected()


@pytest.mark.parametrize("format", ["jsonl", "corpus", "parquet"])
def test_the_lock_is_taken_before_the_first_document_is_read(path, format):
    def source():
        with pytest.raises(InputError, match="another job is writing"):
            write_documents(documents(1), list, path, format="jsonl", overwrite=True)
        yield from documents(3)

    assert write_documents(source(), list, path, format=format).written == 3
    assert os.listdir(path.parent) == [path.name]


def test_a_file_that_appears_before_the_first_result_is_kept(path):
    def process(chunk):
        path.write_text("theirs")
        return rows(chunk)

    with pytest.raises(InputError, match="already exists"):
        job(path, process=process)
    assert contents(path) == "theirs"


@pytest.mark.parametrize("meddle", [Path.unlink, lambda path: os.truncate(path, 20)])
def test_a_file_that_changes_under_a_job_ends_it(path, meddle):
    def process(chunk):
        if chunk[0].id == "d64":
            meddle(path)
        return rows(chunk)

    with pytest.raises(InputError, match="another program changed it"):
        job(path, process=process)


@pytest.mark.parametrize(
    "change",
    [
        {"metadata": {"shelf": "B"}},
        {"year": 1999},
        {"domain": "forum"},
        {"events": [Event(0, 4)]},
        {"stated": StatedDate("2017", "mail header", "2017")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_resuming_sees_a_change_in_any_field_that_was_read(path, change):
    interrupted(path)
    source = list(documents())
    source[5] = dataclasses.replace(source[5], **change)
    with pytest.raises(InputError, match="the input has changed"):
        job(path, source, resume=True)


@pytest.mark.parametrize(
    "edit", [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"d7,", b"D7,")]
)
def test_resuming_sees_a_change_in_what_was_written(path, edit):
    interrupted(path)
    path.write_bytes(edited := edit(path.read_bytes()))
    with pytest.raises(InputError, match="it has changed since the job stopped"):
        job(path, resume=True)
    assert path.read_bytes() == edited


def test_a_version_1_record_still_checks_the_texts(path):
    shutil.copytree(Path(__file__).parent / "fixtures" / "job-v1", path.parent, dirs_exist_ok=True)
    with pytest.raises(InputError, match="the input has changed"):
        job(path, documents(d5="edited"), resume=True)


def test_running_out_of_memory_names_the_document_and_keeps_the_others(path):
    with pytest.raises(InputError, match=r"^d41: out of memory \(4 characters\)$"):
        job(path, documents(d41="huge"))
    assert contents(path) == expected(41)
    with pytest.warns(TemporalFastWarning, match="skipped d41: out of memory"):
        job(path, documents(d41="huge"), on_error="skip", resume=True)
    assert contents(path) == expected(without=[41])


def test_a_long_document_is_tried_once_and_after_the_rows_before_it_are_written(path):
    attempts, source = [], list(documents(d41="word " * 60_000))

    def process(chunk):
        if source[41] in chunk:
            attempts.append((len(chunk), contents(path)))
            raise MemoryError
        return rows(chunk)

    with pytest.raises(InputError, match="d41: out of memory"):
        job(path, source, process)
    assert attempts == [(1, expected(41))]
    with pytest.warns(TemporalFastWarning, match="skipped d41"):
        job(path, source, process, on_error="skip", resume=True)
    assert contents(path) == expected(without=[41])


def test_a_setting_that_the_stopped_job_lacked_is_a_change(path):
    interrupted(path, identity={"model": "a"})
    with pytest.raises(InputError, match=r"a change in strict \(None then, True now\)"):
        job(path, identity={"model": "a", "strict": True}, resume=True)
    assert job(path, identity={"model": "a", "strict": None}, resume=True).written == 100


def test_documents_that_fit_in_memory_only_apart_all_get_results(path):
    def process(chunk):
        if len(chunk) > 5:
            raise MemoryError
        return rows(chunk)

    assert job(path, documents(16), process).written == 16 and contents(path) == expected(16)


def test_running_out_of_memory_while_reading_keeps_the_rows_before(path):
    def source():
        yield from documents(21)
        raise MemoryError

    with pytest.raises(InputError, match="while reading document 22, the one after d20"):
        job(path, source())
    assert contents(path) == expected(21)
