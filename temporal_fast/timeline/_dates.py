"""Each event's date and bounds: from its own phrase, its context or its status."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from ..status._grammar.statuses import AFTER, BEFORE
from ..times._periods import Period
from ._context.carrying import carried_periods
from ._context.network import ContextDate
from ._reading.narration import SPEAKING
from ._reading.time_phrases import Relation, TimePhrase
from ._story import Story
from ._written import Days

PHRASE, CONTEXT = "phrase", "context"
_DAY = datetime.timedelta(1)
_Day = datetime.date | None


class EventDate(NamedTuple):
    date: str | None
    source: str | None
    earliest: str | None
    latest: str | None


def date_events(story: Story, context: Sequence[ContextDate | None]) -> list[EventDate]:
    dates = []
    carried = carried_periods(story, context)
    for event, (phrase, period) in enumerate(zip(story.phrases, carried, strict=True)):
        first: _Day
        last: _Day
        if period:
            source, first, last = CONTEXT, period.first, period.last
        else:
            source = PHRASE
            period, first, last = _by_phrase(story, phrase) if phrase else (None, None, None)
            if not (first and last):
                first, last = _by_status(story, event, first, last)
        days = first.isoformat() if first else None, last.isoformat() if last else None
        dates.append(
            EventDate(period.value, source, *days) if period else EventDate(None, None, *days)
        )
    return dates


def _by_phrase(story: Story, phrase: TimePhrase) -> tuple[Period | None, _Day, _Day]:
    start, end = story.periods[phrase.time], story.periods[phrase.until]
    if phrase.relation == Relation.WITHIN:
        return start, start.first if start else None, end.last if end else None
    if start is None:
        return None, None, None
    if phrase.relation == Relation.SINCE:
        return start, start.first, None
    if phrase.relation == Relation.UNTIL:
        return None, None, start.last
    # "Before noon on Monday" leaves the rest of that day.
    margin = datetime.timedelta(0) if start.clock else _DAY
    if phrase.relation == Relation.AFTER:
        return None, start.last + margin, None
    return None, None, start.first - margin


def _by_status(story: Story, event: int, first: _Day, last: _Day) -> tuple[_Day, _Day]:
    """Closes an open end with the time from which the event is past or future."""
    status, token = story.statuses[event], story.anchors[event]
    if status not in (BEFORE, AFTER):
        return first, last
    now: Days | None = story.spoken_at(token) or story.written.period
    if status == BEFORE:
        # What was to come when it was said may have happened since.
        if story.parse.form(token).tense != "past":
            now = story.written.period
        return first, last or (now.last if now and (not first or first <= now.last) else None)
    if story.parse.form(token).tense != "will":
        # "In 2016 the club said that it would build a stadium."
        said = (one for one in story.parse.ancestors(token) if story.parse.words[one] in SPEAKING)
        above = filter(None, map(story.period_of, said))
        now = min([*above, now], key=lambda days: days.first) if now else None
    return first or (now.first if now and (not last or now.first <= last) else None), last
