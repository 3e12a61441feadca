"""Learning from corpora that label by different conventions, and from a teacher."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...text import STATUSES
from .._event_document import all_labels
from .base import Corpora

# Scores are flat around these on held-out TDG, MEANTIME and AQUAINT.
OWN_WEIGHT = 3.0
# Between the likeliest status (1) and equal recall for all (0), which suits macro-F1.
PRIOR_POWER = 0.5
MODEL_LABELLED = -1
"""In place of a corpus's number: the label is a teacher's prediction, to be predicted as it is."""


class Targets(NamedTuple):
    """Each event's corpus, and the probabilities `[events, 3]` to learn, which are zero if none."""

    corpora: Tensor
    probabilities: Tensor

    def of_events(self, events: np.ndarray) -> "Targets":
        rows = torch.from_numpy(events)
        return Targets(self.corpora[rows], self.probabilities[rows])


def targets_of(data: Corpora) -> Targets:
    """For every event of `data.pooled`, and then of `data.model_labelled`."""
    numbered = [*enumerate((data.train, *data.extra)), (MODEL_LABELLED, data.model_labelled)]
    documents = [(number, document) for number, corpus in numbered for document in corpus]
    corpora = np.concatenate([np.full(len(one.anchors), number) for number, one in documents])
    probabilities = np.concatenate([document.probabilities for _, document in documents])
    return Targets(torch.from_numpy(corpora), torch.from_numpy(probabilities))


def label_counts(data: Corpora) -> list[list[int]]:
    """How often each corpus has each status."""
    labels = [all_labels(corpus) for corpus in (data.train, *data.extra)]
    return [[int((own == status).sum()) for status in range(len(STATUSES))] for own in labels]


def log_priors(counts: list[list[int]]) -> Tensor:
    return (torch.tensor(counts) + 1.0).log().log_softmax(1)


def corpus_logits(
    shared: Tensor, corrections: Tensor, priors: Tensor, corpora: Tensor | None, neutral: bool
) -> Tensor:
    """Each event's logits as its corpus would label it; without `corpora`, the prediction.

    Args:
        shared: `[events, 3]`, what all corpora agree on.
        corrections: `[events, corpora, 3]`, what each adds.
        priors: `[corpora, 3]`, from `log_priors`.
        corpora: Each event's corpus, or `MODEL_LABELLED`.
        neutral: Whether a prediction leaves out the correction of corpus 0, if there are others.
    """
    predicted = shared + PRIOR_POWER * priors[0]
    if not (neutral and len(priors) > 1):
        predicted = predicted + corrections[:, 0]
    if corpora is None:
        return predicted
    known = corpora.clamp(min=0)
    labelled = shared + corrections.take_along_dim(known[:, None, None], 1)[:, 0] + priors[known]
    return torch.where((corpora == MODEL_LABELLED)[:, None], predicted, labelled)


def weighted_loss(logits: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """The mean cross-entropy over the events that have a target, and their number."""
    losses = -(targets.probabilities * logits.float().log_softmax(1)).sum(1)
    count = targets.probabilities.any(1).sum()
    return (losses * torch.where(targets.corpora == 0, OWN_WEIGHT, 1.0)).sum() / count, count
