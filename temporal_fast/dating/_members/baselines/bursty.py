"""BurstySimDater (Kotsakos et al. 2014), on a timeline whose unit is the class."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import scipy

from ....text import Document, normalized_words, offsets_of
from ..networks import TrainingData
from .baseline import Baseline, content_words, fit_columns, hashed, hits, select_columns

_NEIGHBOURS = (10, 3, 30, 100)  # a tie goes to the earliest
_SIMILARITIES_AT_ONCE = 1 << 22
_FLOOR = 1e-3


class BurstySimDater(Baseline):
    """The training documents most like a text, by Jaccard similarity, vote for their own years.

    A vote is the similarity times the share of the common terms that burst in the voter's year.
    """

    name = "burstysim"

    @classmethod
    def fit(cls, data: TrainingData, seed: int = 0) -> BurstySimDater:
        counts = _terms(data.train)
        columns = fit_columns(counts, min_rows=1)["columns"]
        documents = select_columns(counts, columns).sign()
        by_class = documents.T @ np.eye(len(data.class_years), dtype=np.float32)[data.train_labels]
        arrays = {
            "columns": columns,
            "terms": documents.indices.astype(np.int32),
            "lengths": np.diff(documents.indptr).astype(np.int32),
            "labels": data.train_labels.astype(np.int32),
            "bursts": bursts(by_class).astype(np.int16),
        }
        dater = cls({"class_years": data.class_years.tolist()}, arrays)
        labels, votes = dater._neighbours(data.valid, max(_NEIGHBOURS))
        dater.settings["neighbours"] = max(
            _NEIGHBOURS,
            key=lambda k: hits(dater._tally(labels[:, :k], votes[:, :k]), data.valid_labels),
        )
        return dater

    def _log_probabilities(self, documents: list[Document]) -> np.ndarray:
        totals = self._tally(*self._neighbours(documents, self.settings["neighbours"])) + _FLOOR
        return np.log(totals / totals.sum(axis=1, keepdims=True))

    def _neighbours(self, documents: Iterable[Document], k: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the votes of each document's `k` nearest, nearest first."""
        columns, terms, lengths, labels, spans = (
            self.arrays[key] for key in ("columns", "terms", "lengths", "labels", "bursts")
        )
        shape, offsets = (len(lengths), len(columns)), offsets_of(lengths)
        known = scipy.sparse.csr_matrix(
            (np.ones(len(terms), np.float32), terms, offsets), shape=shape
        )
        known.check_format()
        years = np.repeat(labels, lengths)
        bursting = known.copy()
        bursting.data *= (spans[terms, 0] <= years) & (years <= spans[terms, 1])
        known, bursting = known.T.tocsr(), bursting.T.tocsr()

        counts = _terms(documents)
        queries, sizes = select_columns(counts, columns).sign(), np.diff(counts.indptr)[:, None]
        nearest = np.zeros((len(sizes), min(k, len(lengths))), np.int64)
        votes = np.zeros(nearest.shape)
        step = max(_SIMILARITIES_AT_ONCE // len(lengths), 1)
        for rows in (slice(first, first + step) for first in range(0, len(sizes), step)):
            common = (queries[rows] @ known).toarray()
            union = np.maximum(sizes[rows] + lengths - common, 1)
            nearest[rows] = np.argsort(-common / union, axis=1, kind="stable")[:, :k]
            weights = (queries[rows] @ bursting).toarray() / union
            votes[rows] = np.take_along_axis(weights, nearest[rows], axis=1)
        return labels[nearest], votes

    def _tally(self, labels: np.ndarray, votes: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(labels), len(self.class_years)))
        np.add.at(totals, (np.arange(len(labels))[:, None], labels), votes)
        return totals


def bursts(counts: np.ndarray) -> np.ndarray:
    """The first and last class of each term's strongest burst, from `counts[term, class]`.

    A burst is a run of classes with a larger share of the term than of all terms. A term that has
    none gets `(0, -1)`.
    """
    excess = counts / counts.sum(axis=1, keepdims=True) - counts.sum(axis=0) / max(counts.sum(), 1)
    spans = np.tile([0, -1], (len(counts), 1))
    best, running = np.full(len(counts), 1e-6), np.zeros(len(counts))
    first = np.zeros(len(counts), np.int64)
    for last in range(counts.shape[1]):  # Kadane's maximum subarray, for all terms at once
        first[running <= 0] = last
        running = running.clip(min=0) + excess[:, last]
        better = running > best
        best[better], spans[better, 0], spans[better, 1] = running[better], first[better], last
    return spans


def _terms(documents: Iterable[Document]) -> scipy.sparse.csr_matrix:
    return hashed(map(str.lower, content_words(normalized_words(d), d)) for d in documents)
