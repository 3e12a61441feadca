"""Days and months by name or in figures, weekdays, and holidays."""

import datetime
import re

from dateutil.easter import easter

from ...text._calendar import (
    AMBIGUOUS_MONTHS,
    ANY_WEEKDAY,
    MONTH,
    MONTHS,
    WEEKDAY,
    YEAR,
    month_number,
    weekday_number,
)
from .._context import FROM_FOCUS, PAST, Context, around
from .._numbers import ORDINAL, parse_number
from .._periods import Period
from .._written import value_of_figures
from .rule import (
    AND_YEAR,
    DIRECTION,
    UNIT,
    Match,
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

_MONTH = rf"(?P<month>{MONTH})"
_STOP = r"(?: ?\.)?"
_FIGURES = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|d)?\b"
_DAY = rf"(?P<day>{_FIGURES}|{ORDINAL})(?![.,:]\d\d?\d?\b|%|[- ]{UNIT}s?\b| percent)"
_WEEKDAY = rf"(?:(?P<weekday>{ANY_WEEKDAY})\.?(?: ?, ?| ))?"
_TO = r"(?: ?-{1,2} ?| (?:to|and|or|through|until) )"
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
_ends_phrase = preceded_by("on|by|until|till|since|before|after|from")
_WEEKS = {"a week": 1, "one week": 1, "a fortnight": 2, "two weeks": 2, "three weeks": 3}
_follows_length_word = preceded_by(r"for|spend|spent|once|twice|times|hours|days|\d+")
_HALF_YEAR = datetime.timedelta(183)
_STREET = re.compile(r"\s(?:Street|St|Road|Rd|Avenue|Ave|Lane|Square)\b")


def _day(year: int, month: int, day: int) -> Period:
    return Period("day", datetime.date(year, month, day))


def _day_of(match: Match) -> int:
    day = word(match, "day")
    return parse_number(day) or parse_number(day.removesuffix("d")) or 0


def _read_day_and_month(match: Match, context: Context) -> Value:
    month, day = month_number(match["month"]), _day_of(match)

    def in_year(year: int) -> Period:
        return _day(year, month, day)

    if not word(match, "weekday") or match["year"] or context.within or context.narrated:
        return place(match, context, in_year)
    weekday = weekday_number(match["weekday"])
    fitting = [p for p in around(in_year, context.today.year) if p.first.weekday() == weekday]
    if not fitting:
        return None
    # A mistaken weekday can fit the year before or after, which the tense then gives away.
    by_tense = context.yearly(in_year, None)
    is_far = abs(fitting[0].first - context.today) > _HALF_YEAR
    return None if is_far and fitting[0] != by_tense else fitting[0]


def _read_month(match: Match, context: Context) -> Value:
    month = month_number(match["month"])
    return place(match, context, lambda year: Period.in_year("month", year, month))


def _spans_two_sentences(match: Match) -> bool:
    """A full stop after a month's whole name ends a sentence: "in June. 20 people came"."""
    rest = match.string[match.end("month") : match.end()]
    return match["month"].title() in MONTHS and rest.lstrip().startswith(".")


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


def _read_year_first(match: Match, context: Context) -> Value:
    day = _day(int(match["year"]), int(match["month"]), int(match["day"]))
    return Period("day", day.first, word(match, "clock"))


def _read_year_last(match: Match, context: Context) -> Value:
    year = full_year(match["year"], context)
    return Period.parse(value_of_figures(int(match["first"]), int(match["second"]), year))


def _is_date_in_figures(match: Match) -> bool:
    """Rules out telephone, version and reference numbers."""
    if re.search(r"\d[-/.]$", before(match)) or re.match(r"[-/.]\d", after(match)):
        return False
    if len(match["year"]) == 2 and match["mark"] != "/":
        return _ends_phrase(match)
    return value_of_figures(int(match["first"]), int(match["second"]), 2000) is not None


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
    month, weekday = month_number(match["month"]), weekday_number(match["weekday"])
    number = parse_number(match["nth"])

    def in_year(year: int) -> Period:
        period = Period.in_year("month", year, month)
        if number is None:
            return _on_or_after(period.shifted(1).first, weekday).shifted(-7)
        return _on_or_after(period.first, weekday).shifted(7 * (number - 1))

    return place(match, context, in_year)


def _read_day_alone(match: Match, context: Context) -> Value:
    month = context.within or context.narrated
    if month:
        is_month_known = month.unit in ("day", "month")
        return _day(month.first.year, month.first.month, _day_of(match)) if is_month_known else None
    months = [context.current("month").shifted(count) for count in (-1, 0, 1)]
    day = _day_of(match)
    days = [_day(m.first.year, m.first.month, day) for m in months if 1 <= day <= m.days]
    if match["weekday"]:
        days = [p for p in days if p.first.weekday() == weekday_number(match["weekday"])]
    return context.choose(days, None)


def _is_day_alone(match: Match) -> bool:
    """Tells "on the 14th" from "on the 14th floor"."""
    if re.match(r"\s+of\s+(?:this|last|next)\s+month", after(match)):
        return True
    stands_alone = not re.match(r"[\s-]+(?!(?:and|or|at|the|he|she|it|they|we)\b)\w", after(match))
    return stands_alone and bool(match["weekday"] or _ends_phrase(match))


def _read_holiday(match: Match, context: Context) -> Value:
    name = word(match, "holiday")

    def in_year(year: int) -> Period:
        if name in _FIXED_HOLIDAYS:
            return _day(year, *_FIXED_HOLIDAYS[name])
        if name in _DAYS_FROM_EASTER:
            return Period("day", easter(year)).shifted(_DAYS_FROM_EASTER[name])
        month, earliest, weekday = _WEEKDAY_HOLIDAYS[name]
        return _on_or_after(datetime.date(year, month, earliest), weekday)

    return place(match, context, in_year)


def _is_holiday(match: Match) -> bool:
    is_thing = re.match(r"\s(?:Island|Rising|trees?|cards?|gifts?|presents?|eggs?)\b", after(match))
    return not match["holiday"].islower() and not is_thing


def _day_rule(pattern: str) -> TimeRule:
    return TimeRule(
        "month", pattern, _read_day_and_month, accepts=_is_month_beside_number, part_of=("year",)
    )


RULES = (
    _day_rule(rf"{DIRECTION}{_WEEKDAY}{_MONTH}{_STOP} ?(?:the )?{_DAY}{AND_YEAR}"),
    _day_rule(rf"{_WEEKDAY}(?:the )?{_DAY}(?: (?:day )?of |[- ]){_MONTH}(?:\.(?= \d))?{AND_YEAR}"),
    # Each end of "3-5 May 2008" and of "May 3-5, 2008".
    _day_rule(rf"(?P<time>(?P<day>{_FIGURES}))(?={_TO}{_FIGURES} {_MONTH}{AND_YEAR})"),
    _day_rule(rf"(?P<time>{_MONTH}{_STOP} (?P<day>{_FIGURES})){_TO}{_FIGURES}{AND_YEAR}"),
    _day_rule(rf"{_MONTH}{_STOP} {_FIGURES}{_TO}(?P<time>{_DAY}(?! {MONTH}){AND_YEAR})(?! \w+s\b)"),
    TimeRule(
        "month",
        rf"{DIRECTION}{_MONTH}(?:\.(?= {YEAR}))?{AND_YEAR}",
        _read_month,
        accepts=_is_month,
        part_of=("year",),
    ),
    TimeRule(
        "digit",
        rf"(?<!\d[-/.])(?P<year>{YEAR})(?P<mark>[-/.])(?P<month>1[0-2]|0?[1-9])(?P=mark)"
        r"(?P<day>[0-3]?\d)(?:T(?P<clock>\d\d:\d\d(?::\d\d)?)(?:Z|[-+]\d\d:?\d\d)?)?(?![-/.]\d)",
        _read_year_first,
    ),
    TimeRule(
        "digit",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>{YEAR}|\d\d)",
        _read_year_last,
        accepts=_is_date_in_figures,
    ),
    TimeRule(
        "weekday",
        rf"{DIRECTION}(?P<weekday>{WEEKDAY})",
        _read_weekday,
        accepts=is_not_in_name,
        part_of=("week",),
        is_deictic=True,
    ),
    TimeRule(
        "unit",
        rf"(?P<weeks>{'|'.join(_WEEKS)}) (?:(?:on|from) (?P<weekday>{WEEKDAY})"
        r"|from (?P<named>today|tomorrow))",
        _read_weeks_after_day,
        accepts=lambda match: not _follows_length_word(match),
        is_deictic=True,
    ),
    TimeRule(
        "weekday",
        rf"the (?P<nth>first|second|third|fourth|last) (?P<weekday>{WEEKDAY}) (?:of|in) {_MONTH}"
        + AND_YEAR,
        _read_nth_weekday,
        part_of=("year",),
    ),
    TimeRule(
        "digit",
        rf"{_WEEKDAY}the (?P<day>[0-3]?\d(?:st|nd|rd|th))",
        _read_day_alone,
        accepts=_is_day_alone,
        part_of=("month",),
    ),
    TimeRule(
        "holiday",
        rf"{DIRECTION}(?P<holiday>{_HOLIDAY}){AND_YEAR}",
        _read_holiday,
        accepts=_is_holiday,
        part_of=("year",),
    ),
)
