"""Runs a model on labelled documents, without their labels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ..._errors import InputError
from ...text import Document, Event
from .._result import DocumentTimeline

if TYPE_CHECKING:
    from .._model import Timeline

Scores = dict[str, dict[str, float]]


def timelines_of(
    model: "Timeline",
    documents: Sequence[Document],
    events: Iterable[list[Event] | None],
    what: str,
) -> Iterator[tuple[Document, DocumentTimeline]]:
    if not documents:
        raise InputError(f"no document has {what} to score")
    bare = (
        Document(one.text, events=own, id=one.id, year=one.year, date=one.date, stated=one.stated)
        for one, own in zip(documents, events, strict=True)
    )
    return zip(documents, model.predict_stream(bare), strict=True)
