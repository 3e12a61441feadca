"""Times of day, by the clock or by name. Values keep the text's own time zone, and omit it."""

import re

from .._context import FUTURE, PAST, Context
from .._numbers import CARDINAL, ONE_TO_TWELVE, parse_number
from .._periods import Period
from .rule import Match, TimeRule, Value, after, preceded_by, word

PARTS_OF_DAY = {"morning": "MO", "afternoon": "AF", "evening": "EV", "night": "NI"}
PART_WORDS = " ".join(PARTS_OF_DAY)
PART = rf"(?P<part>{'|'.join(PARTS_OF_DAY)})"
_NAMED_HOURS = {"noon": 12, "midday": 12, "midnight": 24}
_FRACTIONS = {"half": 30, "quarter": 15}
_ZONE = (
    r"(?P<zone>(?-i:UTC|GMT|BST|CES?T|IST|JST|AE[SD]T|[ECMP][SD]?T)|local time"
    r"|(?:eastern|central|pacific)(?: standard| daylight)? time)"
)
_HOUR = rf"(?P<hour>1[0-2]|0?[1-9]|{ONE_TO_TWELVE})"
# "From ten to 3pm" is a range, and "at ten to 3pm" is a time.
_FRACTION = (
    rf"(?:(?:a )?(?P<fraction>half|quarter|{CARDINAL}(?= past| min(?:ute)?s? (?:past|to))"
    rf"|(?<=at\s){CARDINAL})(?: min(?:ute)?s?)?[- ](?P<way>past|to) )?"
)
_MINUTES = r"(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
_HALF_OF_DAY = r"(?P<half>[ap](?: ?\. ?m(?:\.(?= [a-z(]|,| (?-i:[A-Z]{2})))?|m))"
_HABIT = re.compile(r"\b(?:every|each|daily|\w{3,}days|usually|always)\b")
_WILL = re.compile(r"\b(?:will|shall|won't)\b|'ll\b")
_follows_preposition = preceded_by("at|by|until|till|from|to|before|after|around|about|between|and")


def _day_meant(context: Context) -> Period | None:
    """The day that completes a time, else the last day named, else the day of writing."""
    if context.within:
        return context.within
    if _HABIT.search(context.lead):
        return None
    if context.focus and (context.focus.unit == "day" or context.narrated):
        return None if _is_against_tense(context.focus, context) else context.focus
    return context.current("day")


def _is_against_tense(day: Period, context: Context) -> bool:
    """As Monday is in "left on Monday and will return at 9 a.m."."""
    if day.last < context.today:
        return context.tense == FUTURE and _WILL.search(context.lead) is not None
    return day.first > context.today and context.tense == PAST and context.is_tense_sure


def _at(day: Period | None, clock: str) -> Value:
    return Period("day", day.first, clock) if day and day.unit == "day" else None


def _minutes_past(match: Match) -> int:
    fraction = word(match, "fraction")
    minutes = _FRACTIONS.get(fraction) or parse_number(fraction) or 0
    return -minutes if word(match, "way") == "to" else minutes


def _read_clock(match: Match, context: Context) -> Value:
    day = _day_meant(context)
    hour, minute = parse_number(match["hour"]) or 0, int(word(match, "minute") or 0)
    half = word(match, "half")[:1]
    part = PARTS_OF_DAY.get(word(match, "part"), context.within.clock if context.within else "")
    if not half and part in PARTS_OF_DAY.values() and hour <= 12:
        is_small_hours = part == "NI" and hour % 12 < 5
        half = "a" if part == "MO" or is_small_hours else "p"
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    elif hour <= 12 and not match["hour"].startswith("0") and not word(match, "zone"):
        return None  # "at 3:30" could be either half of the day
    minute += _minutes_past(match)
    hour, minute = divmod((60 * hour + minute) % (24 * 60), 60)
    clock = f"{hour:02d}:{minute:02d}"
    return _at(day, f"{clock}:{match['second']}" if word(match, "second") else clock)


def _is_clock(match: Match) -> bool:
    """Rules out scores, verses and race times."""
    has_day = re.match(r",?\s+(?:on\s+)?(?:\w+day|tomorrow|tonight)\b", after(match))
    return bool(match["zone"] or has_day or _follows_preposition(match))


def _read_named_time(match: Match, context: Context) -> Value:
    hour, minute = divmod(60 * _NAMED_HOURS[word(match, "name")] + _minutes_past(match), 60)
    return (
        _at(_day_meant(context), f"{hour:02d}:{minute:02d}") if (hour, minute) <= (24, 0) else None
    )


def _read_part_of_today(match: Match, context: Context) -> Value:
    day = context.current("day").shifted(-1 if word(match, "last") else 0)
    return _at(day, PARTS_OF_DAY[word(match, "part")])


def _read_part_of_day(match: Match, context: Context) -> Value:
    which, clock = word(match, "which"), PARTS_OF_DAY[word(match, "part")]
    if context.within:
        return _at(context.within, clock)
    if not context.focus or context.focus.unit != "day":
        is_tomorrow = which == "the" and clock == "MO" and context.tense == FUTURE
        return _at(context.current("day").shifted(1), clock) if is_tomorrow else None
    days = {"the next": 1, "the following": 1, "the previous": -1}.get(which, 0)
    return _at(context.focus.shifted(days), clock)


def _time_rule(trigger: str, pattern: str) -> TimeRule:
    return TimeRule(trigger, pattern, _read_clock, "TIME", part_of=("day",))


_IN_PART = rf"(?:in the|at) {PART}"
RULES = (
    _time_rule("am pm m", rf"{_FRACTION}{_HOUR}(?:[:.]{_MINUTES})? ?{_HALF_OF_DAY}(?: {_ZONE})?"),
    _time_rule("clock", rf"{_FRACTION}{_HOUR} o ?'clock(?: {_IN_PART})?"),
    _time_rule(PART_WORDS, rf"{_FRACTION}{_HOUR}(?:[:.]{_MINUTES})? {_IN_PART}"),
    _time_rule("<clock> <year>", rf"(?P<hour>[01]\d|2[0-3])\.?{_MINUTES} {_ZONE}"),
    _time_rule(
        "hrs hours",
        rf"(?:at |(?=0))(?P<time>(?P<hour>[01]\d|2[0-3]){_MINUTES} (?P<zone>hrs|hours))",
    ),
    TimeRule(
        "<clock>",
        rf"(?P<hour>[01]?\d|2[0-3]):{_MINUTES}(?![.:]\d)(?: {_ZONE})?",
        _read_clock,
        "TIME",
        accepts=_is_clock,
        part_of=("day",),
    ),
    TimeRule(
        " ".join(_NAMED_HOURS),
        rf"{_FRACTION}(?:12 )?(?P<name>{'|'.join(_NAMED_HOURS)})(?: {_ZONE})?",
        _read_named_time,
        "TIME",
        accepts=lambda match: not preceded_by("high")(match),
        part_of=("day",),
    ),
    TimeRule(
        f"{PART_WORDS} tonight",
        rf"(?:this |(?P<last>last )(?=night)|to(?=night)){PART}",
        _read_part_of_today,
        "TIME",
        accepts=lambda match: not preceded_by("the|his|her|their|our")(match),
        is_deictic=True,
    ),
    TimeRule(
        PART_WORDS,
        rf"(?P<which>that|the(?: same| next| following| previous)?) {PART}(?![- ](?:shift|sky))",
        _read_part_of_day,
        "TIME",
        part_of=("day",),
    ),
)
PART_AFTER_DAY = TimeRule(PART_WORDS, PART, _read_part_of_day, "TIME", part_of=("day",))
"""The "night" of "Friday night", which is no expression on its own."""
