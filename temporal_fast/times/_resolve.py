"""From a text and its date of writing to the value of each expression."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace

from .._errors import InputError
from ._context import FUTURE, PAST, Context
from ._expression import TimeExpression
from ._periods import Period
from ._phrases import Phrase, join
from ._rules.rule import Reading
from ._scan import plain_text, scan
from ._tense import lead_of, side_by_phrase, side_by_tense
from ._written import Written, written_period

_UNKNOWN_DAYS = (datetime.date(2300, 1, 1), datetime.date(2450, 12, 31))
"""With no date of writing, a value must come out the same on both of these days."""
_RANGE_WORD = re.compile(r"\s*(?:-+|to|and|or|through|until|till)\s*")
_FEWEST_YEARS_OF_NARRATIVE = 3


def find_times(
    text: str,
    written: Written | None = None,
    *,
    status_at: Callable[[int, int], str | None] | None = None,
) -> list[TimeExpression]:
    """The dates, times, durations and sets in a text, in order.

    Args:
        text: Raw English text.
        written: When it was written: a day, a month such as "2013-03", or a year. What depends on
            more than is given has no value.
        status_at: Given an expression's start and end, the status of its event, if known. A bare
            weekday or month goes to the side of "BEFORE" or "AFTER"; otherwise the nearest verb's
            tense decides.

    Raises:
        InputError: `written` is not a date.
    """
    if not isinstance(text, str):
        raise InputError(f"expected a text, not {type(text).__name__}")
    period = None if written is None else written_period(written)
    first_day, last_day = (period.first, period.last) if period else _UNKNOWN_DAYS
    plain = plain_text(text)
    phrases = join(plain, scan(plain))
    base = Context(first_day, is_narrative=_is_narrative(phrases))
    contexts = [_surroundings(plain, phrase, base, status_at) for phrase in phrases]
    # Values move with the day of writing, so one that is the same at both ends holds throughout.
    early = _read_all(plain, phrases, contexts, first_day)
    late = early if first_day == last_day else _read_all(plain, phrases, contexts, last_day)
    return [
        _expression(text, phrase, one, one == other)
        for phrase, one, other in zip(phrases, early, late, strict=True)
    ]


def resolve(
    phrase: str, written: Written | None = None, *, status: str | None = None
) -> str | None:
    """The TIMEX3 value of one expression, such as "ten years ago"; `None` if it has none.

    `status`, "BEFORE" or "AFTER", puts a bare weekday or month in the past or the future.
    """
    if status not in (None, PAST, "OVERLAP", FUTURE):
        raise InputError(f"unknown status {status!r}; choose {PAST}, OVERLAP or {FUTURE}")
    # Out of a sentence, "May" and "1066" need a word to show that they are times.
    times = find_times(phrase, written, status_at=lambda start, end: status) or find_times(
        f"in {phrase}", written, status_at=lambda start, end: status
    )
    return times[0].value if len(times) == 1 else None


def _surroundings(
    text: str, phrase: Phrase, base: Context, status_at: Callable[[int, int], str | None] | None
) -> Context:
    lead = lead_of(text, phrase.start)
    side = side_by_phrase(lead)
    if side is None and status_at:
        side = status_at(phrase.start, phrase.end)
    if side in (PAST, FUTURE):
        return replace(base, side=side, lead=lead)
    side, is_sure = side_by_tense(lead, text, phrase.end)
    return replace(base, side=side, is_side_sure=is_sure, lead=lead)


def _is_narrative(phrases: list[Phrase]) -> bool:
    """Whether a text goes by its own dates, more than by "last week" and "Monday"."""
    deictic = sum(phrase.pieces[0].rule.is_deictic for phrase in phrases)
    dated = [phrase.unit for phrase in phrases if phrase.names_year]
    exact = sum(unit in ("day", "month") for unit in dated)
    return exact > 2 * deictic or len(dated) >= _FEWEST_YEARS_OF_NARRATIVE * (deictic + 1)


def _read_all(
    text: str, phrases: list[Phrase], contexts: list[Context], today: datetime.date
) -> list[Reading]:
    readings = []
    focus = quarter = None
    for number, (phrase, surroundings) in enumerate(zip(phrases, contexts, strict=True)):
        context = replace(surroundings, today=today, focus=focus, quarter=quarter)
        following = phrases[number + 1] if number + 1 < len(phrases) else None
        reading = _read_start_of_range(text, phrase, following, context) or phrase.read(context)
        readings.append(reading)
        if isinstance(reading, Period) and not phrase.pieces[0].rule.is_comparison:
            focus = reading
            if reading.unit == "quarter" and reading.first.year >= today.year - 1:
                quarter = reading
    return readings


def _read_start_of_range(
    text: str, phrase: Phrase, following: Phrase | None, context: Context
) -> Reading:
    """In "from May to July 1944", the start takes its year from the end."""
    if not following or not following.names_year or phrase.names_year:
        return None
    if "year" not in phrase.pieces[0].rule.part_of:
        return None
    end = following.read(context)
    if not isinstance(end, Period) or end.unit == "year":
        return None
    if not _RANGE_WORD.fullmatch(text, phrase.end, following.start):
        return None
    year = Period.containing("year", end.last)
    start = phrase.read(replace(context, within=year))
    if isinstance(start, Period) and start.first > end.last:
        return phrase.read(replace(context, within=year.shifted(-1)))
    return start


def _expression(text: str, phrase: Phrase, reading: Reading, is_known: bool) -> TimeExpression:
    kind, value = phrase.pieces[-1].rule.type, reading
    if isinstance(reading, Period):
        kind, value = "TIME" if reading.clock else "DATE", reading.value
    words = text[phrase.start : phrase.end]
    known = value if is_known and isinstance(value, str) else None
    return TimeExpression(phrase.start, phrase.end, words, kind, known)
