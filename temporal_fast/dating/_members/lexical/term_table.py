"""The terms of a corpus, with the number of documents of each class that hold them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from ....text import offsets_of
from ....text._ragged import ragged_arange
from ..packing import pack, unpack

MAX_TERMS = 1_000_000
_CANDIDATES_PER_TERM = 8  # kept while counting, since a term may become common later
_MAX_CELLS = 64_000_000  # Training holds a few dense [terms, classes] arrays.


@dataclass(frozen=True)
class TermTable:
    """Sparse counts: term `keys[i]` owns the entries `offsets[i]:offsets[i + 1]`."""

    keys: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_dense(cls, keys: np.ndarray, counts: np.ndarray) -> TermTable:
        """The table of a [terms, classes] array."""
        present = counts > 0
        columns = np.nonzero(present)[1].astype(np.uint32)
        return cls(keys, offsets_of(present.sum(1)), columns, counts[present].astype(np.uint32))

    @classmethod
    def from_sparse(cls, keys: np.ndarray, counts: scipy.sparse.csr_matrix) -> TermTable:
        """The table of a sparse [terms, classes] array."""
        counts = counts.sorted_indices()
        offsets, columns = counts.indptr.astype(np.int64), counts.indices.astype(np.uint32)
        return cls(keys, offsets, columns, counts.data.astype(np.uint32))

    @property
    def arrays(self) -> list[np.ndarray]:
        """The table as compiled ops take it."""
        return [self.offsets, self.columns, self.counts]

    def dense(self, rows: np.ndarray, num_classes: int, *values: np.ndarray) -> list[np.ndarray]:
        """Each per-entry array of `values` as float32 [len(rows), classes]."""
        return dense_rows(self.offsets, self.columns, rows, num_classes, *values)

    def export(self) -> dict[str, np.ndarray]:
        """The arrays to save."""
        return {
            "keys": pack(self.keys, ascending=True),
            "lengths": pack(np.diff(self.offsets)),
            "columns": pack(self.columns),
            "counts": pack(self.counts),
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray], num_classes: int) -> TermTable:
        """The table that `export` described."""
        keys, lengths, columns, counts = (
            unpack(arrays[name]) for name in ("keys", "lengths", "columns", "counts")
        )
        offsets = offsets_of(lengths)
        whole = len(keys) == len(lengths) and offsets[-1] == len(columns) == len(counts)
        if not whole or columns.max(initial=0) >= num_classes:
            raise ValueError("the term table is inconsistent")
        return cls(keys, offsets, columns, counts)


def dense_rows(
    offsets: np.ndarray, columns: np.ndarray, rows: np.ndarray, width: int, *values: np.ndarray
) -> list[np.ndarray]:
    """Some rows of a sparse table, as float32, with each of `values` as its entries."""
    starts = offsets[rows]
    lengths = offsets[rows + 1] - starts
    entries = ragged_arange(starts, lengths)
    cells = np.repeat(np.arange(len(rows)) * width, lengths) + columns[entries]
    arrays = [np.zeros(len(rows) * width, np.float32) for _ in values]
    for array, value in zip(arrays, values, strict=True):
        array[cells] = value[entries]
    return [array.reshape(len(rows), width) for array in arrays]


def commonest_terms(blocks: Iterable[np.ndarray], num_classes: int) -> np.ndarray:
    """The sorted keys that occur most often in `blocks`: all of them, if the table has room."""
    limit = min(MAX_TERMS, _MAX_CELLS // num_classes)
    keys: np.ndarray = np.zeros(0, np.uint32)
    counts: np.ndarray = np.zeros(0)
    for block in blocks:
        keys, inverse = np.unique(np.concatenate([keys, block]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([counts, np.ones(len(block))]), len(keys))
        keys, counts = _top(keys, counts, _CANDIDATES_PER_TERM * limit)
    return _top(keys, counts, limit)[0]


def _top(keys: np.ndarray, counts: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    if len(keys) <= limit:
        return keys, counts
    kept = np.sort(np.argsort(-counts, kind="stable")[:limit])
    return keys[kept], counts[kept]
