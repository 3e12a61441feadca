"""What an expression is read against, and how a date with no year finds one."""

import datetime
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ._periods import Period

PAST, FUTURE = "BEFORE", "AFTER"
FROM_FOCUS = {"the following": "next", "the previous": "last"}
_COST_OF_FUTURE = {PAST: 4.0, None: 1.25, FUTURE: 0.5}
"""How many days back count as far as one day ahead, where the tense is in doubt."""
_LONG_AGO = datetime.timedelta(2 * 365)
_FUTURE_IN_PAST = re.compile(r"\b(?:would|was|were|had|\w+ed to)\b")
_NEARBY_YEARS = (-1, 0, 1)
_LOOKING_BACK = datetime.timedelta(170)
"""A narrative moves forward, so a date with no year is at most this far before the last one."""
_LOOKING_PAST_NEW_YEAR = datetime.timedelta(45)
"""A writer who goes farther back into the year before names it, or uses the past perfect."""


@dataclass(frozen=True)
class Context:
    """The surroundings of one expression.

    Attributes:
        today: The day of writing.
        tense: `PAST` or `FUTURE`, if a verb or a status tells.
        is_tense_sure: False if the tense may be that of another clause.
        within: The period that it is a part of, as "last year" is for "May last year".
        focus: The last period that the text named, which "the next day" counts from.
        quarter: The last quarter that the text named, which "a year earlier" compares with.
        frame: The year that its sentence opens with, as in "In 2016, from April to June, ...".
        is_narrative: Whether the text tells of the past by its own dates, as a history does.
        lead: The words of its sentence before it, in lower case.
    """

    today: datetime.date
    tense: str | None = None
    is_tense_sure: bool = True
    within: Period | None = None
    focus: Period | None = None
    quarter: Period | None = None
    frame: Period | None = None
    is_narrative: bool = False
    lead: str = ""

    def current(self, unit: str) -> Period:
        return Period.containing(unit, self.today)

    @property
    def narrated(self) -> Period | None:
        """The period that a narrative has reached, if that is long before the day of writing."""
        is_to_come = self.tense == FUTURE and not _FUTURE_IN_PAST.search(self.lead)
        if not self.is_narrative or is_to_come or not self.focus:
            return None
        is_long_ago = self.focus.last < self.today - _LONG_AGO
        return self.focus if is_long_ago and self.focus.unit not in ("decade", "century") else None

    def at_focus(self, direction: str) -> "Context | None":
        """The view from the last period named, for "the following" and "the previous"."""
        if not self.focus:
            return None
        day = self.focus.last if FROM_FOCUS[direction] == "next" else self.focus.first
        return replace(self, today=day)

    def yearly(self, in_year: Callable[[int], Period], direction: str | None) -> Period | None:
        """Places what comes once a year, such as "May", "3 May" or "last Christmas"."""
        if self.within:
            return in_year(self.within.last.year)
        if direction in FROM_FOCUS:
            moved = self.at_focus(direction)
            return moved.yearly(in_year, FROM_FOCUS[direction]) if moved else None
        if not direction and self.frame:
            return in_year(self.frame.first.year)
        if not direction and (narrated := self.narrated):
            if narrated.unit == "year":
                return in_year(narrated.first.year)
            earliest = narrated.first - _LOOKING_BACK
            if not re.search(r"\b(?:had|since|previous|earlier)\b", self.lead):
                new_year = narrated.first.replace(month=1, day=1)
                earliest = max(earliest, min(new_year, narrated.first - _LOOKING_PAST_NEW_YEAR))
            later = around(in_year, narrated.first.year)
            return next((p for p in later if p.last >= earliest), None)
        periods = around(in_year, self.today.year)
        if direction in ("last", "next") or (self.tense and self.is_tense_sure):
            return self.choose(periods, direction)
        return self._nearest(periods)

    def choose(self, periods: Iterable[Period], direction: str | None) -> Period | None:
        """One of some periods in order: by "last" or "next", else by tense, else the nearest."""
        periods, today = list(periods), self.today
        if direction == "last":
            return next((p for p in reversed(periods) if p.last < today), None)
        if direction == "next":
            return next((p for p in periods if p.first > today), None)
        if self.tense == PAST:
            return next((p for p in reversed(periods) if p.first <= today), None)
        if self.tense == FUTURE:
            return next((p for p in periods if p.last >= today), None)
        return self._nearest(periods)

    def _nearest(self, periods: list[Period]) -> Period | None:
        def distance(period: Period) -> datetime.timedelta:
            ahead = (period.first - self.today) * _COST_OF_FUTURE[self.tense]
            return max(ahead, self.today - period.last)

        return min(periods, key=distance, default=None)


def around(in_year: Callable[[int], Period], year: int) -> list[Period]:
    """A yearly period in a year and its neighbours, where they have it: 29 February is rare."""
    periods = []
    for offset in _NEARBY_YEARS:
        try:
            periods.append(in_year(year + offset))
        except ValueError:
            continue
    return periods
