"""From what the models say of a document to one consistent timeline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..annotator import Annotation
from ..text import STATUSES, Event, Time
from ..times import TimeExpression, find_times
from ..times._periods import Period
from ._links import agreeing_links
from ._order.cues import weigh_pairs
from ._order.order import Order
from ._order.starts import start_range
from ._reading.factuality import CERTAIN, POSSIBLE, factuality_of
from ._reading.parse import Parse
from ._reading.statuses import (
    AFTER,
    is_on_timetable,
    overruled,
    places_its_time,
    status_by_date,
    status_by_dated_verb,
    status_by_grammar,
)
from ._reading.time_phrases import TimePhrase, find_time_phrases
from ._result import DocumentTimeline, TimelineEvent
from ._writing import Writing

_UNLIKELY = 0.3
"""An event that no rule doubts is only possible if the network gives it less than this."""
_HISTORIC = 366
"""A present tense with a date this many days back tells a history, and is no timetable."""


class _Story(NamedTuple):
    """`anchors` holds the token that heads each event, and `phrases` its time."""

    parse: Parse
    anchors: list[int]
    phrases: list[TimePhrase | None]
    times: list[TimeExpression]
    written: Period


def assemble(
    annotation: Annotation, modelled: np.ndarray, times: list[TimeExpression], writing: Writing
) -> DocumentTimeline:
    """`modelled` has each event's probabilities, and `times` are resolved by tense alone."""
    assert annotation.events is not None
    parse, written, text = Parse(annotation), writing.period, annotation.source.text
    anchors = [parse.head_of(tokens) for tokens in parse.ranges(annotation.events)]
    story = _Story(parse, anchors, find_time_phrases(parse, anchors, times), times, written)
    story, probabilities = _reconciled(story, modelled, text)
    statuses = _likeliest(probabilities)
    factualities = _factualities(parse, anchors, statuses, annotation.happened)
    events = [
        TimelineEvent(
            start=start,
            end=end,
            text=text[start:end],
            sentence=parse.sentences[anchors[number]],
            status=statuses[number],
            probabilities=dict(zip(STATUSES, probabilities[number].tolist(), strict=True)),
            factuality=factualities[number],
            time=story.times[phrase.time] if phrase else None,
        )
        for number, ((start, end), phrase) in enumerate(
            zip(annotation.events.tolist(), story.phrases, strict=True)
        )
    ]

    assert annotation.links is not None and annotation.link_scores is not None
    in_text = np.argsort(anchors, kind="stable")
    order = _order(story, in_text, probabilities[in_text], annotation.link_scores[in_text])
    places = np.argsort(in_text).tolist()
    document = replace(
        replace(annotation, links=None).to_document(),
        events=[Event(event.start, event.end, event.status) for event in events],
        times=[Time(time.start, time.end, time.value) for time in story.times],
        links=agreeing_links(
            annotation.links, statuses, story.phrases, lambda a, b: order(places[a], places[b])
        ),
    )
    ordered = [events[number] for number in in_text]
    return DocumentTimeline(
        written.value, writing.source, story.times, events, document, order, ordered
    )


def _reconciled(story: _Story, modelled: np.ndarray, text: str) -> tuple[_Story, np.ndarray]:
    """Statuses choose which Monday is meant, and then the dates overrule the statuses."""
    parse, anchors, phrases, times, written = story
    ruled = [
        (status_by_dated_verb(parse, phrase, times[phrase.time]) if phrase else None)
        or status_by_grammar(parse, anchor)
        for anchor, phrase in zip(anchors, phrases, strict=True)
    ]
    sides = {
        times[phrase.time].start: STATUSES[row.argmax()]
        for anchor, phrase, row in zip(anchors, phrases, overruled(modelled, ruled), strict=True)
        if phrase and places_its_time(parse, anchor, phrase, row.max())
    }
    sides |= {
        times[phrase.time].start: AFTER
        for phrase in phrases
        if phrase
        and is_on_timetable(parse, phrase)
        and _days_away(phrase, times, written) > -_HISTORIC
    }
    if sides:
        times = find_times(text, written.value, status_at=lambda start, end: sides.get(start))
    decided = [
        (status_by_date(phrase, times, written) if phrase else None) or by_rule
        for phrase, by_rule in zip(phrases, ruled, strict=True)
    ]
    return story._replace(times=times), overruled(modelled, decided)


def _order(
    story: _Story, in_text: np.ndarray, probabilities: np.ndarray, link_scores: np.ndarray
) -> Order:
    """Of the events `in_text`, to which the arrays' rows belong."""
    phrases, statuses = [story.phrases[number] for number in in_text], _likeliest(probabilities)
    days = np.array([_days_away(phrase, story.times, story.written) for phrase in phrases])
    pairs = weigh_pairs(story.parse, sorted(story.anchors), probabilities, days, link_scores)
    starts = [
        start_range(status, phrase, story.times)
        for status, phrase in zip(statuses, phrases, strict=True)
    ]
    return Order(np.array(starts, np.int64).reshape(-1, 2), pairs)


def _likeliest(probabilities: np.ndarray) -> list[str]:
    return [STATUSES[best] for best in probabilities.argmax(axis=1)]


def _factualities(
    parse: Parse, anchors: list[int], statuses: list[str], happened: np.ndarray | None
) -> list[str]:
    found = [factuality_of(parse, anchor) for anchor in anchors]
    if happened is None:
        return found
    for event in np.flatnonzero(happened < _UNLIKELY):
        # The network was taught that no future event has happened, however sure it is.
        if found[event] == CERTAIN and statuses[event] != AFTER:
            found[event] = POSSIBLE
    return found


def _days_away(phrase: TimePhrase | None, times: list[TimeExpression], written: Period) -> int:
    period = Period.parse(times[phrase.time].value) if phrase else None
    if period is None:
        return 0
    return max((period.first - written.last).days, 0) + min((period.last - written.first).days, 0)
