import datetime
import io
import re
import zipfile

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.formats._sources import files

from ..helpers import days, losses, read, words

paragraphs = st.lists(words | st.sampled_from([" ", "\t", "\n"]), max_size=6).map("".join)


def word_file(paragraphs, created=None, change=None):
    word = docx.Document()
    for paragraph in paragraphs:
        word.add_paragraph(paragraph)
    if created:
        word.core_properties.created = created
    if change:
        change(word)
    content = io.BytesIO()
    word.save(content)
    return content.getvalue()


def with_part(package, name, change):
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(package)) as old,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return content.getvalue()


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


@settings(max_examples=12)
@given(st.lists(paragraphs, max_size=4), days, st.sampled_from(["a.docx", "a.DOCX", "a"]))
def test_paragraphs_and_the_date_of_creation(tmp_path, texts, day, name):
    created = datetime.datetime(day.year, day.month, day.day, 9)
    (document,) = read(tmp_path / name, word_file(["Sir,", *texts], created))
    assert document.text == "\n\n".join(["Sir,", *filter(str.strip, texts)])
    assert (document.stated[:2], document.year) == ((str(day), "file properties"), None)


def test_the_date_of_a_blank_template_is_not_stated(tmp_path):
    assert read(tmp_path / "a.docx", word_file(["Rain."]))[0].stated is None


def test_text_wherever_word_keeps_it(tmp_path):
    box = f"<w:txbxContent><w:p>{run('In a box.')}</w:p></w:txbxContent>"
    markup = (
        f'<w:p {nsdecls("w")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f"{run('On ')}<w:smartTag>{run('3 May')}</w:smartTag>"
        f"<w:del>{run(' 1997')}</w:del><w:ins>{run(' 1998')}</w:ins>"
        f"<w:sdt><w:sdtContent>{run(' it')}</w:sdtContent></w:sdt>"
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Pick')}</w:sdtContent></w:sdt>"
        f"<w:r><w:instrText>DATE</w:instrText></w:r><w:hyperlink>{run(' fell.')}</w:hyperlink>"
        f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
        "</mc:AlternateContent></w:r></w:p>"
    )
    note = f"<w:footnote><w:p>{run('A note.')}</w:p></w:footnote>"
    notes = f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>"

    def change(word):
        word.paragraphs[0]._p.addnext(parse_xml(markup))
        table = word.add_table(1, 3)
        table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide cell"
        table.cell(0, 2).text = "1999"
        word.sections[0].header.paragraphs[0].text = "Town hall, 4 May 1998"
        word.sections[0].footer.paragraphs[0].text = "Page 1 of 2"
        part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode())
        word.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)

    (document,) = read(tmp_path / "a.docx", word_file(["Sir,"], change=change))
    assert document.text.split("\n\n") == [
        *("Town hall, 4 May 1998", "Sir,", "On 3 May 1998 it fell.", "In a box."),
        *("Wide cell", "1999", "A note."),
    ]


def test_comments_are_reported(tmp_path):
    content = word_file(
        ["Rain."], change=lambda word: word.add_comment(word.paragraphs[0].runs, "No")
    )
    (document,), warning = losses(tmp_path / "a.docx", content)
    assert document.text == "Rain." and "a.docx: left out comments: 1" in warning


def test_refusals(tmp_path, monkeypatch):
    plain = word_file(["Rain."])

    def changed(old, new):
        return with_part(plain, "word/document.xml", lambda xml: xml.replace(old, new, 1))

    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 1_000_000)
    for content, cause in [
        (word_file([]), "has no text"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "is encrypted"),
        (plain[:-100], "not a readable DOCX"),
        (changed(b"?>", b'?><!DOCTYPE a [<!ENTITY b "c">]>'), "declares entities"),
        (changed(b"<w:p>", b"<w:a>" * 300 + b"</w:a>" * 300 + b"<w:p>"), "deeper than"),
        (changed(b"Rain", b"a" * 1_100_000), "over the limit of 1,000,000"),
        (changed(b"Rain", b"a" * 8_000_000), "over 100 times its size"),
    ]:
        with pytest.raises(InputError, match=rf"a\.docx.*{cause}"):
            read(tmp_path / "a.docx", content)


def test_a_page_break_parts_words_and_pictures_and_equations_are_reported(tmp_path):
    markup = (
        f'<w:p {nsdecls("w", "m", "pic")}>{run("in 1998")}<w:r><w:br w:type="page"/></w:r>'
        f"{run('Rain')}<m:oMath/><w:r><w:drawing><pic:pic/></w:drawing></w:r></w:p>"
    )
    content = word_file([], change=lambda word: word.element.body.insert(0, parse_xml(markup)))
    (document,), warning = losses(tmp_path / "a.docx", content)
    assert document.text == "in 1998\nRain"
    assert "pictures: 1" in warning and "equations: 1" in warning


def test_hidden_text_is_not_read_and_notes_join_no_year(tmp_path):
    def change(word):
        word.styles.add_style("Aside", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
        word.add_paragraph("Template of 2003", style="Aside")
        paragraph = word.add_paragraph("Built in 1877")
        paragraph.add_run("3").font.superscript = True
        paragraph.add_run(", or 1066").font.hidden = True
        paragraph.add_run(".").font.hidden = False

    (document,) = read(tmp_path / "a.docx", word_file([], change=change))
    assert document.text == "Built in 1877 [3]."


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2011-12-31T21:00:00-06:00", "2011-12-31"),
        ("2011", "2011"),
        ("2011-05-06T09:30Z", "2011-05-06"),
    ],
)
def test_the_date_of_creation_is_stated_as_written(tmp_path, written, value):
    def change(xml):
        return re.sub(rb"(<dcterms:created[^>]*>)[^<]*", rb"\g<1>" + written.encode(), xml)

    content = with_part(word_file(["Rain."]), "docProps/core.xml", change)
    assert read(tmp_path / "a.docx", content)[0].stated == (value, "file properties", written)


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("word/_rels/document.xml.rels", b'Target="fontTable.xml"', b'Target="../NULL"'),
        (
            "word/document.xml",
            b"schemas.openxmlformats.org/wordprocessingml/2006/main",
            b"purl.oclc.org/ooxml/wordprocessingml/main",
        ),
        ("docProps/thumbnail.jpeg", b"JFIF", bytes(8_000_000)),
    ],
    ids=["dead link", "strict", "picture that unpacks to a great size"],
)
def test_files_that_word_opens(tmp_path, monkeypatch, part, old, new):
    def change(content):
        assert old in content
        return content.replace(old, new, 1)

    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 1_000_000)
    content = with_part(word_file(["Rain."]), part, change)
    assert read(tmp_path / "a.docx", content)[0].text == "Rain."
