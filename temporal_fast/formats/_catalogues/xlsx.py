"""Catalogues in Excel workbooks."""

import contextlib
import csv
import datetime
import functools
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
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
_TYPED_YEARS, _USUAL_YEARS = range(1000, 2040), range(1800, 2040)


def read_xlsx(stream: Stream, options: Options) -> Records:
    file = stream.file
    with office_package(stream, "XLSX") as package:
        # One view holds the saved result of each formula, and the other says where formulas are.
        results, formulas = (_workbook(package, file, data_only) for data_only in (True, False))
        if table := _choose_table(results, options, file):
            sheet, header = table
            yield from _records(sheet, formulas[sheet.title], header, options, file)


def _records(sheet: Any, formulas: Any, header: Row, options: Options, file: File) -> Records:
    names, merged = header.names, _merged_cells(sheet, file)
    above: dict[str, tuple[int, object]] = {}
    columns = table_columns(names, options, f"{file}:{header.start + 1}")
    date = names.index(columns.date) if columns.date else None
    clear_years = functools.cache(lambda: _clear_years(sheet, date or 0, file))
    rows = zip(_rows(sheet, file), _rows(formulas, file), strict=True)
    for number, (cells, written) in enumerate(rows, 1):
        place, values = f"{file}:{number}", list(map(_value, cells))
        texts, row = trimmed(_as_texts(values)), dict(itertools.zip_longest(names, values))
        if number <= header.stop:
            file.losses.add(ABOVE_HEADER, f"row {number}", bool(texts) and number <= header.start)
            continue
        # Excel takes 2012, typed into a date cell, for its 2012th day: 4 July 1905.
        if date is not None and date < len(cells) and (typed := _serial(cells[date])):
            day = cells[date].value.year
            years = clear_years() or {typed if typed in _USUAL_YEARS else day}
            if min((abs(year - n), n) for year in years for n in (typed, day))[1] == typed:
                row[columns.date] = typed
                file.losses.add("days of date cells that were typed as a year", f"row {number}")
        above |= {
            names[i]: (end, row[names[i]]) for i, end in merged.get(number, ()) if i < len(names)
        }
        row |= {name: value for name, (end, value) in above.items() if number <= end}
        if len(names) > 1 and texts == names:
            file.losses.add(REPEATED_HEADERS, f"row {number}")
        elif len(texts) > len(names):
            yield InputError(f"{place}: has {len(texts)} cells under a header of {len(names)}")
        elif fault := _formula_fault(names, columns, cells, written):
            yield InputError(f"{place}: {fault}")
        elif texts:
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


def _clear_years(sheet: Any, index: int, file: File) -> set[int]:
    """The years of a column's other dates, which tell a typed year from a day of about 1905."""
    years = set()
    for cells in _rows(sheet, file):
        with contextlib.suppress(InputError, IndexError):
            years.add(None if _serial(cells[index]) else parse_year(_value(cells[index])))
    return set(filter(None, years))


def _serial(cell: Any) -> int | None:
    """The number that a date cell stores, if that could be a year."""
    from openpyxl.utils.datetime import to_excel

    is_date = isinstance(cell.value, datetime.date)
    serial = to_excel(cell.value, cell.parent.parent.epoch) if is_date else 0
    return int(serial) if serial in _TYPED_YEARS else None


def _choose_table(book: Any, options: Options, file: File) -> tuple[Any, Row] | None:
    """The named sheet, or else the first that is most plainly a catalogue, and its header."""
    sheets = book.worksheets
    if options.sheet is not None:
        sheets = [s for s in sheets if s.title.casefold() == options.sheet.casefold()]
        if not sheets:
            names = ", ".join(quoted(sheet.title) for sheet in book.worksheets)
            cause = f"no sheet is named {quoted(options.sheet)}; the sheets are {names}"
            raise ColumnError(f"{file}: {cause}; pick one with `sheet=`")
    tables = [(sheet, header) for sheet in sheets if (header := _header(sheet, options, file))]

    def plainness(table: tuple[Any, Row]) -> tuple[bool, bool, bool]:
        names = table[1].names
        return names_content(names, options), table[0].sheet_state == "visible", len(names) > 1

    chosen = max(tables, key=plainness, default=None)
    for sheet, _ in (table for table in tables if table is not chosen):
        file.losses.add("other sheets, which `sheet=` picks", quoted(sheet.title))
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
            advice = "open the workbook in a spreadsheet and save it"
            return f"the formula in {cell.coordinate} has no saved result; {advice}"
        if name in (columns.text, columns.id) and cell.data_type == "e":
            return f"{cell.coordinate} holds the error {quoted(cell.value)}"
    return None
