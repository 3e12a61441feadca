"""Labelled documents as arrays, and batches of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...text import DCT, Document, offsets_of, token_ranges, tokenize
from ...text._ragged import span_array
from .._decoding.links import Candidates, find_candidates
from .._network.features import spaced_words
from .._network.network import ALL_EVENTS, BEGINS, INSIDE, OUTSIDE, TaskNetwork
from .._network.segments import covered, cut_segments, likely_sentence_starts, segment_text
from .._network.sentence_groups import SentenceGroups, group_sentences
from .._scheduled_nouns import is_listed
from .closure import link_table, relation_table

UNLABELLED = -100
BREAK, TAG, HEAD, EVENT, TIME, HAPPENED, STYLE = range(7)
"""The columns of `Example.labels`. A head is counted from the start of its sentence."""


def _no_ranges() -> np.ndarray:
    return span_array(None)


class Taught(NamedTuple):
    """A teacher's probabilities, shaped as the network's scores; zero where it is silent."""

    events: Tensor
    times: Tensor
    dct_links: Tensor
    relations: Tensor


@dataclass
class Example:
    """A segment of a treebank, or a whole document with events."""

    words: list[str]
    segments: np.ndarray
    sentences: np.ndarray
    labels: np.ndarray
    events: np.ndarray = field(default_factory=_no_ranges)
    times: np.ndarray = field(default_factory=_no_ranges)
    links: np.ndarray | None = None
    relations: np.ndarray | None = None
    taught: Taught | None = None


class LabelledBatch(NamedTuple):
    """Examples end to end, with `UNLABELLED` wherever a corpus is silent."""

    tokens: Any
    sentence_offsets: Tensor
    labels: Tensor
    groups: SentenceGroups
    candidates: Candidates
    dct_labels: Tensor
    link_labels: Tensor
    has_links: Tensor
    relations: Tensor
    taught: Taught | None


def blank_labels(count: int, segments: np.ndarray, sentences: np.ndarray | None) -> np.ndarray:
    labels = np.full((count, STYLE + 1), UNLABELLED)
    labels[:, STYLE] = ALL_EVENTS
    if sentences is not None:
        labels[:, BREAK] = np.isin(np.arange(count), sentences)
        labels[segments, BREAK] = UNLABELLED
    return labels


def treebank_examples(document: Document, tags: Sequence[str]) -> Iterator[Example]:
    """One example for each segment, on the treebank's own tokens."""
    segments = segment_text(document)
    assert segments.sentence_starts is not None and document.heads is not None
    words, count = spaced_words(segments), len(segments)
    sentences = np.union1d(segments.sentence_starts, segments.starts)
    labels = blank_labels(count, segments.starts, sentences)
    if document.tags:
        tag_ids = {tag: index for index, tag in enumerate(tags)}
        labels[:, TAG] = [tag_ids.get(tag, UNLABELLED) for tag in document.tags]
    heads = np.array(document.heads, np.int64)
    heads = np.where(heads < 0, np.arange(count), heads)
    start = np.repeat(sentences, np.diff(sentences, append=count))
    labels[:, HEAD] = np.where(start[heads] == start, heads - start, UNLABELLED)
    _mark_happened(labels, segments.spans, document)
    for first, end in pairwise([*segments.starts, count]):
        own = sentences[slice(*np.searchsorted(sentences, [first, end]))]
        yield Example(words[first:end], np.zeros(1, np.int64), own - first, labels[first:end])


def _mark_happened(labels: np.ndarray, spans: np.ndarray, document: Document) -> None:
    marks = np.array(document.metadata.get("happened", ()), np.int64).reshape(-1, 3)
    labels[token_ranges(spans, marks[:, :2])[:, 0], HAPPENED] = marks[:, 2] > 0


def temporal_example(document: Document, style: int) -> Example:
    """A document with events, on our own tokens, so that training sees what prediction will."""
    spans, words = tokenize(document.text)
    given = None
    if document.sentence_starts:
        first_tokens = span_array(document.spans)[document.sentence_starts]
        given = np.union1d([0], token_ranges(spans, first_tokens)[:, 0])
    segments = cut_segments(document.text, spans, words, given)
    sentences = likely_sentence_starts(words) if given is None else given
    sentences = np.union1d(sentences, segments.starts)
    events, times = token_ranges(spans, document.events), token_ranges(spans, document.times)

    labels = blank_labels(len(words), segments.starts, given)
    labels[:, STYLE] = style
    _mark_happened(labels, spans, document)
    if document.events is not None:
        labels[~is_listed(words), EVENT] = 0
    # The annotator's events are single words, and a phrase does not say which of its words that is.
    labels[covered(events, len(words)), EVENT] = UNLABELLED
    labels[events[events[:, 1] - events[:, 0] == 1, 0], EVENT] = 1
    if document.times is not None:
        labels[:, TIME] = OUTSIDE
        labels[covered(times, len(words)), TIME] = INSIDE
        labels[times[:, 0], TIME] = BEGINS
    kept = np.ones(len(words), bool)
    if "annotated" in document.metadata:
        # Only these stretches were labelled, and a sentence without any is not worth reading.
        stretches = token_ranges(spans, document.metadata["annotated"])
        labels[~covered(stretches, len(words)), EVENT : TIME + 1] = UNLABELLED
        labelled = covered(np.concatenate([events, times, stretches]), len(words))
        kept = np.logical_or.reduceat(labelled, sentences)
        kept = np.repeat(kept, np.diff(sentences, append=len(words)))
    place = np.append(0, kept.cumsum())
    links = link_table(document)
    return Example(
        list(compress(spaced_words(segments), kept)),
        np.setdiff1d(place[segments.starts], place[-1:]),
        place[sentences[kept[sentences]]],
        labels[kept],
        place[events],
        place[times],
        links,
        relation_table(document, links),
    )


def collate(examples: Sequence[Example], network: TaskNetwork) -> LabelledBatch:
    """Joins examples into one batch."""
    offsets = offsets_of([len(example.words) for example in examples])
    placed = list(zip(examples, offsets[:-1], strict=True))
    segments = np.concatenate([*(one.segments + start for one, start in placed), offsets[-1:]])
    sentences = np.concatenate([*(one.sentences + start for one, start in placed), offsets[-1:]])
    labels = np.concatenate([example.labels for example in examples])
    parsed = np.maximum.reduceat(labels[:, HEAD], sentences[:-1]) >= 0
    events, times = [one.events for one in examples], [one.times for one in examples]
    candidates, nodes = find_candidates(events, times, offsets, sentences)

    ends = np.pad(nodes.numbers[candidates.targets.numpy()], ((0, 0), (1, 0)), constant_values=DCT)
    valid = np.pad(candidates.valid.numpy(), ((0, 0), (1, 0)), constant_values=True)
    links, relations = np.full((2, *ends.shape), UNLABELLED)
    has_links = np.zeros(len(ends), bool)
    for index, example in enumerate(examples):
        rows = np.flatnonzero(nodes.documents[: len(ends)] == index)
        if len(rows) and example.links is not None and example.relations is not None:
            pairs = nodes.numbers[rows, None], ends[rows] * valid[rows]
            links[rows], relations[rows] = example.links[pairs], example.relations[pairs]
            # A corpus that only orders some events does not say which pairs deserve a link.
            has_links[rows] = (example.links[DCT] >= 0).any() or (
                len(example.times) > 0 and (example.links >= 0).any()
            )
    links[~valid] = relations[~valid] = UNLABELLED
    return LabelledBatch(
        network.prepare(list(chain.from_iterable(one.words for one in examples)), segments),
        torch.from_numpy(sentences),
        torch.from_numpy(labels),
        group_sentences(sentences[:-1][parsed], np.diff(sentences)[parsed]),
        candidates,
        torch.from_numpy(links[:, 0]),
        torch.from_numpy(links[:, 1:]),
        torch.from_numpy(has_links),
        torch.from_numpy(relations),
        _joined_answers(examples),
    )


def _joined_answers(examples: Sequence[Example]) -> Taught | None:
    model = next((example.taught for example in examples if example.taught), None)
    if model is None:
        return None

    def silence(example: Example) -> Taught:
        counts = len(example.words), len(example.words), len(example.events), len(example.events)
        return Taught(
            *(part.new_zeros(n, *part.shape[1:]) for part, n in zip(model, counts, strict=True))
        )

    answers = zip(*(example.taught or silence(example) for example in examples), strict=True)
    return Taught(*(torch.cat(parts).float() for parts in answers))
