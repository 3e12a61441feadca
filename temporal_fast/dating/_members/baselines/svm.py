"""TF-IDF of words and word pairs, with a linear SVM."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import scipy

from ....text import Document, normalize
from ..networks import TrainingData
from .baseline import Baseline, fit_columns, hashed, hits, linear_arrays, linear_scores, tfidf

_WORD = re.compile(r"\w\w+")
_COSTS = (1.0, 0.3, 3.0)  # a tie goes to the earliest
_SHARPNESSES = np.geomspace(1, 16, 17)
_LEAST_LOG = -30  # A class unseen in training must not decide the sharpness.


class TfidfSvm(Baseline):
    """One-against-the-rest SVMs with balanced class weights; probabilities are a fitted softmax."""

    name = "svm"

    @classmethod
    def fit(cls, data: TrainingData, seed: int = 0) -> TfidfSvm:
        from sklearn.svm import LinearSVC

        counts = _counts(data.train)
        columns = fit_columns(counts)
        train, valid = tfidf(counts, columns), tfidf(_counts(data.valid), columns)
        models = {}
        for cost in _COSTS:
            svm = LinearSVC(C=cost, class_weight="balanced", dual=True, random_state=seed)
            models[cost] = linear_arrays(svm, train, data.train_labels, len(data.class_years))
        cost = max(models, key=lambda c: hits(linear_scores(valid, models[c]), data.valid_labels))
        scores, gold = linear_scores(valid, models[cost]), data.valid_labels[:, None]

        def likelihood(sharpness: float) -> float:
            chosen = np.take_along_axis(
                scipy.special.log_softmax(scores * sharpness, axis=1), gold, axis=1
            )
            return chosen.clip(min=_LEAST_LOG).sum()

        settings = {
            "class_years": data.class_years.tolist(),
            "cost": cost,
            "sharpness": float(max(_SHARPNESSES, key=likelihood)),
        }
        return cls(settings, {**columns, **models[cost]})

    def _log_probabilities(self, documents: list[Document]) -> np.ndarray:
        scores = linear_scores(tfidf(_counts(documents), self.arrays), self.arrays)
        return scipy.special.log_softmax(scores * self.settings["sharpness"], axis=1)


def _counts(documents: Iterable[Document]) -> scipy.sparse.csr_matrix:
    def terms(document: Document) -> list[str]:
        words = [normalize(word) for word in _WORD.findall(document.text.lower())]
        return words + [" ".join(pair) for pair in pairwise(words)]

    return hashed(map(terms, documents))
