"""What the readers of tables share."""

from collections.abc import Mapping
from typing import Any

from ..._errors import InputError
from ...text import Document
from .._documents.named_files import named_document, named_file
from .._options import Options
from .._sources.files import File
from .columns import ColumnError, Columns, cell_label, choose_columns, row_document

ABOVE_HEADER = "lines above the header"
REPEATED_HEADERS = "rows that repeat the header"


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
        named = columns.file and named_file(cell_label(row.get(columns.file)) or "", file)
        return Document(named.path if named else "")
    try:
        return row_document(
            row, columns, options, place, lambda name: named_document(name, file), file.losses
        )
    except InputError as error:
        return error
