"""Catalogues in CSV and TSV."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import MAX_RECORD_SIZE, File, Stream, check_size
from .header import SEARCH_LINES, Row, find_header, trimmed
from .rows import ABOVE_HEADER, REPEATED_HEADERS, row_record, table_columns

_MAX_REREADS = 8
"""How many times over a file may be read in search of closing quotes, beyond its first MiB."""
_LINES_IN_A_BROKEN_ROW = 1000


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
    rest, padded = itertools.chain(opening[stop:], lines), f"{delimiter} " in opening[start]
    for number, last, cells in _rows(rest, found, up_to_text, padded, file):
        place = f"{file}:{number}"
        if cells is None:
            extent = f" in the row that runs to line {last}" if last > number else ""
            yield InputError(f'{place}: a quote is stray or never closed{extent}; write " as ""')
        elif len(header) > 1 and trimmed(cells) == header:  # Files joined end to end.
            file.losses.add(REPEATED_HEADERS, f"line {number}")
        elif len(cells) > width or len(trimmed(cells)) > len(header):
            cause = f"has {len(cells)} cells where the header has {len(header)}"
            yield InputError(f"{place}: {cause}; put quotes round a text that holds {delimiter!r}")
        elif len(cells) < up_to_text:
            yield InputError(f"{place}: ends before its text, at {quoted(cells[-1])}")
        else:
            is_short = len(cells) < len(header)
            file.losses.add("the missing ends of short rows", f"line {number}", is_short)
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
    lines: Iterator[str], header: Row, up_to_text: int, padded: bool, file: File
) -> Iterator[tuple[int, int, list[str] | None]]:
    """The first and last line and the cells of each row; `None` where its quotes are wrong."""
    ahead: deque[str] = deque()  # Lines that were read too soon, as part of a broken row.
    row: list[str] = []
    first, rereading_left, width = header.stop + 1, _MAX_REREADS * 2**20, len(header.names)
    # Tab-separated files are often written with no quoting at all.
    may_be_unquoted = header.delimiter == "\t" and width > 1

    def lines_of_row() -> Iterator[str]:
        size = 0
        while line := ahead.popleft() if ahead else next(lines, ""):
            row.append(line)
            if (size := size + len(line)) > MAX_RECORD_SIZE:
                check_size(size, f"{file}:{first}")
            yield line

    reader = partial(csv.reader, delimiter=header.delimiter, strict=True, skipinitialspace=padded)
    while rereading_left >= 0:
        try:
            if (cells := next(reader(lines_of_row()), None)) is None:
                return
        except csv.Error:
            cells = None
        if cells is None or (may_be_unquoted and _is_run_of_rows(row, cells, up_to_text, width)):
            rereading_left -= sum(map(len, row[1:]))
            ahead.extendleft(reversed(row[1:]))
            del row[1:]
            cells = row[0].rstrip("\r\n").split("\t")
            if not may_be_unquoted or len(cells) != width:
                ahead.extend(itertools.islice(lines, max(0, _LINES_IN_A_BROKEN_ROW - len(ahead))))
                count = _lines_of_broken_cell(row[0], ahead, header)
                row += [ahead.popleft() for _ in range(count)]
                cells = None
        if cells is None or (cells == [""] and width == 1) or "".join(cells).strip():
            yield first, first + len(row) - 1, cells
        first, rereading_left = first + len(row), rereading_left + _MAX_REREADS * sum(map(len, row))
        row.clear()
    raise InputError(f"{file}:{first}: row after row leaves a quote open")


def _is_run_of_rows(lines: list[str], cells: list[str], narrowest: int, widest: int) -> bool:
    """Whether a row has several lines that would each be a row of TSV, were its quotes text.

    A row that fits the header as it is quoted is doubted only if a line fits too, or both of two.
    """
    widths = [line.count("\t") + 1 if line[0] != "\t" else 0 for line in lines if line.strip()]
    if len(widths) < 2 or not any("\t" in cell for cell in cells):
        return False
    is_doubted = widths.count(widest) >= (2 if len(widths) == 2 else 1) or len(cells) != widest
    return is_doubted and narrowest <= min(widths) <= max(widths) <= widest


def _lines_of_broken_cell(first: str, following: Iterable[str], header: Row) -> int:
    """The lines up to the cell's closing quote, or else up to one that starts like a row."""
    mark = re.escape(header.delimiter)
    closing, opening = rf'[^{mark}]"(\s*$|{mark}(?! ))', rf'(^|{mark})"'

    def shape(line: str) -> tuple[bool, bool]:
        cell = line.partition(header.delimiter)[0].strip()
        return any(map(str.isdigit, cell)), " " in cell

    is_closed = re.search(closing, first) is not None
    next_row, count = None, 0
    for count, line in enumerate(itertools.islice(following, _LINES_IN_A_BROKEN_ROW), 1):
        is_quoted = re.search(opening, line) is not None
        has_cells = is_quoted or line.count(header.delimiter) >= len(header.names) - 1
        if (is_closed or has_cells) and (
            is_closed or first[0] == '"' or shape(line) == shape(first)
        ):
            next_row = next_row or count
            if is_quoted:
                break
        if line.count('"') % 2 and re.search(closing, f" {line}"):
            return count
    return next_row - 1 if next_row else count
