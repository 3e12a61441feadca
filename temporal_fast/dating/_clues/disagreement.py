"""Whether a dater's members point to years that lie far apart."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from .._mixture.mixtures import Mixture, ProductMixture, smoothers
from .._year_classes import YearClasses

_NEAR, _FAR = 2, 10
"""Distances in classes."""
_SURE = 0.3
"""A member has a view if it puts more than this near its peak."""


def members_disagree(
    mixture: Mixture,
    scores: np.ndarray,
    measures: np.ndarray,
    classes: YearClasses,
    columns: Sequence[Sequence[int]],
) -> np.ndarray:
    """For each document, whether two members each have a view, and peak far apart.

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
    peaks = views.argmax(axis=2)
    is_near = abs(np.arange(len(classes)) - peaks[..., None]) <= _NEAR
    has_view = (views * is_near).sum(axis=2) > _SURE
    are_apart = abs(peaks[:, one] - peaks[:, other]) >= _FAR
    return (are_apart & has_view[:, one] & has_view[:, other]).any(axis=1)
