from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError

from ..helpers import losses, read, texts


def gigaword(paragraphs):
    body = "".join(f"<P>\n{escape(paragraph)}\n</P>\n" for paragraph in paragraphs)
    return (
        '<DOC id="APW_ENG_19980213.0001" type="story" >\n<HEADLINE>\nR&D &AMP; more\n</HEADLINE>\n'
        f"<DATELINE>\nROME, Feb. 13 (AP)\n</DATELINE>\n<TEXT>\n{body}</TEXT>\n</DOC>\n"
    )


@given(st.lists(st.lists(texts(), max_size=3), min_size=1, max_size=3))
def test_gigaword(tmp_path, stories):
    documents = read(tmp_path / "apw_eng_199802", "".join(map(gigaword, stories)))
    assert [d.text for d in documents] == ["\n\n".join(["R&D & more", *s]) for s in stories]
    assert {(d.id, d.year) for d in documents} == {("APW_ENG_19980213.0001", 1998)}


def test_gigaword_stories_that_share_a_line(tmp_path):
    story = "<DOC><DOCNO>A1999010{0}</DOCNO><TEXT>Story {0}</TEXT></DOC>"
    documents = read(tmp_path / "a.xml", story.format(1) + story.format(2))
    assert [(d.text, d.year) for d in documents] == [("Story 1", 1999), ("Story 2", 1999)]


def test_a_truncated_gigaword_story(tmp_path):
    with pytest.raises(InputError, match=r"a\.sgml:11: <DOC> is never closed"):
        read(tmp_path / "a.sgml", gigaword([]) + gigaword(["a"])[:-9])


def test_text_between_stories_is_reported(tmp_path):
    documents, message = losses(tmp_path / "a.sgml", gigaword([]) + "Stray words\n" + gigaword([]))
    assert [d.date for d in documents] == ["1998-02-13"] * 2
    assert "outside any <DOC>: 1 (line 11)" in message
