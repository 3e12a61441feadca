"""Fitting a scikit-learn linear classifier, whichever classes the data happens to hold."""

from typing import Any

import numpy as np

NEVER = -1e4
"""The score of a class that training never saw."""


def fit_linear(
    model: Any, features: Any, labels: np.ndarray, num_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fits `model` to a matrix, and gives float32 weights `[features, num_classes]` and biases."""
    weight = np.zeros((features.shape[1], num_classes), np.float32)
    bias = np.full(num_classes, NEVER, np.float32)
    seen = np.unique(labels)
    bias[seen] = 0
    if len(seen) > 1 and features.shape[1]:
        model.fit(features, labels)
        # Between two classes there is one row of weights, which is the second's.
        scored = seen[-len(model.coef_) :]
        weight[:, scored], bias[scored] = model.coef_.T, model.intercept_
    return weight, bias
