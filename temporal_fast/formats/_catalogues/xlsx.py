"""Catalogues in Excel workbooks."""

import csv
import datetime
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .._sources.office import library_errors, office_package
from .columns import ColumnError, Columns, names_content
from .header import SEARCH_LINES, Row, find_header, trimmed
from .rows import ABOVE_HEADER, REPEATED_HEADERS, row_record, table_columns

_ROWS_IN_A_BATCH = 64
_NOT_FIELDS = re.compile(r'\[[^\]]*\]|"[^"]*"|\\.')
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
"""How a workbook writes a control code, such as the carriage return of a Windows line end."""


class _Table(NamedTuple):
    sheet: str
    header: Row


def read_xlsx(stream: Stream, options: Options) -> Records:
    import openpyxl

    file = stream.file
    with office_package(stream, "XLSX", is_one_record=False) as source, ExitStack() as stack:
        # One view holds the saved result of each formula, and the other says where formulas are.
        with library_errors(file, "XLSX"):
            results, formulas = (
                stack.enter_context(
                    closing(openpyxl.load_workbook(source, read_only=True, data_only=data_only))
                )
                for data_only in (True, False)
            )
        table = _choose_table(results, options, file)
        if table is None:
            return
        header = table.header.names
        columns = table_columns(header, options, f"{file}:{table.header.start + 1}")
        rows = zip(*(_rows(book[table.sheet], file) for book in (results, formulas)), strict=True)
        for number, (cells, written) in enumerate(rows, 1):
            place, values = f"{file}:{number}", list(map(_value, cells))
            texts = trimmed(_as_texts(values))
            if number <= table.header.stop:
                if texts and number <= table.header.start:
                    file.losses.add(ABOVE_HEADER, f"row {number}")
            elif len(header) > 1 and texts == header:
                file.losses.add(REPEATED_HEADERS, f"row {number}")
            elif len(texts) > len(header):
                yield InputError(f"{place}: has {len(texts)} cells under a header of {len(header)}")
            elif fault := _formula_fault(header, columns, cells, written):
                yield InputError(f"{place}: {fault}")
            elif texts:
                row = dict(zip(header, values, strict=False))
                yield row_record(row, columns, options, place, file)


def _choose_table(book: Any, options: Options, file: File) -> _Table | None:
    """The named sheet, or else the first that is most plainly a catalogue."""
    sheets = book.worksheets
    if options.sheet is not None:
        sheets = [s for s in sheets if s.title.casefold() == options.sheet.casefold()]
        if not sheets:
            names = ", ".join(quoted(sheet.title) for sheet in book.worksheets)
            raise ColumnError(
                f"{file}: no sheet is named {quoted(options.sheet)}; the sheets are {names};"
                " pick one with `sheet=`"
            )
    headers = ((sheet.title, _header(sheet, options, file)) for sheet in sheets)
    tables = [_Table(name, header) for name, header in headers if header]

    def plainness(table: _Table) -> tuple[bool, bool, bool]:
        is_visible = book[table.sheet].sheet_state == "visible"
        return names_content(table.header.names, options), is_visible, len(table.header.names) > 1

    chosen = max(tables, key=plainness, default=None)
    for table in tables:
        if table is not chosen:
            file.losses.add("other sheets, which `sheet=` picks", quoted(table.sheet))
    return chosen


def _header(sheet: Any, options: Options, file: File) -> Row | None:
    lines = []
    for cells in itertools.islice(_rows(sheet, file), SEARCH_LINES):
        line = io.StringIO()
        csv.writer(line, delimiter="\t").writerow(_as_texts(list(map(_value, cells))))
        lines.append(line.getvalue())
    return find_header(lines, options, delimiters="\t")


def _rows(sheet: Any, file: File) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state too small a range, which would cut the table.
    rows = sheet.iter_rows()
    while True:
        with library_errors(file, "XLSX"):
            batch = list(itertools.islice(rows, _ROWS_IN_A_BATCH))
            for cell in itertools.chain.from_iterable(batch):
                _value(cell)
        if not batch:
            return
        yield from batch


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):  # An id shown as 007.
        return f"{value:0{len(cell.number_format)}}"
    if isinstance(value, datetime.date):
        return _as_shown(value, cell.number_format)
    return value


def _as_shown(date: datetime.date, number_format: str) -> datetime.date | str:
    """Excel stores a typed "March 2008" as 1 March, with a format that hides the day."""
    fields = set(_NOT_FIELDS.sub("", number_format).lower())
    if "y" not in fields or "d" in fields or date.day != 1:
        return date
    return f"{date.year}-{date.month:02}" if "m" in fields else str(date.year)


def _as_texts(values: list[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]


def _formula_fault(
    header: list[str], columns: Columns, cells: tuple[Any, ...], written: tuple[Any, ...]
) -> str | None:
    used = columns.used
    for name, cell, source in zip(header, cells, written, strict=False):
        if name in used and source.data_type == "f" and (cell.value, cell.data_type) == (None, "n"):
            return (
                f"the formula in {cell.coordinate} has no saved result; open the workbook in a"
                " spreadsheet and save it"
            )
        if name in (columns.text, columns.id) and cell.data_type == "e":
            return f"{cell.coordinate} holds the error {quoted(cell.value)}"
    return None
