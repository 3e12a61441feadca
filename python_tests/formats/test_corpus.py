import dataclasses
import errno
import gzip
import os
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.formats import Corpus, load_documents, write_corpus
from temporal_fast.text import Document, Event, Link, StatedDate, Time

from .helpers import annotated_documents, read, save, texts

VERSION_1 = Path(__file__).with_name("version_1.tfc")
VERSION_1_DOCUMENTS = [
    Document(
        "It rained 😀 today",
        spans=[(0, 2), (3, 9), (10, 11), (12, 17)],
        tags=["PRP", "VBD", "NFP", "NN"],
        heads=[1, -1, 1, 1],
        sentence_starts=[0],
        events=[Event(3, 9, "BEFORE")],
        times=[Time(12, 17, "2004-05-06")],
        links=[Link(1, 0, "BEFORE"), Link(1, 2, "IS_INCLUDED")],
        id="a",
        year=2004,
        group="g",
        domain="news",
        parser="builtin",
        annotator="0123",
        metadata={"box": 7},
    ),
    Document("Raw text"),
]
NUMBERED = [Document(f"text {number}") for number in range(10)]


def test_version_1_still_loads():
    assert list(Corpus(VERSION_1)) == VERSION_1_DOCUMENTS


def test_version_2_still_loads():
    first, second = Corpus(VERSION_1.with_name("version_2.tfc"))
    stated = StatedDate("2004-05-07", "mail header", "Fri, 7 May 2004 09:00:00 +0100")
    assert first == dataclasses.replace(VERSION_1_DOCUMENTS[0], stated=stated)
    assert (first.date, second.date, second) == ("2004-05-06", None, VERSION_1_DOCUMENTS[1])


@given(st.lists(annotated_documents() | st.builds(Document, texts()), min_size=1, max_size=4))
def test_round_trip(tmp_path, documents):
    assert write_corpus(tmp_path / "c", iter(documents), overwrite=True) == len(documents)
    corpus = Corpus(tmp_path / "c")
    assert list(corpus) == read(tmp_path / "c") == documents
    assert (corpus[-1], list(corpus[1::2])) == (documents[-1], documents[1::2])
    assert list(pickle.loads(pickle.dumps(corpus))) == documents
    with pytest.raises(IndexError):
        corpus[len(documents)]


def test_loading_maps_corpora_and_lists_the_rest(tmp_path):
    assert isinstance(load_documents(VERSION_1), Corpus)
    assert list(load_documents([VERSION_1, VERSION_1])) == 2 * VERSION_1_DOCUMENTS
    packed = save(tmp_path / "c.gz", gzip.compress(VERSION_1.read_bytes()))
    assert load_documents(packed) == VERSION_1_DOCUMENTS


def test_every_truncation_is_reported(tmp_path):
    content = VERSION_1.read_bytes()
    for size in range(1, len(content)):
        with pytest.raises(InputError, match=r"c\.tfc: .*truncated"):
            read(tmp_path / "c.tfc", content[:size])


@pytest.mark.parametrize(
    ("position", "cause"),
    [(1, "not an annotated corpus"), (9, "newer format"), (40, "document 1 is damaged")],
)
def test_foreign_newer_and_damaged_files(tmp_path, position, cause):
    content = bytearray(VERSION_1.read_bytes())
    content[position] ^= 2
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "c.tfc", bytes(content))


def test_an_unfinished_corpus_says_so(tmp_path):
    (tmp_path / "c.partial").mkdir()
    for load in (Corpus, read):
        with pytest.raises(InputError, match=r"unfinished.*resume=True"):
            load(tmp_path / "c")


def test_a_full_disk_leaves_the_old_corpus(tmp_path):
    def documents():
        yield NUMBERED[0]
        raise OSError(errno.ENOSPC, "No space left on device")

    write_corpus(tmp_path / "c", NUMBERED)
    with pytest.raises(InputError, match=r"already exists.*overwrite=True"):
        write_corpus(tmp_path / "c", [])
    with pytest.raises(InputError, match="cannot write: No space left"):
        write_corpus(tmp_path / "c", documents(), overwrite=True)
    assert list(Corpus(tmp_path / "c")) == NUMBERED and os.listdir(tmp_path) == ["c"]
