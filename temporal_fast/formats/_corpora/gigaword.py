"""Gigaword's SGML: many `<DOC>` elements to a file, with no root and loose escaping."""

import html
import re

from ..._errors import InputError
from ...text import Document
from .._catalogues.dates import set_date, stamp_date
from .._options import Options, Records
from .._sources.files import Stream, check_size

_BETWEEN_STORIES = re.compile(r"(?<=</DOC>)", re.I)


def read_gigaword(stream: Stream, options: Options) -> Records:
    lines: list[str] = []
    place, size = "", 0
    pieces = (
        (number, piece)
        for number, line in enumerate(stream.lines(), 1)
        for piece in (_BETWEEN_STORIES.split(line) if "<" in line else [line])
    )
    for number, line in pieces:
        if re.match(r"\s*<DOC[\s>]", line, re.I):
            if lines:
                yield InputError(f"{place}: <DOC> is never closed")
            lines, place, size = [], f"{stream.file}:{number}", 0
        elif not lines:
            if re.sub(r"<[^<>]*>", "", line).strip():
                stream.file.losses.add("lines outside any <DOC>", f"line {number}")
            continue
        lines.append(line)
        size += len(line)
        check_size(size, place)
        if line.rstrip().upper().endswith("</DOC>"):
            yield _story("".join(lines), place)
            lines = []
    if lines:
        yield InputError(f"{place}: <DOC> is never closed")


def _story(markup: str, place: str) -> Document | InputError:
    """The headline and paragraphs. The id holds the date, and so does `<DATELINE>`, left out."""
    name = re.match(r"""\s*<DOC[^>]*?\sid\s*=\s*["']?([^\s"'>]+)""", markup, re.I)
    story = name[1] if name else _content("DOCNO", markup) or _content("DOCID", markup)
    body = _content("TEXT", markup)
    if body is None:
        return InputError(f"{place}: <DOC> has no <TEXT>")
    parts = [_content("HEADLINE", markup) or "", *re.split(r"</?P>", body, flags=re.I)]
    paragraphs = (_unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", part)).strip() for part in parts)
    text = "\n\n".join(filter(None, paragraphs))
    document = Document(text, id=story or place, domain="news")
    set_date(document, stamp_date(story or ""))
    return document


def _content(tag: str, markup: str) -> str | None:
    start = re.search(f"<{tag}>", markup, re.I)
    end = start and re.compile(f"</{tag}>", re.I).search(markup, start.end())
    return markup[start.end() : end.start()].strip() if start and end else None


def _unescape(text: str) -> str:
    # Only with the semicolon: `html.unescape` alone would also rewrite "R&Dcopy" or "&not".
    return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
