"""The year of a date, as catalogues and corpora write it."""

import datetime
import numbers
import re
import sys
import unicodedata

from ..._errors import InputError
from .._options import quoted

_LONGEST_DATE = 100
_UNDATED = re.compile(
    r"|n\.? ?d\.?|s\.? ?d\.?|no date|not dated|undated|unknown|none|null|nan|nat|#?n/?a|\\n|[-?]+"
    r"|0000-00-00( 00:00:00)?"
)
_APPROXIMATE = re.compile(
    r"^(circa|ca?\.?|about|approx\.?|around|~|©) ?(?=\d)|^(circa|ca?\.) "
    r"|,? \(?(circa|ca|approx|approximately)\.?$"
)
_ISO = re.compile(r"(\d{4})-(\d\d?|xx)-(\d\d?|xx)([t ]\d[\d:.,]* ?(z|utc|[-+][\d:]+)?)?")
_COMPACT = re.compile(r"([12]\d{3})(0[1-9]|1[0-2])([0-2]\d|3[01])(t?\d{4}(\d\d)?z?)?")
_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)?"
    r" ?((gmt|utc)?[-+][\d:]+|\(?[a-z]{1,3}t\b\)?|utc|z\b)?"
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_SEVERAL_YEARS = re.compile(
    r"\d0'?s\b|century|before|after|between|^- ?\d{4}$|^\d{4} ?-$|[a-z]\.? \d{4}[-/]\d\d?$"
)
_PERIOD = re.compile(
    r"\b(spring|summer|autumn|fall|winter|christmas|easter|early|mid|late|q[1-4]|a\.?d|ce)\b\.?"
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
    if is_missing(value):
        return None
    if isinstance(value, datetime.date):
        return value.year
    text = " ".join(unicodedata.normalize("NFKC", str(value)).lower().split())
    text = re.sub(r"[‐-―−]", "-", text).strip("[]()' ")
    if _UNDATED.fullmatch(text):
        return None
    if len(text) > _LONGEST_DATE:
        raise InputError(f"cannot read {quoted(value)} as a date; write a year or YYYY-MM-DD")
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


def _is_range(text: str) -> bool:
    if match := re.fullmatch(r"\d\d(\d\d) ?(-|/|to) ?(\d\d?)", text):
        # 2008-09 is ISO 8601's September, but 2008/09 is a financial year.
        first, second = int(match[1]), int(match[3])
        is_next_year = second == (first + 1) % 10 ** len(match[3])
        return not 1 <= second <= 12 or (match[2] != "-" and is_next_year)
    return _SEVERAL_YEARS.search(text) is not None or len(set(_YEAR.findall(text))) > 1


def _spelt_year(text: str, value: object) -> int:
    from dateutil import parser

    text = _CLOCK.sub(" ", re.sub(r"(?<=\d)t(?=\d)", " ", text)).strip()
    if _is_range(text):
        raise InputError(f"the date {quoted(value)} spans several years; give one, or none")
    year = _YEAR.search(text)
    if not year:
        raise InputError(f"the date {quoted(value)} has no four-digit year; write YYYY-MM-DD")
    # Of a run of days, as in "3-5 May 1923" and "1923 May 3-5", the first is kept.
    text = re.sub(r"\b(\d\d?) ?- ?\d\d?(?=,? )", r"\1", _PERIOD.sub(" ", text))
    text = re.sub(r"(?<=[a-z.] )(\d\d?) ?- ?\d\d?$", r"\1", text)
    try:
        parsed = parser.parse(text, default=datetime.datetime(2000, 1, 1), ignoretz=True)
    except (ValueError, OverflowError):
        parsed = None
    if parsed is None or parsed.year != int(year[0]):
        raise InputError(f"cannot read {quoted(value)} as a date; write a year or YYYY-MM-DD")
    return parsed.year
