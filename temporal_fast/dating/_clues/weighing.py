"""A model's probabilities, moved by clues that may point outside its classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._prediction import Bounds, Prediction, shortest_range
from .clue import NEW_WORD, Clue

_EVERY_YEAR = 1e-12
"""Keeps a clue's years possible where the model has no class for them."""
_MOST_REPEATS = 3
"""Sums that agree are not independent, so only this many count."""


def weigh(prediction: Prediction, clues: Sequence[Clue], bounds: Bounds) -> Prediction:
    """Each clue takes the share of the probability that its reliability gives it.

    Sums compete with the model and with one another. A new word then cuts off the years before it,
    and a stated date comes last, so that it decides. A clue outside the bounds is not used.
    """
    clues = [clue for clue in clues if bounds.overlaps(clue.first, clue.last)]
    if all(_adds_nothing(clue, prediction, bounds) for clue in clues):
        return prediction
    exact = [clue for clue in clues if clue.kind != NEW_WORD]
    words = [clue for clue in clues if clue.kind == NEW_WORD]
    stated = [clue for clue in exact if clue.date]
    spread = _Years(prediction, bounds, exact, words)
    spread.mix([clue for clue in exact if not clue.date])
    spread.mix(words)
    spread.mix(stated)
    year, probabilities, interval = spread.answer()
    date = next((clue.date for clue in stated if clue.date != str(year)), None)
    return replace(prediction, year=year, probabilities=probabilities, interval=interval, date=date)


def _adds_nothing(clue: Clue, prediction: Prediction, bounds: Bounds) -> bool:
    """Most new words are far older than the model takes their text to be."""
    chances = zip(prediction.probabilities.values(), bounds.spans, strict=True)
    earlier = (chance for chance, (first, _) in chances if first < clue.first)
    return clue.kind == NEW_WORD and sum(earlier) <= 1 - clue.reliability


class _Years:
    """A probability for each single year of the model's classes and of the clues."""

    def __init__(
        self, prediction: Prediction, bounds: Bounds, exact: list[Clue], words: list[Clue]
    ) -> None:
        self._keys = list(prediction.probabilities)
        chance_of, self._key_of = {}, {}
        for (key, chance), (first, last) in zip(
            prediction.probabilities.items(), bounds.spans, strict=True
        ):
            for year in range(first, last + 1):
                chance_of[year], self._key_of[year] = chance / (last - first + 1), key
                if words and key < words[0].first <= year:
                    self._key_of[year] = words[0].first
        named = [year for clue in exact for year in range(clue.first, clue.last + 1)]
        named += [word.first for word in words if word.first > max(chance_of)]
        self._key_of |= {year: year for year in named if bounds.overlaps(year, year)}
        self._years = np.array(sorted(self._key_of))
        self._chances = np.array([chance_of.get(year, 0.0) for year in self._years.tolist()])

    def mix(self, clues: list[Clue]) -> None:
        odds = defaultdict(list)
        for clue in clues:
            odds[clue.first, clue.last].append(clue.reliability / (1 - clue.reliability))
        mixed = self._chances.copy()
        for (first, last), own in odds.items():
            inside = (self._chances + _EVERY_YEAR) * (self._years >= first) * (self._years <= last)
            if inside.any():
                mixed += sum(own[:_MOST_REPEATS]) * inside / inside.sum()
        self._chances = mixed / mixed.sum()

    def answer(self) -> tuple[int, dict[int, float], tuple[int, int]]:
        """The likeliest year, the classes and clues' years with their chances, and the range."""
        keys = np.array([self._key_of[year] for year in self._years.tolist()])
        totals = dict.fromkeys(sorted({*self._keys, *keys.tolist()}), 0.0)
        for key, chance in zip(keys.tolist(), self._chances.tolist(), strict=True):
            totals[key] += chance
        year = max(totals, key=totals.__getitem__)
        best = int(self._years.searchsorted(year))
        first, last = shortest_range(self._chances + _EVERY_YEAR, best, self._years, self._years)
        return year, totals, (int(self._years[first]), int(self._years[last]))
