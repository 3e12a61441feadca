"""From probabilities to a year and a range."""

import numpy as np
import torch

from ..text._calendar import FIRST_YEAR, LAST_YEAR

INTERVAL_MASS = 0.8
_EXACT_YEAR_BONUS = 12.0
"""How many years of error it is worth to hit the very year."""


def shortest_ranges(
    chances: np.ndarray, best: np.ndarray, firsts: np.ndarray, lasts: np.ndarray
) -> np.ndarray:
    """`[rows, 2]`: the ends of the shortest range that holds 80% and the column `best`.

    Column `c` covers the years `firsts[c]` to `lasts[c]`. Of equal ranges, the likeliest wins.
    """
    rows, columns = np.arange(len(chances)), np.arange(chances.shape[1])
    sums = np.zeros((len(chances), len(columns) + 1))
    np.cumsum(chances, axis=1, out=sums[:, 1:])
    wanted = torch.from_numpy(sums[:, :-1] + INTERVAL_MASS)
    ends = np.maximum(torch.searchsorted(torch.from_numpy(sums), wanted).numpy() - 1, best[:, None])
    can_start = (chances > 0) & (columns <= best[:, None]) & (ends < len(columns))
    ends = np.minimum(ends, len(columns) - 1)
    masses = sums[rows[:, None], ends + 1] - sums[:, :-1]
    starts = np.where(can_start, lasts[ends] - firsts - masses, np.inf).argmin(axis=1)
    return np.column_stack([firsts[starts], lasts[ends[rows, starts]]])


def best_by_density(density: np.ndarray, years: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """For each row of `density`, over ascending `years`, the best of their columns `choices`.

    It is the peak where there is a clear one, and near the median where there is none. The
    likeliest class would be a wide bin merely for its width.
    """
    below, moments = density.cumsum(axis=1), (density * years).cumsum(axis=1)
    errors = years * (2 * below - below[:, -1:]) + moments[:, -1:] - 2 * moments
    return choices[(errors - _EXACT_YEAR_BONUS * density)[:, choices].argmin(axis=1)]


def format_interval(interval: tuple[int, int], dash: str = "-") -> str:
    """Such as "1990-1995", or "2022 or later" for a range with an open end."""
    first, last = interval
    if last == LAST_YEAR > first:
        return "any year" if first == FIRST_YEAR else f"{first} or later"
    return f"{last} or earlier" if first == FIRST_YEAR < last else f"{first}{dash}{last}"
