"""Fits the lexical member's linear model: ridge regression by conjugate gradients.

Documents are read in blocks whose sparse matrices are memory-mapped, so that time is linear in the
corpus and memory depends only on the term table.
"""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from ....text import offsets_of
from ....text._terms import KIND_BITS, look_up
from ..._year_classes import YearClasses
from ..hashed_text import CACHED_DOCUMENTS, HashedText
from ..protocol import MemberTask
from .scoring import term_scales, term_vector
from .term_table import TermTable, commonest_terms

Terms = tuple[np.ndarray, np.ndarray]

_BLOCK_DOCUMENTS = 16_384
_PENALTY = 0.3
# Conjugate gradients stop when every class's residual has fallen to this fraction of its start.
_TOLERANCE, _MAX_ITERATIONS = 0.001, 40
# A step over a large corpus is slow, and the later ones only fit its noise.
_MANY_DOCUMENTS, _ITERATIONS_OF_MANY = 20_000, 12
_REHEARSED_PER_CLASS = 300
_ENTRIES_OF_A_MIXED_ARCHIVE = 4_500_000
_DOCUMENTS_OF_A_NEW_WORD = 2


class FittedTerms(NamedTuple):
    """A term table over `classes`, the weight of each entry, and the documents in each class."""

    classes: YearClasses
    table: TermTable
    weights: np.ndarray
    class_sizes: np.ndarray


def fit_terms(task: MemberTask, start: FittedTerms | None) -> FittedTerms:
    """Counts the terms and fits their weights; both add to those of `start`."""
    texts, labels, classes = task.texts, task.labels, task.classes
    size, keys = len(classes), _chosen_terms(task, start)
    counts, weights = np.zeros((2, len(keys), size), np.float32)
    class_sizes = np.bincount(labels, minlength=size)
    matrices = _matrices((text.terms for text in texts), keys, len(texts))
    for matrix, rows in _with_rows(matrices):
        cells = matrix.indices.astype(np.int64) * size
        cells += np.repeat(labels[rows], np.diff(matrix.indptr))
        np.add.at(counts.reshape(-1), cells, np.float32(1))
    if start is not None:
        columns = classes.index(start.classes.middles)
        places, kept = look_up(keys, start.table.keys)
        old = start.table.dense(
            np.flatnonzero(kept), len(columns), start.table.counts, start.weights
        )
        counts[np.ix_(places, columns)] += old[0]
        weights[np.ix_(places, columns)] = old[1]
        class_sizes[columns] += start.class_sizes
        terms, old_labels = _rehearsal(start)
        matrices += _matrices(terms, keys, len(terms))
        labels = np.concatenate([labels, columns[old_labels]])
    totals = counts.sum(0, dtype=np.float64) + 1
    shares = (totals / totals.sum()).astype(np.float32)
    scales = term_scales(keys, counts, shares, int(class_sizes.sum()))
    for matrix in matrices:
        for first, last in itertools.pairwise(matrix.indptr.tolist()):
            row = slice(first, last)
            matrix.data[row] = term_vector(matrix.data[row], scales[matrix.indices[row]])
    present = counts > 0
    targets = _targets(labels, size, task.sources if start is None else None)
    iterations = _MAX_ITERATIONS if len(labels) <= _MANY_DOCUMENTS else _ITERATIONS_OF_MANY
    _add_ridge_solution(weights, matrices, targets, present, iterations)
    return FittedTerms(classes, TermTable.from_dense(keys, counts), weights[present], class_sizes)


def _chosen_terms(task: MemberTask, start: FittedTerms | None) -> np.ndarray:
    """The commonest terms; of a mixed archive, where those mark genres, the most telling."""
    if task.sources is not None and start is None:
        census = task.census
        # A term is a larger part of a short document.
        brevity = np.bincount(task.sources) / np.maximum(census.sizes.sum(axis=1), 1)
        worth = (census.by_source @ brevity**2) * census.likely_peaks
        return census.keys[census.most_telling(worth, _ENTRIES_OF_A_MIXED_ARCHIVE)]
    if start is not None and task.known_words is not None:
        return np.union1d(start.table.keys, _new_words(task.texts, task.known_words))
    seen: Iterable[np.ndarray] = (
        np.concatenate([keys for keys, _ in block])
        for block in _blocks(text.terms for text in task.texts)
    )
    if start is not None:
        seen = itertools.chain([start.table.keys], seen)
    return commonest_terms(seen, len(task.classes))


def _new_words(texts: Iterable[HashedText], known: np.ndarray) -> np.ndarray:
    """The words that several texts have, and a mixed archive had not.

    Its table left out most pairs and the words of no particular year. Counted in the new texts
    alone, "the" would be a word of their years. Nor has its mixture met words of one text.
    """
    bags = (np.unique(text.words) for text in texts)
    unknown = [bag[~look_up(known, bag >> KIND_BITS)[1]] for bag in bags]
    keys, counts = np.unique(np.concatenate(unknown), return_counts=True)
    return keys[counts >= _DOCUMENTS_OF_A_NEW_WORD]


def _targets(labels: np.ndarray, size: int, sources: np.ndarray | None = None) -> np.ndarray:
    """One-hot rows less the mean of their source; of one source, larger for small classes."""
    sizes = np.maximum(np.bincount(labels, minlength=size), 1).astype(np.float32)
    one_hot = np.eye(size, dtype=np.float32)[labels]
    if sources is None:
        one_hot -= sizes / sizes.sum()
        return one_hot / np.sqrt(sizes / sizes.mean())
    for source in np.unique(sources):
        one_hot[sources == source] -= one_hot[sources == source].mean(axis=0)
    return one_hot


def _add_ridge_solution(
    weights: np.ndarray,
    matrices: list[scipy.sparse.csr_matrix],
    targets: np.ndarray,
    present: np.ndarray,
    iterations: int,
) -> None:
    """Solves the dual problem of each class at once, over the terms `present` in that class."""

    def forward(table: np.ndarray) -> np.ndarray:
        return np.concatenate([matrix @ table for matrix in matrices])

    def backward(duals: np.ndarray) -> np.ndarray:
        parts = (matrix.T @ duals[rows] for matrix, rows in _with_rows(matrices))
        table = next(parts)
        for part in parts:
            table += part
        table *= present
        return table

    residual = targets - forward(weights)
    duals, direction, norms = np.zeros_like(residual), residual.copy(), (residual**2).sum(0)
    enough = norms * _TOLERANCE**2
    for _ in range(iterations):
        if (norms <= enough).all():
            break
        product = forward(backward(direction)) + _PENALTY * direction
        length = norms / np.maximum((direction * product).sum(0), 1e-20)
        duals += length * direction
        residual -= length * product
        norms, previous = (residual**2).sum(0), norms
        direction = residual + norms / np.maximum(previous, 1e-20) * direction
    weights += backward(duals)


def _rehearsal(fitted: FittedTerms) -> tuple[list[Terms], np.ndarray]:
    """Bags of terms drawn from a table's counts, which stand in for its training documents.

    Fitted to new years alone, the model would learn that every text is new.
    """
    table, rng = fitted.table, np.random.default_rng(0)
    entry_keys = np.repeat(table.keys, np.diff(table.offsets))
    bags, labels = [], []
    for label, class_size in enumerate(fitted.class_sizes.tolist()):
        entries = np.flatnonzero(table.columns == label)
        keys, chances = entry_keys[entries], table.counts[entries] / max(class_size, 1)
        for _ in range(min(class_size, _REHEARSED_PER_CLASS)):
            bag = keys[rng.random(len(keys)) < chances]
            bags.append((bag, np.ones(len(bag), np.float32)))
            labels.append(label)
    return bags, np.array(labels, np.int64)


def _blocks(terms: Iterable[Terms]) -> Iterator[list[Terms]]:
    stream = iter(terms)
    while block := list(itertools.islice(stream, _BLOCK_DOCUMENTS)):
        yield block


def _with_rows(
    matrices: list[scipy.sparse.csr_matrix],
) -> Iterator[tuple[scipy.sparse.csr_matrix, slice]]:
    offsets = offsets_of([matrix.shape[0] for matrix in matrices])
    return zip(matrices, map(slice, offsets[:-1], offsets[1:]), strict=True)


def _matrices(
    terms: Iterable[Terms], keys: np.ndarray, total: int
) -> list[scipy.sparse.csr_matrix]:
    """Sparse [documents, terms] occurrences, a block at a time."""
    matrices = []
    for block in _blocks(terms):
        rows, found = look_up(keys, np.concatenate([own for own, _ in block]))
        columns = rows.astype(np.int32)
        offsets = offsets_of(found)[offsets_of([len(k) for k, _ in block])].astype(np.int32)
        arrays = np.concatenate([counts for _, counts in block])[found], columns, offsets
        if total > CACHED_DOCUMENTS:
            arrays = _on_disk(arrays[0]), _on_disk(arrays[1]), offsets
        matrices.append(scipy.sparse.csr_matrix(arrays, shape=(len(block), len(keys))))
    return matrices


def _on_disk(array: np.ndarray) -> np.ndarray:
    if not len(array):
        return array
    with tempfile.TemporaryFile() as file:
        array.tofile(file)
        file.flush()
        return np.memmap(file, array.dtype, "r+", shape=array.shape)
