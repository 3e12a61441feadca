import gzip
import io

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf.annotations import FreeText
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    TextStringObject,
)

from temporal_fast import InputError
from temporal_fast.formats._sources import files
from temporal_fast.text import StatedDate
from temporal_fast.times import find_times

from ..helpers import days, losses, read

SCAN = b"q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q"
lines = st.lists(st.text("abcXYZ019é’“£()\\", min_size=2, max_size=6), min_size=1, max_size=5)
pages = st.lists(lines.map(" ".join), min_size=1, max_size=4).map("\n".join)


def names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v
            for k, v in entries.items()
        }
    )


def pdf(pages, created=None, xmp=None, **encryption):
    """A PDF with a page for each text, or for each run of drawing instructions in bytes."""
    writer = pypdf.PdfWriter()
    font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding")
    for content in pages:
        if isinstance(content, str):
            shown = (f"<{line.encode('cp1252').hex()}> Tj T*" for line in content.split("\n"))
            content = f"BT /F1 12 Tf 14 TL 72 720 Td {' '.join(shown)} ET".encode()
        page, stream = writer.add_blank_page(612, 792), DecodedStreamObject()
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        stream.set_data(content)
        page.replace_contents(stream.flate_encode())
    if created:
        writer.add_metadata({"/CreationDate": created})
    if xmp:
        writer.xmp_metadata = f"<rdf:RDF><xmp:CreateDate>{xmp}</xmp:CreateDate></rdf:RDF>".encode()
    if encryption:
        writer.encrypt(**encryption)
    content = io.BytesIO()
    writer.write(content)
    return content.getvalue()


@given(st.lists(pages, min_size=1, max_size=3), days, st.sampled_from(["a.pdf", "a", "a.PDF.gz"]))
def test_the_text_of_every_page_and_the_date_of_creation(tmp_path, texts, day, name):
    created = f"D:{day:%Y%m%d}233000-08'00'"
    content = pdf(texts, created)
    (document,) = read(tmp_path / name, gzip.compress(content) if name.endswith("gz") else content)
    assert (document.text, document.year) == ("\n".join(texts), None)
    assert document.stated == StatedDate(str(day), "file properties", created)


def test_a_page_ends_a_paragraph_only_with_a_sentence(tmp_path):
    (document,) = read(tmp_path / "a.pdf", pdf(["The wall", "fell.", b"", "It rained."]))
    assert document.text == "The wall\nfell.\n\nIt rained."


@pytest.mark.parametrize(
    ("created", "value"),
    [
        *(("D:2017", "2017"), ("D:201703", "2017-03"), ("last week", None), (None, None)),
        *(("D:19700101000000Z", None), ("D:20000101000000+00'00'", None)),
    ],
)
def test_partial_and_default_dates(tmp_path, created, value):
    (document,) = read(tmp_path / "a.pdf", pdf(["Rain."], created))
    assert (document.stated and document.stated.value) == value


def test_scans(tmp_path):
    with pytest.raises(InputError, match=r"a\.pdf: has no text layer.*scanned.*OCR"):
        read(tmp_path / "a.pdf", pdf([SCAN, SCAN]))
    (document,), warning = losses(tmp_path / "a.pdf", pdf(["Rain.", SCAN, SCAN]))
    assert document.text == "Rain." and "such as scans: 2 (first page 2" in warning


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128"])
def test_only_a_file_that_needs_a_password_is_refused(tmp_path, algorithm):
    with pytest.raises(InputError, match=r"a\.pdf: is an encrypted PDF"):
        read(tmp_path / "a.pdf", pdf(["Rain."], user_password="secret", algorithm=algorithm))
    restricted = pdf(["Rain."], user_password="", owner_password="secret", algorithm=algorithm)
    assert read(tmp_path / "a.pdf", restricted)[0].text == "Rain."


def test_a_damaged_page_is_reported(tmp_path):
    content = pdf(["Rain.", "Snow fell on the town."])
    start = content.rindex(b">>\nstream\n") + len(b">>\nstream\n")
    damaged = content[:start] + b"\xff" * 12 + content[start + 12 :]
    (document,), warning = losses(tmp_path / "a.pdf", damaged)
    assert document.text == "Rain." and "damaged parts: 1" in warning


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 1000)
    with pytest.raises(InputError, match="over the limit of 1,000 characters"):
        read(tmp_path / "a.pdf", pdf(["Rain. " * 100] * 2))
    with pytest.raises(InputError, match="over 100 times its size"):
        read(tmp_path / "a.pdf", pdf([b" " * 1_000_000]))


def test_a_scan_with_a_stamp_is_reported(tmp_path):
    stamped = SCAN + b" BT /F1 9 Tf 72 20 Td (Scanned at the library) Tj ET"
    _, warning = losses(tmp_path / "a.pdf", pdf(["Rain.", stamped]))
    assert "pages with no text layer, such as scans: 1 (page 2" in warning


def test_comments_form_entries_and_attachments_are_reported(tmp_path):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(["Signed on:"])))
    writer.add_annotation(0, FreeText(text="14 March 2017", rect=(0, 0, 90, 20)))
    for entry in ("The clerk", ""):
        writer.add_annotation(0, {"/Subtype": "/Widget", "/V": TextStringObject(entry)})
    writer.add_attachment("minutes.txt", b"Rain.")
    writer.write(tmp_path / "a.pdf")
    (document,), warning = losses(tmp_path / "a.pdf")
    assert document.text == "Signed on:"
    assert "comments and form entries: 2 (first page 1" in warning and "attachments: 1" in warning


def test_damaged_comments_spoil_no_text(tmp_path):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(["Rain."])))
    writer.pages[0][NameObject("/Annots")] = ArrayObject([NumberObject(7)])
    writer.write(tmp_path / "a.pdf")
    assert read(tmp_path / "a.pdf")[0].text == "Rain."


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        ("[(It) -280 (fell) -280 (in) -280 (1998.)] TJ", "It fell in 1998."),
        ("(2 June 1998) Tj 0.3 0 Td (2 June 1998) Tj", "2 June 1998"),
        (
            "(Built in 1877) Tj /F1 7 Tf 4 Ts (3) Tj /F1 12 Tf 0 Ts ( too) Tj",
            "Built in 1877 [3] too",
        ),
        ("(It fell in Novem-) Tj T* (ber 1998.) Tj", "It fell in November 1998."),
        ("(A well-) Tj T* (known wall.) Tj", "A well-\nknown wall."),
    ],
    ids=["gaps for spaces", "bold by overprinting", "note", "split month", "compound"],
)
def test_text_as_typesetters_draw_it(tmp_path, drawing, text):
    content = pdf([f"BT /F1 12 Tf 14 TL 72 720 Td {drawing} ET".encode()])
    assert read(tmp_path / "a.pdf", content)[0].text == text


def test_a_date_that_is_hyphenated_over_two_pages_is_found(tmp_path):
    (document,) = read(tmp_path / "a.pdf", pdf(["It fell on 2 Novem-", "ber 1998, at night."]))
    assert [time.value for time in find_times(document.text)][:1] == ["1998-11-02"]


def test_one_page_of_unnamed_symbols_costs_no_other(tmp_path):
    symbols = b"BT /F1 12 Tf 72 720 Td <0102030405060708> Tj ET"
    (document,), warning = losses(tmp_path / "a.pdf", pdf(["Rain.", symbols, "Snow."]))
    assert document.text == "Rain.\n\nSnow." and "page 2" in warning


@pytest.mark.parametrize(
    ("created", "xmp", "value"),
    [
        (None, "2011-12-31T21:00:00-06:00", "2011-12-31"),
        (None, "2011", "2011"),
        ("5/6/2011 9:00:00", "2011-05-06", "2011-05-06"),
    ],
)
def test_a_date_in_xmp_is_stated_as_written(tmp_path, created, xmp, value):
    (document,) = read(tmp_path / "a.pdf", pdf(["Rain."], created, xmp))
    assert document.stated == StatedDate(value, "file properties", xmp)
