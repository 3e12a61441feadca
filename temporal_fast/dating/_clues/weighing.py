"""A model's probabilities, moved by clues that may point outside its classes."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._answers import best_by_density, shortest_ranges
from .._prediction import Bounds, Prediction
from .clue import NEW_WORD, Clue

_EVERY_YEAR = 1e-12
"""Keeps a clue's years possible where the model has no class for them."""
_MOST_REPEATS = 3
"""Calculations that agree are not independent, so only this many count."""
_FADING = 0.95
"""Past a model's end, each year is this likely beside the one before."""


def weigh(
    prediction: Prediction,
    clues: Sequence[Clue],
    bounds: Bounds,
    shares: Mapping[Clue, float] | None = None,
) -> Prediction:
    """Each clue takes the share of the probability that its reliability gives it.

    Calculated years compete with the model and with one another. A new word then cuts off the years
    before it, and a stated date comes last, so that it decides. A clue out of bounds is not used.
    Clues that are readings of the same words divide its weight by their `shares`.
    """
    clues = [clue for clue in clues if bounds.overlaps(clue.first, clue.last)]
    if all(_adds_nothing(clue, prediction, bounds) for clue in clues):
        return prediction
    exact = [clue for clue in clues if clue.kind != NEW_WORD]
    words = [clue for clue in clues if clue.kind == NEW_WORD]
    stated = [clue for clue in exact if clue.date]
    density = _Density(prediction, bounds, exact, words)
    density.mix([clue for clue in exact if not clue.date])
    density.mix(words)
    density.mix(stated, shares)
    answer, (earliest, latest) = density.answer(), _open_ends(prediction)
    first, last = answer.interval
    flags = prediction.flags
    if not any(clue.first <= answer.year <= clue.last for clue in exact):
        if words and _runs_past_the_model(words[0], prediction, bounds):
            latest = bounds.widest[1]
            flags = list(dict.fromkeys([*flags, "years_out_of_range"]))
        if words and earliest is not None:
            earliest = max(earliest, words[0].first)
        first, last = min(first, earliest or first), max(last, latest or last)
    dates = (clue.date for clue in stated if clue.first == answer.year)
    date = next((one for one in dates if one != str(answer.year)), None)
    return replace(answer, interval=(first, last), flags=flags, date=date)


def reweighed(
    prediction: Prediction, bounds: Bounds, likelihood: Callable[[np.ndarray], np.ndarray]
) -> Prediction:
    """The prediction with each year's probability multiplied by `likelihood(years)`."""
    density = _Density(prediction, bounds, [], [])
    density.multiply(likelihood)
    answer, (earliest, latest) = density.answer(), _open_ends(prediction)
    return replace(answer, interval=(earliest or answer.interval[0], latest or answer.interval[1]))


def _open_ends(prediction: Prediction) -> tuple[int | None, int | None]:
    """Those ends of the range that lie outside the model's years."""
    (first, last), (earliest, latest) = prediction.model_range, prediction.interval
    return earliest if earliest < first else None, latest if latest > last else None


def _chance_before(year: int, prediction: Prediction, bounds: Bounds) -> float:
    chances = zip(prediction.probabilities.values(), bounds.spans, strict=True)
    return sum(chance for chance, (first, _) in chances if first < year)


def _adds_nothing(clue: Clue, prediction: Prediction, bounds: Bounds) -> bool:
    """Most new words are far older than the model takes their text to be."""
    if clue.kind != NEW_WORD or _open_ends(prediction)[0] is not None:
        return False
    return _chance_before(clue.first, prediction, bounds) <= 1 - clue.reliability


def _runs_past_the_model(word: Clue, prediction: Prediction, bounds: Bounds) -> bool:
    """Whether a new word leaves so little of the model's answer that a later year is as likely."""
    last = prediction.model_range[1]
    if word.first > last:
        return True
    later = min(datetime.date.today().year, bounds.widest[1]) - last
    is_unexpected = _chance_before(word.first, prediction, bounds) > 0.5
    return is_unexpected and 2 * later > last - word.first + 1


class _Density:
    """A probability for each single year of the model's classes and of the clues."""

    def __init__(
        self, prediction: Prediction, bounds: Bounds, exact: list[Clue], words: list[Clue]
    ) -> None:
        self._prediction, self._by_density = prediction, bounds.by_density
        modelled, owners = bounds.each_year
        class_keys, last = bounds.years, int(modelled[-1])
        named = [year for clue in exact for year in range(clue.first, clue.last + 1)]
        later: list[int] = []
        if words and _runs_past_the_model(words[0], prediction, bounds):
            start = max(words[0].first, last + 1)
            later += range(start, max(start, datetime.date.today().year) + 1)
        own_keys = [year for year in (*named, *later) if bounds.overlaps(year, year)]
        self._years = np.union1d(modelled, np.array(own_keys, np.int64))
        self._keys, self._chances = self._years.copy(), np.zeros(len(self._years))
        places = self._years.searchsorted(modelled)
        by_class = np.array([prediction.probabilities[key] for key in class_keys.tolist()])
        self._chances[places] = by_class[owners] / np.bincount(owners)[owners]
        self._keys[places] = class_keys[owners]
        if words:
            first = words[0].first
            self._keys[(self._keys < first) & (first <= self._years)] = first
        places = self._years.searchsorted(own_keys)
        self._keys[places] = self._years[places]
        if later:
            usual = self._chances[(words[0].first <= self._years) & (self._years <= last)]
            beyond = self._years >= later[0]
            level = usual.mean() if len(usual) else 1e3 * _EVERY_YEAR
            self._chances[beyond] = level * _FADING ** (self._years[beyond] - last)

    def mix(self, clues: list[Clue], shares: Mapping[Clue, float] | None = None) -> None:
        odds = defaultdict(list)
        for clue in clues:
            share = (shares or {}).get(clue, 1.0)
            odds[clue.first, clue.last].append(share * clue.reliability / (1 - clue.reliability))
        mixed = self._chances.copy()
        for (first, last), own in odds.items():
            inside = (self._chances + _EVERY_YEAR) * (self._years >= first) * (self._years <= last)
            if inside.any():
                mixed += sum(own[:_MOST_REPEATS]) * inside / inside.sum()
        self._chances = mixed / mixed.sum()

    def multiply(self, likelihood: Callable[[np.ndarray], np.ndarray]) -> None:
        product = (self._chances + _EVERY_YEAR) * likelihood(self._years)
        self._chances = product / product.sum()

    def answer(self) -> Prediction:
        """The prediction with these years' answer, probabilities and range."""
        years, chances = self._years, self._chances[None] + _EVERY_YEAR
        keys, owners = np.unique(self._keys, return_inverse=True)
        sums = np.bincount(owners, self._chances)
        totals = dict.fromkeys(sorted({*self._prediction.probabilities, *keys.tolist()}), 0.0)
        totals.update(zip(keys.tolist(), sums.tolist(), strict=True))
        if self._by_density:
            best = best_by_density(chances, years, years.searchsorted(keys))
        else:
            best = years.searchsorted(keys[[sums.argmax()]])
        ((first, last),) = shortest_ranges(chances, best, years, years).tolist()
        year = int(years[best[0]])
        return replace(self._prediction, year=year, probabilities=totals, interval=(first, last))
