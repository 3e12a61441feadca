"""Results out: a table for people, JSON Lines and CSV. Users' text stays text in each."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from .._errors import InputError

RESULT_FORMATS = ("table", "jsonl", "csv")

# Control codes, line and direction marks, and surrogates, which no encoding can write.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?%?")
_ROWS_TO_SIZE_COLUMNS = 50


def terminal_safe(text: object) -> str:
    """The text on one line, with anything that a terminal would obey written as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def format_table(rows: Iterable[Sequence[Any]], header: Sequence[str]) -> str:
    """Rows as aligned text under a header, with no final line end. Numbers align to the right."""
    cells = [[_shown(value) for value in row] for row in rows]
    layout = _Layout(cells, header)
    return "\n".join([*layout.heading, *map(layout.line, cells)])


class _Layout:
    def __init__(self, rows: list[list[str]], header: Sequence[str]) -> None:
        names = list(map(terminal_safe, header))
        columns = [[row[i] for row in rows if i < len(row)] for i in range(len(names))]
        self._widths = [max(map(_width, [n, *c])) for n, c in zip(names, columns, strict=True)]
        self._numeric = [all(_NUMBER.fullmatch(cell) for cell in c if cell) for c in columns]
        self.heading = [self.line(names), self.line(["-" * width for width in self._widths])]

    def line(self, cells: list[str]) -> str:
        padded = []
        for cell, width, numeric in zip(cells, self._widths, self._numeric, strict=False):
            padding = " " * (width - _width(cell))
            padded.append(padding + cell if numeric else cell + padding)
        return "  ".join(padded).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{terminal_safe(key)}: {_shown(item)}" for key, item in value.items())
    return "" if value is None else terminal_safe(value)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: Any) -> str:
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # JSON has no NaN.
        written = json.dumps(_finite(value), ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        return _json(value)
    if not isinstance(value, str):
        return value
    text = _UNSAFE.sub(lambda m: m[0] if m[0] in "\t\r\n" else terminal_safe(m[0]), value)
    is_formula = re.match(r"[\t\r]|\s*[-=+@＝＋－＠]", text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


class ResultWriter:
    """Writes one dictionary a row, as it comes. Use it in a `with` block, or call `flush`.

    Args:
        stream: A text stream; for CSV, one opened with `newline=""`.
        format: One of `RESULT_FORMATS`.
        columns: The columns of a table or CSV; by default the first row's keys.
        header: False when appending to earlier results.
    """

    def __init__(
        self,
        stream: IO[str],
        format: str = "table",
        columns: Sequence[str] | None = None,
        *,
        header: bool = True,
    ) -> None:
        if format not in RESULT_FORMATS:
            raise InputError(f"format is {format!r}; use one of {', '.join(RESULT_FORMATS)}")
        self._stream, self._format = stream, format
        self._columns, self._header_due = columns, header
        self._csv = csv.writer(stream)
        self._waiting: list[list[str]] = []
        self._layout: _Layout | None = None

    def write(self, row: Mapping[str, Any]) -> None:
        if self._format == "jsonl":
            self._stream.write(_json(row) + "\n")
            return
        if self._columns is None:
            self._columns = list(row)
        values = [row.get(name) for name in self._columns]
        if self._format == "csv":
            self._write_csv_header()
            self._csv.writerow(map(_csv_cell, values))
        else:
            self._waiting.append(list(map(_shown, values)))
            if self._layout or len(self._waiting) >= _ROWS_TO_SIZE_COLUMNS:
                self._write_table_rows()

    def flush(self) -> None:
        """Hands every row so far to the system. A table's widths are fixed from then on."""
        if self._waiting:
            self._write_table_rows()
        self._stream.flush()

    def _write_csv_header(self) -> None:
        if self._header_due and self._columns:
            self._csv.writerow(map(_csv_cell, self._columns))
            self._header_due = False

    def _write_table_rows(self) -> None:
        self._layout = self._layout or _Layout(self._waiting, self._columns or ())
        heading = self._layout.heading if self._header_due else []
        lines = [*heading, *map(self._layout.line, self._waiting)]
        self._waiting, self._header_due = [], False
        self._stream.write("".join(f"{line}\n" for line in lines))

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._format == "csv":
            self._write_csv_header()
        elif self._format == "table" and self._header_due and self._columns:
            self._write_table_rows()
        self.flush()
