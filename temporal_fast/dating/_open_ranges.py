"""Widens a range over years that a model has no text of, where the text may be from them.

A model shares all its probability among its own years, however little the text suits any. Text of
other years shows itself in four ways: its style is unfamiliar, its answer is vague, it names them,
or its probability piles up beside them.
"""

import datetime
from dataclasses import replace

from ..text._calendar import FIRST_YEAR, LAST_YEAR
from ._members.hashed_text import HashedText
from ._prediction import Bounds, Prediction
from ._year_classes import YearClasses

_VAGUE = 0.45
"""A range over this share of a model's years says only that the text suits none of them."""
_PILED_UP = 0.2
"""The class beside the missing years needs this probability, unless the range reaches it."""


class OpenRanges:
    """The stretches of years that a model lacks and the user's bounds allow.

    A mixed archive's ranges are calibrated on sources that it never saw, so only a pile opens them.
    """

    def __init__(self, classes: YearClasses, bounds: Bounds, is_mixed: bool) -> None:
        self._classes, self._keys, self._is_mixed = classes, bounds.years.tolist(), is_mixed
        missing = [(FIRST_YEAR, classes.first - 1), *classes.gaps]
        if classes.last < datetime.date.today().year:
            missing.append((classes.last + 1, LAST_YEAR))
        earliest, latest = bounds.widest
        cut = ((max(first, earliest), min(last, latest)) for first, last in missing)
        self._missing = [(first, last) for first, last in cut if first <= last]
        self._widest = max(earliest, FIRST_YEAR), min(latest, max(classes.last, missing[-1][1]))

    def widened(self, prediction: Prediction, text: HashedText) -> Prediction:
        first, last = prediction.interval
        is_vague = last - first > _VAGUE * (self._classes.last - self._classes.first)
        is_foreign = not self._is_mixed and (is_vague or "unfamiliar" in prediction.flags)
        if is_foreign or "not_english" in prediction.flags:
            first, last = self._widest
        for start, end in self._missing:
            if self._piles_up(prediction, start, end) or self._names(prediction, text, start, end):
                first, last = min(first, start), max(last, end)
        is_same = (first, last) == prediction.interval
        return prediction if is_same else replace(prediction, interval=(first, last))

    def _piles_up(self, prediction: Prediction, start: int, end: int) -> bool:
        first, last = prediction.interval
        beside = [year for year in (start - 1, end + 1) if year in self._classes.covered]
        if not self._is_mixed and any(first <= year <= last for year in beside):
            return True
        keys = (self._keys[index] for index in self._classes.index(beside).tolist())
        return any(prediction.probabilities[key] >= _PILED_UP for key in keys)

    def _names(self, prediction: Prediction, text: HashedText, start: int, end: int) -> bool:
        """Whether the latest year that the text looks back on is among these."""
        if "years_out_of_range" not in prediction.flags:
            return False
        named = text.mentions.past_years or [mention.year for mention in text.mentions.years]
        return start <= max(named) <= end and not (self._is_mixed and end < prediction.year)
