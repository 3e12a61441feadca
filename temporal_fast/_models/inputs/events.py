"""Events that a caller gives as spans."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ..._errors import InputError
from ...text import Document, Event

Spans: TypeAlias = Iterable[Sequence[int] | Event]


def with_events(documents: list[Document], events: Iterable[Any] | None) -> list[Document]:
    """The documents, each with its list of spans as its events, unless that is `None`."""
    spans = [None] * len(documents) if events is None else list(events)
    if len(spans) != len(documents):
        raise InputError(f"{len(spans)} lists of events for {len(documents)} texts")
    return [
        document
        if own is None
        else _with_spans(document, own, "text" if len(spans) == 1 else f"text {number}")
        for number, (document, own) in enumerate(zip(documents, spans, strict=True), 1)
    ]


def _with_spans(document: Document, spans: Iterable[Any], name: str) -> Document:
    name = document.id or name
    try:
        events = [Event(*(s[:2] if isinstance(s, Event) else s)) for s in spans]
    except TypeError:
        raise InputError(f"{name}: events must be (start, end) pairs") from None
    # Links number the events that these replace.
    return replace(document, id=name, events=events, links=None)
