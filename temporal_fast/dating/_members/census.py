"""How often each source of a mixed archive uses each term in each class.

Most sources cover only some years, so a term of one genre looks like a term of those years. What
tells the date is a term's count in a class beside the count that its sources' own rates predict.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy

from ...text import offsets_of
from ...text._terms import KEY, KIND_MASK, LOWER_PAIR, MIXED_PAIR
from .._year_classes import YearClasses
from .hashed_text import HashedTexts

_CHUNK_TERMS = 4096
# A term's uses also count for classes this near, beside this many uses of no particular year.
_NEARNESS, _PSEUDO_COUNT = 1.0, 0.3
# Of a lower-case word, a capitalised one, a number, and a pair with no, one and two of the latter.
_USUAL_PEAKS, _PEAK_PSEUDO_COUNT = np.array([0.15, 0.5, 0.2, 0.03, 0.15, 0.5], np.float32), 3


class Census:
    """The words and names of the texts, and the other pairs that are in two or more of them.

    Attributes:
        keys: The terms, sorted.
        counts: `[terms, sources * classes]` documents.
        sizes: `[sources, classes]`: the sum of the counts of all terms, the rarest too.
        frequencies: The documents with each term.
    """

    def __init__(
        self, texts: HashedTexts, labels: np.ndarray, sources: np.ndarray, classes: YearClasses
    ) -> None:
        self.classes = classes
        shape = int(sources.max()) + 1, len(classes)
        bags = [text.counted[:, KEY] for text in texts]
        cells, lengths = sources * len(classes) + labels, [*map(len, bags)]
        self.sizes = np.bincount(cells, lengths, shape[0] * shape[1]).reshape(shape)
        uses = np.concatenate(bags).astype(np.uint64)
        uses <<= np.uint64(32)
        uses |= np.repeat(cells.astype(np.uint32), lengths)
        uses.sort()
        is_repeat = (uses[1:] ^ uses[:-1]) < 1 << 32
        kinds = (uses >> np.uint64(32)).astype(np.uint8) & KIND_MASK
        is_kept = (kinds != LOWER_PAIR) & (kinds != MIXED_PAIR)
        uses = uses[is_kept | np.append(is_repeat, False) | np.insert(is_repeat, 0, False)]
        entries, counts = _runs(uses)
        keys, widths = _runs(entries >> np.uint64(32))
        self.keys = keys.astype(np.uint32)
        columns = entries.astype(np.uint32).astype(np.int32)
        self.counts = scipy.sparse.csr_matrix(
            (counts.astype(np.float32), columns, offsets_of(widths)), (len(keys), self.sizes.size)
        )
        self.frequencies = np.asarray(self.counts.sum(axis=1)).ravel()

    @property
    def kinds(self) -> np.ndarray:
        return self.keys & KIND_MASK

    @cached_property
    def by_class(self) -> scipy.sparse.csr_matrix:
        """`[terms, classes]` documents."""
        sources, classes = self.sizes.shape
        return self.counts @ scipy.sparse.vstack(
            [scipy.sparse.identity(classes, np.float32)] * sources, "csr"
        )

    @cached_property
    def by_source(self) -> scipy.sparse.csr_matrix:
        """`[terms, sources]` documents."""
        sources, classes = self.sizes.shape
        owners = np.repeat(np.eye(sources, dtype=np.float32), classes, axis=0)
        return self.counts @ scipy.sparse.csr_matrix(owners)

    @cached_property
    def peaks(self) -> np.ndarray:
        """For each term, how much its other uses tell of the class of one use, in nats."""
        kernel = self.classes.kernel(_NEARNESS)
        kernel[kernel < 1e-6] = 0  # Denormal numbers are slow.
        spread_shares = class_shares(self.sizes) @ kernel
        peaks = np.zeros(len(self.keys), np.float32)
        for start in range(0, len(peaks), _CHUNK_TERMS):
            rows = slice(start, start + _CHUNK_TERMS)
            seen, total = self.by_class[rows].tocoo(), self.frequencies[rows]
            others = (seen.toarray() @ kernel)[seen.row, seen.col] - 1
            expected = (self.by_source[rows].toarray() @ spread_shares)[seen.row, seen.col]
            expected *= (1 - 1 / total)[seen.row]
            gains = np.log((others + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT))
            peaks[rows] = np.bincount(seen.row, seen.data * gains, len(total)) / total
        return peaks.clip(min=0)

    @property
    def likely_peaks(self) -> np.ndarray:
        """`peaks`, drawn towards what is usual for its kind the rarer a term is."""
        evidence = self.frequencies - 1
        usual = _USUAL_PEAKS[self.kinds] * _PEAK_PSEUDO_COUNT
        return (self.peaks * evidence + usual) / (evidence + _PEAK_PSEUDO_COUNT)

    def most_telling(self, worth: np.ndarray, entries: int) -> np.ndarray:
        """The sorted rows of the terms of most `worth` for their size, with `entries` in all."""
        sizes = self.by_class.getnnz(axis=1) + 2  # A key takes the room of two entries.
        ranked = np.argsort(-worth / sizes, kind="stable")
        ranked = ranked[worth[ranked] > 0]
        return np.sort(ranked[np.cumsum(sizes[ranked]) <= entries])


def class_shares(sizes: np.ndarray) -> np.ndarray:
    """float32 `[sources, classes]`: how each source's text is spread over the classes."""
    return (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)).astype(np.float32)


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(values, return_counts=True)` for sorted values."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    firsts = np.flatnonzero(is_first)
    return values[firsts], np.diff(firsts, append=len(values))
