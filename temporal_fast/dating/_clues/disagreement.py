"""Whether a dater's members point to years that lie far apart."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from .._mixture.mixtures import Mixture, ProductMixture, smoothers
from .._year_classes import YearClasses

_LEAST_OVERLAP = 0.1
_ABOVE_EVEN = 3
_FEWEST_CLASSES_APART = 5


def members_disagree(
    mixture: Mixture,
    scores: np.ndarray,
    measures: np.ndarray,
    classes: YearClasses,
    columns: Sequence[Sequence[int]],
) -> np.ndarray:
    """For each document, whether two members share almost no probability and peak far apart.

    Each member counts with its weight in the mixture. `columns` holds each one's channels.
    """
    if isinstance(mixture, ProductMixture):
        kinds = mixture.blend(measures) * mixture.calibration[:, 0]
        weights = np.tensordot(kinds, mixture.weights, 1)
        parts = np.stack(
            [weights[..., own] @ scores[..., own].swapaxes(1, 2) for own in columns], 1
        )
        logits = np.tensordot(parts, smoothers(classes), ((2, 3), (0, 2)))
    else:
        logits = scores[..., list(mixture.channels)].swapaxes(1, 2) / mixture.temperature
    views = softmax(logits, axis=2)
    one, other = np.triu_indices(views.shape[1], 1)
    overlaps = np.minimum(views[:, one], views[:, other]).sum(axis=2)
    peaks = views.argmax(axis=2)
    are_apart = abs(peaks[:, one] - peaks[:, other]) >= _FEWEST_CLASSES_APART
    # A sure member also shares little with one that has no view, whose peak means nothing.
    has_view = views.max(axis=2) > _ABOVE_EVEN / len(classes)
    are_apart &= has_view[:, one] & has_view[:, other]
    return ((overlaps < _LEAST_OVERLAP) & are_apart).any(axis=1)
