"""A labelled corpus made ready for training: its lexicon, its arrays and its folds."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...._errors import InputError
from ....text import Document, Vocabulary, token_batches
from ....text._splitting import assign_folds, stories_to_split
from .batches.arrays import DocumentArrays, lexicon_words
from .lexicon import Lexicon

FOLDS = 10
_MAX_NEW_WORDS = 400_000
_CHUNK_TOKENS = 1 << 20


class _Counted(NamedTuple):
    lexicon: Lexicon
    arrays: DocumentArrays
    folds: np.ndarray
    fold_counts: scipy.sparse.csr_matrix  # row `word * FOLDS + fold`
    fold_totals: np.ndarray


class TrainingData:
    """The training and validation documents that a dater's members share.

    The documents are read on first use, and none is kept in memory.

    Args:
        train: Annotated documents.
        train_labels: The class of each.
        valid: Annotated documents for early stopping.
        valid_labels: The class of each.
        class_years: The year that stands for each class, ascending.
        lexicon: For fine-tuning, the lexicon to which the new words and counts are added.
        stories: `stories_for_folds(train)`, if that is known already.
    """

    def __init__(
        self,
        train: Sequence[Document],
        train_labels: ArrayLike,
        valid: Sequence[Document],
        valid_labels: ArrayLike,
        class_years: ArrayLike,
        lexicon: Lexicon | None = None,
        stories: np.ndarray | None = None,
    ) -> None:
        self.train, self.train_labels = train, np.asarray(train_labels, dtype=np.int64)
        self.valid, self.valid_labels = valid, np.asarray(valid_labels, dtype=np.int64)
        self.class_years = np.asarray(class_years, dtype=np.float64)
        self._earlier, self._stories = lexicon, stories
        if not len(train):
            raise InputError("there are no documents to train on")
        if not (np.diff(self.class_years) > 0).all():
            raise InputError("class_years must be ascending")
        for documents, labels in ((train, self.train_labels), (valid, self.valid_labels)):
            is_class = (labels >= 0) & (labels < len(self.class_years))
            if len(labels) != len(documents) or not is_class.all():
                raise InputError("each document needs one label, an index into class_years")
        if lexicon is not None and not np.isin(lexicon.class_years, self.class_years).all():
            raise InputError("class_years must include those of the model that is fine-tuned")

    @property
    def lexicon(self) -> Lexicon:
        return self._counted.lexicon

    @property
    def train_arrays(self) -> DocumentArrays:
        return self._counted.arrays

    @property
    def folds(self) -> np.ndarray:
        """The fold of each training document; a story is in one fold."""
        return self._counted.folds

    @cached_property
    def valid_arrays(self) -> DocumentArrays:
        return self.lexicon.encode(self.valid)

    @cached_property
    def key(self) -> str:
        """A digest of what the networks train on, so that no run resumes on other data."""
        digest = hashlib.sha256((self.train_arrays.digest() + self.valid_arrays.digest()).encode())
        for values in (self.train_labels, self.folds, self.valid_labels, self.class_years):
            digest.update(values.tobytes())
        return digest.hexdigest()

    def profiles_outside(self, words: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each word's year profile without the documents of the fold beside it.

        A training document's own label would otherwise show in the profiles of its rare words.
        """
        lexicon, _, _, fold_counts, fold_totals = self._counted
        counts = lexicon.counts[words].toarray() - fold_counts[words * FOLDS + folds].toarray()
        return lexicon.profiles_from(counts, (lexicon.class_totals - fold_totals)[folds])

    @cached_property
    def _counted(self) -> _Counted:
        known = self._earlier.vocabulary.words if self._earlier else []
        ids = defaultdict(count(len(known) + 1).__next__, zip(known, count(1)))

        def number_words(document: Document) -> np.ndarray:
            return np.fromiter(map(ids.__getitem__, lexicon_words(document)), np.int64)

        arrays = DocumentArrays.of(self.train, number_words)
        vocabulary = _keep_frequent(arrays, list(ids), len(known))
        stories = stories_for_folds(self.train) if self._stories is None else self._stories
        folds = assign_folds(stories, self.train_labels.tolist(), FOLDS)
        shape = len(vocabulary), len(self.class_years)
        fold_counts = _count_by_fold(arrays, folds, self.train_labels, shape)

        cells = fold_counts.tocoo()
        counts = scipy.sparse.csr_matrix((cells.data, (cells.row // FOLDS, cells.col)), shape=shape)
        totals = scipy.sparse.csr_matrix(
            (cells.data, (cells.row % FOLDS, cells.col)), shape=(FOLDS, shape[1])
        )
        if self._earlier:
            cells = self._earlier.counts.tocoo()
            moved = np.searchsorted(self.class_years, self._earlier.class_years)
            counts += scipy.sparse.csr_matrix(
                (cells.data, (cells.row, moved[cells.col])), shape=shape
            )
        lexicon = Lexicon(vocabulary, counts, self.class_years)
        return _Counted(lexicon, arrays, folds, fold_counts, totals.toarray())


def _keep_frequent(arrays: DocumentArrays, words: list[str], known: int) -> Vocabulary:
    """Keeps the first `known` words and the most frequent others, and renumbers `arrays`."""
    column = arrays.tokens.rows[:, 0]
    chunks = [column[i : i + _CHUNK_TOKENS] for i in range(0, len(column), _CHUNK_TOKENS)]
    frequency = np.zeros(len(words) + 1, np.int64)
    for chunk in chunks:
        frequency += np.bincount(chunk, minlength=len(frequency))
    ranked = known + 1 + np.argsort(-frequency[known + 1 :], kind="stable")
    kept = np.concatenate([np.arange(1, known + 1), ranked[:_MAX_NEW_WORDS]])
    new_ids = np.zeros(len(frequency), np.int32)
    new_ids[kept] = np.arange(1, len(kept) + 1)
    for chunk in chunks:
        chunk[:] = new_ids[chunk]
    return Vocabulary(words[index - 1] for index in kept)


def stories_for_folds(documents: Sequence[Document]) -> np.ndarray:
    """Each document's story. If all are one, which would leave no other fold, each is its own."""
    stories, _ = stories_to_split(documents, FOLDS)
    return stories if len(np.unique(stories)) > 1 else np.arange(len(stories))


def _count_by_fold(
    arrays: DocumentArrays, folds: np.ndarray, labels: np.ndarray, shape: tuple[int, int]
) -> scipy.sparse.csr_matrix:
    num_words, num_classes = shape
    counts = scipy.sparse.csr_matrix((num_words * FOLDS, num_classes), dtype=np.int64)
    for indices in token_batches(arrays.lengths, _CHUNK_TOKENS):
        (words, _, _), lengths = arrays.tokens.take(indices)
        pairs = np.sort((np.repeat(indices, lengths) * num_words + words)[words > 0])
        documents, words = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], num_words)
        cells = words * FOLDS + folds[documents], labels[documents]
        counts += scipy.sparse.csr_matrix((np.ones_like(words), cells), shape=counts.shape)
    return counts
