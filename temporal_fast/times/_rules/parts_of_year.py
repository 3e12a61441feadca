"""Quarters, halves and seasons, and the weeks of a month."""

import re

from ...text._calendar import YEAR
from .._context import FUTURE, PAST, Context
from .._grammar import AND_YEAR, ANY_MONTH, MONTH, date_parts
from .._numbers import parse_number
from .._periods import Period
from .rule import (
    DIRECTION,
    Match,
    TimeRule,
    Value,
    after,
    before,
    constant,
    place,
    preceded_by,
    word,
)

SEASON_NUMBERS = {"winter": 1, "spring": 2, "summer": 3, "autumn": 4, "fall": 4}
SEASON_WORDS = " ".join(SEASON_NUMBERS)
_NTH = r"(?P<nth>first|second|third|fourth|final|1st|2nd|3rd|4th)"
_OF_YEAR = rf"(?:(?: of| in|,)? (?:fiscal )?(?P<year>{YEAR})\b)?"
_YEAR_FIRST = rf"(?:(?P<year>{YEAR})(?: ?'s)? )"
# Results are announced after a quarter ends, so even a forecast can be of the last one.
_EARLIEST_QUARTER = {PAST: -3, None: -2, FUTURE: -1}
_SPORT = re.compile(r"\b(?:goals?|scored?|touchdown|match|game|minutes?|penalty|yards?)\b", re.I)
_follows_time_word = preceded_by(
    "in|since|until|till|by|during|through|before|after|over|early|late|mid|for|(?:end|start) of"
)


def _read_numbered(match: Match, context: Context) -> Value:
    unit = "half" if word(match, "unit") in ("half", "h") else "quarter"
    per_year = 2 if unit == "half" else 4
    number = parse_number(match["nth"]) or per_year
    if number > per_year:
        return None
    if word(match, "year") or context.within or context.narrated or context.frame or unit == "half":
        return place(match, context, lambda year: Period.in_year(unit, year, number))
    tense = context.tense if context.is_tense_sure or context.tense == FUTURE else None
    earliest = context.current(unit).shifted(_EARLIEST_QUARTER[tense])
    return earliest.shifted((number - earliest.last.month // 3) % per_year)


def _is_part_of_year(match: Match) -> bool:
    """Rules out the halves and quarters of games and of other things."""
    if word(match, "year") or re.match(r"\s+of\s+(?:\w+\s+){1,2}year\b", after(match)):
        return True
    is_sport = _SPORT.search(before(match, 80) + " " + after(match))
    return not is_sport and not re.match(r"\s+of\b|-final", after(match))


def _read_reported_quarter(match: Match, context: Context) -> Value:
    if context.quarter:
        return context.quarter
    return context.current("quarter").shifted(0 if context.tense == FUTURE else -1)


def _read_reported_period(match: Match, context: Context) -> Value:
    return context.quarter


def _read_season(match: Match, context: Context) -> Value:
    number = SEASON_NUMBERS[word(match, "season")]
    if word(match, "direction") == "this" and word(match, "season") != "winter":
        return Period.in_year("season", context.today.year, number)
    # "The winter of 2019/20" has the year of its January.
    later = int(bool(match["later"]))
    return place(match, context, lambda year: Period.in_year("season", year + later, number))


def _is_season(match: Match) -> bool:
    """Rules out "the fall of Rome", "a spring", and names such as "the Arab Spring"."""
    if match["year"] or match["direction"]:
        return True
    if re.match(r"\s+of\s+(?:this|last|next|that)\s+year", after(match)):
        return True
    if match["season"].istitle() and re.match(r"\s[A-Z]", after(match)):
        return False
    if word(match, "season") == "fall" and re.match(r"\s+(?:of|in|from)\b", after(match)):
        return False
    is_plain = word(match, "season") not in ("fall", "spring") and match[0].startswith("the")
    return is_plain or _follows_time_word(match)


def _read_week_of_month(match: Match, context: Context) -> Value:
    month, number = date_parts(match).month, parse_number(match["nth"])

    def in_year(year: int) -> Period:
        # As in ISO 8601, a week belongs to the month that holds most of it.
        period = Period.in_year("month", year, month)
        if number is None:
            return Period.containing("week", period.last.replace(day=period.days - 3))
        return Period.containing("week", period.first.replace(day=4)).shifted(number - 1)

    return place(match, context, in_year)


def _read_week_of_day(match: Match, context: Context) -> Value:
    return Period.containing("week", context.within.first) if context.within else None


def _numbered_rule(trigger: str, pattern: str) -> TimeRule:
    return TimeRule(trigger, pattern, _read_numbered, accepts=_is_part_of_year, part_of=("year",))


RULES = (
    _numbered_rule("quarter half", rf"(?:the )?{_NTH}[- ](?P<unit>quarter|half){_OF_YEAR}"),
    _numbered_rule("quarter half", rf"(?:the )?{_YEAR_FIRST}{_NTH}[- ](?P<unit>quarter|half)"),
    _numbered_rule(
        "quarter half", rf"the (?P<nth>last) (?P<unit>quarter|half) of (?P<year>{YEAR})"
    ),
    _numbered_rule("q", rf"(?P<unit>(?-i:Q))(?P<nth>[1-4]){_OF_YEAR}"),
    _numbered_rule("q h", rf"(?P<year>{YEAR})[- ](?P<unit>(?-i:[QH]))(?P<nth>[1-4])"),
    _numbered_rule("h", rf"(?P<unit>(?-i:H))(?P<nth>[12]) (?P<year>{YEAR})"),
    # Only the company knows when its fiscal year begins.
    TimeRule(
        "fiscal",
        rf"(?:the )?(?:fiscal[- ]{_NTH}|(?:first|second|third|fourth) fiscal)[- ](?:quarter|half)",
        constant(None),
    ),
    TimeRule(
        "quarter",
        r"the (?:last |latest |recent |most recent )?quarter(?![- ](?:of|century|final|mile))",
        _read_reported_quarter,
    ),
    TimeRule("period", r"the latest period", _read_reported_period),
    TimeRule(
        SEASON_WORDS,
        rf"(?:the )?{DIRECTION}(?P<season>(?P<winter>winter)|{'|'.join(SEASON_NUMBERS)}){AND_YEAR}"
        r"(?(winter)(?P<later>(?<=\d{4})[-/](?:\d\d){1,2})?)",
        _read_season,
        accepts=_is_season,
        part_of=("year",),
    ),
    TimeRule(
        "week",
        rf"the (?P<nth>first|second|third|fourth|last|final) week (?:of|in) {MONTH}" + AND_YEAR,
        _read_week_of_month,
        part_of=("year",),
    ),
    TimeRule("week", rf"the week(?= of (?:\d|{ANY_MONTH}))", _read_week_of_day, part_of=("day",)),
)
