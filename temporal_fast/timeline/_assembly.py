"""From what the models say of a document to one consistent timeline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._calendar.periods import Period
from ..annotator import Annotation
from ..status import EventPrediction
from ..text import STATUSES, Event, Time
from ..times import TimeExpression, find_times
from ._links import agreeing_links
from ._order.cues import weigh_pairs
from ._order.order import Order
from ._order.starts import start_range
from ._reading.factuality import CERTAIN, POSSIBLE, factuality_of
from ._reading.parse import Parse
from ._reading.statuses import (
    AFTER,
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


def assemble(
    annotation: Annotation,
    predictions: Sequence[EventPrediction],
    times: list[TimeExpression],
    writing: Writing,
) -> DocumentTimeline:
    """`times` are the annotation's, resolved by tense alone."""
    parse, written = Parse(annotation), writing.period
    anchors = [parse.head_of(tokens) for tokens in parse.ranges(annotation.events)]
    phrases = find_time_phrases(parse, anchors, times)
    rows = [[one.probabilities[status] for status in STATUSES] for one in predictions]
    modelled = np.array(rows).reshape(-1, len(STATUSES))

    ruled = [
        (phrase and status_by_dated_verb(parse, phrase, times[phrase.time]))
        or status_by_grammar(parse, anchor)
        for anchor, phrase in zip(anchors, phrases, strict=True)
    ]
    sides = {
        times[phrase.time].start: STATUSES[row.argmax()]
        for anchor, phrase, row in zip(anchors, phrases, overruled(modelled, ruled), strict=True)
        if phrase and places_its_time(parse, anchor, phrase, row.max())
    }
    if sides:
        text = annotation.source.text
        times = find_times(text, written.value, status_at=lambda start, end: sides.get(start))
    dated = [phrase and status_by_date(phrase, times, written) for phrase in phrases]
    probabilities = overruled(modelled, [a or b for a, b in zip(dated, ruled, strict=True)])
    statuses = _likeliest(probabilities)

    factualities = _factualities(parse, anchors, statuses, annotation.happened)
    events = [
        TimelineEvent(
            *(prediction.start, prediction.end, prediction.text, parse.sentences[anchor], status),
            dict(zip(STATUSES, row, strict=True)),
            factuality,
            times[phrase.time] if phrase else None,
        )
        for prediction, anchor, status, row, factuality, phrase in zip(
            predictions,
            anchors,
            statuses,
            probabilities.tolist(),
            factualities,
            phrases,
            strict=True,
        )
    ]

    in_text = np.argsort(anchors, kind="stable")
    places = np.argsort(in_text).tolist()
    starts = [start_range(statuses[event], phrases[event], times) for event in in_text]
    days = np.array([_days_away(phrase, times, written) for phrase in phrases])
    assert annotation.links is not None and annotation.link_scores is not None
    pairs = weigh_pairs(
        parse,
        sorted(anchors),
        probabilities[in_text],
        days[in_text],
        annotation.link_scores[in_text],
    )
    is_alike = np.array(statuses)[in_text][pairs.first] == np.array(statuses)[in_text][pairs.second]
    pairs = pairs._replace(together=pairs.together & is_alike)
    order = Order(np.array(starts, np.int64).reshape(-1, 2), pairs)

    document = replace(
        annotation.to_document(),
        events=[Event(event.start, event.end, event.status) for event in events],
        times=[Time(time.start, time.end, time.value) for time in times],
        links=agreeing_links(
            annotation.links, statuses, phrases, lambda a, b: order(places[a], places[b])
        ),
    )
    ordered = [events[event] for event in in_text]
    return DocumentTimeline(written.value, writing.source, times, events, document, order, ordered)


def _likeliest(probabilities: np.ndarray) -> list[str]:
    return [STATUSES[best] for best in probabilities.argmax(axis=1)]


def _factualities(
    parse: Parse, anchors: list[int], statuses: list[str], happened: np.ndarray | None
) -> list[str]:
    found = [factuality_of(parse, anchor) for anchor in anchors]
    for event in () if happened is None else np.flatnonzero(happened < _UNLIKELY):
        # The network was taught that no future event has happened, however sure it is.
        if found[event] == CERTAIN and statuses[event] != AFTER:
            found[event] = POSSIBLE
    return found


def _days_away(phrase: TimePhrase | None, times: list[TimeExpression], written: Period) -> int:
    period = Period.parse(times[phrase.time].value) if phrase else None
    if period is None:
        return 0
    return max((period.first - written.last).days, 0) + min((period.last - written.first).days, 0)
