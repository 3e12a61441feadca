"""The order of a story's events, and a document whose links say the same."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..status._grammar.statuses import OVERLAP
from ..text import DCT, INVERSE_LABEL, Document, Event, Link, Time
from ._order.cues import weigh_pairs
from ._order.order import AFTER, BEFORE, VAGUE, EventOrder
from ._order.starts import start_range
from ._reading.time_phrases import Relation
from ._story import Story


def order_events(story: Story, in_text: np.ndarray) -> EventOrder:
    """The order of the events `in_text`, which lists them as the text does."""
    assert story.annotation.link_scores is not None
    phrases = [story.phrases[event] for event in in_text]
    days = np.array([story.days_away(story.periods[one.time]) if one else 0 for one in phrases])
    scores = story.probabilities[in_text], days, story.annotation.link_scores[in_text]
    starts = [
        start_range(story.statuses[event], story.phrases[event], story.times) for event in in_text
    ]
    pairs = weigh_pairs(story.parse, sorted(story.anchors), *scores)
    return EventOrder(np.array(starts, np.int64).reshape(-1, 2), pairs)


def linked_document(story: Story, order: Callable[[int, int], str]) -> Document:
    """The annotated document, with the story's statuses and values."""
    assert story.annotation.events is not None
    starts, ends = story.annotation.events.T.tolist()
    return replace(
        replace(story.annotation, links=None).to_document(),
        events=list(map(Event, starts, ends, story.statuses)),
        times=[Time(time.start, time.end, time.value) for time in story.times],
        links=_agreeing_links(story, order),
    )


def _agreeing_links(story: Story, order: Callable[[int, int], str]) -> list[Link]:
    """Each event's links to the creation time and its own time, and the annotator's pairs.

    A pair gets its label from `order`, and is left out if that cannot tell.
    """
    statuses, phrases, proposed = story.statuses, story.phrases, story.annotation.links
    assert proposed is not None
    count, links = len(statuses), []
    for node, (status, phrase) in enumerate(zip(statuses, phrases, strict=True), 1):
        links.append(Link(node, DCT, "INCLUDES" if status == OVERLAP else status))
        if phrase and phrase.relation == Relation.WITHIN and phrase.time == phrase.until:
            links.append(Link(node, 1 + count + phrase.time, "IS_INCLUDED"))
    between_events = proposed[(proposed[:, 1] > DCT) & (proposed[:, 1] <= count)]
    for source, target in zip(*between_events[:, :2].T.tolist(), strict=True):
        if (label := order(source - 1, target - 1)) == VAGUE:
            continue
        if label in (BEFORE, AFTER):
            first, second = (source, target) if label == BEFORE else (target, source)
            # What is still going on starts before another event without being over by then.
            if statuses[first - 1] == OVERLAP and statuses[second - 1] != AFTER:
                label = "INCLUDES" if label == BEFORE else INVERSE_LABEL["INCLUDES"]
        links.append(Link(source, target, label))
    return links
