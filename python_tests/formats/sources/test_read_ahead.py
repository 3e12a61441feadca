"""Reading with workers gives what reading without them gives."""

import multiprocessing
import os
import shutil
import signal
import sys
import warnings

import pytest

from temporal_fast import InputError
from temporal_fast.formats import _read, read_documents
from temporal_fast.formats._sources import read_ahead
from temporal_fast.text import Document

from ..documents.test_docx import word_file
from ..documents.test_pdf import SCAN, pdf
from ..helpers import save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="patches reach only forked workers")


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "in"
    for number in range(30):
        save(root / f"{number:02}" / "index.html", f"<p>The wall fell on day {number}.</p>")
    save(root / "12" / "letter.docx", word_file(["A letter."]))
    save(root / "14" / "notes.txt", "A note.")
    save(root / "16" / "torn.pdf", b"%PDF-1.4 torn")
    save(root / "18" / "half.pdf", pdf(["A page.", SCAN]))
    yield root
    assert multiprocessing.active_children() == []


def everything(sources, workers):
    stream = read_documents(sources, on_error="skip", workers=workers)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        documents = list(stream)
    return documents, stream.skipped, stream.dropped, [str(one.message) for one in caught]


@pytest.mark.parametrize("layout", ["folder", "files", "zip", "gztar"])
def test_documents_errors_and_losses_are_the_same(folder, layout):
    if layout == "files":
        sources = sorted(folder.glob("*/*"))
    else:
        sources = folder if layout == "folder" else shutil.make_archive(folder, layout, folder)
    documents, skipped, dropped, _ = expected = everything(sources, 1)
    assert (len(documents), skipped, len(dropped)) == (33, 1, 1)
    assert everything(sources, 3) == expected


@pytest.mark.slow
def test_workers_that_are_not_forked(folder, monkeypatch):
    monkeypatch.setattr(read_ahead, "_FORKS", False)
    assert everything(folder, 2) == everything(folder, 1)


def test_a_missing_source_stops_after_all_that_came_before_it(folder):
    read = []
    with pytest.raises(InputError, match="nowhere"):
        for document in read_documents([*folder.glob("*/*.html"), folder / "nowhere"], workers=2):
            read.append(document)
    assert len(read) == 30


def test_a_file_that_ends_its_worker_is_one_bad_record(folder, monkeypatch):
    def reader(stream, options):
        if stream.file.base.parent.name == "20":
            os.kill(os.getpid(), signal.SIGKILL)
        if stream.file.base.parent.name == "21":
            raise MemoryError
        yield Document(str(os.getpid()))

    monkeypatch.setitem(_read._READERS, "html", reader)
    documents, skipped, _, messages = everything(sorted(folder.glob("*/*.html")), 2)
    assert (len(documents), skipped) == (28, 2)
    assert "20/index.html: its worker was killed" in messages[0]
    assert "21/index.html: out of memory" in messages[1]
    assert len({document.text for document in documents} - {str(os.getpid())}) >= 2


def test_leaving_early_ends_the_workers(folder):
    documents = iter(read_documents(sorted(folder.glob("*/*.html")), workers=2))
    for _ in range(15):
        next(documents)
    assert multiprocessing.active_children()
    documents.close()
