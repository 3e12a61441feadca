"""Catalogues in Excel workbooks."""

import contextlib
import csv
import datetime
import functools
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._errors import InputError
from ...text._calendar import FIRST_YEAR, LAST_YEAR
from .._documents.superscripts import superscript
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .._sources.office import Package, library_errors, office_package
from .columns import ColumnError, Columns, names_content
from .dates import parse_year
from .header import SEARCH_LINES, Row, find_header, trimmed
from .rows import ABOVE_HEADER, REPEATED_HEADERS, row_record, table_columns

_ROWS_IN_A_BATCH = 64
_NOT_FIELDS = re.compile(r'\[[^\]]*\]|"[^"]*"|\\.')
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
"""How a workbook writes a control code, such as the carriage return of a Windows line end."""
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell ref=[\"']([A-Z]+)(\d+):[A-Z]+(\d+)")
_USUAL_YEARS = range(1800, 2100)


class _Table(NamedTuple):
    sheet: str
    header: Row


def read_xlsx(stream: Stream, options: Options) -> Records:
    file = stream.file
    with office_package(stream, "XLSX") as package:
        # One view holds the saved result of each formula, and the other says where formulas are.
        results, formulas = (_workbook(package, file, data_only) for data_only in (True, False))
        table = _choose_table(results, options, file)
        if table is None:
            return
        header = table.header.names
        columns = table_columns(header, options, f"{file}:{table.header.start + 1}")
        sheet = results[table.sheet]
        merged, above = _merged_cells(sheet, file), {}
        dates = _DateColumn(sheet, header.index(columns.date), file) if columns.date else None
        rows = zip(*(_rows(book[table.sheet], file) for book in (results, formulas)), strict=True)
        for number, (cells, written) in enumerate(rows, 1):
            place, values = f"{file}:{number}", list(map(_value, cells))
            texts = trimmed(_as_texts(values))
            if dates and dates.index < len(cells) and dates.holds_a_year(cells[dates.index]):
                values[dates.index] = _serial(cells[dates.index], sheet)
                file.losses.add("days of date cells that were typed as a year", f"row {number}")
            values += [None] * (len(header) - len(values))
            for index, last in merged.get(number, ()):
                if number > table.header.stop and index < len(header):
                    above[index] = last, values[index]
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
                row.update(
                    (header[i], value) for i, (last, value) in above.items() if number <= last
                )
                yield row_record(row, columns, options, place, file)


def _workbook(package: Package, file: File, data_only: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader

    with library_errors(file, "XLSX"):
        reader = ExcelReader(package.fp, True, False, data_only, keep_links=False, rich_text=True)
        reader.archive = package
        reader.read()
    if not reader.wb.worksheets:
        raise InputError(f"{file}: is in Strict Open XML; save it as an ordinary Excel workbook")
    return reader.wb


def _merged_cells(sheet: Any, file: File) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of each merged cell. Streamed sheets do not say."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, list[tuple[int, int]]] = {}
    with library_errors(file, "XLSX"), sheet._get_source() as part:
        markup = b""
        while block := part.read(2**20):
            markup = markup[-100:] + block
            for column, first, last in _MERGED.findall(markup):
                index = column_index_from_string(column.decode()) - 1
                merged.setdefault(int(first), []).append((index, int(last)))
    return merged


class _DateColumn:
    """Excel takes 2012, typed into a date cell, for its 2012th day: 4 July 1905."""

    def __init__(self, sheet: Any, index: int, file: File) -> None:
        self._sheet, self.index, self._file = sheet, index, file

    def holds_a_year(self, cell: Any) -> bool:
        """Whether the cell is nearer to the column's clear dates as a year than as a day."""
        if not (serial := _serial(cell, self._sheet)):
            return False
        if not self._clear_years:
            return serial in _USUAL_YEARS
        as_year, as_day = (
            min(abs(year - clear) for clear in self._clear_years)
            for year in (serial, cell.value.year)
        )
        return as_year < as_day

    @functools.cached_property
    def _clear_years(self) -> set[int]:
        years = set()
        for cells in _rows(self._sheet, self._file):
            with contextlib.suppress(InputError, IndexError):
                if not _serial(cell := cells[self.index], self._sheet):
                    years.add(parse_year(_value(cell)))
        return set(filter(None, years))


def _serial(cell: Any, sheet: Any) -> int | None:
    """The number that a date cell stores, if that could be a year."""
    from openpyxl.utils.datetime import to_excel

    if not isinstance(cell.value, datetime.date):
        return None
    serial = to_excel(cell.value, sheet.parent.epoch)
    return int(serial) if serial % 1 == 0 and FIRST_YEAR <= serial <= LAST_YEAR else None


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
    if isinstance(value, list):  # Runs of text with fonts of their own.
        pieces: list[str] = []
        for run in value:
            is_raised = not isinstance(run, str) and run.font.vertAlign == "superscript"
            pieces.append(superscript(str(run), pieces) if is_raised else str(run))
        value = "".join(pieces)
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
