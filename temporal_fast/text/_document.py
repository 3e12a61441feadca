"""A text and whatever is known about it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

STATUSES = ("BEFORE", "OVERLAP", "AFTER")
"""Whether an event is past, ongoing or still to come at the time of writing."""
LINK_LABELS = ("AFTER", "BEFORE", "SIMULTANEOUS", "INCLUDES", "IS_INCLUDED")
"""The temporal relations that a `Link` can have."""
INVERSE_LABEL = {
    "AFTER": "BEFORE",
    "BEFORE": "AFTER",
    "SIMULTANEOUS": "SIMULTANEOUS",
    "INCLUDES": "IS_INCLUDED",
    "IS_INCLUDED": "INCLUDES",
}
"""What a link says when it is read from its target to its source."""
DCT = 0
"""The node of the document creation time, which has no place in the text."""


class Event(NamedTuple):
    """An event at `text[start:end]`. `status`, one of `STATUSES`, is a label and never an input."""

    start: int
    end: int
    status: str | None = None


class Time(NamedTuple):
    """A time expression at `text[start:end]`. No model reads its resolved `value`."""

    start: int
    end: int
    value: str | None = None


class Link(NamedTuple):
    """Says "`source` is `label` `target`", with a label from `LINK_LABELS`.

    Node 0 is the creation time; the document's events follow from 1, and then its times.
    """

    source: int
    target: int
    label: str


class StatedDate(NamedTuple):
    """The date that an item gives for itself, which may be wrong.

    Attributes:
        value: "2017-03-14", or "2017-03" or "2017" where the item says no more.
        source: Where it stands, such as "mail header", "page metadata" or "file properties".
        text: The date as the item writes it.
    """

    value: str
    source: str
    text: str


@dataclass
class Document:
    """A text with layers of annotation. A layer that is `None` is left for the annotator to fill.

    Attributes:
        text: The text as the caller gave it; every offset counts its characters.
        spans: The `(start, end)` of each token.
        tags: The Penn tag of each token.
        heads: The index in the document of each token's head, or -1 for a sentence's root.
        sentence_starts: The index of each sentence's first token.
        events: Events, in text order.
        times: Time expressions, in text order.
        links: Temporal links among the creation time, the events and the times.
        id: The record's own name, else its file and line.
        year: The known year of writing: a label, never an input.
        group: Documents of one group, such as a story, never straddle a split.
        domain: The kind of text, such as "news" or "forum".
        parser: What made the tokens, tags and heads, if they were predicted.
        annotator: The fingerprint of the annotator that filled any layer.
        metadata: Plain JSON values that pass through to results and reach no model.
        stated: The date in the file's header or metadata, apart from the text and from `year`.
        date: The known date, such as "2017-03-14" or "2017-03": `year` to the precision that the
            catalogue or corpus gives. It is a label too, and documents compare without it.
    """

    text: str
    spans: list[tuple[int, int]] | None = None
    tags: list[str] | None = None
    heads: list[int] | None = None
    sentence_starts: list[int] | None = None
    events: list[Event] | None = None
    times: list[Time] | None = None
    links: list[Link] | None = None
    id: str | None = None
    year: int | None = None
    group: str | None = None
    domain: str | None = None
    parser: str | None = None
    annotator: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    stated: StatedDate | None = None
    date: str | None = field(default=None, compare=False)

    @property
    def tokens(self) -> list[str]:
        """The text of each token."""
        return [self.text[start:end] for start, end in self.spans or ()]

    @property
    def is_annotated(self) -> bool:
        """Whether every layer that the models read is present."""
        layers = (self.spans, self.tags, self.heads, self.events, self.times, self.links)
        return all(layer is not None for layer in layers)
