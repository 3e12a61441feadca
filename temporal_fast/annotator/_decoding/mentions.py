"""From the network's per-token scores to events and time expressions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._network.network import BEGINS, INSIDE, OUTSIDE
from .._network.segments import covered

_EVENT_THRESHOLD = 0.45
_TIME_THRESHOLD = 0.8


def mention_flags(events: Tensor, times: Tensor, styles: Sequence[int]) -> Tensor:
    """`[T, 3]`: whether each token is an event, is in a time expression, and begins one.

    The styles vote: one marks more events than TimeML does, and the other fewer.
    """
    # With the tokens last, torch's loops run along them and not along two or three numbers.
    is_event = events.T.contiguous()[list(styles)].sigmoid().mean(dim=0) > _EVENT_THRESHOLD
    chances = times.permute(1, 2, 0).contiguous()[list(styles)].softmax(dim=1).mean(dim=0)
    in_time, begins = 1 - chances[OUTSIDE] > _TIME_THRESHOLD, chances[BEGINS] > chances[INSIDE]
    return torch.stack([is_event, in_time, begins], dim=1)


def find_times(
    matches: np.ndarray, in_time: np.ndarray, begins: np.ndarray, sentences: np.ndarray
) -> np.ndarray:
    """The token ranges `[n, 2]` of the network's times, joined with those of `match_times`."""
    matched = covered(matches, len(in_time))
    # A match is never split, and starts an expression unless one of the network's leads into it.
    first = matches[:, 0]
    opens = ~(in_time & ~matched)[first - 1]
    in_time, begins = in_time | matched, begins & ~matched
    begins[first] = opens
    begins[sentences] = True
    continues = in_time & ~begins & np.roll(in_time, 1)
    ends = in_time & ~np.roll(continues, -1)
    return np.column_stack([np.flatnonzero(in_time & ~continues), np.flatnonzero(ends) + 1])
