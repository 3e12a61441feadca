import bz2
import gzip
import io
import lzma
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.formats._sources import files as _files

from ..helpers import read, save, texts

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


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz", "a.csv.gz", "a.xml.gz", "a.eml.gz"])
def test_a_record_over_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(_files, "MAX_RECORD_SIZE", 10_000)
    with pytest.raises(InputError, match="over the limit of 10,000"):
        read(tmp_path / name, gzip.compress(b"a" * 100_000))


def test_importing_formats_loads_nothing_heavy():
    heavy = "{'torch', 'pyarrow', 'lxml', 'chardet', 'pandas', 'pypdfium2', 'openpyxl'}"
    code = f"import sys, temporal_fast.formats; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["a.pdf.bz2", "a.docx.bz2", "a.xlsx.bz2", "a.parquet.bz2"])
def test_a_compressed_file_does_not_fill_the_disk(tmp_path, monkeypatch, name):
    monkeypatch.setattr(_files, "MAX_RECORD_SIZE", 10_000)
    with pytest.raises(InputError, match="1,000 times its size"):
        read(tmp_path / name, bz2.compress(b"a" * 300_000))


def test_every_file_with_losses_is_counted_and_the_first_are_named(tmp_path):
    for number in range(13):
        save(tmp_path / f"{number:02}.jsonl", '{"text": "a"}\n{}\n{}\n')
    documents = read_documents(tmp_path)
    with pytest.warns(TemporalFastWarning) as caught:
        assert len(list(documents)) == 13
    assert str(caught[0].message).startswith(f"{tmp_path}/00.jsonl: left out empty objects: 2")
    assert len(caught) == 11
    assert str(caught[-1].message) == "3 more files: left out empty objects: 6"
    assert documents.dropped[f"{tmp_path}/12.jsonl"] == {"empty objects": 2}
