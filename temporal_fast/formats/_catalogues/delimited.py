"""Catalogues in CSV and TSV."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import MAX_RECORD_SIZE, File, Stream, check_size
from .header import SEARCH_LINES, Row, find_header, trimmed
from .rows import ABOVE_HEADER, REPEATED_HEADERS, row_record, table_columns

_MAX_REREADS = 8
"""How many times over a file may be read in search of closing quotes, beyond its first MiB."""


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

    def start_row(self) -> int:
        """Gives the line of the row that is read next."""
        self._number += len(self._row)
        self._row, self._size = [], 0
        return self._number

    def is_run_of_rows(self, narrowest: int, widest: int, fits: bool) -> bool:
        """Whether the row has several lines that would each be a row of TSV, were quotes text.

        A row that `fits` the header as it is quoted is doubted only if one of its lines fits too.
        """
        lines = [line for line in self._row if line.strip()]
        if len(lines) < 2 or any(line.startswith("\t") for line in lines):
            return False
        widths = [line.count("\t") + 1 for line in lines]
        return narrowest <= min(widths) <= max(widths) <= widest and (widest in widths or not fits)

    def keep_first_line(self) -> str:
        """Gives the row's first line, and has its others read again."""
        self._returned.extendleft(reversed(self._row[1:]))
        del self._row[1:]
        return self._row[0]


def read_csv(stream: Stream, options: Options) -> Records:
    file, lines = stream.file, stream.lines()
    opening = list(itertools.islice(lines, SEARCH_LINES))
    if not (found := find_header(opening, options)):
        return
    start, stop, delimiter, header = found
    columns = table_columns(header, options, f"{file}:{start + 1}")
    for number, title in enumerate(opening[:start], 1):
        if title.strip(f'{delimiter}" \r\n') and not title.lower().startswith("sep="):
            file.losses.add(ABOVE_HEADER, f"line {number}")
    up_to_text = header.index(columns.text or columns.file or "") + 1
    width = _width(opening, found)
    source = _RowLines(itertools.chain(opening[stop:], lines), stop + 1, file)
    for number, cells in _rows(source, found, up_to_text, f"{delimiter} " in opening[start]):
        place = f"{file}:{number}"
        if cells is None:
            yield InputError(f'{place}: a quote is stray or never closed; write " as ""')
        elif len(header) > 1 and trimmed(cells) == header:  # Files joined end to end.
            file.losses.add(REPEATED_HEADERS, f"line {number}")
        elif len(cells) > width or len(trimmed(cells)) > len(header):
            yield InputError(
                f"{place}: has {len(cells)} cells where the header has {len(header)};"
                f" put quotes round a text that holds {delimiter!r}"
            )
        elif len(cells) < up_to_text:
            yield InputError(f"{place}: ends before its text, at {quoted(cells[-1])}")
        else:
            if len(cells) < len(header):
                file.losses.add("the missing ends of short rows", f"line {number}")
            yield row_record(dict(zip(header, cells, strict=False)), columns, options, place, file)


def _width(opening: list[str], header: Row) -> int:
    """The most cells that a row may have, counting the empty ones that pad it."""
    rows = csv.reader(opening[header.start :], delimiter=header.delimiter)
    width = len(next(rows))
    below = [cells for cells in rows if trimmed(cells)]
    if len(opening) == SEARCH_LINES:
        below = below[:-1]  # It may go on.
    # Some programs end every row but the header with a delimiter.
    if len(below) > 1 and all(len(cells) > width and not cells[-1].strip() for cells in below):
        return min(map(len, below))
    return width


def _rows(
    source: _RowLines, header: Row, up_to_text: int, padded: bool
) -> Iterator[tuple[int, list[str] | None]]:
    """The line and the cells of each row that is not empty; `None` where its quotes are wrong."""
    delimiter, width = header.delimiter, len(header.names)
    reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=padded)
    while True:
        number = source.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        # Tab-separated files are often written with no quoting at all.
        may_be_unquoted = delimiter == "\t" and width > 1
        if cells is None or (
            may_be_unquoted
            and any("\t" in cell for cell in cells)
            and source.is_run_of_rows(up_to_text, width, fits=len(cells) == width)
        ):
            cells = source.keep_first_line().rstrip("\r\n").split("\t")
            if not may_be_unquoted or len(cells) != width:
                yield number, None
                continue
        is_empty_cell = cells == [""] and width == 1
        if is_empty_cell or "".join(cells).strip():
            yield number, cells
