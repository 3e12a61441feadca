"""Teaches the network of context dates from corpora that link events to times."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._errors import InputError
from ..._models.seeding import seeded
from ...text import DCT, INVERSE_LABEL, Document, token_batches
from ...text._ragged import offsets_of, span_array, token_ranges
from ...times._periods import Period
from ...training import TrainingOptions, fit
from .._story import Story
from .features import Candidates, find_candidates
from .network import ContextNetwork

_EPOCHS, _LEARNING_RATE, _WEIGHT_DECAY = 12, 0.004, 0.1
_EVENTS_PER_STEP = 256
_WEIGHT_WITHOUT_STATES = 0.5
_WEIGHT_OF_UNMARKED = 0.3
"""An event that its corpus does not mark counts this much as one in no time."""


class Example(NamedTuple):
    """`is_right` is `[events, SLOTS + 1]`, as the network's answer is. `weights` is `[events]`."""

    candidates: Candidates
    is_right: Tensor
    weights: Tensor


def included_times(document: Document) -> dict[int, int | None]:
    """For each event with a link to any time, the index of the one that includes it, if any."""
    count = len(document.events or ())
    found: dict[int, int | None] = {}
    for source, target, label in document.links or ():
        if not DCT < source <= count:
            source, target, label = target, source, INVERSE_LABEL[label]
        if DCT < source <= count and not DCT < target <= count:
            found.setdefault(source - 1, None)
            if label == "IS_INCLUDED" and target != DCT:
                found[source - 1] = target - 1 - count
    return found


def matches(gold: Sequence[Sequence], found: Sequence[Sequence] | np.ndarray) -> list[int | None]:
    """For each span of a corpus, the first of ours that overlaps it. Ours are in text order."""
    ours, theirs = span_array(found), span_array(gold)
    if not len(ours):
        return [None] * len(theirs)
    first = token_ranges(ours, theirs)[:, 0]
    overlaps = (ours[first, 0] < theirs[:, 1]) & (theirs[:, 0] < ours[first, 1])
    return [one if ok else None for one, ok in zip(first.tolist(), overlaps, strict=True)]


def examples(labelled: Iterable[tuple[Document, Story]], state_size: int) -> Iterator[Example]:
    """A story's events, but for those in a time that has no value or is no candidate."""
    for document, story in labelled:
        if not (found := find_candidates(story, state_size)):
            continue
        candidates, periods = found
        assert story.annotation.events is not None
        events = matches(document.events or [], story.annotation.events)
        times = matches(document.times or [], [(time.start, time.end) for time in story.times])
        is_right = np.zeros((len(story.anchors), candidates.slots.shape[1] + 1), bool)
        marked = [event for event in events if event is not None]
        is_right[:, -1] = is_unmarked = ~np.isin(np.arange(len(is_right)), marked)
        weights = torch.from_numpy(np.where(is_unmarked, _WEIGHT_OF_UNMARKED, 1)).float()
        for gold, time in included_times(document).items():
            if (event := events[gold]) is None:
                continue
            if time is None:
                is_right[event, -1] = True
            elif (own := times[time]) is not None and (period := story.periods[own]):
                is_same = np.array([one == Period(period.unit, period.first) for one in periods])
                is_right[event, :-1] = is_same[candidates.slots[event].numpy()]
        is_right[:, :-1] &= candidates.is_valid.numpy()
        if len(rows := torch.from_numpy(np.flatnonzero(is_right.any(axis=1)))):
            own_rows = {name: getattr(candidates, name)[rows] for name in _BY_EVENT}
            kept = candidates._replace(times=candidates.times.clone(), **own_rows)
            yield Example(kept, torch.from_numpy(is_right)[rows], weights[rows])


_BY_EVENT = ("events", "slots", "is_valid", "features")


def _joined(parts: Sequence[Example]) -> Example:
    starts = offsets_of([len(part.candidates.times) for part in parts]).tolist()
    shifted = (
        part.candidates._replace(slots=part.candidates.slots + start)
        for part, start in zip(parts, starts, strict=False)
    )
    candidates = Candidates(*map(torch.cat, zip(*shifted, strict=True)))
    _, is_right, weights = zip(*parts, strict=True)
    return Example(candidates, torch.cat(is_right), torch.cat(weights))


def _loss(network: ContextNetwork, batch: Example, reads_states: bool) -> Tensor:
    scores = network(batch.candidates, reads_states)
    likelihoods = scores.masked_fill(~batch.is_right, -torch.inf).logsumexp(1)
    return -(likelihoods @ batch.weights) / batch.weights.sum()


def train_network(
    train: list[Example], valid: list[Example], annotator: str, options: TrainingOptions
) -> ContextNetwork:
    """`valid` chooses the epoch; without it, the last is kept."""
    if not train:
        raise InputError("no document links an event to a time that has a place on the calendar")
    with seeded(options.seed):
        network = ContextNetwork(annotator, train[0].candidates.events.shape[1])
    sizes = [len(example.is_right) for example in train]

    def loss(model: ContextNetwork, batch: Example) -> Tensor:
        return _loss(model, batch, True) + _WEIGHT_WITHOUT_STATES * _loss(model, batch, False)

    def validate(model: ContextNetwork) -> dict[str, float]:
        with torch.no_grad():
            return {"valid log-likelihood": -_loss(model, _joined(valid), True).item()}

    fit(
        network,
        batches=lambda seed, epoch: token_batches(
            sizes, _EVENTS_PER_STEP, rng=np.random.default_rng([seed, epoch])
        ),
        collate=lambda indices: _joined([train[index] for index in indices]),
        loss=loss,
        validate=validate if valid else None,
        options=replace(
            options,
            epochs=_EPOCHS,
            learning_rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY,
            decoupled_decay=True,
            schedule="linear",
            patience=None,
            device="cpu",
        ),
        name="timeline",
    )
    return network
