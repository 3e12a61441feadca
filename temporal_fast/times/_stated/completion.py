"""What the rest of a text says about a date: which number is its day, and its century."""

import datetime
import re

from ...text._calendar import YEAR
from .._grammar import DateParts, Match, date_parts
from .layout import HEAD

# A group is an address or a court, which is enough alone.
_DAY_FIRST_SIGNS = re.compile(
    r"(\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\+(?:44|61|64|353)\b|\.(?:uk|au|nz|ie|eu)\b"
    r"|\b(?:EW(?:HC|CA|FC|COP|CC)|UK(?:UT|FTT|SC|PC|EAT)"
    r"|(?i:(?:high court|royal courts) of justice))\b)"
    r"|£|\b(?:QC|KC|Ltd|plc|Councillor|Cllr)\b|Yours (?:sincerely|faithfully)"
    r"|\b(?:[Cc]entre|[Pp]rogramme|[Ll]abour|colour|favour|behaviour|[Hh]onour|[Dd]efence|whilst"
    r"|[Oo]rganis(?:e|ation))(?:s|e?d)?\b"
)
_MONTH_FIRST_SIGNS = re.compile(
    r"(, [A-Z]\.?[A-Z]\.? {1,2}\d{5}\b|\(\d{3}\) ?\d{3}-\d{4}|\.gov\b(?!\.)|-c[vr]-)"
    r"|\b[A-Z]{2} \d{5}\b|\b\d{3}-\d{3}-\d{4}\b|\b(?:U\.S\.C|C\.?F\.?R|DISTRICT COURT|LLC)\b"
    r"|\b(?:[Cc]enter|[Ll]abor|color|favor|behavior|[Hh]onor|[Dd]efense)(?:s|ed)?\b"
)
_LEAST_VOTES, _LEAST_MAJORITY = 2, 3
_FIGURES_VOTES = 4
"""Another date in figures, such as 25/04/2008, counts as this many other signs."""
_YEAR = re.compile(rf"(?<![\w$£€.,]){YEAR}(?![\w%]|[.,]\d)")
_SAME_WEEK = datetime.timedelta(7)
FIRST_CENTURY = 1700
_NEAR_YEARS = 3


def with_day_settled(
    parts: DateParts, text: str, dates: list[Match], created: DateParts | None
) -> DateParts:
    """Reads 03/04/2008 by its weekday, the same day in words, the file's date or the spelling."""
    parts = parts.settled_by_weekday()
    if not parts.is_ambiguous:
        return parts
    orders = [one._replace(is_ambiguous=False) for one in (parts, parts.swapped())]
    others = [date_parts(date) for date in dates]
    repeated = [one for one in orders if one.value[2:] in {other.value[2:] for other in others}]
    if len(repeated) == 1:
        return repeated[0]
    votes = [
        sum(_LEAST_VOTES if is_strong else 1 for is_strong in signs.findall(text, 0, 2 * HEAD))
        for signs in (_DAY_FIRST_SIGNS, _MONTH_FIRST_SIGNS)
    ]
    for number, one in enumerate(orders):
        if created and created.date and one.date and abs(created.date - one.date) <= _SAME_WEEK:
            votes[number] += _FIGURES_VOTES
    for date, other in zip(dates, others, strict=True):
        if "first" in date.re.groupindex:
            if not other.is_ambiguous and other.day != other.month:
                votes[int(date["first"]) == other.month] += _FIGURES_VOTES
            elif "." in date["mark"]:
                votes[0] += _LEAST_VOTES
        elif other.day and date.groupdict().get("month") and date.start("year") != date.start():
            votes[date.start("month") < date.start("day")] += 1
    winner = int(votes[1] > votes[0])
    is_clear = votes[winner] >= max(_LEAST_VOTES, _LEAST_MAJORITY * votes[1 - winner])
    return orders[winner] if is_clear else parts


def centuries(parts: DateParts) -> list[DateParts]:
    """A date with a year of two digits in each century that has come, and that fits its weekday."""
    years = range(FIRST_CENTURY + (parts.year or 0), datetime.date.today().year + 2, 100)
    dates = [parts._replace(year=year, lacks_century=False) for year in years]
    fitting = [one for one in dates if one.date and one.date.weekday() == parts.weekday]
    return dates if parts.is_ambiguous else fitting or dates


def with_century_settled(parts: DateParts, text: str, file_year: int | None) -> DateParts:
    """Takes the century if the latest year that the text names, or its file's, is close in it."""
    if not parts.lacks_century:
        return parts
    options = centuries(parts)
    latest = max((int(year) for year in _YEAR.findall(text, 0, 2 * HEAD)), default=0)
    near = [
        one
        for one in options
        if abs((one.year or 0) - latest) <= _NEAR_YEARS or one.year == file_year
    ]
    return (near or options)[0] if len(near or options) == 1 else parts
