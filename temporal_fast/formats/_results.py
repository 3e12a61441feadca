"""Results out: a table for people, JSON Lines and CSV. Users' text stays text in each."""

import csv
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

from .._errors import InputError
from .._io.terminal import NUMBER, UNSAFE, TableLayout, cell_text, terminal_safe

RESULT_FORMATS = ("table", "jsonl", "csv")

_ROWS_TO_SIZE_COLUMNS = 50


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
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        return _json(value)
    if not isinstance(value, str):
        return value
    text = UNSAFE.sub(lambda m: m[0] if m[0] in "\t\r\n" else terminal_safe(m[0]), value)
    is_formula = re.match(r"[\t\r]|\s*[-=+@＝＋－＠]", text) and not NUMBER.fullmatch(text)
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
        self._layout: TableLayout | None = None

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
            self._waiting.append(list(map(cell_text, values)))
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
        self._layout = self._layout or TableLayout(self._waiting, self._columns or ())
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
