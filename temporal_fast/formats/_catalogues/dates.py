"""Dates as catalogues, corpora and programs write them."""

import numbers
import re
import sys

from ..._errors import InputError
from ...text import Document, StatedDate
from ...text._calendar import YEAR
from ...times._grammar import DateParts
from ...times._stated.statement import PLACEHOLDERS
from ...times._written import read_date
from .._options import quoted

_STAMP = re.compile(
    rf"(?<!\d)({YEAR})(?:([01]\d)([0-3]\d)|[-:](\d\d?)(?:[-:](\d\d?))?(?!\d)|(?!\d))"
)


def is_missing(value: object) -> bool:
    """Whether a cell is `None` or one of the missing values of NumPy and pandas."""
    if value is None or (isinstance(value, numbers.Real) and value != value):
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and pandas.isna(value) is True


def parse_year(value: object) -> int | None:
    """The year of a number, a date or a usual spelling of one; `None` if the value is undated.

    Raises:
        InputError: The value does not name exactly one year, as `03/04/08` and `1914-18` do not.
    """
    return _year_of(parse_date(value))


def parse_date(value: object) -> str | None:
    """What `parse_year` reads, as "2008-03-04", "2008-03" or "2008": as much as the value fixes.

    The day is that of the value's own time zone. `03/04/2008` fixes only its year.
    """
    parts = _parts(value)
    return parts.value if parts else None


def has_impossible_day(value: object) -> bool:
    """Whether `parse_date` leaves out a day that the value gives, as of "2013-02-30"."""
    parts = _parts(value)
    return bool(parts and parts.month and parts.day and not parts.date)


def _parts(value: object) -> DateParts | None:
    try:
        return None if is_missing(value) else read_date(value)
    except ValueError as error:
        raise InputError(f"the date {quoted(value)} {error}") from None


def stated_date(written: str, source: str) -> StatedDate | None:
    """The date that a header or a property states; `None` if it is no date or a placeholder."""
    try:
        value = parse_date(written)
    except InputError:
        return None
    if value is None or value in PLACEHOLDERS:
        return None
    return StatedDate(value, source, " ".join(written.split()))


def stamp_date(stamp: str) -> str | None:
    """The date in a corpus's creation time or document name, however irregular the rest is."""
    match = _STAMP.search(stamp)
    if not match:
        return None
    year, month, day = match[1], match[2] or match[4] or 0, match[3] or match[5] or 0
    if not month and (spelt := stated_date(stamp, "")):
        return spelt.value
    return DateParts(int(year), int(month), int(day)).value


def set_date(document: Document, date: str | None) -> None:
    """Labels a document with a known ISO date and its year."""
    document.date, document.year = date, _year_of(date)


def _year_of(date: str | None) -> int | None:
    return int(date[:4]) if date else None
