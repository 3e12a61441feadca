"""A date that stands alone: a catalogue's cell, a header, a file's property or an argument."""

import datetime
import numbers
import re

from .._errors import InputError
from ..text._calendar import ANY_WEEKDAY, FIRST_YEAR, LAST_YEAR, YEAR
from ..text._typography import normal_form
from ._grammar import ANY_MONTH, MONTH, DateParts, compile_form, date_parts, whole_date
from ._periods import Period

Written = str | int | datetime.date

_LONGEST_DATE = 120
_UNDATED = re.compile(
    r"|n\.? ?d\.?|s\.? ?d\.?|no date|not dated|undated|unknown|none|null|nan|nat|#?n/?a|\\n|[-?]+"
    r"|invalid date|0000[-:]00[-:]00( 00:00:00)?|[: ]+"
)
_QUALIFIER = re.compile(
    r"^(circa|ca?\.?|about|approx\.?|around|~|©) ?(?=\d)|^(circa|ca?\.|on) "
    r"|,? \(?(circa|ca|approx|approximately)\.?$|[?~]+$|[\[\]]"
    r"|\b(spring|summer|autumn|fall|winter|christmas|easter|early|mid|late|q[1-4]|a\.?d|ce)\b\.?"
    rf"|\(?\b{ANY_WEEKDAY.lower()}[.,)]*"
)
_SEVERAL_YEARS = re.compile(
    r"\d0'?s\b|century|before|after|between|^- ?\d{4}$|^\d{4} ?-$|[a-z]\.? \d{4}[-/]\d\d?$"
)
# A time of day with its zone, as in "10:00:00 GMT+0200 (Central European Summer Time)".
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<![\d:]))\d\d?"
    r"(?::\d\d(?::\d\d(?:[.,]\d+)?)?|(?:\.\d\d)? ?[ap]\.?m\b|\.\d\d(?:\.\d\d)?(?= [-+a-z]))"
    rf"(?: ?(?:[-+]+[\d:]+|[(\[\"][^)\]\"]*[)\]\"]?|(?!{ANY_MONTH})[a-z][a-z./_]*))*"
)
_FOUR_DIGITS = re.compile(r"(?<!\d)\d{4}(?!\d)")
_NUMBER = re.compile(r"([12])[, ]?(\d{3})(?:[.,]0*)?")
# What only programs write: unknown parts, EXIF's colons, and no separators.
_STAMPS = (
    re.compile(r"(\d{4})[-:](\d\d?|xx)[-:](\d\d?|xx)(?:[t ][\d.,]+ ?(?:z|utc|[-+][\d:]+)?)?"),
    re.compile(r"(\d{4})(\d\d)(\d\d)(?:t?\d{4}(?:\d\d(?:\.\d+)?)?(?:z|[-+]\d{4})?)?(?:\.0)?"),
    re.compile(r"d: ?(\d{4})(\d\d)?(\d\d)?[-+\d'z: ]*"),
)
_WEEK = re.compile(r"([12]\d{3})-?w(0[1-9]|[1-4]\d|5[0-2])(?:-?([1-7]))?")
# Beside other words, these would not be dates.
_MONTHS_ALONE = (
    rf"(?P<year>{YEAR})(?:[-/]| )(?P<number>1[0-2]|0?[1-9])",
    rf"(?P<number>1[0-2]|0?[1-9])(?:[-/.]| )(?P<year>{YEAR})",
    rf"(?P<year>{YEAR})(?:[-/.]|,? ){MONTH}",
    rf"{ANY_MONTH}\.?(?:[- ]|/| to ){ANY_MONTH}\.?,? (?P<year>{YEAR})",
)
_DAY_RANGE = re.compile(r"\b\d\d? ?- ?\d\d?(?=,? )|(?<=[a-z.] )\d\d? ?- ?\d\d?$")
_LEAST_FULL_YEAR = 300


def read_date(value: object) -> DateParts | None:
    """The date that a number, a date or a usual spelling of one names; `None` for "undated".

    The day is that of the value's own time zone.

    Raises:
        ValueError: It does not name one year. The message goes on from "the date ...".
    """
    if isinstance(value, datetime.date):
        return DateParts(value.year, value.month, value.day)
    text = " ".join(normal_form("NFKC", str(value)).lower().split())
    text = re.sub(r"[‐-―−]", "-", text).strip("[]()' ")
    if _UNDATED.fullmatch(text):
        return None
    parts = _parts(text) if len(text) <= _LONGEST_DATE else None
    if parts is None:
        raise ValueError("cannot be read; write a year or YYYY-MM-DD")
    if not FIRST_YEAR <= (parts.year or 0) <= LAST_YEAR:
        raise ValueError(f"is outside {FIRST_YEAR} to {LAST_YEAR}")
    return parts


def written_period(written: object) -> Period:
    """The year, month or day that a caller gives as a date of writing.

    Raises:
        InputError: It names none.
    """
    is_date = isinstance(written, str | numbers.Real | datetime.date) or hasattr(written, "dtype")
    try:
        parts = read_date(written) if is_date and written == written else None
    except ValueError:
        parts = None
    period = Period.parse(parts.value) if parts and (parts.date or not parts.day) else None
    if period is None or not FIRST_YEAR <= period.first.year <= LAST_YEAR:
        shown = " ".join(str(written).split())[:_LONGEST_DATE]
        raise InputError(
            f"the date of writing {shown!r} is not a date from {FIRST_YEAR} to "
            f"{LAST_YEAR}; write YYYY-MM-DD, YYYY-MM or YYYY"
        )
    return period


def _parts(written: str) -> DateParts | None:
    untimed, clocks = _CLOCK.subn(" ", written)
    text = (
        " ".join(_QUALIFIER.sub("", untimed.strip(", ")).split())
        .strip(",| ")
        .removesuffix(" -" if clocks else "")
    )
    if match := _NUMBER.fullmatch(text):
        return DateParts(int(match[1] + match[2]))
    for match in filter(None, (one.fullmatch(form) for form in (written, text) for one in _STAMPS)):
        year, month, day = (int(field.replace("x", "0")) for field in match.groups("0"))
        if month <= 12 and day <= 31:
            return DateParts(year, month, day)
    if week := _WEEK.fullmatch(text):
        # A week that straddles two months or years is dated by its Thursday.
        date = datetime.date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 4))
        return DateParts(date.year, date.month, date.day if week[3] else 0)
    if _spans_years(text):
        raise ValueError("spans several years; give one, or none")
    if days := re.fullmatch(r"(\d{4}-\d\d)-\d\d ?(?:/|-|to) ?(\d{4}-\d\d)-\d\d", text):
        return DateParts(int(text[:4]), int(text[5:7]) if days[1] == days[2] else 0)
    if _FOUR_DIGITS.search(text):
        return _with_full_year(" ".join(_DAY_RANGE.sub("", text).split()).rstrip("."))
    parts = whole_date(text) if clocks and re.search(ANY_MONTH, text) else None
    if not parts or parts.year is None or parts.year >= _LEAST_FULL_YEAR:
        raise ValueError("has no four-digit year; write YYYY-MM-DD")
    # A mail's year of two digits is the latest that has come, and some programs wrote 2000 as 100.
    is_recent = parts.lacks_century and 2000 + parts.year <= datetime.date.today().year + 1
    return parts._replace(year=parts.year + (2000 if is_recent else 1900), lacks_century=False)


def _with_full_year(text: str) -> DateParts | None:
    parts = whole_date(re.sub(r"^(\d+) (\d\d?) (\d+)$", r"\1/\2/\3", text))
    if parts is None:
        matches = (compile_form(form).fullmatch(text) for form in _MONTHS_ALONE)
        parts = next(map(date_parts, filter(None, matches)), None)
    return parts if parts and parts.month <= 12 and parts.day <= 31 else None


def _spans_years(text: str) -> bool:
    if match := re.fullmatch(r"\d\d(\d\d) ?(-|/|to) ?(\d\d?)", text):
        # 2008-09 is ISO 8601's September, but 2008/09 is a financial year.
        first, second = int(match[1]), int(match[3])
        is_next_year = second == (first + 1) % 10 ** len(match[3])
        return not 1 <= second <= 12 or (match[2] != "-" and is_next_year)
    return _SEVERAL_YEARS.search(text) is not None or len(set(_FOUR_DIGITS.findall(text))) > 1
