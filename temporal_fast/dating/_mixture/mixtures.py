"""Mixtures: from the members' scores, [N, classes, channels], to probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._year_classes import YearClasses

SMOOTHING_SCALES = (1.0, 3.0)
_TINY = 1e-300


@lru_cache(maxsize=8)
def smoothers(classes: YearClasses) -> np.ndarray:
    """[1 + scales, C, C]: the identity, then means over nearer and over wider neighbourhoods."""
    kernels = np.stack([classes.kernel(scale) for scale in (0.0, *SMOOTHING_SCALES)])
    return kernels.astype(np.float64) / kernels.sum(2, keepdims=True)


def expected_errors(logits: Tensor, classes: YearClasses) -> Tensor:
    """[..., C]: how many classes wrong each answer would be on average, if `logits` are right."""
    return logits.softmax(dim=-1) @ torch.from_numpy(classes.distances).to(logits.dtype)


def gate_shares(gate: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """[N, kinds] by a multinomial logistic model, whose bias is its last column."""
    weights, inputs = torch.from_numpy(gate), torch.from_numpy(measures).double()
    return (inputs @ weights[:, :-1].T + weights[:, -1]).softmax(dim=1).numpy()


@dataclass(frozen=True)
class ProductMixture:
    """A weighted sum of the members' scores and of their means over neighbouring classes.

    How far each member can be trusted depends on the text, so there is a set of weights for each
    kind of text met in training (whole documents, short extracts, tuning documents), and a gate
    that blends their probabilities by the text's style.

    Attributes:
        weights: [kinds, 1 + scales, channels].
        calibration: [kinds, 2]: the weight of that sum, and of a penalty on each class's expected
            error, which draws a scattered distribution towards its middle.
        gate: [kinds, measures + 1], a multinomial logistic model with its bias last.
    """

    weights: np.ndarray
    calibration: np.ndarray
    gate: np.ndarray

    def mix(self, scores: Tensor, measures: np.ndarray, classes: YearClasses) -> Tensor:
        """float64 [N, C] probabilities."""
        kinds, smoothings, channels = self.weights.shape
        summed = scores.double() @ torch.from_numpy(self.weights.reshape(-1, channels).T)
        summed = summed.reshape(*scores.shape[:2], kinds, smoothings)
        logits = torch.einsum("scd,ndks->nkc", torch.from_numpy(smoothers(classes)), summed)
        scale, pull = torch.from_numpy(self.calibration.T[..., None])
        errors = expected_errors(logits, classes) if pull.any() else 0
        chances = (scale * logits - pull * errors + torch.from_numpy(classes.log_prior)).softmax(-1)
        return (chances * torch.from_numpy(self.blend(measures))[..., None]).sum(dim=1)

    def sensitivity(self, measures: np.ndarray, classes: YearClasses) -> np.ndarray:
        """[C, C, channels]: how one text's scores move each class's logit against their mean."""
        kinds = self.blend(measures[None])[0] * self.calibration[:, 0]
        centred = smoothers(classes) - smoothers(classes).mean(axis=1, keepdims=True)
        return np.tensordot(centred, np.tensordot(kinds, self.weights, 1), (0, 0))

    def blend(self, measures: np.ndarray) -> np.ndarray:
        """[N, kinds]: how far each text is of each kind."""
        return gate_shares(self.gate, measures)

    def export(self) -> dict[str, Any]:
        """Plain JSON."""
        return {"type": "product", **{name: array.tolist() for name, array in vars(self).items()}}


@dataclass(frozen=True)
class ConvexMixture:
    """The paper's `lambda * P(AC-GCN) + (1 - lambda) * P(OE-GCN)`, then a temperature.

    The temperature calibrates the probabilities and never changes the predicted year.
    """

    channels: Sequence[int]
    weight: float
    temperature: float

    def mix(self, scores: Tensor, measures: np.ndarray, classes: YearClasses) -> Tensor:
        """float64 [N, C] probabilities."""
        first, second = (scores[..., c].double().softmax(dim=-1) for c in self.channels)
        mixed = self.weight * first + (1 - self.weight) * second
        return ((mixed + _TINY).log() / self.temperature).softmax(dim=-1)

    def sensitivity(self, measures: np.ndarray, classes: YearClasses) -> None:
        """There is none: this mixture is not a sum of its members' scores."""

    def export(self) -> dict[str, Any]:
        """Plain JSON."""
        settings = {"lambda": self.weight, "temperature": self.temperature}
        return {"type": "convex", "channels": list(self.channels), **settings}


Mixture = ProductMixture | ConvexMixture


def probabilities(
    mixture: Mixture, scores: np.ndarray, measures: np.ndarray, classes: YearClasses
) -> np.ndarray:
    """`mixture.mix` for NumPy arrays."""
    return mixture.mix(torch.from_numpy(scores), measures, classes).numpy()


def restore_mixture(config: Mapping[str, Any]) -> Mixture:
    """The mixture that `export` described."""
    if config["type"] == "convex":
        return ConvexMixture(config["channels"], config["lambda"], config["temperature"])
    return ProductMixture(
        *(np.array(config[name], np.float64) for name in ("weights", "calibration", "gate"))
    )
