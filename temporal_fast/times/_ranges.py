"""Ranges such as "from May to July 1944", whose ends are read together."""

import datetime
import re
from dataclasses import replace

from ._context import PAST, Context
from ._periods import Period
from ._phrases import Phrase
from ._rules.rule import Value

_TO = re.compile(
    r"[\s,]{0,9}(?:-+|/|(?:up |right |through )?(?:to|until|till?)|through|thru"
    r"|(?P<and>and|or|&)|(?P<comma>,))"
    r"\s{0,9}(?:(?:about|around|the)\s{1,9})?",
    re.IGNORECASE,
)
_BETWEEN = re.compile(r"\bbetween\s+(?:(?:about|around|the)\s+)?$")
_RESCHEDULED = re.compile(
    r"\b(?:moved?|moving|forward|rescheduled?|changed?|switched|advanced|shifted|back|revised)\b"
    r"(?:\s+\w+){0,4}\s+from\s+$"
)
_CYCLES = (None, "year", "month", "week", "day")
"""The end that recurs less often is read first."""
_STILL_RUNNING = datetime.timedelta(14)
"""A range of dates in the past tense may end this long after the day of writing."""


def connection(text: str, first: Phrase, second: Phrase, lead: str) -> str | None:
    """How two are joined: "range" for "from May to July", "list" for "May and July"."""
    between = _TO.fullmatch(text, first.end, second.start)
    if not between or not first.unit or not second.unit or text.startswith("'s", second.end):
        return None
    if between["comma"]:
        return "list"
    is_list = not _BETWEEN.search(lead) if between["and"] else _RESCHEDULED.search(lead)
    return "list" if is_list else "range"


def read_range(start: Phrase, end: Phrase, context: Context) -> tuple[Value, Value]:
    """Both ends, in order. If they cannot be, only an end with a written year has a value."""
    first = start.read(context)
    last = end.read(replace(context, focus=first) if isinstance(first, Period) else context)
    start_rank, end_rank = _CYCLES.index(start.cycle), _CYCLES.index(end.cycle)
    if end_rank < start_rank:
        first = nearest_before(start, last, context, first)
    elif end.cycle and isinstance(first, Period):
        following = _nearest_after(end, first, context, last)
        if start.cycle == end.cycle and _is_too_late(following, end.cycle, context):
            first = nearest_before(start, last, context, first)
        elif not _runs_to_a_weekday(start, end, first, last):
            last = following
    if isinstance(first, Period) and isinstance(last, Period) and last.precedes(first):
        return first if start.names_year else None, last if end.names_year else None
    return first, last


def nearest_before(phrase: Phrase, end: Value, context: Context, alone: Value) -> Value:
    """The last occurrence of a recurring phrase before an end; `alone` if the end is too vague."""
    if not isinstance(end, Period):
        return None
    if not (found := _occurrences(phrase, end, context)):
        return alone
    return next((one for one in reversed(found) if one != end and not end.precedes(one)), None)


def _nearest_after(phrase: Phrase, start: Period, context: Context, alone: Value) -> Value:
    if not (found := _occurrences(phrase, start, context)):
        return alone
    return next((one for one in found if one != start and not one.precedes(start)), None)


def _occurrences(phrase: Phrase, anchor: Period, context: Context) -> list[Period]:
    """A recurring phrase in the cycle of an anchor and on either side, if the anchor fixes one."""
    if not phrase.cycle:
        return []
    cycle = Period.containing(phrase.cycle, anchor.last)
    if anchor.days >= cycle.days and anchor.unit != "day":
        return []
    values = (phrase.read(replace(context, within=cycle.shifted(step))) for step in (-1, 0, 1))
    return [value for value in values if isinstance(value, Period)]


def _runs_to_a_weekday(start: Phrase, end: Phrase, first: Period, last: Value) -> bool:
    """In "from 14 September to Thursday", that is the Thursday next to the day of writing."""
    is_later = isinstance(last, Period) and first.precedes(last)
    return is_later and (start.cycle, end.cycle) == ("year", "week")


def _is_too_late(end: Value, cycle: str, context: Context) -> bool:
    is_past = context.tense == PAST and context.is_tense_sure and not context.frame
    if not is_past or not isinstance(end, Period):
        return False
    return end.first > context.today + (_STILL_RUNNING if cycle == "year" else datetime.timedelta())
