"""MaxEnt-Joint (Chambers 2012): a document classifier mixed with constraints from year mentions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy

from ....text import Document, normalized_words
from ....text._calendar import YEAR
from ..networks import TrainingData
from .baseline import (
    Arrays,
    Baseline,
    content_words,
    fit_columns,
    hashed,
    hits,
    linear_arrays,
    linear_scores,
    tfidf,
)

_YEAR = re.compile(YEAR)
_COSTS = (30.0, 300.0)
_CONSTRAINT_COST = 3.0
_SHARES = np.linspace(1, 0, 21)  # a tie goes to the document classifier
_MAX_PATH = 6
_HELPER_REACH = 4  # tokens before a verb
_BEFORE_AT_AFTER = 3
_CONSTRAINT = "constraint_"


class _Features(NamedTuple):
    documents: scipy.sparse.csr_matrix
    mentions: scipy.sparse.csr_matrix
    mention_years: np.ndarray
    mention_documents: np.ndarray


class MaxEnt(Baseline):
    """Two logistic regressions, mixed in a share that is chosen on validation data.

    One reads a document's content words, names and year mentions. The other says from a year
    mention's context whether the document was written before, in or after that year.
    """

    name = "maxent"

    @classmethod
    def fit(cls, data: TrainingData, seed: int = 0) -> MaxEnt:
        from sklearn.linear_model import LogisticRegression

        train, valid, years = _features(data.train), _features(data.valid), data.class_years
        relations = _relations(train.mention_years, years)
        relations = relations[np.arange(len(relations)), data.train_labels[train.mention_documents]]
        constraint = fit_columns(train.mentions)
        regression = LogisticRegression(C=_CONSTRAINT_COST, max_iter=500)
        constraint |= linear_arrays(
            regression, tfidf(train.mentions, constraint), relations, _BEFORE_AT_AFTER
        )

        columns = fit_columns(train.documents)
        x = tfidf(train.documents, columns)
        regression = LogisticRegression(max_iter=500, tol=1e-4, warm_start=True)
        candidates = []
        for cost in _COSTS:
            linear = linear_arrays(regression.set_params(C=cost), x, data.train_labels, len(years))
            arrays = {**columns, **linear, **{_CONSTRAINT + k: v for k, v in constraint.items()}}
            own, constrained = _two_distributions(valid, arrays, years)
            for share in _SHARES:
                score = hits(share * own + (1 - share) * constrained, data.valid_labels)
                settings = {"class_years": years.tolist(), "cost": cost, "share": float(share)}
                candidates.append((score, cls(settings, arrays)))
        return max(candidates, key=lambda candidate: candidate[0])[1]

    def _log_probabilities(self, documents: list[Document]) -> np.ndarray:
        years, share = self.class_years, self.settings["share"]
        own, constrained = _two_distributions(_features(documents), self.arrays, years)
        return np.log(np.maximum(share * own + (1 - share) * constrained, 1e-30))


def _two_distributions(
    features: _Features, arrays: Arrays, class_years: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By the document classifier, and by the year mentions (uniform where there are none)."""
    own = scipy.special.softmax(linear_scores(tfidf(features.documents, arrays), arrays), axis=1)
    constraint = {key: arrays[_CONSTRAINT + key] for key in ("columns", "idf", "weight", "bias")}
    chances = scipy.special.softmax(
        linear_scores(tfidf(features.mentions, constraint), constraint), axis=1
    )
    relations = _relations(features.mention_years, class_years)
    # The chance of a relation is shared evenly among the classes that stand in it.
    sizes = (relations[:, :, None] == np.arange(_BEFORE_AT_AFTER)).sum(axis=1)
    constrained = np.full(own.shape, 1e-9)
    shared = np.take_along_axis(chances / np.maximum(sizes, 1), relations, axis=1)
    np.add.at(constrained, features.mention_documents, shared)
    return own, constrained / constrained.sum(axis=1, keepdims=True)


def _relations(mention_years: np.ndarray, class_years: np.ndarray) -> np.ndarray:
    """`[mention, class]`: 0, 1 or 2 as the class lies before, at or after the year mentioned."""
    width = np.diff(class_years).min() if len(class_years) > 1 else 1
    starts, years = class_years - width // 2, mention_years[:, None]
    return (years < starts + width).astype(np.int64) + (years < starts)


def _features(documents: Iterable[Document]) -> _Features:
    contexts: list[list[str]] = []
    years: list[int] = []
    owners: list[int] = []

    def of_document(index: int, document: Document) -> list[str]:
        words = [word.lower() for word in normalized_words(document)]
        features = content_words(words, document)
        tagged = zip(words, document.tags or (), strict=True)
        for is_name, run in groupby(tagged, key=lambda pair: pair[1].startswith("NNP")):
            if is_name:
                features.append("name " + " ".join(word for word, _ in run))
        for token, word in enumerate(words):
            if len(word) == 4 and _YEAR.fullmatch(word):
                context = year_context(token, words, document)
                features += [f"year {word}", *(f"{word} {feature}" for feature in context)]
                contexts.append(context)
                years.append(int(word))
                owners.append(index)
        return features

    counts = hashed(of_document(*numbered) for numbered in enumerate(documents))
    return _Features(counts, hashed(contexts), np.array(years), np.array(owners, np.int64))


def year_context(token: int, words: list[str], document: Document) -> list[str]:
    """A year's neighbouring words, its governor, and its verb with the tense and the path there."""
    tags, heads = document.tags or [], document.heads or []
    before, after = words[max(token - 2, 0) : token], words[token + 1 : token + 3]
    features = [
        f"before {before[-1:]}",
        f"two before {before}",
        f"after {after[:1]}",
        f"two after {after}",
        f"around {before[-1:]} {after[:1]}",
    ]
    path = [token]
    while len(path) <= _MAX_PATH and heads[path[-1]] >= 0 and not tags[path[-1]].startswith("VB"):
        path.append(heads[path[-1]])
    if len(path) > 1:
        features += [f"governor {words[path[1]]}", f"governor tag {tags[path[1]]} {before[-1:]}"]
    verb = path[-1]
    if tags[verb].startswith("VB"):
        near = range(max(verb - _HELPER_REACH, 0), verb)
        helpers = [words[i] for i in near if heads[i] == verb and tags[i][:2] in ("MD", "VB", "TO")]
        tense = f"{helpers} {tags[verb]}"
        route = [tags[step] for step in path[1:-1]]
        features += [f"verb {words[verb]}", f"tense {tense}", f"path {tense} {route} {before[-1:]}"]
    return features
