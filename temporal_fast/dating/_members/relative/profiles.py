"""Year profiles net of source: a term's counts by class, over those that its sources predict."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..._year_classes import YearClasses
from ..census import Census, class_shares
from ..hashed_text import KIND_MASK, MARKED_PAIR, HashedText, look_up
from ..lexical.term_table import TermTable

VIEWS = ("same year", "near years", "same period", "first use", "last use")
NUM_FEATURES = MARKED_PAIR + 1 + 9

# Counts are spread over this many neighbouring classes, and then given this pseudo-count.
_SPREADS = ((0.0, 0.3), (1.0, 0.5), (4.0, 1.0))
_FIRST_AND_LAST_PSEUDO_COUNTS = (0.5, 1.0)
_MAX_ENTRIES = 3_200_000
_MAX_TERMS_OF_A_TEXT = 4000
_CHUNK_TERMS = 512  # whose profiles fit the processor's cache
_LOG_SCALE = 3  # brings the logarithm of a count near 1


class TextTerms(NamedTuple):
    """A text's known terms: their rows, their counts, and the word and character of each first."""

    rows: np.ndarray
    occurrences: np.ndarray
    words: np.ndarray
    starts: np.ndarray


class Profiles:
    """The documents with each term, by class and by source.

    Attributes:
        sizes: `[sources, classes]`, as in a `Census`.
    """

    def __init__(
        self, classes: YearClasses, by_class: TermTable, by_source: TermTable, sizes: np.ndarray
    ) -> None:
        self.classes, self.by_class, self.by_source, self.sizes = (
            classes,
            by_class,
            by_source,
            sizes,
        )
        self.keys = by_class.keys
        cumulative = np.triu(np.ones((len(classes),) * 2, np.float32))
        spreads = [classes.kernel(spread) for spread, _ in _SPREADS]
        kernels = np.hstack([*spreads, cumulative, cumulative.T])
        kernels[kernels < 1e-6] = 0  # Denormal numbers are slow.
        self._kernels, self._expected = kernels, class_shares(sizes) @ kernels
        pseudo_counts = [*(count for _, count in _SPREADS), *_FIRST_AND_LAST_PSEUDO_COUNTS]
        self._pseudo_counts = np.repeat(np.array(pseudo_counts, np.float32), len(classes))

    @classmethod
    def of(cls, census: Census, rows: np.ndarray) -> "Profiles":
        """The profiles of these rows of a census."""
        by_class = TermTable.from_sparse(census.keys[rows], census.by_class[rows])
        by_source = TermTable.from_sparse(census.keys[rows], census.by_source[rows])
        return cls(census.classes, by_class, by_source, census.sizes)

    def joined(self, new: "Profiles") -> "Profiles":
        """These counts and those of `new`, which has other sources and perhaps more classes."""
        keys, columns = np.union1d(self.keys, new.keys), new.classes.index(self.classes.middles)
        old_sources, classes = len(self.sizes), len(new.classes)
        sizes = np.vstack([np.zeros((old_sources, classes)), new.sizes])
        sizes[:old_sources, columns] = self.sizes
        numbers = np.arange(max(len(sizes), classes))
        by_class = _moved(self.by_class, keys, columns, classes)
        by_class += _moved(new.by_class, keys, numbers, classes)
        by_source = _moved(self.by_source, keys, numbers, len(sizes))
        by_source += _moved(new.by_source, keys, numbers + old_sources, len(sizes))
        class_table = TermTable.from_sparse(keys, by_class)
        return Profiles(new.classes, class_table, TermTable.from_sparse(keys, by_source), sizes)

    def terms_of(self, text: HashedText) -> TextTerms:
        """The known terms of a text; of a very long one, the first."""
        keys, occurrences = text.terms
        rows, found = look_up(self.keys, keys)
        words, starts = (places[found] for places in text.first_places())
        kept = np.argsort(words, kind="stable")[:_MAX_TERMS_OF_A_TEXT]
        return TextTerms(rows[kept], occurrences[found][kept], words[kept], starts[kept])

    def counts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[terms, classes]` and `[terms, sources]` documents."""
        (by_class,) = self.by_class.dense(rows, len(self.classes), self.by_class.counts)
        (by_source,) = self.by_source.dense(rows, len(self.sizes), self.by_source.counts)
        return by_class, by_source

    def describe(
        self, terms: TextTerms, by_class: np.ndarray, by_source: np.ndarray
    ) -> tuple[np.ndarray, Tensor]:
        """For terms with these counts: features, then each source's share; and the profiles."""
        profiles = torch.empty(len(by_class), len(VIEWS), len(self.classes))
        for start in range(0, len(by_class), _CHUNK_TERMS):
            rows = slice(start, start + _CHUNK_TERMS)
            profiles[rows] = self._views(by_class[rows], by_source[rows]).permute(2, 0, 1)
        _, near, _, first_use, last_use = profiles.numpy().swapaxes(0, 1)
        totals = np.maximum(by_source.sum(axis=1), 1)
        shares = by_source / totals[:, None]
        counts = totals, terms.occurrences, terms.words + 1, (by_source > 0).sum(axis=1) + 1
        features = np.column_stack(
            [
                np.eye(MARKED_PAIR + 1)[self.keys[terms.rows] & KIND_MASK],
                np.log(np.column_stack(counts)) / _LOG_SCALE,
                (by_class * near).sum(axis=1) / totals,
                near.max(axis=1),
                first_use[:, 0] / _LOG_SCALE,
                last_use[:, -1] / _LOG_SCALE,
                shares.max(axis=1),
                shares,
            ]
        )
        return features.astype(np.float32), profiles

    def _views(self, by_class: np.ndarray, by_source: np.ndarray) -> Tensor:
        """`[views, classes, terms]`, in which order a running minimum is quick."""
        ratios = self._kernels.T @ by_class.T
        ratios += self._pseudo_counts[:, None]
        expected = self._expected.T @ by_source.T
        expected += self._pseudo_counts[:, None]
        ratios /= expected
        views = ratios.reshape(len(VIEWS), len(self.classes), -1)
        # A term that was overdue by some year is at least as unlikely in every year before; and
        # one that had died out, in every year after.
        for view in (views[-2, ::-1], views[-1]):
            for before, row in pairwise(view):
                np.minimum(before, row, out=row)
        return torch.from_numpy(views).log_()

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays to save."""
        arrays = {f"by_class.{name}": array for name, array in self.by_class.export().items()}
        arrays |= {f"by_source.{name}": array for name, array in self.by_source.export().items()}
        del arrays["by_source.keys"]
        return {"sizes": self.sizes.astype(int).tolist()}, arrays

    @classmethod
    def restore(
        cls, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], classes: YearClasses
    ) -> "Profiles":
        """The profiles that `export` described."""
        sizes = np.array(config["sizes"], np.float64).reshape(-1, len(classes))

        def table(prefix: str, columns: int) -> TermTable:
            own = {name.removeprefix(prefix): array for name, array in arrays.items()}
            return TermTable.restore({**own, "keys": arrays["by_class.keys"]}, columns)

        return cls(
            classes, table("by_class.", len(classes)), table("by_source.", len(sizes)), sizes
        )


def profiled_rows(census: Census) -> np.ndarray:
    """The terms of a census that get a profile."""
    uses = (census.frequencies - 1) * np.sqrt(census.by_source.getnnz(axis=1))
    return census.most_telling(uses * census.likely_peaks, _MAX_ENTRIES)


def _moved(
    table: TermTable, keys: np.ndarray, columns: np.ndarray, width: int
) -> sparse.csr_matrix:
    rows = np.repeat(keys.searchsorted(table.keys), np.diff(table.offsets))
    return sparse.csr_matrix((table.counts, (rows, columns[table.columns])), (len(keys), width))
