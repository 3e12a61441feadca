"""Whether a dater's members point to years that lie far apart."""

from collections.abc import Sequence

import numpy as np
import torch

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

    Each member counts with its weight in the mixture. `columns` holds their channels in order.
    """
    by_channel = torch.from_numpy(scores).double().mT
    if isinstance(mixture, ProductMixture):
        kinds = torch.from_numpy(mixture.blend(measures) * mixture.calibration[:, 0])
        weights = torch.tensordot(kinds, torch.from_numpy(mixture.weights), 1)
        owners = torch.tensor([member for member, own in enumerate(columns) for _ in own])
        is_own = owners == torch.arange(len(columns))[:, None, None]
        parts = (is_own * weights[:, None]).flatten(1, 2) @ by_channel
        spreading = torch.from_numpy(smoothers(classes)).mT.flatten(0, 1)
        logits = parts.view(len(scores), len(columns), -1) @ spreading
    else:
        logits = by_channel[:, list(mixture.channels)] / mixture.temperature
    views = logits.softmax(dim=2).numpy()
    one, other = np.triu_indices(views.shape[1], 1)
    peaks = views.argmax(axis=2)
    is_near = abs(np.arange(len(classes)) - peaks[..., None]) <= _NEAR
    has_view = (views * is_near).sum(axis=2) > _SURE
    are_apart = abs(peaks[:, one] - peaks[:, other]) >= _FAR
    return (are_apart & has_view[:, one] & has_view[:, other]).any(axis=1)
