"""Catalogues in CSV, TSV and Parquet."""

import csv
import itertools
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from .._errors import InputError
from ..text._document import Document
from ._columns import ColumnError, Columns, choose_columns, names_content, row_document
from ._files import MAX_RECORD_SIZE, File, Stream, check_size
from ._options import Options, Records, quoted
from ._plain import named_text

_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 30


def table_columns(names: list[str], options: Options, place: object) -> Columns:
    try:
        return choose_columns(tuple(names), options)
    except ColumnError as error:
        raise ColumnError(f"{place}: {error}") from None


def row_record(
    row: Mapping[Any, Any], columns: Columns, options: Options, place: str, file: File
) -> Document | InputError:
    try:
        return row_document(row, columns, options, place, lambda name: named_text(name, file))
    except InputError as error:
        return error


class _RowLines:
    """Lines for `csv.reader`, remembered so that a broken row costs only its first line."""

    def __init__(self, lines: Iterator[str], number: int, file: File) -> None:
        self._lines, self._file = lines, file
        self._returned: deque[str] = deque()
        self._row: list[str] = []
        self._size = 0
        self._number = number

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        self._row.append(self._returned.popleft() if self._returned else next(self._lines))
        self._size += len(self._row[-1])
        if self._size > MAX_RECORD_SIZE:
            check_size(self._size, f"{self._file}:{self._number}")
        return self._row[-1]

    def start_row(self) -> str:
        """Gives the place of the row that is read next."""
        self._number += len(self._row)
        self._row, self._size = [], 0
        return f"{self._file}:{self._number}"

    def keep_first_line(self) -> str:
        self._returned.extendleft(reversed(self._row[1:]))
        del self._row[1:]
        return self._row[0]


def read_csv(stream: Stream, options: Options) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    file, lines = stream.file, stream.lines()
    opening = list(itertools.islice(lines, _HEADER_SEARCH_LINES))
    header_at, delimiter, header = _find_header(opening, options)
    if not header:
        return
    columns = table_columns(header, options, f"{file}:{header_at + 1}")
    source = _RowLines(itertools.chain(opening[header_at + 1 :], lines), header_at + 2, file)
    padded = f"{delimiter} " in opening[header_at]
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=padded)
    while True:
        place = source.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Tab-separated files are often written with no quoting at all.
            cells = source.keep_first_line().rstrip("\r\n").split("\t")
            if delimiter != "\t" or len(cells) != len(header) or len(header) == 1:
                yield InputError(f'{place}: a quote is stray or never closed; write " as ""')
                continue
        is_empty_cell = cells == [""] and len(header) == 1
        if not is_empty_cell and not "".join(cells).strip().strip("\x1a"):
            continue
        if len(header) > 1 and _names(cells) == header:  # Files joined end to end.
            continue
        if "".join(cells[len(header) :]).strip():
            yield InputError(
                f"{place}: has {len(cells)} cells where the header has {len(header)};"
                f" put quotes round a text that holds {delimiter!r}"
            )
        elif len(cells) <= header.index(columns.text or columns.file or ""):
            yield InputError(f"{place}: ends before its text, at {quoted(cells[-1])}")
        else:
            yield row_record(dict(zip(header, cells, strict=False)), columns, options, place, file)


def _names(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(lines: list[str], options: Options) -> tuple[int, str, list[str]]:
    """The header's line, delimiter and names. Titles and empty rows may come before it."""
    rows: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(lines):
        splits = [
            (number, mark, _names(next(csv.reader([line], delimiter=mark, skipinitialspace=True))))
            for mark in _DELIMITERS
        ]
        row = max(splits, key=lambda split: (names_content(split[2], options), len(split[2])))
        if all(names for _, _, names in splits):  # Not an empty row, by any delimiter.
            rows.append(row)
    if not rows:
        return 0, ",", []
    for index, (_, _, names) in enumerate(rows):
        # A row of data may have a cell that says "article", but its others give it away.
        is_data = index > 0 and any(re.search(r"^[\d\W]+$|\w\.\w|[.!?]$|.{60}", n) for n in names)
        is_widest = all(len(names) > len(above[2]) for above in rows[:index])
        if names_content(names, options) and (is_widest or not is_data):
            return rows[index]
    return next((row for row in rows if sum(map(bool, row[2])) > 1), rows[0])


def read_parquet(stream: Stream, options: Options) -> Records:
    import pyarrow
    import pyarrow.parquet

    file = stream.file
    with ExitStack() as stack:
        source: Any = file.path
        if not file.is_seekable:
            source = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, source)
        try:
            table = stack.enter_context(pyarrow.parquet.ParquetFile(source, buffer_size=2**20))
            columns = table_columns(table.schema_arrow.names, options, file)
            batches = table.iter_batches(64, columns=columns.used, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield row_record(row, columns, options, f"{file}:{number}", file)
        except pyarrow.ArrowException as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{file}: is not a readable Parquet file: {cause}") from None
