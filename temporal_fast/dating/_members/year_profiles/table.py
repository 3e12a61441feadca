"""The counts behind the year profiles, and the profiles of a batch's terms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from ..._year_classes import YearClasses
from ..census import Census, class_shares
from ..hashed_text import HashedText, KnownTerms, known_terms_of
from ..lexical.term_table import TermTable
from .views import profile_features, profile_sums, profile_sums_backward, text_profiles

_MAX_ENTRIES = 3_200_000
_MAX_TERMS_OF_A_TEXT = 4000

_Inputs = tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray, np.ndarray, np.ndarray | None]


class ProfiledTerms:
    """The known terms of some texts. It stays on the CPU with the tables.

    Attributes:
        left_out: In training, all counts by source and class, and the source of each text.
    """

    def __init__(
        self, known: KnownTerms, left_out: tuple[TermTable, np.ndarray] | None = None
    ) -> None:
        self.known, self.left_out = known, left_out
        self.offsets = known.offsets


class SourceCounts:
    """Shows a training text the profiles of the other sources alone, as a new genre finds them."""

    def __init__(self, census: Census, rows: np.ndarray) -> None:
        counts = census.counts[rows].reshape(-1, len(census.classes)).tocsr()
        self._table = TermTable.from_sparse(census.keys[rows], counts)
        totals = census.by_source[rows].toarray()
        self._is_elsewhere = totals < totals.sum(axis=1, keepdims=True)

    def without(self, terms: ProfiledTerms, sources: np.ndarray) -> ProfiledTerms:
        """The terms that other sources than each text's own have, with only their counts."""
        known = terms.known
        kept = known.where(self._is_elsewhere[known.rows, sources[known.owners]])
        return ProfiledTerms(kept, (self._table, sources.astype(np.int64)))


class _WeightedSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, inputs: _Inputs) -> Tensor:
        context.inputs = inputs
        return torch.from_numpy(profile_sums(*inputs, weights.detach().numpy()))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        inputs: _Inputs = context.inputs
        return torch.from_numpy(profile_sums_backward(*inputs, grad.numpy())), None


class Profiles:
    """The documents with each term, by class and by source.

    Attributes:
        sizes: `[sources, classes]`, as in a `Census`.
    """

    def __init__(
        self, classes: YearClasses, by_class: TermTable, by_source: TermTable, sizes: np.ndarray
    ) -> None:
        self.classes, self.keys, self.sizes = classes, by_class.keys, sizes
        self.by_class, self.by_source = by_class, by_source
        self._bins, self._shares = classes.bins, class_shares(sizes)

    @classmethod
    def of(cls, census: Census, rows: np.ndarray) -> Profiles:
        """The profiles of these rows of a census."""
        by_class = TermTable.from_sparse(census.keys[rows], census.by_class[rows])
        by_source = TermTable.from_sparse(census.keys[rows], census.by_source[rows])
        return cls(census.classes, by_class, by_source, census.sizes)

    def joined(self, new: Profiles) -> Profiles:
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

    def terms_of(self, texts: Iterable[HashedText]) -> ProfiledTerms:
        """The known terms of each text; of a very long one, the first."""
        return ProfiledTerms(known_terms_of(self.keys, texts, _MAX_TERMS_OF_A_TEXT))

    def features(self, terms: ProfiledTerms) -> Tensor:
        """`[terms, NUM_FEATURES + sources]`, on the CPU."""
        return torch.from_numpy(profile_features(*self._inputs(terms)))

    def sums(self, terms: ProfiledTerms, weights: Tensor) -> Tensor:
        """`[texts, classes, views]`, differentiable in `weights [terms, views]`."""
        return _WeightedSums.apply(weights.float().cpu(), self._inputs(terms)).to(weights.device)

    def views(self, terms: ProfiledTerms) -> np.ndarray:
        """The `[terms, views, classes]` log ratios that `sums` adds up."""
        return np.concatenate([views for *_, views in text_profiles(*self._inputs(terms))])

    def _inputs(self, terms: ProfiledTerms) -> _Inputs:
        tables, sources = [*self.by_class.arrays, *self.by_source.arrays], None
        if terms.left_out is not None:
            own, sources = terms.left_out
            tables += own.arrays
        return *terms.known, tables, self._bins, self._shares, sources

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays to save."""
        arrays = {f"by_class.{name}": array for name, array in self.by_class.export().items()}
        arrays |= {f"by_source.{name}": array for name, array in self.by_source.export().items()}
        del arrays["by_source.keys"]
        return {"sizes": self.sizes.astype(int).tolist()}, arrays

    @classmethod
    def restore(
        cls, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], classes: YearClasses
    ) -> Profiles:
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
) -> scipy.sparse.csr_matrix:
    rows = np.repeat(keys.searchsorted(table.keys), np.diff(table.offsets))
    return scipy.sparse.csr_matrix(
        (table.counts, (rows, columns[table.columns])), (len(keys), width)
    )
