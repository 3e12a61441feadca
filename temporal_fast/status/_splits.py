"""Folds and splits that keep a story whole and give each part its share of every domain."""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .._errors import InputError, TemporalFastWarning
from ._event_document import Passage

VALID_ONE_IN = 7
_SHINGLE = 8
_SHARED = 0.5


class Split(NamedTuple):
    train: list[Passage]
    valid: list[Passage]
    test: list[Passage]

    def of_domain(self, domain: str) -> "Split":
        split = Split(*([p for p in part if p.domain == domain] for part in self))
        if not all(split):
            raise InputError(f"the domain {domain!r} has too few stories of its own to split")
        return split

    def names(self) -> dict[str, list[str]]:
        return {part: [p.name for p in passages] for part, passages in self._asdict().items()}


class Stories:
    """Which passages tell the same story, across corpora and editions.

    Two do if they have the same id or group, or if they share half the shorter one's runs of
    eight words.
    """

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._parents = {passage: passage for passage in passages}
        first_with: dict[Hashable, Passage] = {}
        sizes = {}
        for passage in passages:
            for kind in ("id", "group"):
                if (name := getattr(passage.document, kind)) is not None:
                    self._join(passage, first_with.setdefault((kind, name), passage))
            words = [word for word in passage.words if word.isalpha()] or passage.words
            starts = range(max(len(words) - _SHINGLE + 1, 1))
            runs = {hash(tuple(words[start : start + _SHINGLE])) for start in starts}
            sizes[passage] = len(runs)
            holders = Counter(first_with.setdefault(run, passage) for run in runs)
            for other, shared in holders.items():
                if shared >= _SHARED * min(sizes[passage], sizes[other]):
                    self._join(passage, other)

    def _story(self, passage: Passage) -> Passage:
        while self._parents[passage] is not passage:
            self._parents[passage] = passage = self._parents[self._parents[passage]]
        return passage

    def _join(self, first: Passage, second: Passage) -> None:
        self._parents[self._story(first)] = self._story(second)

    def apart_from(self, passages: Sequence[Passage], held: Sequence[Passage]) -> list[Passage]:
        """`passages` without those that tell a story of `held`."""
        stories = set(map(self._story, held))
        return [passage for passage in passages if self._story(passage) not in stories]

    def training_part(self, train: Sequence[Passage], held: Sequence[Passage]) -> list[Passage]:
        """`apart_from` for a split that the user gave, who is told of what is left out."""
        kept = self.apart_from(train, held)
        if not kept:
            raise InputError(f"{train[0].name}: every training story is also held out")
        if left := len(train) - len(kept):
            message = f"left out of training, as their stories are held out: {left} documents"
            warnings.warn(message, TemporalFastWarning, stacklevel=3)
        return kept

    def folds(self, passages: Sequence[Passage], count: int, seed: int) -> list[list[Passage]]:
        """`count` parts with about as many documents of each domain. Some may be empty."""
        stories: dict[Passage, list[Passage]] = {}
        for passage in passages:
            stories.setdefault(self._story(passage), []).append(passage)
        groups = list(stories.values())
        shuffled = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
        folds: list[list[Passage]] = [[] for _ in range(count)]
        sizes: Counter[tuple[int, str]] = Counter()
        for story in shuffled:
            domain = story[0].domain
            smallest = min((sizes[k, domain], len(fold), k) for k, fold in enumerate(folds))[-1]
            folds[smallest] += story
            sizes.update((smallest, passage.domain) for passage in story)
        return folds

    def hold_out(
        self, passages: Sequence[Passage], one_in: int, seed: int
    ) -> tuple[list[Passage], list[Passage]]:
        """The rest, and about one in `one_in` of each domain's documents (at least one story)."""
        held: list[Passage] = []
        for domain in dict.fromkeys(passage.domain for passage in passages):
            held += self.folds([p for p in passages if p.domain == domain], one_in, seed)[0]
        rest = self.apart_from(passages, held)
        if not rest:
            raise too_few_stories(passages, "hold some out")
        kept = set(rest)
        return rest, [passage for passage in passages if passage not in kept]


def too_few_stories(passages: Sequence[Passage], purpose: str) -> InputError:
    found = f"{len(passages)} labelled document{'s' * (len(passages) != 1)}"
    return InputError(f"{passages[0].name}: too few separate stories in {found} to {purpose}")
