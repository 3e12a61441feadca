"""Mixtures: from the members' scores, [N, classes, channels], to probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._year_classes import YearClasses

SMOOTHING_SCALES = (1.0, 3.0)


def softmax(logits: np.ndarray, axis: int = -1) -> np.ndarray:
    """Probabilities along `axis`."""
    values = np.exp(logits - logits.max(axis, keepdims=True))
    return values / values.sum(axis, keepdims=True)


@lru_cache(maxsize=8)
def smoothers(classes: YearClasses) -> np.ndarray:
    """[1 + scales, C, C]: the identity, then means over nearer and over wider neighbourhoods."""
    kernels = np.stack([classes.kernel(scale) for scale in (0.0, *SMOOTHING_SCALES)])
    return kernels.astype(np.float64) / kernels.sum(2, keepdims=True)


def expected_errors(logits: np.ndarray, classes: YearClasses) -> np.ndarray:
    """[..., C]: how many classes wrong each answer would be on average, if `logits` are right."""
    distances = np.abs(np.subtract.outer(classes.starts, classes.starts)) / classes.width
    return softmax(logits) @ distances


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

    def probabilities(
        self, scores: np.ndarray, measures: np.ndarray, classes: YearClasses
    ) -> np.ndarray:
        """[N, C] probabilities."""
        kinds, smoothings, channels = self.weights.shape
        summed = scores.astype(np.float64) @ self.weights.reshape(-1, channels).T
        summed = summed.reshape(*scores.shape[:2], kinds, smoothings)
        parts = [smoother @ summed[..., s] for s, smoother in enumerate(smoothers(classes))]
        logits = np.sum(parts, axis=0).transpose(0, 2, 1)
        scale, pull = self.calibration.T[..., None]
        chances = softmax(scale * logits - pull * expected_errors(logits, classes))
        return (chances * self.blend(measures)[..., None]).sum(1)

    def sensitivity(self, measures: np.ndarray, classes: YearClasses, label: int) -> np.ndarray:
        """[C, channels]: how each score moves one class's logit against the mean of all."""
        shares = self.blend(measures[None])[0] * self.calibration[:, 0]
        weights = np.tensordot(shares, self.weights, 1)
        return (smoothers(classes)[:, label] - smoothers(classes).mean(1)).T @ weights

    def blend(self, measures: np.ndarray) -> np.ndarray:
        """[N, kinds]: how far each text is of each kind."""
        return softmax(measures.astype(np.float64) @ self.gate[:, :-1].T + self.gate[:, -1])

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

    def probabilities(
        self, scores: np.ndarray, measures: np.ndarray, classes: YearClasses
    ) -> np.ndarray:
        """[N, C] probabilities."""
        first, second = (softmax(scores[..., c].astype(np.float64)) for c in self.channels)
        mixed = self.weight * first + (1 - self.weight) * second
        return softmax(np.log(mixed + 1e-300) / self.temperature)

    def export(self) -> dict[str, Any]:
        """Plain JSON."""
        settings = {"lambda": self.weight, "temperature": self.temperature}
        return {"type": "convex", "channels": list(self.channels), **settings}


Mixture = ProductMixture | ConvexMixture


def restore_mixture(config: Mapping[str, Any]) -> Mixture:
    """The mixture that `export` described."""
    if config["type"] == "convex":
        return ConvexMixture(config["channels"], config["lambda"], config["temperature"])
    return ProductMixture(*(np.array(config[name]) for name in ("weights", "calibration", "gate")))
