"""A stated date as a clue: its century, and the weight of a file's properties."""

import numpy as np

from ...times._stated import Statement
from ...times._stated.completion import centuries
from .._prediction import Prediction
from .clue import Clue

_PROSE_ERROR = 12
"""The scale, in years, on which the prose's probabilities are smoothed to choose a century."""
# How a file's year of creation lies to the year of writing. These shares are judgements.
_SAME_YEAR, _SAVED_LATER, _OLDER_TEMPLATE, _ANY_YEAR = 0.65, 0.06, 0.04, 0.008
_FADING = 0.6


def clue_of(statement: Statement, prose: Prediction) -> Clue:
    """A year of two digits takes the century that the prose finds likeliest."""
    parts = statement.parts
    if parts.lacks_century:
        options = centuries(parts)
        years = np.array([[option.year] for option in options]) - np.array([*prose.probabilities])
        chances = np.exp(-abs(years) / _PROSE_ERROR) @ np.array([*prose.probabilities.values()])
        parts = options[int(chances.argmax())]
    year, place = parts.year or 0, (statement.start, statement.end)
    return Clue(statement.kind, statement.text, *place, year, year, parts.value, statement.ignored)


def file_likelihood(created: int, years: np.ndarray) -> np.ndarray:
    """How likely a file is to have been created in a year, for each year of writing.

    Any text may have been typed or scanned long afterwards, so no year is ruled out.
    """
    near = np.where(years < created, _SAVED_LATER, _OLDER_TEMPLATE)
    near = near * _FADING ** (abs(years - created) - 1.0)
    return _ANY_YEAR + np.where(years == created, _SAME_YEAR, near)
