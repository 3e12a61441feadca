import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import sys
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import _files, read_documents

from .helpers import plain_words, read, save, texts

COMPRESSIONS = {"": bytes, ".gz": gzip.compress, ".XZ": lzma.compress, ".bz2": bz2.compress}


@given(
    texts(),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(list(COMPRESSIONS)),
)
def test_text_comes_back_unchanged(tmp_path, text, encoding, suffix):
    path = tmp_path / f"a.TXT{suffix}"
    (document,) = read(path, COMPRESSIONS[suffix](text.encode(encoding)))
    assert (document.text, document.id) == (text, str(path))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_encodings_without_a_mark(tmp_path, encoding):
    text = "Plain at first.\r\n" * 2000 + "The café’s “best”\xa0– €5"
    assert read(tmp_path / "a.txt", text.encode(encoding))[0].text == text


def test_a_named_encoding_is_obeyed(tmp_path):
    assert (
        read(tmp_path / "a.txt", "Привет".encode("koi8-r"), encoding="koi8-r")[0].text == "Привет"
    )
    with pytest.raises(InputError, match=r"a\.txt: is not valid utf-8"):
        read(tmp_path / "a.txt", encoding="utf-8")
    with pytest.raises(InputError, match="unknown encoding"):
        read(tmp_path / "a.txt", encoding="runes")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.7\n", "PDF.*pdftotext"),
        (b"PK\x03\x04rest", "DOCX.*pandoc"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (bytes(range(256)), "binary"),
        (b"\0" * 100, "binary"),
        (b" \n", "empty"),
        (gzip.compress(b"some words " * 99)[:-12], "truncated"),
    ],
    ids=range(7),
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"a\.txt: .*{cause}"):
        read(tmp_path / "a.txt", content)


def test_a_missing_file_is_not_skipped(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt: cannot read: No such file"):
        read(tmp_path / "gone.txt", on_error="skip")


@pytest.fixture
def folder(tmp_path):
    for name in ("b.txt", "a.txt", "sub/c.txt", ".hidden", "README.md"):
        save(tmp_path / "top" / name, f"text of {name}")
    return tmp_path / "top"


@pytest.mark.parametrize("kind", [None, "xztar", "gztar", "zip"])
def test_folders_and_archives_read_alike(folder, kind):
    if kind:
        folder = shutil.make_archive(folder.parent / "pack", kind, folder.parent, "top")
    assert [d.text[8:] for d in read(folder)] == ["a.txt", "b.txt", "sub/c.txt"]
    assert [d.text[8:] for d in read([f"{folder}/sub", f"{folder}/b.txt"])] == [
        "sub/c.txt",
        "b.txt",
    ]
    with pytest.raises(InputError, match="nowhere"):
        read(f"{folder}/nowhere")


def test_skipping_counts_bad_files_and_reading_is_lazy(folder):
    save(folder / "aa.bin", b"\0\1\2\3" * 9)
    stopping = iter(read_documents(folder))
    assert next(stopping).text == "text of a.txt"
    with pytest.raises(InputError, match=r"aa\.bin"):
        next(stopping)
    documents = read_documents(folder, on_error="skip")
    with pytest.warns(TemporalFastWarning, match=r"skipped .*aa\.bin"):
        assert len(list(documents)) == 3
    assert documents.skipped == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"One text.\n", [("<stdin>", "One text.\n")]),
        (gzip.compress(b'{"text": "a"}\n{"text": "b"}'), [("<stdin>:1", "a"), ("<stdin>:2", "b")]),
    ],
    ids=["text", "jsonl"],
)
def test_standard_input(monkeypatch, content, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert [(d.id, d.text) for d in read("-")] == expected


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz", "a.csv.gz", "a.xml.gz"])
def test_a_record_over_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(_files, "MAX_RECORD_SIZE", 10_000)
    with pytest.raises(InputError, match="over the limit of 10,000"):
        read(tmp_path / name, gzip.compress(b"a" * 100_000))


def test_an_archive_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_RECORD_SIZE", 10_000)
    with tarfile.open(tmp_path / "a.tar.bz2", "w:bz2") as tar:
        tar.add(save(tmp_path / "a.txt", b"a" * 2_000_000), "a.txt")
    with pytest.raises(InputError, match="1,000 times its size"):
        read(tmp_path / "a.tar.bz2")


@given(
    st.lists(plain_words, min_size=1, max_size=5), st.sampled_from(["utf-8", "utf-16", "cp1252"])
)
def test_html_gives_the_article_alone(tmp_path, words, encoding):
    first = f"The harbour wall fell in the night, said {' '.join(words)}, and nobody was hurt. " * 3
    second = "Boats & nets <b> were lost, and the council will meet to count the cost. " * 3
    page = (
        '<!DOCTYPE html><html><head><meta name="date" content="2011-05-06">'
        '<link rel="canonical" href="/2011/wall"><script>var year = 2011</script></head><body>'
        f'<nav><a href="/">Home</a></nav><article><p>{first}</p>'
        f"<p>{second.replace('&', '&amp;').replace('<', '&lt;')}</p></article>"
        "<footer>Copyright 2011</footer></body></html>"
    )
    (document,) = read(tmp_path / "a.HTM", page.encode(encoding))
    assert document.text == f"{first.strip()}\n\n{second.strip()}"


def test_html_fragments_and_empty_pages(tmp_path):
    assert (
        read(tmp_path / "a.html", "<nav>May 2011</nav><p>The wall fell.</p>")[0].text
        == "The wall fell."
    )
    with pytest.raises(InputError, match="no article text"):
        read(tmp_path / "a.html", "<html><body></body></html>")


def test_html_nested_too_deeply_is_not_cut_silently(tmp_path):
    page = f"<html><body><p>The wall fell.</p>{'<div>' * 3000}<p>Nobody was hurt.</p></body></html>"
    with pytest.raises(InputError, match="nested deeper"):
        read(tmp_path / "a.html", page)


def test_importing_formats_loads_nothing_heavy():
    heavy = "{'torch', 'pyarrow', 'lxml', 'trafilatura', 'pandas'}"
    code = f"import sys, temporal_fast.formats; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
