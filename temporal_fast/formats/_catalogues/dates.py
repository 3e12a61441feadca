"""Dates as catalogues, corpora and programs write them."""

import datetime
import numbers
import re
import sys

from ..._errors import InputError
from ...text import Document, StatedDate
from ...text._calendar import FIRST_YEAR, LAST_YEAR, MONTH, YEAR
from ...text._typography import normal_form
from ...times._written import mail_day
from .._options import quoted

_LONGEST_DATE = 120
_UNDATED = re.compile(
    r"|n\.? ?d\.?|s\.? ?d\.?|no date|not dated|undated|unknown|none|null|nan|nat|#?n/?a|\\n|[-?]+"
    r"|invalid date|0000[-:]00[-:]00( 00:00:00)?|[: ]+"
)
_QUALIFIER = re.compile(
    r"^(circa|ca?\.?|about|approx\.?|around|~|©) ?(?=\d)|^(circa|ca?\.) "
    r"|,? \(?(circa|ca|approx|approximately)\.?$|[?~]+$"
    r"|\b(spring|summer|autumn|fall|winter|christmas|easter|early|mid|late|q[1-4]|a\.?d|ce)\b\.?"
)
_SEVERAL_YEARS = re.compile(
    r"\d0'?s\b|century|before|after|between|^- ?\d{4}$|^\d{4} ?-$|[a-z]\.? \d{4}[-/]\d\d?$"
)
# A time of day with its zone, as in "10:00:00 GMT+0200 (Central European Summer Time)".
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<![\d:]))\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    rf"(?: ?(?:[-+][\d:]+|[(\[][^)\]]*[)\]]?|(?!{MONTH})[a-z][a-z./_]*))*",
    re.I,
)
_FOUR_DIGITS = re.compile(r"(?<!\d)\d{4}(?!\d)")
# Forms that dateutil misreads: a number, and year first with unknown parts or EXIF's colons.
_NUMBER = re.compile(r"([12])[, ]?(\d{3})(?:[.,]0*)?")
_YEAR_FIRST = re.compile(
    r"(\d{4})[-:](\d\d?|xx)[-:](\d\d?|xx)(?:[t ][\d.,]+ ?(?:z|utc|[-+][\d:]+)?)?"
)
_COMPACT = re.compile(
    r"([12]\d{3})(0[1-9]|1[0-2])([0-2]\d|3[01])(?:t?\d{4}(?:\d\d)?(?:z|[-+]\d{4})?)?(?:\.0)?"
)
_DAY_RANGE = re.compile(r"\b\d\d? ?- ?\d\d?(?=,? )|(?<=[a-z.] )\d\d? ?- ?\d\d?$")
# A mail header, whose year may have two digits, and which may end in any zone.
_MAIL = re.compile(
    rf"(?:[a-z]+,? )?\d\d?[ -]{MONTH}[ -]\d{{2,4}} \d\d?[:.]\d\d(?:[:.]\d\d)? .+", re.I
)
_STAMP = re.compile(
    rf"(?<!\d)({YEAR})(?:([01]\d)([0-3]\d)|[-:](\d\d?)(?:[-:](\d\d?))?(?!\d)|(?!\d))"
)
_DISTINCT_DEFAULTS = (datetime.datetime(2000, 1, 1), datetime.datetime(2000, 12, 2))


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
    fields = _date_fields(value)
    return _iso(*fields) if fields else None


def has_impossible_day(value: object) -> bool:
    """Whether `parse_date` leaves out a day that the value gives, as of "2013-02-30"."""
    year, month, day = _date_fields(value) or (0, 0, 0)
    return bool(month and day) and _iso(year, month, day) == _iso(year, month, 0)


def _date_fields(value: object) -> tuple[int, int, int] | None:
    if is_missing(value):
        return None
    if isinstance(value, datetime.date):
        return value.year, value.month, value.day
    text = " ".join(normal_form("NFKC", str(value)).lower().split())
    text = re.sub(r"[‐-―−]", "-", text).strip("[]()' ")
    if _UNDATED.fullmatch(text):
        return None
    try:
        year, month, day = _fields(text)
    except InputError as error:
        raise InputError(f"the date {quoted(value)} {error}") from None
    except (ValueError, OverflowError):
        raise InputError(
            f"cannot read {quoted(value)} as a date; write a year or YYYY-MM-DD"
        ) from None
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise InputError(f"the date {quoted(value)} is outside {FIRST_YEAR} to {LAST_YEAR}")
    return year, month, day


def stated_date(written: str, source: str) -> StatedDate | None:
    """The date that a header or a property states, or `None` if it is not a date."""
    try:
        value = parse_date(written)
    except InputError:
        return None
    return StatedDate(value, source, " ".join(written.split())) if value else None


def stamp_date(stamp: str) -> str | None:
    """The date in a corpus's creation time or document name, however irregular the rest is."""
    match = _STAMP.search(stamp)
    if not match:
        return None
    year, month, day = match[1], match[2] or match[4] or 0, match[3] or match[5] or 0
    if not month and (spelt := stated_date(stamp, "")):
        return spelt.value
    return _iso(int(year), int(month), int(day))


def set_date(document: Document, date: str | None) -> None:
    """Labels a document with a known ISO date and its year."""
    document.date, document.year = date, _year_of(date)


def _year_of(date: str | None) -> int | None:
    return int(date[:4]) if date else None


def _iso(year: int, month: int, day: int) -> str:
    """Leaves out a month or a day that is zero, or that the calendar does not have."""
    if not 1 <= month <= 12:
        return f"{year:04}"
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return f"{year:04}-{month:02}"


def _fields(text: str) -> tuple[int, int, int]:
    """The year, month and day, with 0 for one that is not fixed."""
    if len(text) > _LONGEST_DATE:
        raise ValueError(text)
    if _MAIL.fullmatch(text) and (sent := mail_day(text)):
        return sent
    text = _QUALIFIER.sub("", _CLOCK.sub(" ", text).strip(", ")).strip()
    if match := _NUMBER.fullmatch(text):
        return int(match[1] + match[2]), 0, 0
    if match := _COMPACT.fullmatch(text) or _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(field.replace("x", "0")) for field in match.groups())
        if month <= 12 and day <= 31:
            return year, month, day
    if _is_range(text):
        raise InputError("spans several years; give one, or none")
    written_year = _FOUR_DIGITS.search(text)
    if not written_year:
        raise InputError("has no four-digit year; write YYYY-MM-DD")
    year, month, day = _parsed(_DAY_RANGE.sub("", text))
    if year != int(written_year[0]):
        raise ValueError(text)
    return year, month, day


def _is_range(text: str) -> bool:
    if match := re.fullmatch(r"\d\d(\d\d) ?(-|/|to) ?(\d\d?)", text):
        # 2008-09 is ISO 8601's September, but 2008/09 is a financial year.
        first, second = int(match[1]), int(match[3])
        is_next_year = second == (first + 1) % 10 ** len(match[3])
        return not 1 <= second <= 12 or (match[2] != "-" and is_next_year)
    return _SEVERAL_YEARS.search(text) is not None or len(set(_FOUR_DIGITS.findall(text))) > 1


def _parsed(text: str) -> tuple[int, int, int]:
    """A field is fixed if two readings agree on it, with other defaults and another order."""
    from dateutil import parser

    may_be_day_first = not _FOUR_DIGITS.match(text)
    first, second = (
        parser.parse(text, default=default, ignoretz=True, dayfirst=day_first)
        for default, day_first in zip(_DISTINCT_DEFAULTS, (False, may_be_day_first), strict=True)
    )
    if first.month != second.month:
        return first.year, 0, 0
    return first.year, first.month, first.day if first.day == second.day else 0
