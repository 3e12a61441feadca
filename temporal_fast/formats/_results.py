"""Results out: a table for people, JSON Lines, CSV, TSV and Parquet. Users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

from .._errors import InputError
from .._io.json import json_line
from .._io.terminal import NUMBER, UNSAFE, Table, terminal_safe
from ._result_list import Columns

RESULT_FORMATS = ("table", "jsonl", "csv", "tsv", "parquet")
"""The names of the formats in which results can be written."""

_DIALECTS = {"csv": "excel", "tsv": "excel-tab"}
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_ROWS_TO_SIZE_COLUMNS = 50
# A Parquet row group ends at whichever comes first, which bounds the memory that it takes.
_GROUP_ROWS, _GROUP_CHARACTERS = 20_000, 2_000_000


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        return json_line(value)
    if not isinstance(value, str):
        return value
    text = UNSAFE.sub(lambda m: m[0] if m[0] in "\t\r\n" else terminal_safe(m[0]), value)
    is_formula = _FORMULA.match(text) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


class ResultWriter:
    """Writes one dictionary a row, as it comes. Use it in a `with` block, or call `flush`.

    In CSV, TSV and Parquet, a list or a dictionary is written as JSON. A Parquet file is complete
    only when the `with` block ends.

    Args:
        stream: A text stream; for CSV and TSV, one opened with `newline=""`; for Parquet, binary.
        format: One of `RESULT_FORMATS`.
        columns: The columns of any format but JSON Lines; by default the first row's keys. A
            mapping also gives each one's type in Parquet: `bool`, `int`, `float` or `str`.
            Otherwise the types are those of the first rows.
        header: False when appending to earlier results, which Parquet does not allow.
    """

    def __init__(
        self,
        stream: IO[str] | IO[bytes],
        format: str = "table",
        columns: Sequence[str] | Columns | None = None,
        *,
        header: bool = True,
    ) -> None:
        if format not in RESULT_FORMATS:
            raise InputError(f"format is {format!r}; use one of {', '.join(RESULT_FORMATS)}")
        if format == "parquet" and (isinstance(stream, io.TextIOBase) or not header):
            raise InputError('Parquet needs a new file opened with "wb", and has no appending')
        self._stream: IO[Any] = stream  # Which kind it is follows from the format.
        self._format, self._header_due = format, header
        self._columns = None if columns is None else list(columns)
        self._types = columns if isinstance(columns, Mapping) else {}
        self._waiting: list[list[Any]] = []
        self._characters = 0
        self._table: Table | None = None
        self._parquet: Any = None

    def write(self, row: Mapping[str, Any]) -> None:
        if self._format == "jsonl":
            self._stream.write(json_line(row) + "\n")
            return
        self._columns = list(row) if self._columns is None else self._columns
        self._waiting.append([row.get(name) for name in self._columns])
        if self._format == "parquet":
            self._characters += sum(len(str(cell)) for cell in self._waiting[-1])
            is_due = len(self._waiting) >= _GROUP_ROWS or self._characters >= _GROUP_CHARACTERS
        else:
            is_sizing = self._format == "table" and not self._table
            is_due = not is_sizing or len(self._waiting) >= _ROWS_TO_SIZE_COLUMNS
        if is_due:
            self._write_waiting()

    def flush(self) -> None:
        """Hands every row so far to the system."""
        if self._waiting:
            self._write_waiting()
        self._stream.flush()

    def _write_waiting(self) -> None:
        rows, names, header = self._waiting, self._columns or [], self._header_due
        self._waiting, self._characters, self._header_due = [], 0, False
        if self._format == "table":
            self._table = self._table or Table(names)
            self._stream.write("".join(f"{line}\n" for line in self._table.lines(rows, header)))
        elif self._format == "parquet":
            self._write_group([dict(zip(names, row, strict=True)) for row in rows], names)
        elif self._format in _DIALECTS and names:
            cells = (map(_csv_cell, row) for row in ([names, *rows] if header else rows))
            csv.writer(self._stream, _DIALECTS[self._format]).writerows(cells)

    def _write_group(self, rows: list[dict[str, Any]], names: list[str]) -> None:
        from pyarrow.parquet import ParquetWriter

        from ._arrow import arrow_schema, arrow_table, inferred_type

        if self._parquet is None:
            types = {n: self._types.get(n) or inferred_type([r[n] for r in rows]) for n in names}
            self._parquet = ParquetWriter(self._stream, arrow_schema(types))
        if rows:
            self._parquet.write_table(arrow_table(rows, self._parquet.schema))

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._write_waiting()
        finally:
            if self._parquet is not None:
                self._parquet.close()
        self._stream.flush()
