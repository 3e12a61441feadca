"""Scores of predictions against gold labels. Shares are fractions from 0 to 1."""

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

__all__ = [
    "accuracy",
    "class_scores",
    "mcnemar",
    "mean_absolute_error",
    "mean_and_spread",
    "precision_recall_f1",
]


def _aligned(*columns: Iterable[Any]) -> list[list[Any]]:
    lists = [column.tolist() if hasattr(column, "tolist") else list(column) for column in columns]
    if len({len(values) for values in lists}) > 1:
        lengths = " and ".join(str(len(values)) for values in lists)
        raise ValueError(f"gold labels and predictions differ in length: {lengths}")
    return lists


def _mean(values: list[Any], weights: Iterable[float] | None) -> float:
    if not values:
        raise ValueError("there are no predictions to score")
    return float(np.average(values, weights=None if weights is None else list(weights)))


def accuracy(
    gold: Iterable[Any], predicted: Iterable[Any], weights: Iterable[float] | None = None
) -> float:
    """The share of predictions that equal their gold label."""
    return _mean([g == p for g, p in zip(*_aligned(gold, predicted), strict=True)], weights)


def mean_absolute_error(
    gold: Iterable[float], predicted: Iterable[float], weights: Iterable[float] | None = None
) -> float:
    """The mean distance between a prediction and its gold value."""
    return _mean([abs(g - p) for g, p in zip(*_aligned(gold, predicted), strict=True)], weights)


def precision_recall_f1(correct: int, predicted: int, gold: int) -> dict[str, float]:
    """Scores from the counts of correct, predicted and gold items; 0 where one is undefined."""
    return {
        "precision": correct / predicted if predicted else 0.0,
        "recall": correct / gold if gold else 0.0,
        "f1": 2 * correct / (predicted + gold) if predicted + gold else 0.0,
        "support": gold,
    }


def class_scores(
    gold: Iterable[Hashable], predicted: Iterable[Hashable], labels: Iterable[Hashable]
) -> dict[Any, dict[str, float]]:
    """Precision, recall, F1 and support for each of `labels`, then for "macro" and "micro".

    Macro scores are means over all of `labels`, those that never occur included.
    """
    gold, predicted = _aligned(gold, predicted)
    correct = Counter(g for g, p in zip(gold, predicted, strict=True) if g == p)
    counts = (correct, Counter(predicted), Counter(gold))
    scores = {label: precision_recall_f1(*(count[label] for count in counts)) for label in labels}
    micro = precision_recall_f1(*(sum(count[label] for label in scores) for count in counts))
    macro = {key: statistics.fmean(row[key] for row in scores.values()) for key in micro}
    return {**scores, "macro": {**macro, "support": micro["support"]}, "micro": micro}


def mcnemar(gold: Iterable[Any], first: Iterable[Any], second: Iterable[Any]) -> float:
    """The exact two-sided p-value that two systems are right equally often."""
    from scipy.special import bdtr

    rows = zip(*_aligned(gold, first, second), strict=True)
    outcomes = Counter((a == g, b == g) for g, a, b in rows)
    wins, losses = outcomes[True, False], outcomes[False, True]
    if wins == losses:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def mean_and_spread(values: Iterable[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, which is 0 for one value."""
    numbers = [float(value) for value in values]
    return statistics.fmean(numbers), statistics.stdev(numbers) if len(numbers) > 1 else 0.0
