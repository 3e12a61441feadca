"""A job with workers does what one without them does, whatever befalls it."""

import multiprocessing
import os
import signal
import sys
import time
import warnings

import joblib
import pytest
import torch

from temporal_fast import Document, InputError, TemporalFastWarning
from temporal_fast._io.workers import worker_count
from temporal_fast._jobs import chunks, workers

from .test_jobs import contents, documents, expected, interrupted, job, rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="closures need forked workers")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_MAX_CHUNK", 8)
    yield
    assert multiprocessing.active_children() == []


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.csv"


def whereabouts(chunk):
    return [f"{os.getpid()},{torch.get_num_threads()}\n"]


def places(path):
    """The process and the number of threads of each chunk."""
    return [tuple(map(int, line.split(","))) for line in contents(path).splitlines()[1:]]


def test_results_keep_their_order_and_reading_stays_near_a_slow_chunk(path):
    def process(chunk):
        if chunk[0].id == "d8":
            time.sleep(0.5)
        return rows(chunk)

    def source():
        for number, document in enumerate(documents(300)):
            if number >= 8 + 7 * 8:  # The first chunk, six that wait, and one in hand.
                assert "d15," in contents(path)
            yield document

    assert job(path, source(), process, workers=3) == (300, 0, 0)
    assert contents(path) == expected(300)


def test_workers_run_at_once_with_one_thread_each(path):
    meeting = multiprocessing.get_context("fork").Barrier(3)

    def process(chunk):
        if chunk[0].id in ("d8", "d16", "d24"):
            meeting.wait(60)
        return whereabouts(chunk)

    job(path, process=process, workers=3)
    first, *later = places(path)
    assert first[0] == os.getpid() and len(set(later)) == 3
    assert all(pid != os.getpid() and threads == 1 for pid, threads in later)


@pytest.mark.parametrize(("length", "has_workers"), [(100, False), (5000, True)])
def test_auto_starts_workers_only_for_a_large_input(path, monkeypatch, length, has_workers):
    monkeypatch.setattr(workers, "worker_count", lambda asked, can_fork: 2)
    job(path, [Document("x" * length)] * 100, whereabouts, workers="auto")
    assert any(pid != os.getpid() for pid, _ in places(path)) == has_workers


def test_auto_follows_the_threads_and_cores_and_leaves_a_gpu_alone(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    assert worker_count("auto", workers._can_fork()) == 6
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert [worker_count(asked, workers._can_fork()) for asked in ("auto", 4)] == [1, 4]


@pytest.mark.parametrize(
    ("text", "cause"), [("bad", "too long"), ("huge", "out of memory"), ("fatal", "its worker was")]
)
def test_a_failing_document_is_named_or_skipped(path, text, cause):
    def process(chunk):
        if any(document.text == "fatal" for document in chunk):
            assert multiprocessing.parent_process() is not None
            os.kill(os.getpid(), signal.SIGKILL)
        return rows(chunk)

    with pytest.raises(InputError, match=f"^d41: {cause}"):
        job(path, documents(d41=text, d50=text), process, workers=2)
    assert contents(path) == expected(41)
    with pytest.warns(TemporalFastWarning, match=f"skipped d(41|50): {cause}"):
        source = documents(d41=text, d50=text)
        summary = job(path, source, process, workers=2, on_error="skip", resume=True)
    assert summary == (98, 2, 40) and contents(path) == expected(without=(41, 50))


def test_a_bad_record_comes_after_all_results_before_it(path):
    def source():
        yield from documents(48)
        raise InputError("in.jsonl:49: not JSON")

    with pytest.raises(InputError, match="not JSON"):
        job(path, source(), workers=2)
    assert contents(path) == expected(48)


def test_warnings_and_bugs_reach_the_caller(path):
    def process(chunk):
        if chunk[0].id == "d16":
            warnings.warn("take care", TemporalFastWarning, stacklevel=1)
        if chunk[0].id == "d32":
            raise KeyError("bug")
        return rows(chunk)

    with pytest.warns(TemporalFastWarning, match="take care"), pytest.raises(KeyError, match="bug"):
        job(path, process=process, workers=2)
    assert contents(path) == expected(32)


def test_a_job_resumes_with_another_number_of_workers(path):
    interrupted(path)
    assert job(path, resume=True, workers=2).resumed == 64 and contents(path) == expected()


def test_workers_that_cannot_be_forked_need_a_function_that_pickles(path, monkeypatch):
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    with pytest.raises(InputError, match="can be pickled"):
        job(path, process=lambda chunk: rows(chunk), workers=2)


@pytest.mark.parametrize("count", [0, "all", 1.5])
def test_a_wrong_number_of_workers_is_refused(path, count):
    with pytest.raises(InputError, match="workers must be auto or a whole number"):
        job(path, workers=count)
