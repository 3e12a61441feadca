"""The lexical member's scores: a linear model's, and the evidence of each term's counts."""

from itertools import pairwise

import numpy as np

from ....text._compiled import compiled
from ....text._terms import COUNT, KEY, KIND_MASK, ROW
from .term_table import dense_rows

# The weight of a lower-case word, a capitalised one and a number, then of a pair with no, one and
# two such marked words. Names say more about the year than other words do.
_KIND_SCALES = np.array([1.0, 1.5, 1.5, 0.7, 1.0, 1.2], np.float32)
# A term's spread over the classes is smoothed with this many documents of no particular year. Its
# divergence from the usual spread raises its weight, damped by this power.
_PSEUDO_DOCUMENTS, _DIVERGENCE_POWER = 2, 0.3
_REPEAT_WEIGHT = 0.5  # of the logarithm of a term's count in a document

_FAMILY_OF_KIND = np.array([0, 1, 1, 2, 3, 3])  # words, names, pairs, and pairs with names
_FREQUENCY_BANDS = np.array([1, 8, 100])  # upper ends, in documents
_NUM_BANDS = len(_FREQUENCY_BANDS) + 1
NUM_GROUPS = 4 * _NUM_BANDS
# Counts are spread over this many neighbouring classes, and then given this pseudo-count.
SPREADS, _PSEUDO_COUNTS = (0.0, 1.0, 3.0), (0.1, 0.5, 0.5)
# Count evidence grows as the root of the number of terms, up to this many. The terms of a long
# text are not independent, and it would otherwise get a certain answer.
_SATURATION = 2000


def term_scales(
    keys: np.ndarray, counts: np.ndarray, shares: np.ndarray, num_documents: int
) -> np.ndarray:
    """Inverse document frequency, raised for names and for time-specific terms."""
    frequencies = np.maximum(counts.sum(1), 1)
    spread = (counts + _PSEUDO_DOCUMENTS * shares) / (frequencies[:, None] + _PSEUDO_DOCUMENTS)
    divergence = np.maximum((spread * np.log(spread / shares)).sum(1), 1e-6)
    rarity = np.log(num_documents / frequencies) + 1
    return divergence**_DIVERGENCE_POWER * rarity * _KIND_SCALES[keys & KIND_MASK]


def term_vector(occurrences: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A document's values for its terms, of unit length."""
    values = (1 + _REPEAT_WEIGHT * np.log(occurrences)) * scales
    return values / max(float(np.sqrt(np.square(values).sum())), 1e-12)


def nearness(bins: np.ndarray, scale: float) -> np.ndarray:
    """`[classes, classes]`: 1 on the diagonal, falling by e every `scale` bins."""
    kernel = np.exp(-np.abs(np.subtract.outer(bins, bins)) / max(scale, 1e-3))
    return np.where(kernel < 1e-15, 0, kernel).astype(np.float32)  # Denormal numbers are slow.


def count_factors(bins: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`[spreads, classes]`: the inverse of each pseudo-count, which is larger in a large class."""
    masses = np.array([(nearness(bins, spread) * shares).sum(axis=1) for spread in SPREADS])
    return masses.mean(axis=1, keepdims=True) / (masses * np.array(_PSEUDO_COUNTS, "f4")[:, None])


def term_parts(
    terms: np.ndarray,
    table: list[np.ndarray],
    levels: np.ndarray,
    bins: np.ndarray,
    shares: np.ndarray,
    factors: np.ndarray,
    num_documents: int,
    step: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each known term of one text: linear scores [C], count evidence [spreads * C], group."""
    offsets, columns, _ = table
    keys, rows = terms[:, KEY], terms[:, ROW].astype(np.int64)
    counts, weights = dense_rows(offsets, columns, rows, len(bins), table[2], levels)
    scales = term_scales(keys, counts, shares, num_documents)
    linear = weights * (term_vector(terms[:, COUNT], scales) * step)[:, None]
    spreading = np.hstack([nearness(bins, spread) for spread in SPREADS]) * factors.ravel()
    evidence = np.log(counts @ spreading + 1)
    evidence *= min(len(keys), _SATURATION) ** 0.5 / max(len(keys), 1)
    bands = _FREQUENCY_BANDS.searchsorted(counts.sum(1))
    return linear, evidence, _FAMILY_OF_KIND[keys & KIND_MASK] * _NUM_BANDS + bands


@compiled
def lexical_scores(
    known: np.ndarray,
    offsets: np.ndarray,
    table: list[np.ndarray],
    levels: np.ndarray,
    bins: np.ndarray,
    shares: np.ndarray,
    factors: np.ndarray,
    num_documents: int,
    step: float,
) -> np.ndarray:
    """`[texts, classes, channels]`: the linear score, then each group's evidence at each spread."""
    scores = np.zeros((len(offsets) - 1, len(bins), 1 + NUM_GROUPS * len(SPREADS)), np.float32)
    model = table, levels, bins, shares, factors, num_documents, step
    for own, (start, end) in zip(scores, pairwise(offsets), strict=True):
        linear, evidence, groups = term_parts(known[start:end], *model)
        grouped = (groups == np.arange(NUM_GROUPS)[:, None]) @ evidence
        own[:] = np.column_stack([linear.sum(0), grouped.reshape(-1, len(bins)).T])
    return scores
