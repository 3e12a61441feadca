"""A document's layers as flat arrays."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .._errors import InputError
from ..text import LINK_LABELS, Document, Event, Link, Time, normalized_words
from ..text._ragged import span_array
from ._network.segments import given_sentences, likely_sentence_starts

LAYERS = ("tags", "heads", "events", "times", "links")
"""What the annotator can add to a document's tokens and sentences."""
_LINK_NAMES = np.array(LINK_LABELS, object)
_LINK_IDS = {label: index for index, label in enumerate(LINK_LABELS)}


class Encoding(NamedTuple):
    """What the frozen network makes of a document, as float32 tensors on the CPU.

    Attributes:
        states: `[tokens, Annotator.state_size]`, from the last BiLSTM layer.
        dct_scores: `[events, 3]` log-probabilities of each event's place relative to the creation
            time, in the order of `STATUSES`.
    """

    states: Tensor
    dct_scores: Tensor


@dataclass(eq=False)
class Annotation:
    """A document's layers as int64 arrays, which cost far less than a `Document`'s objects.

    A layer that was not asked for is `None`.

    Attributes:
        source: The document as it was given, with its `parser` and `annotator` brought up to date.
        words: The normalised form of each token.
        spans: `[tokens, 2]` character spans.
        sentence_starts: The index of each sentence's first token.
        tags: The tag of each token, as a list.
        heads: The index of each token's head, or -1.
        events: `[events, 2]` character spans.
        times: `[times, 2]` character spans.
        links: `[links, 3]`: the source, the target and the label's index in `LINK_LABELS`.
        states_of: With `states=True`, gives the network's float32 states for an array of tokens.
            Those of the events' tokens and of all their ancestors in the tree are there.
        link_scores: With `scores=True`, float32 `[events, 10, labels]`: the logits of each
            event's link to the ten events before it in the text, nearest first. Those beyond the
            first event mean nothing.
        happened: The probability that each event has happened or is happening, if the network
            has learned that.
    """

    source: Document
    words: list[str]
    spans: np.ndarray
    sentence_starts: np.ndarray
    tags: list[str] | None = None
    heads: np.ndarray | None = None
    events: np.ndarray | None = None
    times: np.ndarray | None = None
    links: np.ndarray | None = None
    states_of: Callable[[np.ndarray], Tensor] | None = None
    link_scores: np.ndarray | None = None
    happened: np.ndarray | None = None

    @classmethod
    def of(cls, document: Document, layers: Collection[str] = LAYERS) -> "Annotation":
        """The arrays of a document that has tokens, with those of `layers` that it has."""
        if document.spans is None:
            raise InputError(f"{document.id or 'document'}: has no tokens; annotate it first")
        words, sentences = normalized_words(document), given_sentences(document)
        if sentences is None:
            sentences = likely_sentence_starts(words)[: len(words)]
        annotation = cls(document, words, span_array(document.spans), sentences)
        return take_given_layers(annotation, layers)

    def to_document(self) -> Document:
        """A copy of `source` in which these layers fill those that were `None`."""
        document = replace(self.source, metadata=dict(self.source.metadata))
        if document.spans is None:
            document.spans = list(zip(*self.spans.T.tolist(), strict=True))
        if document.sentence_starts is None:
            document.sentence_starts = self.sentence_starts.tolist()
        if document.tags is None:
            document.tags = self.tags
        if document.heads is None and self.heads is not None:
            document.heads = self.heads.tolist()
        if document.events is None and self.events is not None:
            document.events = list(map(Event, *self.events.T.tolist()))
        if document.times is None and self.times is not None:
            document.times = list(map(Time, *self.times.T.tolist()))
        if document.links is None and self.links is not None:
            labels = _LINK_NAMES[self.links[:, 2]].tolist()
            document.links = list(map(Link, *self.links[:, :2].T.tolist(), labels))
        return document


EventFinder = Callable[[Annotation], Sequence[int] | np.ndarray]
"""Gives the tokens of all the events, from an annotation that has no links yet."""


def chosen_layers(layers: Collection[str]) -> frozenset[str]:
    """`layers`, checked, with the events and times that links need."""
    chosen = frozenset([layers] if isinstance(layers, str) else layers)
    if unknown := sorted(chosen - set(LAYERS)):
        raise InputError(f"unknown layer {unknown[0]!r}; choose among {', '.join(LAYERS)}")
    return chosen | {"events", "times"} if "links" in chosen else chosen


def missing_layers(document: Document, layers: Collection[str]) -> set[str]:
    """Those of `layers`, and "spans", that the document lacks."""
    return {name for name in ("spans", *layers) if getattr(document, name) is None}


def take_given_layers(annotation: Annotation, layers: Collection[str]) -> Annotation:
    """Sets each of `layers` that the source has."""
    source = annotation.source
    if "tags" in layers and source.tags is not None:
        annotation.tags = source.tags
    if "heads" in layers and source.heads is not None:
        annotation.heads = np.array(source.heads, np.int64)
    if "events" in layers and source.events is not None:
        annotation.events = span_array(source.events)
    if "times" in layers and source.times is not None:
        annotation.times = span_array(source.times)
    if "links" in layers and source.links is not None:
        rows = [(link.source, link.target, _LINK_IDS[link.label]) for link in source.links]
        annotation.links = np.array(rows, np.int64).reshape(-1, 3)
    return annotation
