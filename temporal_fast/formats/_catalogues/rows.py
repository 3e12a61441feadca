"""The record of a table's row, with the text of any file that it names."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from ..._errors import InputError
from ...text import Document
from .._documents.docx import read_docx
from .._documents.html import read_html, read_mhtml
from .._documents.mail import read_eml
from .._documents.pdf import read_pdf
from .._documents.plain import plain_document
from .._options import Options, quoted
from .._sources.files import File
from .._sources.format_detection import detect_format
from .columns import ColumnError, Columns, cell_label, choose_columns, row_document

ABOVE_HEADER = "lines above the header"
REPEATED_HEADERS = "rows that repeat the header"
_READERS = {"html": read_html, "mhtml": read_mhtml, "eml": read_eml, "pdf": read_pdf}
_READERS["docx"] = read_docx


def table_columns(names: list[str], options: Options, place: object) -> Columns:
    """The columns of a table with this header. An error names `place`."""
    try:
        return choose_columns(tuple(names), options)
    except ColumnError as error:
        raise ColumnError(f"{place}: {error}") from None


def row_record(
    row: Mapping[Any, Any], columns: Columns, options: Options, place: str, file: File
) -> Document | InputError:
    """The document of a row of `file`, or what is wrong with the row."""
    if options.only_paths:
        named = columns.file and file.beside(cell_label(row.get(columns.file)) or "")
        return Document(named.path if named else "")
    try:
        return row_document(row, columns, options, place, partial(_named, file), file.losses)
    except InputError as error:
        return error


def _named(catalogue: File, name: str) -> Document:
    """The text and stated date of a file that a catalogue names, from the catalogue's folder."""
    if (file := catalogue.beside(name)) is None:
        folder = PurePosixPath(str(catalogue)).parent
        raise InputError(f"there is no file {quoted(name)} in {folder}")
    with file.open() as stream:
        if (format := detect_format(stream)) == "text":
            return plain_document(stream)
        if format not in _READERS:  # Its markup would be read as text, dates and all.
            kinds = "text, HTML, EML, PDF and DOCX"
            raise InputError(f"{file}: is {format}; a catalogue can name {kinds} files")
        (record,) = _READERS[format](stream, Options())
    if isinstance(record, InputError):
        raise record
    return record
