"""What the joint model reads of some documents' events, as flat arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...text import Vocabulary
from ...text._ragged import offsets_of, ragged_arange
from .._config import StatusConfig
from .base import Corpora, Corpus
from .syntax import Syntax
from .syntax_cues import CUE_KINDS, Cues, event_cues

PLACES = 10
_EVENTS_AT_ONCE = 16_384


class Paths(NamedTuple):
    """The annotator's states along each event's path, how far above it each is, and the borders."""

    states: Tensor
    depths: Tensor
    offsets: Tensor


class EventInputs(NamedTuple):
    """The ids of each event's cues, which begin at `cue_offsets`, and its path if that is read."""

    cues: Tensor
    cue_offsets: Tensor
    paths: Paths | None


class Order(NamedTuple):
    """How events lie in their documents.

    Attributes:
        offsets: Where each document's events begin.
        rows: The events in text order, which a caller's spans need not be in.
        places: Which tenth of its document holds each event.
    """

    offsets: Tensor
    rows: Tensor
    places: Tensor


class Events(NamedTuple):
    inputs: EventInputs
    order: Order


class EncodedEvents:
    """The events of `documents` end to end, from which batches are taken."""

    def __init__(self, documents: Corpus, vocabulary: Vocabulary, config: StatusConfig) -> None:
        self._documents, self._reads_states = documents, config.reads_encoder
        syntax = Syntax(documents)
        self._sizes = np.array([len(document.anchors) for document in documents], np.int64)
        self._offsets = offsets_of(self._sizes)
        self._owners = np.repeat(np.arange(len(documents)), self._sizes)
        self._paths = syntax.paths - syntax.offsets[self._owners, None]
        self._places = np.concatenate([one.position_bins(PLACES) for one in documents])
        self._anchors = syntax.anchors
        ids, self._cue_counts = [], np.zeros(len(syntax.anchors), np.int64)
        for cues in _cues(syntax, np.arange(len(syntax.anchors)), config):
            found = vocabulary.encode(cues.names)[cues.codes]
            is_known = found != Vocabulary.UNKNOWN
            events = cues.events[is_known]
            ids.append(found[is_known][np.argsort(events, kind="stable")])
            self._cue_counts += np.bincount(events, minlength=len(syntax.anchors))
        self._cues = np.concatenate(ids)
        self._cue_offsets = offsets_of(self._cue_counts)

    def events_of(self, documents: Sequence[int]) -> np.ndarray:
        return ragged_arange(self._offsets[documents], self._sizes[documents])

    def batch(self, documents: Sequence[int]) -> Events:
        return Events(self._inputs(self.events_of(documents)), self.order(documents))

    def pieces(self, size: int) -> Iterator[EventInputs]:
        """The inputs of all the events, `size` at a time."""
        events = np.arange(len(self._owners))
        return (self._inputs(events[first : first + size]) for first in range(0, len(events), size))

    def order(self, documents: Sequence[int]) -> Order:
        events, sizes = self.events_of(documents), self._sizes[documents]
        rows = np.lexsort((self._anchors[events], np.repeat(np.arange(len(sizes)), sizes)))
        return Order(*map(torch.from_numpy, (offsets_of(sizes), rows, self._places[events])))

    def _inputs(self, events: np.ndarray) -> EventInputs:
        counts = self._cue_counts[events]
        cues = self._cues[ragged_arange(self._cue_offsets[events], counts)]
        paths = self._read_paths(events) if self._reads_states else None
        return EventInputs(torch.from_numpy(cues), torch.from_numpy(offsets_of(counts)), paths)

    def _read_paths(self, events: np.ndarray) -> Paths:
        paths, owners = self._paths[events], self._owners[events]
        borders = [0, *(1 + np.flatnonzero(np.diff(owners))), len(events)]
        states = []
        for first, end in pairwise(borders):
            states_of, tokens = (
                self._documents[owners[first]].annotation.states_of,
                paths[first:end],
            )
            assert states_of is not None
            states.append(states_of(tokens[tokens >= 0]))
        depths, offsets = np.nonzero(paths >= 0)[1].copy(), offsets_of((paths >= 0).sum(1))
        return Paths(torch.cat(states), torch.from_numpy(depths), torch.from_numpy(offsets))


def count_cues(data: Corpora, config: StatusConfig) -> Iterator[Iterable[str]]:
    """The cues of the labelled corpora's events, and of those that a teacher labelled."""
    syntax = Syntax([*data.pooled, *data.model_labelled])
    is_counted: list = [np.ones(len(document.anchors), bool) for document in data.pooled]
    is_counted += [document.probabilities.any(1) for document in data.model_labelled]
    for cues in _cues(syntax, np.flatnonzero(np.concatenate(is_counted)), config):
        yield map(cues.names.__getitem__, cues.codes.tolist())


def _cues(syntax: Syntax, events: np.ndarray, config: StatusConfig) -> Iterator[Cues]:
    kinds = [kind for kind in CUE_KINDS if kind not in config.without]
    for first in range(0, max(len(events), 1), _EVENTS_AT_ONCE):
        yield event_cues(syntax, events[first : first + _EVENTS_AT_ONCE], kinds)
