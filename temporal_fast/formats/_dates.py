"""The year of a date, as catalogues and corpora write it."""

import datetime
import numbers
import re
import sys
import unicodedata

from .._errors import InputError
from ._options import quoted

_UNDATED = re.compile(
    r"|n\.? ?d\.?|s\.? ?d\.?|no date|undated|unknown|none|null|nan|nat|#?n/?a|\\n|[-?]+"
    r"|0000-00-00( 00:00:00)?"
)
_APPROXIMATE = re.compile(r"^(circa|ca?\.?|about|approx\.?|around|~|©) ?(?=\d)|^(circa|ca?\.) ")
_ISO = re.compile(r"(\d{4})-(\d\d?|xx)-(\d\d?|xx)([t ]\d[\d:.,]* ?(z|utc|[-+][\d:]+)?)?")
_COMPACT = re.compile(r"([12]\d{3})(0[1-9]|1[0-2])([0-2]\d|3[01])(t?\d{4,6}z?)?")
_CLOCK = re.compile(
    r"t?(?<!\d)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)?( ?(gmt|utc)?[-+][\d:]+)?"
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_PERIOD = re.compile(r"\b(spring|summer|autumn|fall|winter|early|mid|late|q[1-4]|a\.?d|ce)\b\.?")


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
    if is_missing(value):
        return None
    if isinstance(value, datetime.date):
        return value.year
    text = " ".join(unicodedata.normalize("NFKC", str(value)).lower().split())
    text = re.sub(r"[‐-―−]", "-", text).strip("[]()' ")
    if _UNDATED.fullmatch(text):
        return None
    text = _APPROXIMATE.sub("", text).rstrip("?~ ")
    if match := re.fullmatch(r"([12])[, ]?(\d{3})([.,]0*)?", text):
        return int(match[1] + match[2])
    if (match := _COMPACT.fullmatch(text.removesuffix(".0"))) or (
        (match := _ISO.fullmatch(text)) and _is_month_and_day(match[2], match[3])
    ):
        return int(match[1])
    return _spelt_year(text, value)


def stamp_year(stamp: str) -> int | None:
    """The year in a corpus's creation time or document name, however irregular the rest is."""
    match = re.search(r"(?<!\d)([12]\d{3})(?:[01]\d[0-3]\d|(?!\d))", stamp)
    return int(match[1]) if match else None


def _is_month_and_day(month: str, day: str) -> bool:
    return int(month.replace("x", "0")) <= 12 and int(day.replace("x", "0")) <= 31


def _spelt_year(text: str, value: object) -> int:
    from dateutil import parser

    text = _CLOCK.sub(" ", text)
    years = {int(year) for year in _YEAR.findall(text)}
    ending = re.fullmatch(r"\d{2}(\d\d) ?(?:-|/|to) ?(\d\d)", text)
    # 2008-09 is read as ISO 8601's September; 1914-18 and 2008/09 cannot be.
    is_range = ending and int(ending[2]) > int(ending[1]) and not re.search(r"-(0\d|1[012])$", text)
    if len(years) > 1 or (is_range and ending and int(ending[2]) - int(ending[1]) == 1):
        is_range = True
    elif ending and int(ending[2]) <= 12:
        is_range = False
    if is_range or re.search(r"\d0'?s\b|century|before|after|between", text):
        raise InputError(f"the date {quoted(value)} spans several years; give one, or none")
    if not years:
        raise InputError(f"the date {quoted(value)} has no four-digit year; write it in full")
    (year,) = years
    rest = re.sub(r"\b([a-z]{1,2}[sd]?t|utc|z)\s*$", "", _PERIOD.sub(" ", text))
    rest = re.sub(r"(?<=\d) ?- ?\d\d?(?=(st|nd|rd|th)?,? ([a-z]|\d{4}))", "", rest)  # 3-5 May
    try:
        if parser.parse(rest, default=datetime.datetime(2000, 1, 1), ignoretz=True).year == year:
            return year
    except (ValueError, OverflowError):
        pass
    raise InputError(f"cannot read {quoted(value)} as a date; write a year or YYYY-MM-DD")
