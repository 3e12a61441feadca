"""One batch of documents through the network, keeping the layers that they supply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..text import (
    Document,
    Event,
    Link,
    Time,
    Vocabulary,
    offsets_of,
    token_batches,
    token_ranges,
)
from ..training import to_device
from ._decoding.links import choose_pairs, find_candidates, list_links, place_events
from ._decoding.mentions import find_times, mention_flags
from ._decoding.trees import decode_trees, group_sentences
from ._network.features import spaced_words, token_batch
from ._network.network import Network
from ._network.segments import Passages, covered


class Encoding(NamedTuple):
    """What the frozen network makes of a document, as float32 tensors on the CPU.

    Attributes:
        states: `[tokens, Annotator.state_size]`, from the last BiLSTM layer.
        dct_scores: `[events, 3]` log-probabilities of each event's place relative to the creation
            time, in the order of `STATUSES`.
    """

    states: Tensor
    dct_scores: Tensor


@dataclass
class Predictor:
    """A trained network with its vocabulary, its tag set and the styles of corpus it has seen."""

    network: Network
    vocabulary: Vocabulary
    tags: list[str]
    styles: list[int]


class Reading:
    """The network's reading of some documents, end to end; layers are decoded from it on demand."""

    @torch.no_grad()
    def __init__(
        self, predictor: Predictor, texts: Sequence[Passages], budget: int, parse: bool
    ) -> None:
        self.predictor, self.network, self.texts = predictor, predictor.network, texts
        self.device = self.network.vectors.device
        self.offsets = offsets_of([len(text) for text in texts])
        total = int(self.offsets[-1])
        self.states = self.network.words.new_empty(total, 2 * self.network.sizes.hidden)
        self.tags, self.heads = np.zeros((2, total), np.int64)
        self.flags = np.zeros((total, 3), bool)
        self.starts_sentence, self._breaks_given = np.zeros((2, total), bool)
        passages = []
        for text, start in zip(texts, self.offsets, strict=False):
            passages.append(start + text.starts)
            if text.sentence_starts is not None:
                self.starts_sentence[start + text.sentence_starts] = True
                self._breaks_given[start : start + len(text)] = True
        borders = np.concatenate([*passages, [total]])
        self.starts_sentence[borders[:-1]] = True
        words = list(chain.from_iterable(map(spaced_words, texts)))
        for members in token_batches(np.diff(borders), budget):
            self._read(words, borders[members[0] : members[-1] + 2], parse)

    def _read(self, words: list[str], borders: np.ndarray, parse: bool) -> None:
        start, end = borders[[0, -1]].tolist()
        here = slice(start, end)
        batch = token_batch(words[here], borders - start, self.predictor.vocabulary)
        states, breaks = self.network.read_passages(to_device(batch, self.device))
        predicted = (breaks > 0).cpu().numpy()
        self.starts_sentence[here] |= predicted & ~self._breaks_given[here]
        offsets = np.append(np.flatnonzero(self.starts_sentence[here]), end - start)
        states = self.network.read_sentences(states, torch.from_numpy(offsets).to(self.device))
        self.states[here] = states
        events, times = self.network.score_mentions(states)
        self.flags[here] = mention_flags(events, times, self.predictor.styles).cpu().numpy()
        if not parse:
            return
        self.tags[here] = self.network.tags(states).cpu().numpy().argmax(axis=1)
        groups = group_sentences(offsets[:-1], np.diff(offsets))
        scores = self.network.score_arcs(states, to_device(groups, self.device))
        for score, indices, padding in zip(scores, groups.split(), groups.masks, strict=True):
            tokens, mask = start + indices.numpy(), padding.numpy()
            heads = decode_trees(score.log_softmax(dim=2).cpu().numpy(), mask)
            self.heads[tokens[mask]] = (tokens[:, :1] + heads)[mask]

    def fill_words(self, document: Document, index: int) -> Document:
        """The document at `index` with tokens, sentences, tags, heads, events and times."""
        text, here = self.texts[index], slice(*self.offsets[index : index + 2])
        filled = replace(document)
        sentences = np.flatnonzero(self.starts_sentence[here])
        if text.sentence_starts is not None:
            sentences = text.sentence_starts
        if filled.spans is None:
            filled.spans = list(zip(*text.spans.T.tolist(), strict=True))
        if filled.sentence_starts is None:
            filled.sentence_starts = sentences.tolist()
        if filled.tags is None:
            filled.tags = np.array(self.predictor.tags, object)[self.tags[here]].tolist()
        if filled.heads is None:
            filled.heads = one_root_each(self.heads[here] - here.start, sentences).tolist()

        is_event, in_time, begins = self.flags[here].T
        if filled.times is None:
            if filled.events:
                in_time = in_time & ~covered(token_ranges(text.spans, filled.events), len(text))
            first, end = find_times(text.words, in_time, begins, sentences).T
            starts, ends = text.spans[first, 0], text.spans[end - 1, 1]
            filled.times = list(map(Time, starts.tolist(), ends.tolist()))
        if filled.events is None:
            is_event = is_event & ~covered(token_ranges(text.spans, filled.times), len(text))
            filled.events = list(map(Event, *text.spans[is_event].T.tolist()))
        return filled

    @torch.no_grad()
    def link(
        self, documents: Sequence[Document], every_candidate: bool = False
    ) -> list[list[Link]]:
        """Links the events and times of the documents that were read."""
        pairs = list(zip(self.texts, documents, strict=True))
        events = [token_ranges(text.spans, document.events) for text, document in pairs]
        times = [token_ranges(text.spans, document.times) for text, document in pairs]
        sentences = np.flatnonzero(self.starts_sentence)
        candidates, nodes = find_candidates(events, times, self.offsets, sentences)
        scores = self.network.score_links(self.states, to_device(candidates, self.device))
        dct, unlinked, linked, labels = (score.float().cpu().numpy() for score in scores)
        targets, chosen = candidates.targets.numpy(), candidates.valid.numpy()
        if not every_candidate:
            chosen = choose_pairs(unlinked, linked, targets)
        in_given_order = np.lexsort((nodes.numbers[: len(dct)], nodes.documents[: len(dct)]))
        tags = list(chain.from_iterable(document.tags or () for document in documents))
        event_tags = [tags[token] for token in candidates.first[: len(dct)].tolist()]
        statuses, dct_labels = place_events(dct, event_tags)
        self._statuses, self._event_counts = statuses[in_given_order], list(map(len, events))
        return list_links(nodes, targets, chosen, labels.argmax(axis=2), dct_labels, len(documents))

    def encodings(self) -> list[Encoding]:
        """Each document's encoding, once `link` has scored its events."""
        statuses = torch.from_numpy(self._statuses).log_softmax(dim=1)
        states = self.states.float().cpu().split(np.diff(self.offsets).tolist())
        return list(map(Encoding, states, statuses.split(self._event_counts)))


def one_root_each(heads: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Marks roots, given as their own heads, with -1.

    A supplied sentence over the length limit is parsed in pieces, whose roots join the first's.
    """
    heads = heads.copy()
    roots = np.flatnonzero(heads == np.arange(len(heads)))
    starts = sentences[np.searchsorted(sentences, roots, side="right") - 1]
    first_roots = roots[np.searchsorted(roots, starts)]
    heads[roots] = np.where(roots == first_roots, -1, first_roots)
    return heads
