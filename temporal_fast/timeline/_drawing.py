"""A timeline as HTML: the events down a line, with the date of writing among them."""

from typing import TYPE_CHECKING, NamedTuple

from .._io.pictures import STATUS_COLOURS
from .._io.templates import render_template
from ..text import STATUSES

if TYPE_CHECKING:
    from ._result import DocumentTimeline, TimelineEvent

_MOST_EVENTS = 500
_MOST_WITHOUT_SCROLLING = 40
_CONTEXT = 45
"""How many characters are quoted on each side of an event."""


class _Entry(NamedTuple):
    """`is_ordered` tells whether the event is known to start no earlier than the one above it."""

    event: "TimelineEvent"
    lead: str
    tail: str
    is_ordered: bool


def draw(timeline: "DocumentTimeline") -> str:
    """A fragment with its own styles, which needs no script and no other file."""
    shown = set(timeline.events[:_MOST_EVENTS])
    groups: dict[str, list[_Entry]] = {status: [] for status in STATUSES}
    for event in filter(shown.__contains__, timeline.chronological()):
        group = groups[event.status]
        is_ordered = not group or timeline.order(group[-1].event, event) != "VAGUE"
        group.append(_Entry(event, *_context(timeline, event), is_ordered))
    return render_template(
        __package__,
        "timeline.html.j2",
        timeline=timeline,
        groups=groups,
        left_out=max(len(timeline.events) - _MOST_EVENTS, 0),
        scrolls=len(shown) > _MOST_WITHOUT_SCROLLING,
        colours=STATUS_COLOURS,
    )


def _context(timeline: "DocumentTimeline", event: "TimelineEvent") -> tuple[str, str]:
    """Whole words of its sentence before and after an event."""
    document = timeline.document
    spans, starts = document.spans or [], document.sentence_starts or []
    first, *following = starts[event.sentence : event.sentence + 2]
    start, end = spans[first][0], spans[following[0] - 1 if following else -1][1]
    lead, tail = document.text[start : event.start], document.text[event.end : end]
    if len(lead) > _CONTEXT:
        lead = "…" + lead[-_CONTEXT:].partition(" ")[2]
    if len(tail) > _CONTEXT:
        tail = tail[:_CONTEXT].rpartition(" ")[0] + "…"
    return lead, tail
