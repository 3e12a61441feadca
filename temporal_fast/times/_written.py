"""A date of writing, as callers and catalogues give it."""

import datetime
import email.utils
import numbers
import re

from .._errors import InputError
from ..text._calendar import FIRST_YEAR, LAST_YEAR, MONTH, YEAR
from ._periods import Period

Written = str | int | datetime.date
_ISO = re.compile(r"(\d{4}(?:-\d\d){0,2})(?:\.0|(?<=-\d\d-\d\d)[T ]\d\d.*)?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?: \d\d?:.*)?")
_LONGEST_DATE = 100
_LEAST_FULL_YEAR = 300


def written_period(written: object) -> Period:
    """The year, month or day that a number, a date or a usual spelling of one names.

    "03/04/2017" names only its year, since the day and the month could be either way round.

    Raises:
        InputError: It names none.
    """
    is_date = isinstance(written, str | numbers.Real | datetime.date) or hasattr(written, "dtype")
    text = " ".join(str(written).split())
    period = _read(text) if is_date and len(text) <= _LONGEST_DATE else None
    if period is None or not FIRST_YEAR <= period.first.year <= LAST_YEAR:
        raise InputError(
            f"the date of writing {text[:_LONGEST_DATE]!r} is not a date from {FIRST_YEAR} to "
            f"{LAST_YEAR}; write YYYY-MM-DD, YYYY-MM or YYYY"
        )
    return period


def _read(text: str) -> Period | None:
    if match := _ISO.fullmatch(text):
        return Period.parse(match[1])
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in match.groups() if part)
        return Period.parse(f"{year}-{month:02d}-{day:02d}")
    if match := _YEAR_LAST.fullmatch(text):
        return Period.parse(value_of_figures(*map(int, match.groups())))
    if re.search(MONTH, text, re.IGNORECASE) and re.search(rf"\b{YEAR}\b", text):
        return _read_spelt(text)
    return None


def value_of_figures(first: int, second: int, year: int) -> str | None:
    """The value of a date such as 25/04/2017; only the year if it can be read both ways round."""
    month, day = sorted((first, second))
    period = Period.parse(f"{year:04d}-{month:02d}-{day:02d}")
    if period is None:
        return None
    is_ambiguous = month != day and day <= 12
    return str(year) if is_ambiguous else period.value


def mail_day(header: str) -> tuple[int, int, int] | None:
    """The year, month and day in a mail's `Date:` header, which the calendar may not have."""
    moment = email.utils.parsedate_tz(header)
    if moment is None:
        return None
    year, month, day = moment[:3]
    if year < _LEAST_FULL_YEAR:
        year += 1900  # Some programs wrote the year 2000 as 100.
    elif year > datetime.date.today().year + 1 and str(year) not in header:
        year -= 100  # Python reads two digits as 1969 to 2068, but a memo of "65" is of 1965.
    return year, month, day


def _read_spelt(text: str) -> Period | None:
    from dateutil import parser

    try:
        # A day that the text leaves out is taken from the default, so two defaults show it.
        one, other = (
            parser.parse(text, default=datetime.datetime(2000, 1, day), ignoretz=True).date()
            for day in (1, 15)
        )
    except (ValueError, OverflowError):
        return None
    return Period.containing("day" if one == other else "month", one)
