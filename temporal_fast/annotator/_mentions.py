"""From the network's per-token scores to events and time expressions."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ._network import BEGINS, OUTSIDE

_EVENT_THRESHOLD = 0.5
_TIME_THRESHOLD = 0.5
_YEAR = re.compile(r"(?<![\d,])(?<!^\d\.)(?:1[5-9]|20)\d\d(?![.,]?\d)")
_AMOUNT_SIGNS = frozenset("$£€¥#")


def mention_flags(events: Tensor, times: Tensor, styles: Sequence[int]) -> Tensor:
    """`[T, 3]`: whether each token is an event, is in a time expression, and begins one.

    A token needs only one style of corpus to mark it, since each leaves out some mentions.
    """
    is_event = events[:, styles].sigmoid().amax(dim=1) > _EVENT_THRESHOLD
    chances = times[:, styles].softmax(dim=2)
    in_time = 1 - chances[..., OUTSIDE].amin(dim=1) > _TIME_THRESHOLD
    begins = chances[..., BEGINS].sum(dim=1) > chances[..., BEGINS + 1].sum(dim=1)
    return torch.stack([is_event, in_time, begins], dim=1)


@lru_cache(maxsize=1 << 17)
def _holds_year(word: str) -> bool:
    return len(word) <= 24 and _YEAR.search(word) is not None


def find_times(
    words: list[str], in_time: np.ndarray, begins: np.ndarray, sentences: np.ndarray
) -> np.ndarray:
    """The token ranges `[n, 2]` of time expressions. Every written year is in one."""
    in_time, begins = in_time.copy(), begins.copy()
    for year in np.flatnonzero(np.fromiter(map(_holds_year, words), bool, len(words))):
        if not in_time[year] and not (year and words[year - 1] in _AMOUNT_SIGNS):
            in_time[year] = begins[year] = True
    begins[sentences] = True
    continues = in_time & ~begins & np.roll(in_time, 1)
    ends = in_time & ~np.roll(continues, -1)
    return np.column_stack([np.flatnonzero(in_time & ~continues), np.flatnonzero(ends) + 1])
