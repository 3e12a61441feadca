"""Which of the network's dates are given. A wrong date is worse than none."""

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

LEAST = {
    **dict.fromkeys(Role, 0.35),
    **dict.fromkeys((Role.MAIN, Role.PARTICIPLE), 0.3),
    **dict.fromkeys((Role.NOUN, Role.SUBJECT, Role.RELATIVE), 0.45),
}
"""The probability that a date needs. It runs low, since TDG often ties an event to no time."""
LEAST_SHARE = 0.7
_LEAST_CONTINUED = 0.1
_MEASURING = words("after before since following later earlier")
_APART = words("since before until till ahead prior")


def carried_periods(story: Story, context: Sequence[ContextDate | None]) -> list[Period | None]:
    """The period that each event takes from its context, if any."""
    shifted, sentences = _shifted_sentences(story), story.parse.sentences
    free = [
        event
        for event, token in enumerate(story.anchors)
        if sentences[token] not in shifted and _is_free(story, event)
    ]
    periods: list[Period | None] = [None] * len(context)
    for event in free:
        if (guess := context[event]) and _is_reliable(story, event, guess):
            periods[event] = guess.period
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


def _is_reliable(story: Story, event: int, guess: ContextDate) -> bool:
    period, told = guess.period, story.continued[event]
    if told >= 0 and (day := story.periods[told]) and day.first == period.first:
        return guess.probability >= _LEAST_CONTINUED
    if guess.probability < LEAST[story.roles[event]] or guess.share < LEAST_SHARE:
        return False
    parse, token, status = story.parse, story.anchors[event], story.statuses[event]
    away, form = story.days_away(period), parse.form(token)
    if (away < 0 and status != BEFORE) or (away > 0 and status != AFTER):
        return False
    is_earlier = form.is_perfect and form.tense == "past"
    is_lasting = period.unit == "day" and form.is_finite and parse.words[token] in LASTING
    if is_earlier or is_lasting or parse.marker(token) in _APART:
        return False
    return not _is_only_reported_then(story, token, period)


def _is_only_reported_then(story: Story, token: int, period: Period) -> bool:
    """In "said on Monday that the dam burst", nothing says that it burst on Monday."""
    parse, is_inside = story.parse, story.parse.form(token).is_finite
    for above in parse.ancestors(token):
        if is_inside and parse.words[above] in REPORTING and not parse.is_conjunct(token):
            said = story.period_of(above)
            return said is not None and said.first == period.first
        is_inside, token = is_inside or parse.form(above).is_finite, above
    return False
