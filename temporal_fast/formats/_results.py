"""Results out: a table for people, JSON Lines, CSV, TSV and Parquet. Users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, cast

from .._errors import InputError
from .._io.json import json_line
from .._io.terminal import NUMBER, UNSAFE, Table, terminal_safe
from ._result_list import Columns

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter

RESULT_FORMATS = ("table", "jsonl", "csv", "tsv", "parquet")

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


class _FormatWriter:
    """What `ResultWriter` needs of each format."""

    def __init__(self, stream: IO[Any], columns: Sequence[str] | None, header: bool) -> None:
        self.stream, self.columns, self.header_due = stream, columns, header

    def values(self, row: Mapping[str, Any]) -> list[Any]:
        if self.columns is None:
            self.columns = list(row)
        return [row.get(name) for name in self.columns]

    def write(self, row: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Writes any rows that are held back."""

    def finish(self) -> None:
        """Writes all that the format needs after the last row, even if there was none."""


class _JsonLines(_FormatWriter):
    def write(self, row: Mapping[str, Any]) -> None:
        self.stream.write(json_line(row) + "\n")


class _Delimited(_FormatWriter):
    def __init__(
        self, stream: IO[str], columns: Sequence[str] | None, header: bool, dialect: str
    ) -> None:
        super().__init__(stream, columns, header)
        self._csv = csv.writer(stream, dialect)

    def write(self, row: Mapping[str, Any]) -> None:
        values = self.values(row)
        self._write_header()
        self._csv.writerow(map(_csv_cell, values))

    def _write_header(self) -> None:
        if self.header_due and self.columns:
            self._csv.writerow(map(_csv_cell, self.columns))
            self.header_due = False

    def finish(self) -> None:
        self._write_header()


class _Aligned(_FormatWriter):
    def __init__(self, stream: IO[str], columns: Sequence[str] | None, header: bool) -> None:
        super().__init__(stream, columns, header)
        self._waiting: list[list[Any]] = []
        self._table: Table | None = None

    def write(self, row: Mapping[str, Any]) -> None:
        self._waiting.append(self.values(row))
        if self._table or len(self._waiting) >= _ROWS_TO_SIZE_COLUMNS:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self.finish()

    def finish(self) -> None:
        self._table = self._table or Table(self.columns or ())
        lines = self._table.lines(self._waiting, heading=self.header_due)
        self._waiting, self.header_due = [], False
        self.stream.write("".join(f"{line}\n" for line in lines))


class _Parquet(_FormatWriter):
    """A column whose type is not given takes it from the first row group."""

    def __init__(self, stream: IO[bytes], columns: Sequence[str] | None, types: Columns) -> None:
        super().__init__(stream, columns, header=True)
        self._types = types
        self._file: ParquetWriter | None = None
        self._waiting: list[Mapping[str, Any]] = []
        self._characters = 0

    def write(self, row: Mapping[str, Any]) -> None:
        self._waiting.append(dict(row))
        self._characters += sum(len(str(cell)) for cell in self.values(row))
        if len(self._waiting) >= _GROUP_ROWS or self._characters >= _GROUP_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._write_group()

    def _write_group(self) -> None:
        from pyarrow.parquet import ParquetWriter

        from ._arrow import arrow_schema, arrow_table, inferred_type

        rows, self._waiting, self._characters = self._waiting, [], 0
        if self._file is None:
            types = {
                name: self._types.get(name) or inferred_type([row.get(name) for row in rows])
                for name in self.columns or ()
            }
            self._file = ParquetWriter(self.stream, arrow_schema(types))
        if rows:
            self._file.write_table(arrow_table(rows, self._file.schema))

    def finish(self) -> None:
        try:
            self._write_group()
        finally:
            if self._file is not None:
                self._file.close()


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
        self._stream = cast(IO[Any], stream)  # Which kind it is follows from the format.
        names = None if columns is None else list(columns)
        self._writer: _FormatWriter
        if format == "parquet":
            if isinstance(stream, io.TextIOBase) or not header:
                raise InputError('Parquet needs a new file opened with "wb", and has no appending')
            types = columns if isinstance(columns, Mapping) else {}
            self._writer = _Parquet(self._stream, names, types)
        elif format in _DIALECTS:
            self._writer = _Delimited(self._stream, names, header, _DIALECTS[format])
        elif format == "table":
            self._writer = _Aligned(self._stream, names, header)
        else:
            self._writer = _JsonLines(self._stream, names, header)

    def write(self, row: Mapping[str, Any]) -> None:
        self._writer.write(row)

    def flush(self) -> None:
        """Hands every row so far to the system."""
        self._writer.flush()
        self._stream.flush()

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self._writer.finish()
        self._stream.flush()
