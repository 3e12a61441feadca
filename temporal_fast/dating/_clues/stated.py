"""A stated date as a clue: its century, and the weight of a file's properties."""

import numpy as np

from ...times._stated import Statement
from ...times._stated.completion import centuries
from .._prediction import Prediction
from .clue import Clue
from .objections import UNREADABLE

_PROSE_ERROR = 12
"""The scale, in years, on which the prose's probabilities are smoothed to choose a century."""
# How a file's year of creation lies to the year of writing. These shares are judgements.
_SAME_YEAR, _SAVED_LATER, _OLDER_TEMPLATE, _ANY_YEAR = 0.65, 0.06, 0.04, 0.008
_FADING = 0.6


def clues_of(statement: Statement, prose: Prediction) -> dict[Clue, float]:
    """What a stated date may mean, likeliest first, with shares that add up to 1.

    A year of two digits has a meaning in each century, and the prose decides their shares.
    """
    options, chances = [statement.parts], np.ones(1)
    if statement.parts.lacks_century:
        options = centuries(statement.parts)
        years = np.array([[option.year] for option in options]) - np.array([*prose.probabilities])
        chances = np.exp(-abs(years) / _PROSE_ERROR) @ np.array([*prose.probabilities.values()])
        if not UNREADABLE.isdisjoint(prose.flags):
            chances = 1 + chances / chances.sum()  # Such prose does little more than break a tie.
    words = (statement.kind, statement.text, statement.start, statement.end)
    shares = {
        Clue(*words, parts.year or 0, parts.year or 0, parts.value, statement.ignored): share
        for parts, share in zip(options, (chances / chances.sum()).tolist(), strict=True)
    }
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def file_likelihood(created: int, years: np.ndarray) -> np.ndarray:
    """How likely a file is to have been created in a year, for each year of writing.

    Any text may have been typed or scanned long afterwards, so no year is ruled out.
    """
    near = np.where(years < created, _SAVED_LATER, _OLDER_TEMPLATE)
    near = near * _FADING ** (abs(years - created) - 1.0)
    return _ANY_YEAR + np.where(years == created, _SAME_YEAR, near)
