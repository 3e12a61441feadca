"""A file of plain text."""

from ..._errors import InputError
from ...text import Document
from .._options import Options, Records
from .._sources.files import Stream
from .mail import opening_mail_date


def read_plain(stream: Stream, options: Options) -> Records:
    document = plain_document(stream)
    if not document.text.strip():
        raise InputError(f"{stream.file}: is empty")
    yield document


def plain_document(stream: Stream) -> Document:
    """The whole text. A mail that was saved as text keeps its headers, and states their date."""
    stated = opening_mail_date(stream.opening)
    return Document(stream.read_text(), id=str(stream.file), stated=stated)
