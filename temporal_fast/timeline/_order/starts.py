"""When each event can start, by its status and its date."""

import datetime
import re
from collections.abc import Sequence

from ...status._grammar.statuses import AFTER, OVERLAP
from ...times import TimeExpression
from ...times._periods import Period
from .._reading.time_phrases import ENDING, STARTING, Relation, TimePhrase

_DAY = 24 * 60
_ALL_TIME = _DAY * (datetime.date.max.toordinal() + 1)
_CLOCK = re.compile(r"(\d\d)(?::(\d\d))?")
_HOURS_OF_PART = {"MO": (0, 12), "AF": (12, 18), "EV": (17, 24), "NI": (18, 24)}


def start_range(
    status: str, phrase: TimePhrase | None, times: Sequence[TimeExpression]
) -> tuple[int, int]:
    """The earliest and the latest minute. Future events lie on a scale beyond all the others."""
    earliest, latest = 0, _ALL_TIME - 1
    if phrase:
        first, last = (Period.parse(times[n].value) for n in (phrase.time, phrase.until))
        # What is going on "today" may have begun long ago.
        is_under_way = status == OVERLAP and phrase.relation == Relation.WITHIN
        if first and phrase.relation not in ENDING and not is_under_way:
            earliest = _minutes(first)[0]
        if last and phrase.relation not in STARTING:
            latest = max(earliest, _minutes(last)[1])
    shift = _ALL_TIME if status == AFTER else 0
    return earliest + shift, latest + shift


def _minutes(period: Period) -> tuple[int, int]:
    """A period's first and last minute."""
    midnight = _DAY * period.first.toordinal()
    if clock := _CLOCK.match(period.clock):
        minute = midnight + 60 * int(clock[1]) + int(clock[2] or 0)
        return minute, minute
    first_hour, end_hour = _HOURS_OF_PART.get(period.clock, (0, 24 * period.days))
    return midnight + 60 * first_hour, midnight + 60 * end_hour - 1
