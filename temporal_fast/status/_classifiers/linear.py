"""The baseline to beat: logistic regression on a window's words and the event's suffixes."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._models.linear import fit_linear
from ...text import STATUSES, Vocabulary, offsets_of
from ...training import TrainingOptions, choose_device
from .._config import StatusConfig
from .._event_document import UNLABELLED, all_labels
from .base import Classifier, Corpora, Corpus

RADIUS = 3
STRENGTH = 0.3
_MAX_ITERATIONS = 1000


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
        cls, config: StatusConfig, data: Corpora, options: TrainingOptions
    ) -> "LinearClassifier":
        from scipy.sparse import csr_matrix
        from sklearn.linear_model import LogisticRegression

        documents = data.pooled
        labels = all_labels(documents)
        known = np.flatnonzero(labels != UNLABELLED)
        events = _features(documents)
        events, labels = [events[index] for index in known], labels[known]
        model = cls(config, {"features": Vocabulary.build(events).words})
        ids, offsets = model._bags(events)
        matrix = csr_matrix((np.ones(len(ids)), ids, offsets), (len(events), len(model.features)))
        solver = LogisticRegression(C=STRENGTH, class_weight="balanced", max_iter=_MAX_ITERATIONS)
        weight, bias = fit_linear(solver, matrix, labels, len(STATUSES))
        model.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        return model.to(choose_device(options.device)).eval()

    def _bags(self, events: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        ids = self.features.encode(feature for event in events for feature in event)
        return ids, offsets_of([len(event) for event in events])

    def collate(self, documents: Corpus) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, self._bags(_features(documents))))

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        ids, offsets = batch
        return F.embedding_bag(ids, self.weight, offsets[:-1], mode="sum") + self.bias


def _features(documents: Corpus) -> list[list[str]]:
    events = []
    for document in documents:
        words = document.words
        for anchor in document.anchors.tolist():
            tokens = range(max(anchor - RADIUS, 0), min(anchor + RADIUS + 1, len(words)))
            events.append([f"{token - anchor:+}={words[token]}" for token in tokens])
            # An adverb may stand between "will" and its verb.
            events[-1] += dict.fromkeys(f"before={word}" for word in words[tokens[0] : anchor])
            events[-1] += [f"suffix{size}={words[anchor][-size:]}" for size in (1, 2, 3)]
    return events
