"""The baseline to beat: logistic regression on a window's words and the event's suffixes."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...text import STATUSES, Vocabulary, offsets_of
from ...training import TrainingOptions, choose_device
from .._config import StatusConfig
from .._event_document import UNLABELLED, all_labels
from .base import Classifier, Corpus, TrainingData

RADIUS = 3
STRENGTH = 0.3
_NEVER = -1e4


class LinearClassifier(Classifier):
    """Class-balanced, with a fixed penalty; validation documents are not used."""

    needs_validation = False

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

        passages = data.pooled
        labels = all_labels(passages)
        known = np.flatnonzero(labels != UNLABELLED)
        events = _features(passages)
        events, labels = [events[index] for index in known], labels[known]
        model = cls(config, {"features": Vocabulary.build(events).words})
        ids, offsets = model._bags(events)
        matrix = csr_matrix((np.ones(len(ids)), ids, offsets), (len(events), len(model.features)))
        weight, bias = _regression(matrix, labels)
        model.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        return model.to(choose_device(options.device)).eval()

    def _bags(self, events: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        ids = self.features.encode(feature for event in events for feature in event)
        return ids, offsets_of([len(event) for event in events])

    def collate(self, passages: Corpus) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, self._bags(_features(passages))))

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        ids, offsets = batch
        return F.embedding_bag(ids, self.weight, offsets[:-1], mode="sum") + self.bias


def _features(passages: Corpus) -> list[list[str]]:
    events = []
    for passage in passages:
        words = passage.words
        for anchor in passage.anchors.tolist():
            tokens = range(max(anchor - RADIUS, 0), min(anchor + RADIUS + 1, len(words)))
            events.append([f"{token - anchor:+}={words[token]}" for token in tokens])
            # An adverb may stand between "will" and its verb.
            events[-1] += dict.fromkeys(f"before={word}" for word in words[tokens[0] : anchor])
            events[-1] += [f"suffix{size}={words[anchor][-size:]}" for size in (1, 2, 3)]
    return events


def _regression(matrix: Any, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases for all three statuses, even if fewer occur."""
    from sklearn.linear_model import LogisticRegression

    weight, bias = np.zeros((matrix.shape[1], len(STATUSES))), np.full(len(STATUSES), _NEVER)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        fitted = LogisticRegression(C=STRENGTH, class_weight="balanced", max_iter=1000)
        fitted.fit(matrix, labels)
        # Between two classes there is one row of weights, which is the second's.
        columns = present[-len(fitted.intercept_) :]
        weight[:, columns], bias[columns] = fitted.coef_.T, fitted.intercept_
    return weight, bias
