import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.formats._sources import files as _files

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


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.txt", "{}"), ("a.csv", "id,text\n1,{}"), ("a.json", '[{{"text": "{}"}}]')],
)
def test_legacy_bytes(tmp_path, name, template):
    text = "THE CAFÉ’S “café…” sign née"  # Two runs of its Windows-1252 bytes are valid UTF-8.
    assert read(tmp_path / name, template.format(text).encode("cp1252"))[0].text == text
    for encoding in ("utf-8", "utf-8-sig"):
        stray = template.format("Wałęsa’s caf?").encode(encoding).replace(b"?", b"\xe9")
        assert read(tmp_path / name, stray)[0].text == "Wałęsa’s café"


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.txt", "{}"), ("a.csv", "id,text\n1,{}\n"), ("a.jsonl", '{{"text": "{}"}}\n')],
)
@pytest.mark.parametrize("stray", ["\0", "\x1a"])
@pytest.mark.parametrize("place", [0, 1, 23])
def test_a_stray_nul_is_a_space_and_moves_no_offset(tmp_path, name, template, stray, place):
    start, end = "The wall fell at night."[:place], "The wall fell at night."[place:]
    (document,) = read(tmp_path / name, template.format(f"{start}{stray}{end}"))
    assert document.text == f"{start} {end}"


def test_an_escaped_nul_is_a_space_too(tmp_path):
    assert read(tmp_path / "a.json", '{"text": "It\\u0000fell"}')[0].text == "It fell"


def test_a_mark_outranks_a_named_encoding(tmp_path):
    assert read(tmp_path / "a.txt", "Café".encode("utf-16"), encoding="koi8-r")[0].text == "Café"
    with pytest.raises(InputError, match=r"a\.txt: is not valid"):
        read(tmp_path / "a.txt", "Cafe", encoding="utf-16")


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
        (b"%PDF-1.7\n", "not a readable PDF"),
        (b"\r\n%PDF-1.4\n1 0 obj", "PDF"),
        (b"PK\x03\x04rest", "zip file.*save it as DOCX"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (bytes(range(256)), "binary"),
        (b"\0" * 100, "binary"),
        (b" \n", "empty"),
        (gzip.compress(b"some words " * 99)[:-12], "truncated"),
    ],
    ids=range(8),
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


def test_a_damaged_archive_in_a_folder_is_a_bad_record(folder):
    save(folder / "old.zip", b"PK\x03\x04rest")
    with pytest.raises(InputError, match=r"old\.zip: cannot read"):
        read(folder)
    with pytest.warns(TemporalFastWarning, match=r"skipped .*old\.zip"):
        assert len(read(folder, on_error="skip")) == 3


def test_a_zip_in_deflate64_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "Rain")
        archive.infolist()[0].compress_type = 9  # As Windows packs large folders.
    with pytest.raises(InputError, match=r"a\.zip: .*unpack it first"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"One text.\n", [("<stdin>", "One text.\n")]),
        (gzip.compress(b'{"text": "a"}\n{"text": "b"}'), [("<stdin>:1", "a"), ("<stdin>:2", "b")]),
        (b"id,date,text\n7,1999,a\n", [("7", "a")]),
        (b"# newdoc id = d\n# " + b"x" * 9000 + b"\n1\ta" + b"\t_" * 8, [("d", "a")]),
    ],
    ids=["text", "jsonl", "csv", "conllu"],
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


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<div>The wall\r\n  fell.</div><div>It rained.</div>", "The wall fell.\n\nIt rained."),
        ("<pre>The wall\r\nfell.\r\n\r\nIt rained.\r\n</pre>", "The wall\nfell.\n\nIt rained."),
        ("<p>The wall<BR>\nfell.<br> <br/>It rained.</p>", "The wall\nfell.\n\nIt rained."),
        ("<p><br>The wall fell.<br></p><p>It rained.</p>", "The wall fell.\n\nIt rained."),
    ],
)
def test_a_wrapped_line_in_html_does_not_end_a_paragraph(tmp_path, body, expected):
    page = f"<html><body>{body * 12}</body></html>"
    assert read(tmp_path / "a.html", page)[0].text.startswith(f"{expected}\n\n")


@pytest.mark.parametrize("saved_as", ["iso-8859-2", "utf-8"])
def test_a_page_may_declare_its_encoding(tmp_path, saved_as):
    page = '<html><head><meta charset="ISO-8859-2"></head><body><p>Wałęsa spoke.</p></body></html>'
    assert read(tmp_path / "a.html", page.encode(saved_as))[0].text == "Wałęsa spoke."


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
