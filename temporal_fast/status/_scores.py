"""Recall, precision and F1 of status predictions (section 3.2 of the thesis)."""

from collections.abc import Sequence

import numpy as np

from ..text import STATUSES
from ..training import metrics
from ._event_document import UNLABELLED, EventDocument, all_labels, domains_of

Scores = dict[str, dict[str, float]]


def score(gold: np.ndarray, predicted: np.ndarray) -> Scores:
    """By status, "macro" and "micro", over the events that have a label."""
    known, names = gold != UNLABELLED, np.array(STATUSES)
    return metrics.class_scores(names[gold[known]], names[predicted[known]], STATUSES)


def score_by_domain(documents: Sequence[EventDocument], predicted: np.ndarray) -> dict[str, Scores]:
    """The scores of each domain, from a prediction for every event of `documents`."""
    gold = all_labels(documents)
    domains = np.repeat([p.domain for p in documents], [len(p.labels) for p in documents])
    return {
        name: score(gold[domains == name], predicted[domains == name])
        for name in domains_of(documents)
    }
