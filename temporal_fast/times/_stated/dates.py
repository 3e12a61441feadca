"""Dates as headings and datelines write them, in any case, and in tokenised text too."""

import datetime
import re

from ...text._calendar import ANY_WEEKDAY, DAY, MONTH, YEAR, day_number, month_number
from .._written import value_of_figures

# The second list is how old letters shorten the months.
_MONTH_NAME = rf"(?:{MONTH}|(?:Jany|Feby|Augt|Septr|Octr|Novr|Decr)\b)"
_MONTH = rf"{_MONTH_NAME}(?:\s?\.)?"
_GAP = r"[\s,.-]{1,4}"
DATE = re.compile(
    rf"""
    \b (?: {ANY_WEEKDAY} (?:\s?\.)? {_GAP} (?:the\s)? )?
    (?:
      (?P<spelt>
          (?: {DAY} {_GAP} (?:(?:day\s)?of\s)? {_MONTH} | {_MONTH} \s{{0,2}} {DAY} )
          (?: {_GAP} {YEAR}\b )?
        | {_MONTH} {_GAP} {YEAR}\b
      )
    | (?P<year_first> {YEAR} (?: \s?[-/.]\s? \d\d? ){{2}} ) (?: T[\d:.+Z-]+ | \b )
    | (?P<year_last> \d\d? \s?(?P<mark>[-/.])\s? \d\d? \s?(?P=mark)\s? (?:\d\d){{1,2}} \b )
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
ANY_YEAR = re.compile(YEAR)


def date_value(date: re.Match[str]) -> str | None:
    """What a match of `DATE` fixes, as "2017-03-14", "2017-03" or "2017".

    `None` if it has no year of four digits, or is on no calendar.
    """
    if date["year_first"]:
        return _iso(*map(int, re.findall(r"\d+", date["year_first"])))
    year = re.search(rf"\b{YEAR}$", date[0])
    if not year:
        return None
    if date["year_last"]:
        return value_of_figures(*map(int, re.findall(r"\d+", date["year_last"])))
    month = month_number(re.findall(_MONTH_NAME, date["spelt"], re.IGNORECASE)[0])
    if days := re.findall(DAY, date["spelt"].removesuffix(year[0]), re.IGNORECASE):
        return _iso(int(year[0]), month, day_number(days[0]))
    return f"{year[0]}-{month:02d}"


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
