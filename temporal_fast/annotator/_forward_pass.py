"""One batch of documents through the network, keeping the layers that they supply."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor

from .._models.precision import Precision
from ..text import LINK_LABELS, Document, offsets_of, token_batches, token_ranges
from ..text._ragged import span_array
from ..training import to_device
from ._annotation import Annotation, EventFinder, missing_layers, take_given_layers
from ._decoding.links import (
    EARLIER_EVENTS,
    Candidates,
    Nodes,
    choose_pairs,
    find_candidates,
    list_links,
    place_events,
)
from ._decoding.mentions import find_times, mention_flags
from ._decoding.time_patterns import match_times
from ._decoding.trees import best_heads, one_root_each
from ._network.features import spaced_words
from ._network.network import TaskNetwork
from ._network.segments import SegmentedText, covered
from ._network.token_states import TokenStates
from ._scheduled_nouns import may_be_added


@dataclass
class Predictor:
    """A trained network with its tag set and the styles of corpus it has seen."""

    network: TaskNetwork
    tags: list[str]
    styles: list[int]
    precision: Precision = field(default_factory=Precision, kw_only=True)

    def predicting(self) -> AbstractContextManager[TaskNetwork]:
        return self.precision.predicting(self.network, self.network.device)


class Keep(IntEnum):
    """Whose states outlast their piece of the batch. All of them take 1 KiB a token."""

    MENTIONS = 0
    ANCESTORS = 1
    POSSIBLE_EVENTS = 2
    ALL = 3


class ForwardPass:
    """The documents' tokens end to end, read in pieces of at most `budget` tokens.

    Attributes:
        offsets: Where each document's tokens begin.
        break_logits: The logit of each token's starting a sentence.
        starts_sentence: Whether each token starts a sentence or a segment.
        events: For each document, the token ranges `[n, 2]` of its events, given or found.
        times: The same for its times.
        states: The final states that `keep` asks for.
    """

    def __init__(
        self,
        predictor: Predictor,
        batch: Sequence[tuple[Document, SegmentedText]],
        layers: frozenset[str],
        keep: Keep,
        budget: int,
    ) -> None:
        self._predictor, self._network = predictor, predictor.network
        self._documents = [document for document, _ in batch]
        self._texts = [text for _, text in batch]
        self._layers, self._keep, self._budget = layers, keep, budget
        self._missing = set().union(*(missing_layers(one, layers) for one in self._documents))
        self.offsets = offsets_of([len(text) for text in self._texts])
        self._size = size = int(self.offsets[-1])
        self.break_logits = np.zeros(size, np.float32)
        self.states = TokenStates(size, self._network.state_size)
        self._tags = np.zeros(size, np.int64)
        self._flags = np.zeros((size, 3), bool)
        self._read_given_syntax()
        self._read_given_mentions()
        borders = np.append(self._joined([text.starts for text in self._texts]), size)
        self.starts_sentence = self._sentence_given.copy()
        self.starts_sentence[borders[:-1]] = True
        words = list(chain.from_iterable(map(spaced_words, self._texts)))
        with self._predictor.predicting() as self._network:
            for segments in token_batches(np.diff(borders), budget):
                self._read_piece(words, borders[segments[0] : segments[-1] + 2])
        # A supplied sentence stays whole, even if it was read in several segments.
        is_start = np.where(self._has_sentences, self._sentence_given, self.starts_sentence)
        self._sentences = np.flatnonzero(is_start)
        self._find_mentions()

    def _joined(self, by_document: Sequence[np.ndarray | None]) -> np.ndarray:
        """Token indices within each document as indices within the batch."""
        placed = zip(by_document, self.offsets, strict=False)
        parts = [tokens + start for tokens, start in placed if tokens is not None]
        return np.concatenate(parts) if parts else np.zeros(0, np.int64)

    def _by_document(self, tokens: np.ndarray) -> list[np.ndarray]:
        """The reverse of `_joined`, for ascending tokens or ranges."""
        firsts = tokens if tokens.ndim == 1 else tokens[:, 0]
        borders = pairwise(np.searchsorted(firsts, self.offsets).tolist())
        return [tokens[a:b] - start for (a, b), start in zip(borders, self.offsets, strict=False)]

    def _each_token(self, by_document: list[bool]) -> np.ndarray:
        return np.repeat(by_document, np.diff(self.offsets))

    def _covered(self, ranges: Sequence[np.ndarray | None]) -> np.ndarray:
        return covered(self._joined(ranges).reshape(-1, 2), self._size)

    def _read_given_syntax(self) -> None:
        sentences = [text.sentence_starts for text in self._texts]
        self._has_sentences = self._each_token([starts is not None for starts in sentences])
        self._sentence_given = np.zeros(self._size, bool)
        self._sentence_given[self._joined(sentences)] = True
        self._has_heads = self._each_token([one.heads is not None for one in self._documents])
        # Until `one_root_each`, a root is its own head.
        self._heads = np.arange(self._size)
        for document, start in zip(self._documents, self.offsets, strict=False):
            if document.heads is not None:
                heads = np.array(document.heads, np.int64)
                dependents = np.flatnonzero(heads >= 0)
                self._heads[start + dependents] = start + heads[dependents]

    def _read_given_mentions(self) -> None:
        pairs = list(zip(self._documents, self._texts, strict=True))
        self._given_events = [_ranges(text, document.events) for document, text in pairs]
        self._given_times = [_ranges(text, document.times) for document, text in pairs]
        matches = [match_times(text.words) if one.times is None else None for one, text in pairs]
        self._matches = self._joined(matches).reshape(-1, 2)
        self._wanted = self._covered(self._given_events) | self._covered(self._given_times)
        self._wanted |= covered(self._matches, self._size)
        if self._keep == Keep.POSSIBLE_EVENTS:
            for document, start in zip(self._documents, self.offsets, strict=False):
                if tags := document.tags:
                    self._wanted[start : start + len(tags)] |= _is_verb(tags)
        if self._keep >= Keep.ANCESTORS:
            # A supplied arc may lead into a piece that has already been read.
            segment = np.zeros(self._size, np.int64)
            segment[self._joined([text.starts for text in self._texts])] = 1
            segment = segment.cumsum()
            self._wanted[self._heads[segment[self._heads] != segment]] = True

    def _read_piece(self, words: list[str], borders: np.ndarray) -> None:
        network, device = self._network, self._network.device
        start, end = borders[[0, -1]].tolist()
        here = slice(start, end)
        batch = network.prepare(words[here], borders - start)
        states, breaks = network.read_segments(to_device(batch, device))
        self.break_logits[here] = _array(breaks)
        self.starts_sentence[here] |= (self.break_logits[here] > 0) & ~self._has_sentences[here]
        offsets = np.append(np.flatnonzero(self.starts_sentence[here]), end - start)
        states = network.read_sentences(states, torch.from_numpy(offsets).to(device))
        if self._missing & {"events", "times"}:
            events, times = network.score_mentions(states)
            flags = mention_flags(events.float(), times.float(), self._predictor.styles)
            self._flags[here] = flags.cpu().numpy()
        if self._missing & {"tags", "links"}:
            self._tags[here] = _array(network.score_tags(states)).argmax(axis=1)
        if "heads" in self._missing:
            self._parse(states, offsets, start)
        kept = self._tokens_to_keep(words, start, end)
        self.states.add(start + kept, states.index_select(0, torch.from_numpy(kept).to(device)))

    def _parse(self, states: Tensor, offsets: np.ndarray, start: int) -> None:
        queries, keys = map(_array, self._network.queries_and_keys(states))
        here = slice(start, start + len(keys))
        found = start + best_heads(queries, keys, offsets)
        self._heads[here] = np.where(self._has_heads[here], self._heads[here], found)

    def _tokens_to_keep(self, words: list[str], start: int, end: int) -> np.ndarray:
        places = np.arange(end - start)
        if self._keep == Keep.ALL:
            return places
        if self._keep == Keep.MENTIONS and "links" not in self._missing:
            return places[:0]
        is_event, in_time, _ = self._flags[start:end].T
        kept = self._wanted[start:end] | is_event | in_time
        if self._keep == Keep.POSSIBLE_EVENTS:
            kept |= _is_verb(self._predictor.tags)[self._tags[start:end]]
            kept |= may_be_added(words[max(start - 1, 0) : end])[min(start, 1) :]
        if self._keep >= Keep.ANCESTORS:
            heads = self._heads[start:end] - start
            kept |= heads == places  # The roots of later segments may join one of these.
            heads = np.where((heads >= 0) & (heads < len(places)), heads, places)
            reached = np.flatnonzero(kept)
            while len(reached := heads[reached][~kept[heads[reached]]]):
                kept[reached] = True
        return np.flatnonzero(kept)

    def _find_mentions(self) -> None:
        is_event, in_time, begins = self._flags.T
        in_time = in_time & ~self._covered(self._given_events)
        found = self._by_document(find_times(self._matches, in_time, begins, self._sentences))
        self.times = list(map(_given_or_found, self._given_times, found))
        tokens = np.flatnonzero(is_event & ~self._covered(self.times))
        found = self._by_document(np.column_stack([tokens, tokens + 1]))
        self.events = list(map(_given_or_found, self._given_events, found))

    @cached_property
    def _candidates(self) -> tuple[Candidates, Nodes]:
        sentences = np.flatnonzero(self.starts_sentence)
        return find_candidates(self.events, self.times, self.offsets, sentences)

    def link(self, every_candidate: bool = False) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each document, its links, and its events' logits of `STATUSES`."""
        candidates, nodes = self._candidates
        dct, unlinked, linked, labels = self._score_events(TaskNetwork.score_links)
        targets, chosen = candidates.targets.numpy(), candidates.valid.numpy()
        if not every_candidate:
            chosen = choose_pairs(unlinked, linked, targets)
        is_past_tense = self._is_past_tense()[candidates.first[: len(targets)].numpy()]
        statuses, dct_labels = place_events(dct, is_past_tense)
        links = list_links(nodes, targets, chosen, labels, dct_labels, len(self._documents))
        return links, self._events_by_document(statuses)

    def relations(self) -> list[np.ndarray]:
        """As links, every candidate pair with its index in `RELATIONS`."""
        candidates, nodes = self._candidates
        (logits,) = self._score_events(lambda network, *inputs: (network.score_relations(*inputs),))
        targets, valid = candidates.targets.numpy(), candidates.valid.numpy()
        to_creation_time = logits[:, 0].argmax(axis=1)
        return list_links(nodes, targets, valid, logits[:, 1:], to_creation_time, len(self._texts))

    def _add_scores(self, annotations: list[Annotation]) -> None:
        def score(
            network: TaskNetwork, states: Tensor, candidates: Candidates
        ) -> tuple[Tensor, ...]:
            relations = network.score_relations(states, candidates)
            to_events = relations[:, 1 : 1 + EARLIER_EVENTS, : len(LINK_LABELS)]
            if network.happened is None:
                return (to_events,)
            events = states.index_select(0, candidates.first[: len(relations)])
            return to_events, network.score_happened(events).sigmoid()

        columns = map(self._events_by_document, self._score_events(score))
        for annotation, link_scores, *happened in zip(annotations, *columns, strict=True):
            annotation.link_scores = link_scores
            annotation.happened = happened[0] if happened else None

    def _score_events(
        self, score: Callable[[TaskNetwork, Tensor, Candidates], tuple[Tensor, ...]]
    ) -> list[np.ndarray]:
        """Each of the results of `score` for all the events, in text order."""
        device, count = self._network.device, len(self._candidates[0].targets)
        results: list[np.ndarray] = []
        # An event's 16 pairs take about as much memory as four tokens.
        step = max(self._budget // 4, 1)
        with self._predictor.predicting() as network:
            for start in range(0, max(count, 1), step):
                own = self._candidates[0].of_events(start, start + step)
                tokens, rows = torch.cat([own.first, own.last]).unique(return_inverse=True)
                first, last = rows.view(2, len(own.first))
                own = to_device(own._replace(first=first, last=last), device)
                states = self.states.of(tokens.numpy()).to(device)
                parts = [*map(_array, score(network, states, own))]
                # Parts kept among the large temporaries would stop the heap from reusing them.
                results = results or [np.empty((count, *p.shape[1:]), p.dtype) for p in parts]
                for result, part in zip(results, parts, strict=True):
                    result[start : start + step] = part
        return results

    def _events_by_document(self, rows: np.ndarray) -> list[np.ndarray]:
        """From the batch's events in text order to each document's, in the order given."""
        nodes = self._candidates[1]
        in_given_order = np.lexsort((nodes.numbers[: len(rows)], nodes.documents[: len(rows)]))
        borders = offsets_of([len(events) for events in self.events])[1:-1]
        return np.split(rows[in_given_order], borders)

    def _is_past_tense(self) -> np.ndarray:
        is_past = (np.array(self._predictor.tags) == "VBD")[self._tags]
        for document, (start, end) in zip(self._documents, pairwise(self.offsets), strict=True):
            if document.tags is not None:
                is_past[start:end] = [tag == "VBD" for tag in document.tags]
        return is_past

    def annotations(
        self,
        links: Sequence[np.ndarray] | None = None,
        scores: bool = False,
        revise_events: EventFinder | None = None,
    ) -> list[Annotation]:
        """The layers that were asked for. `links` are those of `link`, if it was called already."""
        annotations = self._unlinked_annotations()
        if revise_events:
            self._revise_events(annotations, revise_events)
        if links is None and "links" in self._missing:
            links = self.link()[0]
        if links is not None:
            for annotation, own in zip(annotations, links, strict=True):
                if annotation.links is None:
                    annotation.links = own
            if scores:
                self._add_scores(annotations)
        if self._keep != Keep.MENTIONS:
            self.states.move_to_cpu()
        return annotations

    def _revise_events(self, annotations: list[Annotation], find: EventFinder) -> None:
        for index, (annotation, text) in enumerate(zip(annotations, self._texts, strict=True)):
            if annotation.source.events is None:
                tokens = np.unique(np.asarray(find(annotation), np.int64))
                tokens = tokens[~covered(self.times[index], len(text))[tokens]]
                self.events[index] = np.column_stack([tokens, tokens + 1])
                annotation.events = text.spans[tokens]

    def _unlinked_annotations(self) -> list[Annotation]:
        layers, tag_names = self._layers, np.array(self._predictor.tags, object)
        heads = one_root_each(self._heads, self._sentences)
        sentences = self._by_document(self._sentences)
        annotations = []
        for index, (start, end) in enumerate(pairwise(self.offsets.tolist())):
            document, text = self._documents[index], self._texts[index]
            annotation = Annotation(document, text.words, text.spans, sentences[index])
            missing = missing_layers(document, layers)
            if "tags" in missing:
                annotation.tags = tag_names[self._tags[start:end]].tolist()
            if "heads" in missing:
                annotation.heads = np.maximum(heads[start:end] - start, -1)
            if "events" in missing:
                annotation.events = _character_spans(text, self.events[index])
            if "times" in missing:
                annotation.times = _character_spans(text, self.times[index])
            if self._keep != Keep.MENTIONS:
                annotation.states_of = _DocumentStates(self.states, start, end)
            annotations.append(take_given_layers(annotation, layers))
        return annotations


@dataclass
class _DocumentStates:
    states: TokenStates
    start: int
    end: int

    def __call__(self, tokens: np.ndarray) -> Tensor:
        tokens = self.start + np.asarray(tokens, np.int64)
        if ((tokens < self.start) | (tokens >= self.end)).any():
            raise IndexError(f"a token is outside the document's {self.end - self.start}")
        return self.states.of(tokens)


def _is_verb(tags: Sequence[str]) -> np.ndarray:
    return np.array([tag.startswith("VB") for tag in tags], bool)


def _array(scores: Tensor) -> np.ndarray:
    return scores.float().cpu().numpy()


def _ranges(text: SegmentedText, mentions: Sequence[Sequence] | None) -> np.ndarray | None:
    return None if mentions is None else token_ranges(text.spans, span_array(mentions))


def _given_or_found(given: np.ndarray | None, found: np.ndarray) -> np.ndarray:
    return found if given is None else given


def _character_spans(text: SegmentedText, ranges: np.ndarray) -> np.ndarray:
    return np.column_stack([text.spans[ranges[:, 0], 0], text.spans[ranges[:, 1] - 1, 1]])
