import datetime
import io
import re

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats._sources import files

from ..documents.test_docx import with_part
from ..helpers import facts, losses, read, rows

SHEET = "xl/worksheets/sheet1.xml"


def workbook(rows, change=None, **other_sheets):
    book = openpyxl.Workbook()
    for name, table in {"Sheet": rows, **other_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in table:
            sheet.append(row)
    if change:
        change(book.active)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def as_text(sheet):
    """Has "=a" saved as a text, and its carriage returns as Excel saves them."""
    for row in sheet.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.value = cell.value.replace("\r", "_x000D_")
                cell.data_type = "s"


@pytest.mark.filterwarnings("ignore:.*left out lines above the header")
@given(
    rows,
    st.permutations(["id", "date", "text"]),
    st.sampled_from([[], [["Letters, by year"], []]]),
    st.sampled_from([int, str, lambda year: datetime.date(year, 5, 3) if year > 1900 else year]),
    st.sampled_from([[], [None]]),
    st.sampled_from(["a.xlsx", "a"]),
)
def test_a_catalogue_as_people_lay_it_out(tmp_path, rows, order, title, dated, margin, name):
    table = [*title, [*margin, *map(str.title, order)]]
    for row in rows:
        cells = {**row, "date": dated(row["date"])}
        table += [[*margin, *(cells[column] for column in order)], []]
    documents = read(tmp_path / name, workbook(table, as_text))
    assert facts(documents) == rows
    assert {document.stated for document in documents} == {None}


def test_ids_are_as_the_sheet_shows_them_or_else_the_row(tmp_path):
    def pad(sheet):
        sheet["A3"].number_format = "000"

    content = workbook([["id", "text"], [7, "a"], [7, "b"], ["7 ", "c"], [], [None, "d"]], pad)
    assert [d.id for d in read(tmp_path / "a.xlsx", content)] == [
        *("7", "007", "7 "),
        f"{tmp_path}/a.xlsx:6",
    ]


def test_sheets(tmp_path):
    header = ["id", "text"]
    content = workbook(
        [["About this file"]], Letters=[header, [1, "a"]], Memos=[header, [2, "b"]], Blank=[]
    )
    documents, warning = losses(tmp_path / "a.xlsx", content)
    assert [d.text for d in documents] == ["a"] and "`sheet=` picks: 2 (first 'Sheet')" in warning
    assert [d.text for d in read(tmp_path / "a.xlsx", sheet="memos")] == ["b"]
    with pytest.raises(InputError, match="no sheet is named 'Notes'; the sheets are 'Sheet', 'Let"):
        read(tmp_path / "a.xlsx", sheet="Notes", on_error="skip")


def test_a_wrong_range_cuts_no_row(tmp_path):
    content = workbook([["id", "text"], [1, "a"], [2, "b"]])
    content = with_part(content, SHEET, lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1"'))
    assert [d.text for d in read(tmp_path / "a.xlsx", content)] == ["a", "b"]


def test_a_formula_gives_its_saved_result(tmp_path):
    content = workbook([["text", "year"], ["a", "=1998+1"]])
    content = with_part(content, SHEET, lambda xml: re.sub(rb"<v ?/>|<v></v>", b"<v>1999</v>", xml))
    assert read(tmp_path / "a.xlsx", content)[0].year == 1999


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["b", 1999, "stray"], "has 3 cells under a header of 2"),
        (["b", "=1998+1"], "the formula in B3 has no saved result"),
        (["#REF!", 1999], "A3 holds the error '#REF!'"),
        (["b", 39511], "the date '39511' has no four-digit year"),
    ],
)
def test_a_bad_row_is_an_error_at_its_number(tmp_path, row, cause):
    content = workbook([["text", "year"], ["a", 1999], row, ["c"]])
    with pytest.warns(TemporalFastWarning, match=rf"a\.xlsx:3: {cause}"):
        assert [d.text for d in read(tmp_path / "a.xlsx", content, on_error="skip")] == ["a", "c"]


def test_refusals(tmp_path, monkeypatch):
    plain = workbook([["text"], ["a"]])
    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 100_000)
    for content, cause in [
        (workbook([]), "holds no documents"),
        (workbook([["a", "b"], [1, 2]]), "text column is unclear"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "is encrypted"),
        (with_part(plain, SHEET, lambda xml: xml[:-30]), "not a readable XLSX"),
        (with_part(plain, SHEET, lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml), "entities"),
        (with_part(plain, SHEET, lambda xml: xml + b" " * 2_000_000), "over 100 times its size"),
    ]:
        with pytest.raises(InputError, match=rf"a\.xlsx.*{cause}"):
            read(tmp_path / "a.xlsx", content)


@pytest.mark.parametrize(
    ("shown", "date"),
    [
        ("mmm-yy", "2008-01"),
        ("[Red]mmmm yyyy", "2008-01"),
        ("yyyy", "2008"),
        ("d/m/yy", "2008-01-01"),
    ],
)
def test_a_date_fixes_no_more_than_its_cell_shows(tmp_path, shown, date):
    table = [["date", "text"], [datetime.date(2008, 1, 1), "Rain."]]
    content = workbook(table, lambda sheet: setattr(sheet["A2"], "number_format", shown))
    assert read(tmp_path / "a.xlsx", content)[0].date == date


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        ([datetime.date(1988, 3, 4), 1990], ["1988-03-04", "1990"]),
        ([1850, 1990], ["1850", "1990"]),
        ([datetime.date(1906, 3, 4), datetime.date(1905, 6, 12)], ["1906-03-04", "1905-06-12"]),
        ([datetime.date(1905, 1, 9), datetime.date(1905, 11, 2)], ["1905-01-09", "1905-11-02"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*typed as a year")
def test_a_year_typed_into_a_date_cell_is_told_from_a_day_of_1905(tmp_path, cells, dates):
    def as_dates(sheet):
        sheet["A2"].number_format = sheet["A3"].number_format = "dd/mm/yyyy"

    content = workbook([["date", "text"], *([cell, "Rain."] for cell in cells)], as_dates)
    assert [d.date for d in read(tmp_path / "a.xlsx", content)] == dates


def test_a_merged_cell_serves_all_its_rows_and_no_other(tmp_path):
    table = [["date", "text"], ["2 May 1988", "a"], [None, "b"], [None, "c"], [None, "d"]]
    content = workbook(table, lambda sheet: sheet.merge_cells("A2:A4"))
    assert [d.date for d in read(tmp_path / "a.xlsx", content)] == [*["1988-05-02"] * 3, None]
