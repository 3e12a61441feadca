"""Annotated documents in the form that the status models read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from .._errors import InputError
from .._io.progress import progress_bar
from ..annotator import Annotator
from ..formats import read_documents
from ..text import STATUSES, Document, normalized_words, token_ranges
from ._classifiers.syntax_cues import Syntax
from ._config import DEFAULT_DOMAIN

Source = Iterable[Document] | str | os.PathLike[str]
UNLABELLED = -1
_LABELS = {status: label for label, status in enumerate((None, *STATUSES), UNLABELLED)}


class Passage:
    """A document's events, with what is worth working out only once for all folds and seeds.

    A model's input comes from words, tags, heads and event spans alone. Times and links are never
    read: a corpus's links hold the answer.

    Attributes:
        words: The normalised, lower-case tokens.
        anchors: The token that heads each event.
        labels: Each event's index in `STATUSES`, or `UNLABELLED`.
        states: If given the encoder's states, those of the tokens in `syntax.paths`, end to end.
    """

    def __init__(self, document: Document, states: Tensor | None = None) -> None:
        events = document.events or []
        self.document = document
        self.name = document.id or "document"
        self.domain = document.domain or DEFAULT_DOMAIN
        self.tags, self.heads = document.tags or [], document.heads or []
        if events and not self.tags:
            raise InputError(f"{self.name}: events are given, but the text has no words")
        self.words = [word.lower() for word in normalized_words(document)]
        self.labels = np.array([_LABELS[event.status] for event in events], np.int64)
        ranges = token_ranges(document.spans, events).tolist()
        self.anchors = np.array([self._head_of(*tokens) for tokens in ranges], np.int64)
        self.states = None
        if states is not None:
            self.states = states[[token for path in self.syntax.paths for token in path]]

    def _head_of(self, first: int, last: int) -> int:
        if last - first == 1:
            return first
        return next((t for t in range(first, last) if not first <= self.heads[t] < last), first)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.words, self.tags, self.heads, self.anchors.tolist())

    @property
    def labelled(self) -> int:
        """How many events have a status."""
        return int((self.labels != UNLABELLED).sum())

    def position_bins(self, bins: int) -> np.ndarray:
        """Which of `bins` equal parts of the document's tokens holds each event (section 2.2)."""
        return self.anchors * bins // max(len(self.words), 1)


def stream_passages(items: Iterable[Any], annotator: Annotator, encode: bool) -> Iterator[Passage]:
    """Annotates texts or documents lazily, in order."""
    if not encode:
        return map(Passage, annotator.stream(items))
    pairs = annotator.stream_encoded(items)
    return (Passage(document, encoding.states) for document, encoding in pairs)


def has_labels(document: Document) -> bool:
    # What is no Event at all passes here, and is refused by name when it is validated.
    return any(getattr(event, "status", "") is not None for event in document.events or ())


def require_labels(documents: Sequence[Document], place: str | None = None) -> None:
    """Raises an error that names `place`, or else the documents, if no event has a status."""
    if not any(map(has_labels, documents)):
        ends = dict.fromkeys(d.id or "document" for d in (*documents[:1], *documents[-1:]))
        place = place or " to ".join(ends) or "the empty corpus"
        raise InputError(f"{place}: no event has a status ({', '.join(STATUSES)})")


def labelled_passages(
    documents: Source, annotator: Annotator, encode: bool, progress: bool = False
) -> list[Passage]:
    """The documents that have a labelled event, annotated. It is an error if none has."""
    named, place = [], None
    if isinstance(documents, str | os.PathLike):
        documents, place = read_documents(documents, dates="ignore"), str(documents)
    for number, document in enumerate(documents, 1):
        if not isinstance(document, Document):
            kind = type(document).__name__
            raise InputError(f"document {number}: a {kind}, where a labelled Document is needed")
        # Empty layers spare the annotator from predicting what no status model reads.
        named.append(replace(document, id=document.id or f"document {number}", times=[], links=[]))
    require_labels(named, place)
    kept = [*filter(has_labels, named)]
    passages = stream_passages(kept, annotator, encode)
    return list(progress_bar(passages, "annotating", total=len(kept), enabled=progress))


def all_labels(passages: Sequence[Passage]) -> np.ndarray:
    """The label of every event, in order."""
    return np.concatenate([passage.labels for passage in passages])


def domains_of(passages: Iterable[Passage]) -> list[str]:
    """The domains that occur, in order of first occurrence."""
    return list(dict.fromkeys(passage.domain for passage in passages))
