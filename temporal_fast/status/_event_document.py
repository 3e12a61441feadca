"""Annotated documents in the form that the status models read."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._errors import InputError
from .._io.progress import progress_bar
from .._models.inputs.labels import has_labels, require_labels
from ..annotator import Annotation, Annotator
from ..formats import read_documents
from ..text import STATUSES, Document, token_ranges
from ._config import DEFAULT_DOMAIN
from ._grammar.events import revised_events
from ._grammar.parse import Parse
from ._grammar.statuses import looks_ahead, status_by_grammar

Source = Iterable[Document] | str | os.PathLike[str]
UNLABELLED = -1
READ_LAYERS = ("tags", "heads", "events")
"""Times and links are never read: a corpus's links hold the answer."""
_LABELS = {status: label for label, status in enumerate((None, *STATUSES), UNLABELLED)}


class EventDocument:
    """A document's tokens and events, as arrays.

    Attributes:
        length: The number of tokens.
        spans: The character span of each event.
        anchors: The token that heads each event.
        labels: Each event's index in `STATUSES`, or `UNLABELLED`.
    """

    def __init__(self, annotation: Annotation) -> None:
        self.annotation, self.source = annotation, annotation.source
        self.name = self.source.id or "document"
        self.domain = self.source.domain or DEFAULT_DOMAIN
        if annotation.tags is None or annotation.heads is None or annotation.events is None:
            raise InputError(f"{self.name}: needs tags, heads and events; annotate it first")
        self.tags, self.heads, self.spans = annotation.tags, annotation.heads, annotation.events
        self.length = len(annotation.words)
        if len(self.spans) and not self.length:
            raise InputError(f"{self.name}: events are given, but the text has no words")
        self.labels = np.full(len(self.spans), UNLABELLED)
        if self.source.events:
            self.labels[:] = [_LABELS[event.status] for event in self.source.events]
        self.anchors, ends = token_ranges(annotation.spans, self.spans).T.copy()
        for event in np.flatnonzero(ends - self.anchors > 1):
            first, heads = self.anchors[event], self.heads[self.anchors[event] : ends[event]]
            self.anchors[event] += np.argmax((heads < first) | (heads >= ends[event]))

    @classmethod
    def of(cls, document: Document) -> "EventDocument":
        return cls(Annotation.of(document, READ_LAYERS))

    @cached_property
    def words(self) -> list[str]:
        """The normalised, lower-case tokens."""
        return list(map(str.lower, self.annotation.words))

    @cached_property
    def parse(self) -> Parse:
        return Parse(self.annotation)

    @cached_property
    def by_grammar(self) -> list[str | None]:
        """The status that the grammar gives each event, where it leaves no doubt."""
        return [status_by_grammar(self.parse, anchor) for anchor in self.anchors.tolist()]

    @cached_property
    def looking_ahead(self) -> np.ndarray:
        """Whether each event is worded as one that has yet to happen."""
        return np.array([looks_ahead(self.parse, anchor) for anchor in self.anchors.tolist()], bool)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """`[events, 3]` to learn: the labels, or a teacher's answers. Zero where there is none."""
        return (self.labels[:, None] == np.arange(len(STATUSES))).astype(np.float32)

    @property
    def labelled(self) -> int:
        """How many events have a status."""
        return int((self.labels != UNLABELLED).sum())

    def position_bins(self, bins: int) -> np.ndarray:
        """Which of `bins` equal parts of the document's tokens holds each event (section 2.2)."""
        return self.anchors * bins // max(self.length, 1)


def stream_documents(
    items: Iterable[object],
    annotator: Annotator,
    states: bool,
    layers: Collection[str] = READ_LAYERS,
    scores: bool = False,
    rules: bool = False,
) -> Iterator[EventDocument]:
    """Annotates texts or documents lazily, in order. `rules` correct the events found."""
    annotations = annotator.stream_arrays(
        items,
        layers=layers,
        states=states,
        scores=scores,
        revise_events=revised_events if rules else None,
    )
    return map(EventDocument, annotations)


def labelled_documents(
    documents: Source, annotator: Annotator, states: bool, progress: bool = False
) -> list[EventDocument]:
    """The documents that have a labelled event, annotated. It is an error if none has."""
    named, ids, place = [], [], None
    if isinstance(documents, str | os.PathLike):
        documents, place = read_documents(documents, dates="ignore"), str(documents)
    for number, document in enumerate(documents, 1):
        if not isinstance(document, Document):
            kind = type(document).__name__
            raise InputError(f"document {number}: a {kind}, where a labelled Document is needed")
        named.append(replace(document, id=document.id or f"document {number}", links=None))
        if has_labels(document):
            ids.append(document.id)
    require_labels(named, place)
    labelled = (document for document in named if has_labels(document))
    stream = stream_documents(labelled, annotator, states)
    corpus = list(progress_bar(stream, "annotating", total=len(ids), enabled=progress))
    # Equal ids join a story, and the numbers that stand in for them here are equal across corpora.
    for event_document, own_id in zip(corpus, ids, strict=True):
        event_document.source.id = own_id
    return corpus


def all_labels(documents: Sequence[EventDocument]) -> np.ndarray:
    """The label of every event, in order."""
    return np.concatenate([np.zeros(0, np.int64), *(document.labels for document in documents)])


def domains_of(documents: Iterable[EventDocument]) -> list[str]:
    """The domains that occur, in order of first occurrence."""
    return list(dict.fromkeys(document.domain for document in documents))
