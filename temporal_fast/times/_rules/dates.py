"""Days and months by name or in figures, weekdays, and holidays."""

import datetime
import re
from dataclasses import replace

from ...text._calendar import AMBIGUOUS_MONTHS, MONTHS, WEEKDAY, WEEKDAYS, weekday_number
from .. import _grammar as forms
from .._context import FROM_FOCUS, PAST, Context, around
from .._grammar import AND_YEAR, ANY_MONTH, DAY, DAY_FIGURES, MONTH, STOP, DateParts, date_parts
from .._numbers import parse_number
from .._periods import Period
from .rule import (
    DIRECTION,
    Match,
    Reader,
    TimeRule,
    Value,
    after,
    before,
    direction_of,
    full_year,
    is_not_in_name,
    place,
    preceded_by,
    word,
)

MONTH_WORDS = " ".join(forms.MONTH_NUMBERS)
WEEKDAY_WORDS = " ".join(WEEKDAYS).lower()
_TO = (
    rf"(?:(?:, {DAY_FIGURES}){{1,5}},? (?:and|or|&) | ?[-/]{{1,2}} ?"
    r"| (?:to|and|or|&|through|until|till) )(?:the )?"
)
_FIXED_HOLIDAYS = {
    "new year's day": (1, 1),
    "valentine's day": (2, 14),
    "halloween": (10, 31),
    "christmas eve": (12, 24),
    "christmas day": (12, 25),
    "christmas": (12, 25),
    "boxing day": (12, 26),
    "new year's eve": (12, 31),
}
_DAYS_FROM_EASTER = {
    "good friday": -2,
    "easter monday": 1,
    "easter sunday": 0,
    "easter day": 0,
    "easter": 0,
}
# The month, the earliest day, and the weekday, as the United States keep them.
_WEEKDAY_HOLIDAYS = {
    "memorial day": (5, 25, 0),
    "labor day": (9, 1, 0),
    "thanksgiving day": (11, 22, 3),
    "thanksgiving": (11, 22, 3),
}
_HOLIDAY = "|".join([*_FIXED_HOLIDAYS, *_DAYS_FROM_EASTER, *_WEEKDAY_HOLIDAYS])
_ALSO_WORDS = {*AMBIGUOUS_MONTHS, "August", "Mar", "Dec", "Sep"}
_ALSO_NAMES = {*AMBIGUOUS_MONTHS, "April", "June", "August"}
_follows_time_word = preceded_by(
    "in|since|until|till|by|from|to|of|for|during|through|before|after|between|early|late|mid"
)
_follows_month_word = preceded_by("in|since|until|during|early|late|mid")
_NAME = re.compile(r" [A-Z][a-z]| (?:said|says|told|I|we|you)\b")
_ends_phrase = preceded_by(
    r"on|by|until|till|since|before|after|from|between|\d+[a-z]{2} (?:to|and)"
)
_WEEKS = {"a week": 1, "one week": 1, "a fortnight": 2, "two weeks": 2, "three weeks": 3}
_follows_length_word = preceded_by(r"for|spend|spent|once|twice|times|hours|days|\d+")
_MONTHS_AWAY = {"ult": -1, "ins": 0, "pro": 1}
_HALF_YEAR = datetime.timedelta(183)
_STREET = re.compile(r"\s(?:Street|St|Road|Rd|Avenue|Ave|Lane|Square)\b")


def _day(year: int, month: int, day: int) -> Period:
    return Period("day", datetime.date(year, month, day))


def _read_day_and_month(match: Match, context: Context) -> Value:
    parts = date_parts(match)
    month, day = parts.month, parts.day

    def in_year(year: int) -> Period:
        return _day(year, month, day)

    is_placed = context.within or context.narrated or context.frame
    if parts.weekday is None or parts.year is not None or is_placed:
        return place(match, context, in_year)
    fitting = [p for p in around(in_year, context.today.year) if p.first.weekday() == parts.weekday]
    if not fitting:
        return None
    # A mistaken weekday can fit the year before or after, which the tense then gives away.
    by_tense = context.yearly(in_year, None)
    is_far = abs(fitting[0].first - context.today) > _HALF_YEAR
    return None if is_far and fitting[0] != by_tense else fitting[0]


def _read_first_of_days(match: Match, context: Context) -> Value:
    """The 28 of "from 28 to 3 June" is in May."""
    parts, last = date_parts(match), int(re.split(r"\D", match["last"])[0])
    if parts.day < last:
        return _read_day_and_month(match, context)
    end = place(match, context, lambda year: _day(year, parts.month, last))
    if not isinstance(end, Period) or not re.search("to|until|till|through|-", match["to"]):
        return None
    return Period(
        "day", Period.containing("month", end.first).shifted(-1).first.replace(day=parts.day)
    )


def _read_month(match: Match, context: Context) -> Value:
    month = date_parts(match).month
    return place(match, context, lambda year: Period.in_year("month", year, month))


def _spans_two_sentences(match: Match) -> bool:
    """A full stop after a month's whole name ends a sentence: "in June. 20 people came"."""
    rest = match.string[match.end("month") : match.end()]
    if rest.lstrip().startswith(":"):
        return not match["year"]
    is_whole_date = match["year"] and word(match, "day")
    return match["month"].title() in MONTHS and rest.lstrip()[:1] == "." and not is_whole_date


def _is_month_beside_number(match: Match) -> bool:
    """Rules out "2 may be", "march 20 miles" and "14 May Street"."""
    if _spans_two_sentences(match):
        return False
    is_word = match["month"].islower() and match["month"].title() in _ALSO_WORDS
    is_dated = bool(match["year"] or word(match, "weekday"))
    return (not is_word or is_dated) and not _STREET.match(after(match))


def _is_month(match: Match) -> bool:
    name = match["month"]
    if _spans_two_sentences(match):
        return False
    if match["year"]:
        return name not in ("may", "march") or _follows_time_word(match)
    if _STREET.match(after(match)):
        return False
    if name.title() not in MONTHS:
        return name.istitle() and _follows_month_word(match) and not _NAME.match(after(match))
    if name.title() not in _ALSO_NAMES:
        return True
    if name.islower():
        return name.title() not in _ALSO_WORDS or preceded_by("in|since|until")(match)
    if match["direction"] or _follows_month_word(match):
        return True
    if _NAME.match(after(match)):
        return False
    if _follows_time_word(match) or preceded_by("the|its|a|and|or|is|was|ended")(match):
        return True
    return name not in AMBIGUOUS_MONTHS and not re.search(r"\b[A-Z][a-z]+\.? $", before(match))


def _read_figures(match: Match, context: Context) -> Value:
    parts = date_parts(match)
    year = full_year(parts.year or 0, context) if parts.lacks_century else parts.year
    parts = parts._replace(year=year, lacks_century=False).settled_by_weekday()
    if parts.is_ambiguous:
        return Period.parse(parts.value)
    return Period("day", parts.date, word(match, "clock")) if parts.date else None


def _is_date_in_figures(match: Match) -> bool:
    """Rules out telephone, version and reference numbers."""
    if re.search(r"\s", match[0]) and not word(match, "weekday") and len(match["year"]) < 4:
        return False
    if len(match["year"]) == 2 and match["mark"] != "/":
        return _ends_phrase(match)
    return date_parts(match)._replace(year=2000, lacks_century=False).date is not None


def _read_weekday_and_figures(match: Match, context: Context) -> Value:
    """The weekday tells which number of "Friday 25/06" is the month, and in which year."""
    parts = date_parts(match)
    orders: list[DateParts] = [parts, parts.swapped()] if parts.is_ambiguous else [parts]
    near = (context.narrated or context.current("day")).first
    days = [one._replace(year=near.year + step).date for one in orders for step in (-1, 0, 1)]
    fitting = [
        day
        for day in days
        if day and day.weekday() == parts.weekday and abs(day - near) < _HALF_YEAR
    ]
    return Period("day", fitting[0]) if len(fitting) == 1 else None


def _read_counted_weekday(match: Match, context: Context) -> Value:
    """Reads "Friday last", "the Friday before last" and "Friday week"."""
    way, weekday = word(match, "way"), weekday_number(match["weekday"])
    if context.narrated or (way in ("week", "fortnight") and context.tense == PAST):
        return None
    if way.endswith("last"):
        last = _on_or_after(context.today, weekday).shifted(-7)
        return last if way == "last" else last.shifted(-7)
    following = _on_or_after(context.today + datetime.timedelta(1), weekday)
    return following.shifted({"next": 0, "fortnight": 14}.get(way, 7))


def _read_weekday(match: Match, context: Context) -> Value:
    weekday = weekday_number(match["weekday"])
    if context.within:
        return _weekday_of_week(context.within.first, weekday)
    direction = direction_of(match)
    if direction in FROM_FOCUS:
        moved = context.at_focus(direction)
        if not moved or not context.focus or context.focus.unit != "day":
            return None
        context, direction = moved, FROM_FOCUS[direction]
    if not direction and (narrated := context.narrated):
        return _on_or_after(narrated.first, weekday) if narrated.unit == "day" else None
    this_week = _weekday_of_week(context.today, weekday)
    if direction == "this" and not context.tense and this_week.first >= context.today:
        return this_week
    return context.choose([this_week.shifted(days) for days in (-7, 0, 7)], direction)


def _read_weeks_after_day(match: Match, context: Context) -> Value:
    """Counts "a week on Friday" from the Friday to come."""
    if context.tense == PAST or context.narrated:
        return None
    if match["weekday"]:
        start = _on_or_after(context.today, weekday_number(match["weekday"]))
    else:
        start = context.current("day").shifted(int(word(match, "named") == "tomorrow"))
    return start.shifted(7 * _WEEKS[word(match, "weeks")])


def _weekday_of_week(day: datetime.date, weekday: int) -> Period:
    return Period("day", day).shifted(weekday - day.weekday())


def _on_or_after(day: datetime.date, weekday: int) -> Period:
    return Period("day", day).shifted((weekday - day.weekday()) % 7)


def _read_nth_weekday(match: Match, context: Context) -> Value:
    month, weekday = date_parts(match).month, weekday_number(match["weekday"])
    number = parse_number(match["nth"])

    def in_year(year: int) -> Period:
        period = Period.in_year("month", year, month)
        if number is None:
            return _on_or_after(period.shifted(1).first, weekday).shifted(-7)
        return _on_or_after(period.first, weekday).shifted(7 * (number - 1))

    return place(match, context, in_year)


def _read_day_alone(match: Match, context: Context) -> Value:
    day = date_parts(match).day
    if which := word(match, "direction"):
        context = replace(context, within=context.current("month").shifted(_MONTHS_AWAY[which[:3]]))
    if month := context.within or context.narrated:
        is_month_known = month.unit in ("day", "month")
        return _day(month.first.year, month.first.month, day) if is_month_known else None
    months = [context.current("month").shifted(count) for count in (-1, 0, 1)]
    days = [_day(m.first.year, m.first.month, day) for m in months if 1 <= day <= m.days]
    if match["weekday"]:
        days = [p for p in days if p.first.weekday() == weekday_number(match["weekday"])]
        return days[0] if len(days) == 1 else context.choose(days, None)
    return context.choose(days, None)


def _is_day_alone(match: Match) -> bool:
    """Tells "on the 14th" from "on the 14th floor"."""
    if re.match(r"\s+of\s+(?:this|last|next|that|the\s+\w+)\s+month", after(match)):
        return True
    goes_on = re.match(
        r"[.,:/]\d|%|(?:-|\s+)(?!(?:and|or|at|to|until|till|the|he|she|it|they|we)\b)\w",
        after(match),
    )
    return not goes_on and bool(match["weekday"] or _ends_phrase(match))


def _easter(year: int) -> Period:
    """Easter Sunday in the Gregorian calendar, by Gauss's rule with Lichtenberg's correction."""
    century, golden = year // 100, year % 19
    skipped_leaps = (3 * century + 3) // 4
    moon = (19 * golden + 15 + skipped_leaps - (8 * century + 13) // 25) % 30
    full_moon = _day(year, 3, 21).shifted(moon - (moon + golden // 11) // 29)
    return _on_or_after(full_moon.shifted(1).first, 6)


def _read_holiday(match: Match, context: Context) -> Value:
    name = word(match, "holiday")

    def in_year(year: int) -> Period:
        if name in _FIXED_HOLIDAYS:
            return _day(year, *_FIXED_HOLIDAYS[name])
        if name in _DAYS_FROM_EASTER:
            return _easter(year).shifted(_DAYS_FROM_EASTER[name])
        month, earliest, weekday = _WEEKDAY_HOLIDAYS[name]
        return _on_or_after(datetime.date(year, month, earliest), weekday)

    return place(match, context, in_year)


def _is_holiday(match: Match) -> bool:
    is_thing = re.match(r"\s(?:Island|Rising|trees?|cards?|gifts?|presents?|eggs?)\b", after(match))
    return not match["holiday"].islower() and not is_thing


def _day_rule(pattern: str, read: Reader = _read_day_and_month) -> TimeRule:
    return TimeRule(MONTH_WORDS, pattern, read, accepts=_is_month_beside_number, part_of=("year",))


RULES = (
    *(_day_rule(DIRECTION + form) for form in (forms.MONTH_FIRST, forms.DAY_FIRST)),
    *map(_day_rule, (forms.JOINED, forms.JOINED_MONTH_FIRST, forms.STAMPED)),
    TimeRule(
        MONTH_WORDS,
        forms.SPELT_YEAR_FIRST,
        _read_day_and_month,
        accepts=lambda match: (
            not (match["month"].islower() and " " in match[0])
            and not re.match(r"\s+\w+s\b", after(match))
        ),
    ),
    # Each end of "3-5 May 2008" and of "May 3-5, 2008".
    _day_rule(
        rf"(?P<time>(?:the )?(?P<day>{DAY_FIGURES}))"
        rf"(?=(?P<to>{_TO})(?P<last>{DAY_FIGURES}) (?:of )?{MONTH}{AND_YEAR})",
        _read_first_of_days,
    ),
    _day_rule(rf"(?P<time>{MONTH}{STOP} (?P<day>{DAY_FIGURES})){_TO}{DAY_FIGURES}{AND_YEAR}"),
    _day_rule(
        rf"{MONTH}{STOP} {DAY_FIGURES}{_TO}(?P<time>{DAY}(?! (?:of )?{ANY_MONTH}){AND_YEAR})"
        r"(?! \w+s\b)"
    ),
    TimeRule(
        MONTH_WORDS,
        DIRECTION + forms.MONTH_AND_YEAR,
        _read_month,
        accepts=_is_month,
        part_of=("year",),
    ),
    TimeRule("<figures>", forms.YEAR_FIRST, _read_figures),
    TimeRule("mo month", forms.QUAKER, _read_figures),
    TimeRule("<figures>", forms.YEAR_LAST, _read_figures, accepts=_is_date_in_figures),
    TimeRule(
        "<figures>", forms.ROMAN, _read_figures, accepts=lambda match: len(match["year"]) == 4
    ),
    TimeRule(
        "<figures>",
        rf"(?=[a-z]){forms.WEEKDAY}\(?(?P<first>[0-3]?\d)/(?P<second>[0-3]?\d)(?![-/.]\d)",
        _read_weekday_and_figures,
    ),
    TimeRule(
        WEEKDAY_WORDS,
        rf"{DIRECTION}(?P<weekday>{WEEKDAY})",
        _read_weekday,
        accepts=is_not_in_name,
        part_of=("week",),
        is_deictic=True,
    ),
    TimeRule(
        WEEKDAY_WORDS,
        rf"(?:the )?(?P<weekday>{WEEKDAY}) (?P<way>before last|after next|week|fortnight|last|next)"
        r"(?= ?[,.;:)]|$| (?:at|and|in|when|the|he|she|we|I|they)\b)",
        _read_counted_weekday,
        is_deictic=True,
    ),
    TimeRule(
        "week weeks fortnight",
        rf"(?P<weeks>{'|'.join(_WEEKS)}) (?:(?:on|from) (?P<weekday>{WEEKDAY})"
        r"|from (?P<named>today|tomorrow))",
        _read_weeks_after_day,
        accepts=lambda match: not _follows_length_word(match),
        is_deictic=True,
    ),
    TimeRule(
        MONTH_WORDS,
        rf"the (?P<nth>first|second|third|fourth|last) (?P<weekday>{WEEKDAY}) (?:of|in) {MONTH}"
        + AND_YEAR,
        _read_nth_weekday,
        part_of=("year",),
    ),
    TimeRule(
        "<ordinal>",
        rf"{forms.WEEKDAY}(?(weekday)(?:the )?|the )(?P<day>[0-3]?\d(?:st|nd|rd|th))",
        _read_day_alone,
        accepts=_is_day_alone,
        part_of=("month",),
    ),
    TimeRule(
        WEEKDAY_WORDS,
        rf"(?P<weekday>{WEEKDAY}) (?P<day>[0-3]?\d)(?= ?[,.;)](?!\d)|$| at\b)",
        _read_day_alone,
        part_of=("month",),
    ),
    TimeRule(
        "inst instant ult ulto ultimo prox proximo",
        rf"{forms.WEEKDAY}(?:the )?(?P<day>{DAY_FIGURES}) "
        r"(?P<direction>inst(?:ant)?|ult(?:o|imo)?|prox(?:imo)?)",
        _read_day_alone,
        is_deictic=True,
    ),
    TimeRule(
        "christmas easter halloween thanksgiving good eve day",
        rf"{DIRECTION}(?P<holiday>{_HOLIDAY}){AND_YEAR}",
        _read_holiday,
        accepts=_is_holiday,
        part_of=("year",),
    ),
)
