"""One order of all the events, which is transitive and has no cycle."""

import itertools

import numpy as np

from ...text._compiled import compiled
from .cues import Pairs

ORDERS = BEFORE, AFTER, SIMULTANEOUS, VAGUE = ("BEFORE", "AFTER", "SIMULTANEOUS", "VAGUE")
_LEAST_ODDS = 0.25
_BLOCK = 512
"""Cues order this many consecutive events at a time, which keeps the cost linear in the text."""


@compiled
def close_order(starts: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """`[events, events]`: whether each starts no later than each other.

    A row of `cues` has an event, a later one, and 1 if they start together. Each is taken in turn
    with all that follows from it, unless the two are ordered already.
    """
    earliest, latest = starts.T
    is_exact = earliest == latest
    known = latest[:, None] < earliest
    known |= is_exact[:, None] & is_exact & (latest[:, None] == earliest)
    np.fill_diagonal(known, True)
    for one, other, together in cues.tolist():
        if not (known[one, other] or known[other, one]):
            known[known[:, one]] |= known[other]
            if together:
                known[known[:, other]] |= known[one]
    return known


class EventOrder:
    """Dates and statuses decide first. Then each cue counts, strongest first, unless it conflicts.

    Args:
        starts: `[events, 2]`, the earliest and latest start of each event, in the text's order.
        pairs: The cues.
    """

    def __init__(self, starts: np.ndarray, pairs: Pairs) -> None:
        self._earliest, self._latest = starts.T.copy()
        self._blocks = [self._settle(first, pairs) for first in range(0, len(starts), _BLOCK)]

    def _settle(self, start: int, pairs: Pairs) -> np.ndarray:
        """Whether each event of a block starts no later than each other."""
        block = slice(start, start + _BLOCK)
        earliest, latest = self._earliest[block], self._latest[block]
        strength = np.where(pairs.together, np.inf, abs(pairs.odds))
        is_inside = (pairs.first >= start) & (pairs.second < block.stop)
        chosen = np.flatnonzero(is_inside & (strength >= _LEAST_ODDS))
        chosen = chosen[np.argsort(-strength[chosen], kind="stable")]
        ends = np.column_stack([pairs.first, pairs.second])[chosen] - start
        ends = np.where(pairs.odds[chosen, None] > 0, ends, ends[:, ::-1])
        cues = np.column_stack([ends, pairs.together[chosen]])
        known = close_order(np.column_stack([earliest, latest]), cues)

        # What the cues imply about dates is what orders events of different blocks.
        earliest[:] = np.where(known, earliest[:, None], earliest).max(axis=0)
        latest[:] = np.where(known, latest, latest[:, None]).min(axis=1)
        return known

    def __call__(self, one: int, other: int) -> str:
        if one // _BLOCK == other // _BLOCK:
            known = self._blocks[one // _BLOCK]
            is_first = known[one % _BLOCK, other % _BLOCK]
            is_last = known[other % _BLOCK, one % _BLOCK]
        else:
            is_first = self._latest[one] < self._earliest[other]
            is_last = self._latest[other] < self._earliest[one]
        if is_first:
            return SIMULTANEOUS if is_last else BEFORE
        return AFTER if is_last else VAGUE

    def sequence(self) -> list[int]:
        """The events in an order that contradicts no answer, and otherwise follows the text."""
        keys = []
        for start, known in zip(itertools.count(0, _BLOCK), self._blocks):
            block = slice(start, start + _BLOCK)
            earliest, latest = self._earliest[block], self._latest[block]
            # Among events of the same dates, one moves up to the first that it must precede.
            is_alike = (earliest[:, None] == earliest) & (latest[:, None] == latest)
            places = start + (known & is_alike).argmax(axis=1)
            keys += np.column_stack([latest, earliest, places, known.sum(axis=0)]).tolist()
        return sorted(range(len(keys)), key=keys.__getitem__)
