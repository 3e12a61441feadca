"""Labelled documents as arrays, batches of them, and the network's loss on a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._ragged import span_array
from ...text import DCT, LINK_LABELS, Document, offsets_of, token_ranges, tokenize
from .._decoding.links import EARLIER_EVENTS, Candidates, find_candidates, labels_by_pair
from .._decoding.trees import SentenceGroups, group_sentences
from .._network.features import spaced_words
from .._network.network import ALL_EVENTS, BEGINS, INSIDE, OUTSIDE, TaskNetwork
from .._network.segments import covered, cut_segments, likely_sentence_starts, segment_text

UNLABELLED = -100
BREAK, TAG, HEAD, EVENT, TIME, STYLE = range(6)
"""The columns of `Example.labels`. A head is counted from the start of its sentence."""
_LOSS_WEIGHTS = {
    "breaks": 2.0,
    "tags": 1.0,
    "heads": 1.5,
    "events": 1.0,
    "times": 2.0,
    "dct_links": 1.0,
    "link_ends": 0.6,
    "link_labels": 0.6,
}


def _no_ranges() -> np.ndarray:
    return span_array(None)


@dataclass
class Example:
    """A segment of a treebank, or a whole document with events."""

    words: list[str]
    segments: np.ndarray
    sentences: np.ndarray
    labels: np.ndarray
    events: np.ndarray = field(default_factory=_no_ranges)
    times: np.ndarray = field(default_factory=_no_ranges)
    links: dict[tuple[int, int], str] = field(default_factory=dict)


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


def _blank_labels(count: int, segments: np.ndarray, sentences: np.ndarray | None) -> np.ndarray:
    labels = np.full((count, 6), UNLABELLED)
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
    labels = _blank_labels(count, segments.starts, sentences)
    if document.tags:
        tag_ids = {tag: index for index, tag in enumerate(tags)}
        labels[:, TAG] = [tag_ids.get(tag, UNLABELLED) for tag in document.tags]
    heads = np.array(document.heads, np.int64)
    heads = np.where(heads < 0, np.arange(count), heads)
    start = np.repeat(sentences, np.diff(sentences, append=count))
    labels[:, HEAD] = np.where(start[heads] == start, heads - start, UNLABELLED)
    for first, end in pairwise([*segments.starts, count]):
        own = sentences[slice(*np.searchsorted(sentences, [first, end]))]
        yield Example(words[first:end], np.zeros(1, np.int64), own - first, labels[first:end])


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

    labels = _blank_labels(len(words), segments.starts, given)
    labels[:, STYLE], labels[:, EVENT] = style, 0
    # The annotator's events are single words, and a phrase does not say which of its words that is.
    labels[covered(events, len(words)), EVENT] = UNLABELLED
    labels[events[events[:, 1] - events[:, 0] == 1, 0], EVENT] = 1
    if document.times is not None:
        labels[:, TIME] = OUTSIDE
        labels[covered(times, len(words)), TIME] = INSIDE
        labels[times[:, 0], TIME] = BEGINS
    end = len(words)
    if "annotated" in document.metadata:
        # Only these stretches were labelled, and what follows the last is not worth reading.
        stretches = token_ranges(spans, document.metadata["annotated"])
        labels[~covered(stretches, len(words)), EVENT : TIME + 1] = UNLABELLED
        last = np.concatenate([events, times, stretches])[:, 1].max()
        end = np.append(sentences, len(words))[np.searchsorted(sentences, last)]
    return Example(
        spaced_words(segments)[:end],
        segments.starts[segments.starts < end],
        sentences[sentences < end],
        labels[:end],
        events,
        times,
        labels_by_pair(document.links or []),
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

    label_ids = {None: UNLABELLED} | {label: index for index, label in enumerate(LINK_LABELS)}
    targets = nodes.numbers[candidates.targets.numpy()]
    link_labels = np.full((len(targets), 1 + targets.shape[1]), UNLABELLED)
    for row, ends in enumerate(targets.tolist()):
        links, source = examples[nodes.documents[row]].links, int(nodes.numbers[row])
        link_labels[row] = [label_ids[links.get((source, end))] for end in (DCT, *ends)]
    has_links = np.array([bool(example.links) for example in examples])
    return LabelledBatch(
        network.prepare(list(chain.from_iterable(one.words for one in examples)), segments),
        torch.from_numpy(sentences),
        torch.from_numpy(labels),
        group_sentences(sentences[:-1][parsed], np.diff(sentences)[parsed]),
        candidates,
        torch.from_numpy(link_labels[:, 0]),
        torch.from_numpy(link_labels[:, 1:]).masked_fill(~candidates.valid, UNLABELLED),
        torch.from_numpy(has_links[nodes.documents[: len(targets)]]),
    )


def score_batch(
    network: TaskNetwork, batch: LabelledBatch
) -> dict[str, list[tuple[Tensor, Tensor]]]:
    """For each task, pairs of logits `[n, classes]` and the right classes `[n]`."""
    states, breaks = network.read_segments(batch.tokens)
    states = network.read_sentences(states, batch.sentence_offsets)
    labels = batch.labels
    arcs = zip(
        network.score_arcs(states, batch.groups),
        batch.groups.split(),
        batch.groups.masks,
        strict=True,
    )
    events, times = network.score_mentions(states)
    own_style = torch.arange(len(labels), device=labels.device), labels[:, STYLE]
    dct, unlinked, linked, link_labels = network.score_links(states, batch.candidates)
    is_link = batch.link_labels >= 0
    ends = [
        _any_right_end(unlinked[:, kind], linked[:, slots], is_link[:, slots], batch.has_links)
        for kind, slots in enumerate([slice(EARLIER_EVENTS), slice(EARLIER_EVENTS, None)])
    ]
    return {
        "breaks": [(F.pad(breaks[:, None], (1, 0)), labels[:, BREAK])],
        "tags": [(network.tags(states), labels[:, TAG])],
        "heads": [
            (scores.flatten(0, 1), labels[tokens, HEAD].masked_fill(~mask, UNLABELLED).flatten())
            for scores, tokens, mask in arcs
        ],
        "events": [(F.pad(events[own_style][:, None], (1, 0)), labels[:, EVENT])],
        "times": [(times[own_style], labels[:, TIME])],
        "dct_links": [(dct, batch.dct_labels)],
        "link_ends": ends,
        "link_labels": [(link_labels.flatten(0, 1), batch.link_labels.flatten())],
    }


def _any_right_end(
    unlinked: Tensor, linked: Tensor, is_link: Tensor, labelled: Tensor
) -> tuple[Tensor, Tensor]:
    """An event may have several right ends, so they are summed into one class, and the rest too."""
    logits = torch.cat([unlinked[:, None], linked], dim=1).float().clamp(min=-1e4)
    right = torch.cat([~is_link.any(dim=1, keepdim=True), is_link], dim=1)
    classes = [logits.masked_fill(others, -1e4).logsumexp(dim=1) for others in (~right, right)]
    return torch.stack(classes, dim=1), torch.where(labelled, 0, UNLABELLED)


def batch_loss(network: TaskNetwork, batch: LabelledBatch) -> tuple[Tensor, int]:
    """The weighted sum of every task's cross-entropy, per token, and the number of tokens."""
    losses = [
        _LOSS_WEIGHTS[task] * F.cross_entropy(logits, classes, reduction="sum")
        for task, pairs in score_batch(network, batch).items()
        for logits, classes in pairs
    ]
    return torch.stack(losses).sum() / len(batch.labels), len(batch.labels)
