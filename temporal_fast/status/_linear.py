"""The baseline to beat: logistic regression on a window's words and the event's suffixes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..text import STATUSES, Vocabulary, offsets_of
from ..training import TrainingOptions, choose_device
from ._classifier import Classifier, Corpus, TrainingData
from ._config import StatusConfig
from ._passage import UNLABELLED, Passage, all_labels
from ._scores import score

STRENGTHS = (0.1, 1.0, 10.0)
_NEVER = -1e4


class LinearClassifier(Classifier):
    """Class-balanced. Validation picks the penalty, and then joins the training data."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        self.features = Vocabulary(tables["features"])
        self.weight = torch.nn.Parameter(torch.zeros(len(self.features), len(STATUSES)))
        self.bias = torch.nn.Parameter(torch.zeros(len(STATUSES)))

    @classmethod
    def trained(
        cls, config: StatusConfig, data: TrainingData, options: TrainingOptions
    ) -> "LinearClassifier":
        from scipy.sparse import csr_matrix

        passages = [*data.pooled, *data.valid]
        labels = all_labels(passages)
        known = np.flatnonzero(labels != UNLABELLED)
        events = _features(passages, config.window)
        events, labels = [events[index] for index in known], labels[known]
        model = cls(config, {"features": Vocabulary.build(events).words})
        ids, offsets = model._bags(events)
        matrix = csr_matrix((np.ones(len(ids)), ids, offsets), (len(events), len(model.features)))
        split = len(events) - sum(passage.labelled for passage in data.valid)

        def valid_score(strength: float) -> float:
            weight, bias = _regression(matrix[:split], labels[:split], strength)
            return score(labels[split:], (matrix[split:] @ weight + bias).argmax(1))["macro"]["f1"]

        weight, bias = _regression(matrix, labels, max(STRENGTHS, key=valid_score))
        model.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        return model.to(choose_device(options.device)).eval()

    def _bags(self, events: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        ids = self.features.encode(feature for event in events for feature in event)
        return ids, offsets_of([len(event) for event in events])

    def collate(self, passages: Corpus) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, self._bags(_features(passages, self.config.window))))

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        ids, offsets = batch
        return F.embedding_bag(ids, self.weight, offsets[:-1], mode="sum") + self.bias


def _features(passages: Sequence[Passage], window: int) -> list[list[str]]:
    events, radius = [], window // 2
    for passage in passages:
        words = passage.words
        for anchor in passage.anchors.tolist():
            tokens = range(max(anchor - radius, 0), min(anchor + radius + 1, len(words)))
            events.append([f"{token - anchor:+}={words[token]}" for token in tokens])
            events[-1] += [f"suffix{size}={words[anchor][-size:]}" for size in (1, 2, 3)]
    return events


def _regression(matrix: Any, labels: np.ndarray, strength: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases for all three statuses, even if fewer occur."""
    from sklearn.linear_model import LogisticRegression

    weight, bias = np.zeros((matrix.shape[1], len(STATUSES))), np.full(len(STATUSES), _NEVER)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        fitted = LogisticRegression(C=strength, class_weight="balanced", max_iter=1000)
        fitted.fit(matrix, labels)
        # Between two classes there is one row of weights, which is the second's.
        columns = present[-len(fitted.intercept_) :]
        weight[:, columns], bias[columns] = fitted.coef_.T, fitted.intercept_
    return weight, bias
