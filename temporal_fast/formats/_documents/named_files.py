"""The files that a catalogue names."""

from pathlib import PurePosixPath

from ..._errors import InputError
from ...text import Document
from .._options import Options, quoted
from .._sources.files import File
from .._sources.format_detection import detect_format
from .docx import read_docx
from .html import read_html, read_mhtml
from .mail import read_eml
from .pdf import read_pdf
from .plain import plain_document

_READERS = {
    "html": read_html,
    "mhtml": read_mhtml,
    "eml": read_eml,
    "pdf": read_pdf,
    "docx": read_docx,
}


def named_file(name: str, catalogue: File) -> File | None:
    return catalogue.beside(name) or catalogue.beside(name.replace("\\", "/"))


def named_document(name: str, catalogue: File) -> Document:
    """The text and stated date of a file that a catalogue names, from the catalogue's folder."""
    file = named_file(name, catalogue)
    if file is None:
        folder = PurePosixPath(str(catalogue)).parent
        raise InputError(f"there is no file {quoted(name)} in {folder}")
    with file.open() as stream:
        format = detect_format(stream)
        if format == "text":
            return plain_document(stream)
        if format not in _READERS:  # Its markup would be read as text, dates and all.
            raise InputError(
                f"{file}: is {format}; a catalogue can name text, HTML, EML, PDF and DOCX files"
            )
        (record,) = _READERS[format](stream, Options())
    if isinstance(record, InputError):
        raise record
    return record
