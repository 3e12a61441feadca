"""Which pairs of a document's events and times may be linked, and the choice among them."""

from typing import NamedTuple

import numpy as np
import torch

from ...text import DCT, INVERSE_LABEL, LINK_LABELS, STATUSES, Link

EARLIER_EVENTS = 10
_NEARBY_TIMES = np.arange(-4, 2)
_SLOTS = EARLIER_EVENTS + len(_NEARBY_TIMES)
_SENTENCES_APART = 4
_TOKENS_APART = (1, 2, 3, 4, 6, 9, 14, 20, 40)
_FEATURE_SIZES = (_SLOTS, 2 * (2 * _SENTENCES_APART + 1), 3 * (len(_TOKENS_APART) + 1))
PAIR_FEATURES = sum(_FEATURE_SIZES)
# Four in five training events are past, so the network says BEFORE whenever it is unsure.
# This corrects for that, except on verbs in the past tense.
_STATUS_BIAS = np.array([-0.75, 0.0, 0.5], np.float32)
_STATUS_OF_LABEL = np.array(
    [STATUSES.index(label if label in STATUSES else "OVERLAP") for label in LINK_LABELS]
)


class Candidates(NamedTuple):
    """A batch's nodes (its `E` events in text order, then its times) and each event's candidates.

    Attributes:
        first: The first token of each node.
        last: The last token of each node.
        targets: `[E, K]` nodes: the events before this one, nearest first, then the nearby times.
        valid: `[E, K]`, false where the document has no such node.
        features: `[E, K, 3]` ids of the pair's rank and its distances in sentences and tokens.
    """

    first: torch.Tensor
    last: torch.Tensor
    targets: torch.Tensor
    valid: torch.Tensor
    features: torch.Tensor

    def of_events(self, start: int, end: int) -> "Candidates":
        """Those of the events `start:end` alone, with only the nodes that they need."""
        events = torch.arange(len(self.targets))[start:end]
        used, targets = self.targets[start:end].unique(return_inverse=True)
        nodes = torch.cat([events, used])
        return Candidates(
            self.first[nodes],
            self.last[nodes],
            len(events) + targets,
            self.valid[start:end],
            self.features[start:end],
        )


class Nodes(NamedTuple):
    """For each node of `Candidates`, its document in the batch and its number in that document."""

    documents: np.ndarray
    numbers: np.ndarray


def find_candidates(
    events: list[np.ndarray], times: list[np.ndarray], offsets: np.ndarray, sentences: np.ndarray
) -> tuple[Candidates, Nodes]:
    """Takes each document's token ranges, their offsets in the batch and its sentence starts."""
    counts = [len(ranges) for ranges in (*events, *times)]
    documents = np.repeat(np.tile(np.arange(len(events)), 2), counts)
    ranges = np.concatenate([*events, *times]) + offsets[documents, None]
    first_numbers = [1] * len(events) + [1 + count for count in counts[: len(events)]]
    numbers = np.concatenate(
        [
            np.arange(first, first + count)
            for first, count in zip(first_numbers, counts, strict=True)
        ]
    )
    num_events = sum(counts[: len(events)])
    order = np.lexsort((ranges[:, 0], np.arange(len(ranges)) >= num_events))
    documents, numbers, (first, end) = documents[order], numbers[order], ranges[order].T

    earlier = np.arange(num_events)[:, None] - np.arange(1, EARLIER_EVENTS + 1)
    nearby = np.searchsorted(first[num_events:], first[:num_events])[:, None] + _NEARBY_TIMES
    valid = np.hstack([earlier >= 0, (nearby >= 0) & (nearby < len(first) - num_events)])
    targets = np.hstack([earlier, num_events + nearby]) * valid
    valid &= documents[targets] == documents[:num_events, None]

    is_time = np.arange(_SLOTS) >= EARLIER_EVENTS
    sentence = np.searchsorted(sentences, first, side="right")
    apart = (sentence[targets] - sentence[:num_events, None]).clip(
        -_SENTENCES_APART, _SENTENCES_APART
    )
    gap = first[targets] - first[:num_events, None]
    features = np.stack(
        np.broadcast_arrays(
            np.arange(_SLOTS),
            2 * (apart + _SENTENCES_APART) + is_time,
            3 * np.searchsorted(_TOKENS_APART, abs(gap)) + is_time * (1 + (gap > 0)),
        ),
        axis=2,
        dtype=np.int32,
    )
    features += np.cumsum((0, *_FEATURE_SIZES[:-1]))
    arrays = (first.copy(), end - 1, targets, valid, features)
    return Candidates(*map(torch.from_numpy, arrays)), Nodes(documents, numbers)


def choose_pairs(unlinked: np.ndarray, linked: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A mask `[E, K]` of each event's best earlier event and best time, if better than none.

    A time that no event chose goes to the event likeliest to have, so that it joins the graph.
    """
    chosen = np.zeros(linked.shape, bool)
    events = np.arange(len(linked))
    for kind, (start, end) in enumerate([(0, EARLIER_EVENTS), (EARLIER_EVENTS, _SLOTS)]):
        best = start + linked[:, start:end].argmax(axis=1)
        chosen[events, best] = linked[events, best] > unlinked[:, kind]
    to_times = linked[:, EARLIER_EVENTS:]
    total = np.logaddexp(unlinked[:, 1], np.logaddexp.reduce(to_times, axis=1))
    left_out = np.isfinite(to_times) & ~np.isin(targets[:, EARLIER_EVENTS:], targets[chosen])
    rows, slots = np.nonzero(left_out)
    order = np.argsort(total[rows] - to_times[rows, slots], kind="stable")
    rows, slots = rows[order], slots[order] + EARLIER_EVENTS
    likeliest = np.unique(targets[rows, slots], return_index=True)[1]
    chosen[rows[likeliest], slots[likeliest]] = True
    return chosen


def place_events(logits: np.ndarray, is_past_tense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From logits of each event's link to the creation time, those of `STATUSES`, and its label."""
    members = np.arange(len(STATUSES))[:, None] == _STATUS_OF_LABEL
    by_status = np.where(members, logits[:, None], -np.inf)
    statuses = np.logaddexp.reduce(by_status, axis=2)
    statuses[~is_past_tense] += _STATUS_BIAS
    return statuses, by_status[np.arange(len(logits)), statuses.argmax(axis=1)].argmax(axis=1)


def list_links(
    nodes: Nodes,
    targets: np.ndarray,
    chosen: np.ndarray,
    labels: np.ndarray,
    dct_labels: np.ndarray,
    num_documents: int,
) -> list[np.ndarray]:
    """Each document's links `[n, 3]`: every event with the creation time, and `chosen` pairs.

    `labels` holds the logits `[E, K, labels]` of every pair.
    """
    rows, slots = np.nonzero(np.column_stack([np.ones(len(chosen), bool), chosen]))
    ends = np.column_stack([np.full(len(chosen), DCT), nodes.numbers[targets]])[rows, slots]
    label_ids = np.where(slots == 0, dct_labels[rows], labels[rows, slots - 1].argmax(axis=1))
    links = np.column_stack([nodes.numbers[rows], ends, label_ids])
    borders = np.searchsorted(nodes.documents[rows], np.arange(num_documents + 1))
    return [links[borders[index] : borders[index + 1]] for index in range(num_documents)]


def labels_by_pair(links: list[Link]) -> dict[tuple[int, int], str]:
    """The label of each linked pair, under both of its orders."""
    labels = {(target, source): INVERSE_LABEL[label] for source, target, label in links}
    return labels | {(source, target): label for source, target, label in links}
