"""Finding the header of a table, below any titles, and the mark between its cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._options import Options
from .._sources.encodings import without_padding
from .._sources.files import MAX_RECORD_SIZE
from .columns import fold, names_content, names_label

SEARCH_LINES = 30

_DELIMITERS = "\t,;|"
_LINES_IN_A_HEADER = 4
_TITLES_IN_A_TEXT_FILE = 2
_DATA = re.compile(r"^[\d\W]+$|\w\.\w|[.!?]$|.{60}")
_UNSPACED_CELLS = re.compile(rf'[^\W\d]"?[{_DELIMITERS}]"?[^\W\d]')


class Row(NamedTuple):
    """The cells of `lines[start:stop]`, without the empty ones at their end."""

    start: int
    stop: int
    delimiter: str
    names: list[str]


def trimmed(cells: list[str]) -> list[str]:
    """The cells without spaces round them, and without the empty ones at their end."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def find_header(lines: list[str], options: Options, delimiters: str = _DELIMITERS) -> Row | None:
    """The row that names the text column, else the likeliest; `None` if all are empty."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    rows = list(_rows(lines, options, delimiters))
    for index, row in enumerate(rows):
        # A row of data may have a cell that says "article", but its others give it away.
        is_widest = all(len(row.names) > len(above.names) for above in rows[:index])
        if names_content(row.names, options) and (is_widest or not _is_data(row)):
            return _header_below(row, rows[index + 1 :], lines, options) or row
    return next((row for row in rows if sum(map(bool, row.names)) > 1), rows[0] if rows else None)


def is_catalogue(opening: str) -> bool:
    """Whether a text is plainly a table. Pipes have no suffix, and Excel gives its TSV `.txt`."""
    lines = without_padding(opening).splitlines(keepends=True)
    lines = [line for line in lines if line.strip()][:SEARCH_LINES]
    if not any(map(_UNSPACED_CELLS.search, lines[: _TITLES_IN_A_TEXT_FILE + 1])):
        return False
    header = find_header(lines, Options())
    if not header or header.start > _TITLES_IN_A_TEXT_FILE or not _heads_a_table(header, lines):
        return False
    names = header.names
    return "text" in map(fold, names) or (names_content(names, Options()) and names_label(names))


def _rows(lines: list[str], options: Options, delimiters: str) -> Iterator[Row]:
    """The row that each line would start, split by the delimiter that suits it best."""
    for start in range(len(lines)):
        splits = [_split(lines, start, delimiter) for delimiter in delimiters]
        if all(split.names for split in splits):  # Not an empty row, by any delimiter.
            yield max(splits, key=lambda row: (names_content(row.names, options), len(row.names)))


def _split(lines: list[str], start: int, delimiter: str) -> Row:
    chosen = lines[start : start + _LINES_IN_A_HEADER]
    reader = csv.reader(chosen, delimiter=delimiter, skipinitialspace=True)
    names = trimmed(next(reader, []))
    return Row(start, start + reader.line_num, delimiter, names)


def _header_below(title: Row, rows: list[Row], lines: list[str], options: Options) -> Row | None:
    """A title such as "Transcript" also names a text column, but a wider table starts under it."""
    may_be_unclear = len(title.names) == 1 and not (options.text_column or options.file_column)
    for index, row in enumerate(rows):
        is_named = names_content(row.names, options) or (may_be_unclear and index == 0)
        if is_named and len(row.names) > len(title.names) and _heads_a_table(row, lines):
            return row
    return None


def _is_data(row: Row) -> bool:
    return any(map(_DATA.search, row.names))


def _heads_a_table(row: Row, lines: list[str]) -> bool:
    below = (_split(lines, start, row.delimiter).names for start in range(row.stop, len(lines)))
    return not _is_data(row) and 1 < len(next(filter(None, below), [])) <= len(row.names)
