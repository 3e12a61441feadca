"""Which of the network's dates are given. A wrong date is worse than none.

The grammar rules some out, and nouns and minor verbs need more evidence than clauses do.
"""

from collections import defaultdict
from collections.abc import Sequence

from ...status._grammar.statuses import AFTER, BEFORE
from ...status._grammar.words import REPORTING, words
from ...times._periods import Period
from .._reading.factuality import CERTAIN
from .._reading.narration import Role
from .._reading.time_phrases import is_calendar_time
from .._story import Story
from .continuation import LASTING
from .day_of_writing import on_day_of_writing
from .network import ContextDate

_LEAST, _LEAST_SHARE, _LEAST_CONTINUED = 0.05, 0.7, 0.05
"""Probabilities run low, since the corpora tie most events to no time."""
_MORE_FOR_TODAY = 0.2
"""TDG puts on the day of writing much that was only told on it."""
_MORE_FROM_AFAR, _MORE_IF_MINOR, _MORE_IF_LONG = 0.03, 0.1, 0.3
_MEASURING = words("after before since following later earlier")
_SHIFTING = words("later earlier previously subsequently eventually afterwards originally formerly")
_APART = words("since before until till ahead prior")
_AT_THE_SAME_TIME = ("", "at", "during", "while", "by")
_STEM = 4


def carried_periods(story: Story, context: Sequence[ContextDate | None]) -> list[Period | None]:
    """The period that each event takes from its context, if any."""
    shifted, sentences = _shifted_sentences(story), story.parse.sentences
    free = [
        event
        for event, token in enumerate(story.anchors)
        if sentences[token] not in shifted and _is_free(story, event)
    ]
    guesses = {event: guess for event in free if (guess := context[event])}
    periods: list[Period | None] = [None] * len(context)
    carrier = _Carrier(story)
    # Clauses come first, and lend to their parts.
    for event in sorted(guesses, key=story.roles.__getitem__):
        if carrier.takes(event, guesses[event]):
            periods[event] = carrier.dated[story.anchors[event]] = guesses[event].period
    for event in on_day_of_writing(story, free, context):
        periods[event] = story.written.period
    return periods


def _shifted_sentences(story: Story) -> set[int]:
    """Those that set events apart in time, as "ten years after the merger" does."""
    return {
        story.parse.sentences[tokens.start]
        for time, tokens in zip(story.times, story.time_tokens, strict=True)
        if time.type == "DURATION"
        and story.parse.word(tokens.stop) in _MEASURING
        and not (time.value or "").startswith("PT")
    }


def _is_free(story: Story, event: int) -> bool:
    """Whether its own words leave its time open. A duration of hours does."""
    if story.factualities[event] != CERTAIN:
        return False
    phrase = story.phrases[event]
    time = story.times[phrase.time] if phrase else None
    return not time or (not is_calendar_time(time) and (time.value or "").startswith("PT"))


def _without_clock(period: Period) -> Period:
    return Period(period.unit, period.first)


class _Carrier:
    """Judges the network's guesses by the grammar.

    Attributes:
        dated: The period of each token that has one so far.
    """

    def __init__(self, story: Story) -> None:
        self._story, parse = story, story.parse
        own = ((token, story.period_of(token)) for token in story.anchors)
        self.dated = {token: _without_clock(period) for token, period in own if period}
        self._retold = {(parse.words[one][:_STEM], period) for one, period in self.dated.items()}
        # The sentences whose story stands at each period, which "since he fled in May" does not.
        self._scenes: dict[Period, set[int]] = defaultdict(set)
        for period, tokens in zip(story.periods, story.time_tokens, strict=True):
            head = parse.head_of(tokens)
            path = [head, *parse.ancestors(head)]
            is_modifier = len(path) > 2 and head < path[1] and parse.is_noun(path[1])
            if is_modifier and (parse.marker(path[1]) or path[2] < path[1]):
                continue  # as in "was arrested over last year's bombing"
            if period and _APART.isdisjoint(map(parse.marker, path)):
                self._scenes[_without_clock(period)].add(parse.sentences[head])

    def takes(self, event: int, guess: ContextDate) -> bool:
        story, period = self._story, guess.period
        told, token, role = story.continued[event], story.anchors[event], story.roles[event]
        if told >= 0 and (day := story.periods[told]) and day.first == period.first:
            return guess.probability >= _LEAST_CONTINUED
        least = _LEAST + _MORE_FOR_TODAY * (period == story.written.period)
        if (
            guess.probability < least
            or guess.share < _LEAST_SHARE
            or self._rules_out(event, period)
        ):
            return False
        parse = story.parse
        if (parse.words[token][:_STEM], period) in self._retold:
            return True
        if role > Role.RELATIVE:
            is_beside = parse.marker(token) in _AT_THE_SAME_TIME and role != Role.INFINITIVE
            if is_beside and self.dated.get(parse.heads[token]) == period:
                return True
            least += _MORE_IF_MINOR
        if parse.sentences[token] not in self._scenes[period]:
            least += _MORE_FROM_AFAR + _MORE_IF_MINOR * (role > Role.RELATIVE)
            least += _MORE_IF_LONG * (period.unit != "day")
        return bool(self._scenes[period]) and guess.probability >= least

    def _rules_out(self, event: int, period: Period) -> bool:
        story, parse = self._story, self._story.parse
        token, status = story.anchors[event], story.statuses[event]
        away, form = story.days_away(period), parse.form(token)
        if (away < 0 and status != BEFORE) or (away > 0 and status != AFTER):
            return True
        is_earlier = form.is_perfect and form.tense == "past"
        is_now = form.tense == "present" and away < 0
        is_state = form.is_finite and (parse.words[token] in LASTING or not parse.is_verb(token))
        if is_earlier or is_now or (is_state and period.unit == "day"):
            return True
        opening = parse.words[parse.sentence_of(token).start]
        if opening in _SHIFTING or not _SHIFTING.isdisjoint(parse.child_words(token)):
            return True
        return parse.marker(token) in _APART or _is_only_reported_then(story, token, period)


def _is_only_reported_then(story: Story, token: int, period: Period) -> bool:
    """In "said on Monday that the dam burst", nothing says that it burst on Monday."""
    parse, is_inside = story.parse, story.parse.form(token).is_finite
    for above in parse.ancestors(token):
        if is_inside and parse.words[above] in REPORTING and not parse.is_conjunct(token):
            said = story.period_of(above)
            return said is not None and said.first == period.first
        is_inside, token = is_inside or parse.form(above).is_finite, above
    return False
