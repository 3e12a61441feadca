"""Catalogues in CSV, TSV and Parquet."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from ..._errors import InputError
from ...text import Document
from .._documents.plain import named_text
from .._options import Options, Records, quoted
from .._sources.files import MAX_RECORD_SIZE, File, Stream, check_size
from .columns import ColumnError, Columns, choose_columns, row_document
from .header import SEARCH_LINES, find_header, trimmed

_MAX_REREADS = 8
"""How many times over a file may be read in search of closing quotes, beyond its first MiB."""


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
        self._rereading_left = _MAX_REREADS * 2**20
        self._number = number

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        is_new = not self._returned
        line = next(self._lines) if is_new else self._returned.popleft()
        self._row.append(line)
        self._size += len(line)
        if self._size > MAX_RECORD_SIZE:
            check_size(self._size, f"{self._file}:{self._number}")
        self._rereading_left += len(line) * (_MAX_REREADS if is_new else -1)
        if self._rereading_left < 0:
            raise InputError(f"{self._file}:{self._number}: row after row leaves a quote open")
        return line

    def start_row(self) -> str:
        """Gives the place of the row that is read next."""
        self._number += len(self._row)
        self._row, self._size = [], 0
        return f"{self._file}:{self._number}"

    def is_run_of_rows(self, width: int) -> bool:
        """Whether the row has several lines that would each be a whole row, were quotes text."""
        return len(self._row) > 1 and all(
            line.count("\t") == width - 1 > 0 and line[0] != "\t" for line in self._row
        )

    def keep_first_line(self) -> str:
        self._returned.extendleft(reversed(self._row[1:]))
        del self._row[1:]
        return self._row[0]


def read_csv(stream: Stream, options: Options) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    file, lines = stream.file, stream.lines()
    opening = list(itertools.islice(lines, SEARCH_LINES))
    if not (found := find_header(opening, options)):
        return
    start, stop, delimiter, header = found
    columns = table_columns(header, options, f"{file}:{start + 1}")
    source = _RowLines(itertools.chain(opening[stop:], lines), stop + 1, file)
    padded = f"{delimiter} " in opening[start]
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=padded)
    while True:
        place = source.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        # Tab-separated files are often written with no quoting at all.
        if cells is None or (delimiter == "\t" and source.is_run_of_rows(len(header))):
            cells = source.keep_first_line().rstrip("\r\n").split("\t")
            if delimiter != "\t" or len(cells) != len(header) or len(header) == 1:
                yield InputError(f'{place}: a quote is stray or never closed; write " as ""')
                continue
        is_empty_cell = cells == [""] and len(header) == 1
        if not is_empty_cell and not "".join(cells).strip():
            continue
        if len(header) > 1 and trimmed(cells) == header:  # Files joined end to end.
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


def read_parquet(stream: Stream, options: Options) -> Records:
    import pyarrow
    import pyarrow.parquet

    file = stream.file
    with ExitStack() as stack:
        source = stack.enter_context(stream.seekable_file())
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
