"""A web page, as HTML or as the one MHTML file that a browser saves."""

import re

from ..._errors import InputError
from ...text import Document
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .article import article_text
from .mail import message_bytes
from .markup import parse_html
from .mime import saved_page
from .page_date import other_dates, page_date


def read_html(stream: Stream, options: Options) -> Records:
    declared = re.search(r"<meta[^<>]*charset=[\"']?([\w-]+)", stream.opening, re.I)
    yield _document(stream.read_text(declared[1] if declared else None), stream.file)


def read_mhtml(stream: Stream, options: Options) -> Records:
    """Its `Date:` header is only the day of saving."""
    yield _document(saved_page(message_bytes(stream), stream.file), stream.file)


def _document(markup: str, file: File) -> Document:
    page = parse_html(markup, file)
    text, stated = article_text(page), page_date(page)
    if not text:
        raise InputError(f"{file}: has no article text")
    words = " ".join(text.split())
    for date in dict.fromkeys(other_dates(page, stated)):
        if date not in words:
            file.losses.add("<time> elements beside the article", quoted(date))
    return Document(text, id=str(file), stated=stated)
