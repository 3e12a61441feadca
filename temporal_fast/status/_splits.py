"""Folds and splits of event documents, which keep a story whole across corpora and editions."""

import warnings
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._errors import InputError, TemporalFastWarning
from ..text._splitting import assign_folds
from ..text._stories import find_stories
from ._event_document import EventDocument

VALID_ONE_IN = 7


class Split(NamedTuple):
    train: list[EventDocument]
    valid: list[EventDocument]
    test: list[EventDocument]

    def of_domain(self, domain: str) -> "Split":
        split = Split(*([p for p in part if p.domain == domain] for part in self))
        if not all(split):
            raise InputError(f"the domain {domain!r} has too few stories of its own to split")
        return split

    def names(self) -> dict[str, list[str]]:
        return {part: [p.name for p in documents] for part, documents in self._asdict().items()}


class Stories:
    """Which of some documents tell the same story, by their ids, groups and texts."""

    def __init__(self, documents: Sequence[EventDocument]) -> None:
        numbers = find_stories((document.source for document in documents), by_id=True)
        self._story = dict(zip(documents, numbers.tolist(), strict=True))

    def apart_from(
        self, documents: Sequence[EventDocument], held: Sequence[EventDocument]
    ) -> list[EventDocument]:
        """`documents` without those that tell a story of `held`."""
        stories = {self._story[document] for document in held}
        return [document for document in documents if self._story[document] not in stories]

    def training_part(
        self, train: Sequence[EventDocument], held: Sequence[EventDocument]
    ) -> list[EventDocument]:
        """`apart_from` for a split that the user gave, who is told of what is left out."""
        kept = self.apart_from(train, held)
        if not kept:
            raise InputError(f"{train[0].name}: every training story is also held out")
        if left := len(train) - len(kept):
            message = f"left out of training, as their stories are held out: {left} documents"
            warnings.warn(message, TemporalFastWarning, stacklevel=3)
        return kept

    def folds(
        self, documents: Sequence[EventDocument], count: int, seed: int
    ) -> list[list[EventDocument]]:
        """`count` parts with about as many documents of each domain. Some may be empty."""
        stories = np.array([self._story[document] for document in documents], np.int64)
        folds = assign_folds(stories, [document.domain for document in documents], count, seed)
        return [list(compress(documents, folds == k)) for k in range(count)]

    def hold_out(
        self, documents: Sequence[EventDocument], one_in: int, seed: int
    ) -> tuple[list[EventDocument], list[EventDocument]]:
        """The rest, and about one in `one_in` of each domain's documents (at least one story)."""
        held: list[EventDocument] = []
        for domain in dict.fromkeys(document.domain for document in documents):
            held += self.folds([p for p in documents if p.domain == domain], one_in, seed)[0]
        rest = self.apart_from(documents, held)
        if not rest:
            raise too_few_stories(documents, "hold some out")
        kept = set(rest)
        return rest, [document for document in documents if document not in kept]


def too_few_stories(documents: Sequence[EventDocument], purpose: str) -> InputError:
    found = "1 labelled document" if len(documents) == 1 else f"{len(documents)} labelled documents"
    return InputError(f"{documents[0].name}: too few separate stories in {found} to {purpose}")
