"""A document's events and times, with statuses and values that agree."""

from functools import cached_property
from itertools import islice

import numpy as np

from ..status._event_document import EventDocument
from ..status._grammar.statuses import AFTER, OVERLAP, leaning_ahead, overruled
from ..status._grammar.words import words
from ..text import STATUSES
from ..times import TimeExpression
from ..times._periods import Period
from ..times._scan import TimeScan
from ._context.continuation import continued_times
from ._reading.factuality import CERTAIN, POSSIBLE, factuality_of
from ._reading.narration import SPEAKING, Quotations, Role, is_aside, role_of
from ._reading.statuses import (
    is_on_timetable,
    places_its_time,
    status_by_date,
    status_by_dated_verb,
)
from ._reading.time_phrases import Relation, TimePhrase, find_time_phrases, is_calendar_time
from ._written import WrittenDate

_MESSAGES = words(
    "letter email message note memo text statement diary entry speech interview dated"
)
_UNLIKELY = 0.3
"""An event that no rule doubts is only possible if the network gives it less than this."""
_SURE = 0.9
_HISTORIC = 366
"""A present tense with a date this many days back tells a history, and is no timetable."""


class Story:
    """Statuses choose which Monday is meant, and then the dates overrule the statuses.

    Attributes:
        anchors: The token that heads each event.
        time_tokens: The tokens of each time.
        ranges: The numbers of the two times of each range.
        periods: Each time's place on the calendar, if it has one.
        phrases: Each event's own time.
        probabilities: `[events, STATUSES]`.
    """

    def __init__(
        self, document: EventDocument, modelled: np.ndarray, scan: TimeScan, written: WrittenDate
    ) -> None:
        self.annotation, self.written = document.annotation, written
        self.parse = parse = document.parse
        self.anchors: list[int] = document.anchors.tolist()
        self.time_tokens = parse.ranges(np.array(scan.spans))
        self.quotations = Quotations(parse, scan.text)
        heads = {span[0]: parse.head_of(self.time_tokens[n]) for n, span in enumerate(scan.spans)}
        asides = {start for start, head in heads.items() if is_aside(parse, head)}
        tenses: dict[int, str] = {}
        spoken: dict[int, Period] = {}

        def resolve() -> None:
            self.times: list[TimeExpression] = scan.resolve(
                written.period,
                status_at=lambda start, end: tenses.get(start),
                written_at=lambda start, end: spoken.get(start),
                is_aside=lambda start, end: start in asides,
            )
            self.periods = [Period.parse(time.value) for time in self.times]

        resolve()
        self.ranges = scan.ranges
        self.phrases = find_time_phrases(
            parse, self.anchors, self.times, self.time_tokens, dict(self.ranges)
        )
        self._phrase_at = dict(zip(self.anchors, self.phrases, strict=True))
        timed = [(event, phrase) for event, phrase in enumerate(self.phrases) if phrase]
        ruled, self._is_ahead = list(document.by_grammar), document.looking_ahead
        modelled = leaning_ahead(modelled, self._is_ahead)
        for event, phrase in timed:
            by_verb = status_by_dated_verb(parse, phrase, self.times[phrase.time])
            ruled[event] = by_verb or ruled[event]
        tenses |= self._tenses(timed, overruled(modelled, ruled))
        if tenses:
            resolve()
        for start, head in heads.items():
            if (period := self.spoken_at(head)) and period != written.period:
                spoken[start] = period
        if spoken:
            resolve()
        for event, phrase in timed:
            ruled[event] = status_by_date(phrase, self.times, written) or ruled[event]
            if self._goes_on(self.anchors[event], phrase):
                ruled[event] = OVERLAP
        self.probabilities = overruled(modelled, ruled)
        self.statuses = [STATUSES[best] for best in self.probabilities.argmax(axis=1).tolist()]

    @cached_property
    def factualities(self) -> list[str]:
        found = [factuality_of(self.parse, anchor) for anchor in self.anchors]
        if self.annotation.happened is not None:
            for event in np.flatnonzero(self.annotation.happened < _UNLIKELY).tolist():
                # The network was taught that no future event has happened, however sure it is.
                is_future = self.parse.form(self.anchors[event]).tense == "will"
                if found[event] == CERTAIN and self.statuses[event] != AFTER and not is_future:
                    found[event] = POSSIBLE
        return found

    @cached_property
    def roles(self) -> list[Role]:
        return [role_of(self.parse, anchor) for anchor in self.anchors]

    @cached_property
    def continued(self) -> list[int]:
        """For each event that goes on with the story of a dated day, that time; else -1."""
        return continued_times(self)

    def period_of(self, token: int) -> Period | None:
        """The period within which the event that a token heads falls, by its own phrase."""
        phrase = self._phrase_at.get(token)
        is_within = phrase and phrase.relation == Relation.WITHIN and phrase.time == phrase.until
        return self.periods[phrase.time] if phrase and is_within else None

    def spoken_at(self, token: int) -> Period | None:
        """When a quoted token was said or written, if the text tells."""
        speaker = self.quotations.speaker_of(token)
        if speaker is None:
            return None
        period = self.period_of(speaker)
        if (
            period is None
            and (time := self._message_dates.get(self.parse.sentences[speaker])) is not None
        ):
            period = self.periods[time]
        return Period(period.unit, period.first) if period else None

    @cached_property
    def _message_dates(self) -> dict[int, int]:
        """By sentence, the time of a message that it or the one before names.

        As in 'Her letter of 3 May said: "..."', and 'On 3 May she sent an email. It said: "..."'.
        """
        parse, found = self.parse, {}
        for number, tokens in enumerate(self.time_tokens):
            above = islice(parse.ancestors(parse.head_of(tokens)), 2)
            is_quoted = self.quotations.numbers[tokens.start] >= 0
            if not is_quoted and is_calendar_time(self.times[number]):
                sentence = parse.sentences[tokens.start]
                named = {parse.words[token] for token in above}
                if named & _MESSAGES or named & SPEAKING:
                    found[sentence] = found[sentence + 1] = number
        return found

    def days_away(self, period: Period | None) -> int:
        """How long after the date of writing a period is; 0 if they overlap."""
        written = self.written
        if period is None:
            return 0
        ahead, behind = (period.first - written.last).days, (period.last - written.first).days
        return max(ahead, 0) + min(behind, 0)

    def _tenses(self, timed: list[tuple[int, TimePhrase]], rows: np.ndarray) -> dict[int, str]:
        """By a time's start, the status that should place it."""
        tenses = {}
        for event, phrase in timed:
            start, row = self.times[phrase.time].start, rows[event]
            if (
                is_on_timetable(self.parse, phrase)
                and self.days_away(self.periods[phrase.time]) > -_HISTORIC
            ):
                tenses[start] = AFTER
            else:
                status = STATUSES[row.argmax()]
                is_sure = row.max() >= _SURE or (status == AFTER and self._is_ahead[event])
                if places_its_time(self.parse, self.anchors[event], phrase, is_sure):
                    tenses.setdefault(start, status)
        return tenses

    def _goes_on(self, token: int, phrase: TimePhrase) -> bool:
        """As in "has lived there since 2015"."""
        form = self.parse.form(token)
        is_since = phrase.relation == Relation.SINCE and is_calendar_time(self.times[phrase.time])
        return is_since and form.tense == "present" and form.is_perfect
