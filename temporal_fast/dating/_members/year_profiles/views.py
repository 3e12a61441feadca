"""A term's log ratios of seen to expected counts, in five views, and the ops that reduce them.

The ops share their first arguments: known terms and their offsets; the sparse tables by class, by
source and, with `left_out`, by source and class; the classes' bins; each source's share of each
class; and for each text a source whose counts are left out, or `None`.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ....text._compiled import compiled
from ....text._terms import COUNT, FIRST_WORD, KEY, KIND_MASK, MARKED_PAIR, ROW
from ..lexical.scoring import nearness
from ..lexical.term_table import dense_rows

VIEWS = ("same year", "near years", "same period", "first use", "last use")
NUM_FEATURES = MARKED_PAIR + 1 + 9

_SPREADS = (0.0, 1.0, 4.0)  # of the first three views, in classes
_PSEUDO_COUNTS = np.array([0.3, 0.5, 1.0, 0.5, 1.0])
_LOG_SCALE = 3  # brings the logarithm of a count near 1


def text_profiles(
    known: np.ndarray,
    offsets: np.ndarray,
    tables: list[np.ndarray],
    bins: np.ndarray,
    shares: np.ndarray,
    left_out: np.ndarray | None,
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """Each text's terms: their range, counts by class and source, and `[terms, views, classes]`."""
    sources, classes = shares.shape
    up_to = np.triu(np.ones((classes, classes)))
    kernels = np.hstack([*(nearness(bins, spread) for spread in _SPREADS), up_to, up_to.T])
    kernels[kernels < 1e-6] = 0
    pseudo_counts, expected = np.repeat(_PSEUDO_COUNTS, classes), shares @ kernels

    def counts(table: int, rows: np.ndarray, width: int) -> np.ndarray:
        starts, columns, values = tables[3 * table : 3 * table + 3]
        return dense_rows(starts, columns, rows, width, values)[0]

    for text, (start, end) in enumerate(pairwise(offsets)):
        rows = known[start:end, ROW].astype(np.int64)
        by_class, by_source = counts(0, rows, classes), counts(1, rows, sources)
        if left_out is not None:
            by_class -= counts(2, rows * sources + left_out[text], classes)
            by_source[:, left_out[text]] = 0
        ratios = (by_class @ kernels + pseudo_counts) / (by_source @ expected + pseudo_counts)
        views = np.log(ratios).reshape(len(rows), len(VIEWS), classes)
        # A term that was overdue by some year is at least as unlikely in every year before; and
        # one that had died out, in every year after.
        for view in (views[:, -2, ::-1], views[:, -1]):
            view[:] = np.minimum.accumulate(view, axis=1)
        yield slice(start, end), by_class, by_source, views


@compiled
def profile_features(
    known: np.ndarray,
    offsets: np.ndarray,
    tables: list[np.ndarray],
    bins: np.ndarray,
    shares: np.ndarray,
    left_out: np.ndarray | None,
) -> np.ndarray:
    """`[terms, NUM_FEATURES + sources]`: kind, counts, peaks, and then each source's share."""
    features = np.zeros((len(known), NUM_FEATURES + len(shares)), np.float32)
    profiles = text_profiles(known, offsets, tables, bins, shares, left_out)
    for own, by_class, by_source, views in profiles:
        terms, (_, near, _, first_use, last_use) = known[own], views.swapaxes(0, 1)
        totals = np.maximum(by_source.sum(axis=1), 1)
        used = (by_source > 0).sum(axis=1)
        counts = totals, terms[:, COUNT], terms[:, FIRST_WORD] + 1, used + 1
        features[own] = np.column_stack(
            [
                np.eye(MARKED_PAIR + 1)[terms[:, KEY] & KIND_MASK],
                np.log(np.column_stack(counts)) / _LOG_SCALE,
                (by_class * near).sum(axis=1) / totals,
                near.max(axis=1),
                first_use[:, 0] / _LOG_SCALE,
                last_use[:, -1] / _LOG_SCALE,
                by_source.max(axis=1) / totals,
                by_source / totals[:, None],
            ]
        )
    return features


@compiled
def profile_sums(
    known: np.ndarray,
    offsets: np.ndarray,
    tables: list[np.ndarray],
    bins: np.ndarray,
    shares: np.ndarray,
    left_out: np.ndarray | None,
    weights: np.ndarray,
) -> np.ndarray:
    """`[texts, classes, views]`: the sum of each text's profiles by `weights [terms, views]`."""
    profiles = text_profiles(known, offsets, tables, bins, shares, left_out)
    sums = [np.einsum("tv,tvc->cv", weights[own], views) for own, _, _, views in profiles]
    return np.array(sums, np.float32).reshape(-1, len(bins), len(VIEWS))


@compiled
def profile_sums_backward(
    known: np.ndarray,
    offsets: np.ndarray,
    tables: list[np.ndarray],
    bins: np.ndarray,
    shares: np.ndarray,
    left_out: np.ndarray | None,
    grad: np.ndarray,
) -> np.ndarray:
    """The gradient of the weights of `profile_sums`."""
    result = np.zeros((len(known), len(VIEWS)), np.float32)
    profiles = text_profiles(known, offsets, tables, bins, shares, left_out)
    for text, (own, _, _, views) in enumerate(profiles):
        result[own] = np.einsum("cv,tvc->tv", grad[text], views)
    return result
