"""Fits mixtures to the members' scores for documents that the members were not trained on."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy
import torch

from .._logit import fit_logit
from .._members.protocol import Channel
from .._year_classes import YearClasses
from .mixtures import (
    ConvexMixture,
    ProductMixture,
    expected_errors,
    gate_shares,
    probabilities,
    smoothers,
)

# Each stage's weights are held near those of the stage before, by these penalties.
_FIRST_PENALTY, _NEXT_PENALTY, _TUNING_PENALTY = 4.0, 30.0, 12.0
_SOURCE_PENALTY, _NEW_SOURCE_PENALTY, _DOCUMENTS_OF_A_KIND = 12.0, 6.0, 50
_CALIBRATION_PENALTIES = np.array([20.0, 50.0])
# Few tuning documents fit many weights, and they stand for every other kind of text.
_TUNING_CAUTION, _CAUTION_ACROSS_SOURCES = 0.8, 0.95
_WEIGHT_OF_A_STRAY, _LEAST_SHARE = 3.0, 0.02
# Without this, usual documents would get a share of the caution meant for the others.
_GATE_SHARPNESS = 1.5
_GATE_PENALTY, _GATE_PENALTY_ACROSS_SOURCES = 0.3, 3.0
_PART_PRIOR = 0.5
_LEAST_SCALE, _QUIETEST_CHANNEL = 0.05, 0.05
_SAVED_DECIMALS = 5
LAMBDAS = np.arange(101) / 100


@dataclass(frozen=True)
class Scored:
    """Documents with the members' scores [N, C, channels], zero for a member that gave none.

    `weights` are below 1 for documents that share a group, since they are not independent.
    """

    scores: np.ndarray
    measures: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sources: np.ndarray = field(default_factory=lambda: np.zeros(0, str))

    def take(self, rows: np.ndarray) -> "Scored":
        """Some of these documents, which have sources."""
        return Scored(*(values[rows] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored | None":
        """The documents of all `parts`; `None` if there are none."""
        if not any(len(part.labels) for part in parts):
            return None
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class HeldOut:
    """What a mixture is fitted to.

    Attributes:
        valid: The validation documents, scored by all members.
        folds: Training documents, each scored by text members trained without its group.
        extracts: Short parts of the validation documents, scored by the text members.
        tuning: Documents of another kind than the training text, scored by all members.
        by_source: Whether each large source of `valid` is a kind of text, with its own weights.
    """

    valid: Scored
    folds: Scored | None = None
    extracts: Scored | None = None
    tuning: Scored | None = None
    by_source: bool = False


class Stacker:
    """Fits product mixtures over any subset of the channels."""

    def __init__(
        self, held_out: HeldOut, channels: Sequence[Channel], classes: YearClasses
    ) -> None:
        self._held_out, self._channels, self._classes = held_out, channels, classes
        self.columns = [
            (smoothing, index)
            for index, channel in enumerate(channels)
            for smoothing in range(1 if channel.smoothed else len(smoothers(classes)))
        ]
        self._parts = {name: part for name, part in vars(held_out).items() if type(part) is Scored}
        designs = {name: self._design(part) for name, part in self._parts.items()}
        spreads = [np.sqrt(np.square(design).mean((0, 1))) for design in designs.values()]
        spread, parts = np.max(spreads, axis=0), [channels[i].part for _, i in self.columns]
        # A channel that is silent here would get a huge weight, and may speak after fine-tuning.
        loudest = (np.equal.outer(parts, parts) * spread).max(axis=1)
        self._scales = np.maximum(spread, np.maximum(_QUIETEST_CHANNEL * loudest, 1e-4))
        self._designs = {name: design / self._scales for name, design in designs.items()}
        self._kinds = {"valid": self._split("valid", held_out.by_source)}
        if "extracts" in designs:
            self._kinds["extracts"] = ["extracts"]
        if "tuning" in designs:
            self._kinds["tuning"] = self._split("tuning", held_out.by_source)
        self._names = [name for names in self._kinds.values() for name in names]
        penalty = _GATE_PENALTY_ACROSS_SOURCES if held_out.by_source else _GATE_PENALTY
        self._gate = _fit_gate([self._parts[name] for name in self._names], penalty)
        if held_out.by_source and "tuning" in designs:
            self._share_tuning_documents()

    def _split(self, name: str, by_source: bool) -> list[str]:
        """Makes a kind of each large source of a part, and gives the kinds that stand for it."""
        part, kinds = self._parts[name], []
        sources, sizes = np.unique(part.sources, return_counts=True)
        for source in sources[sizes >= _DOCUMENTS_OF_A_KIND] if by_source else ():
            rows, kind = np.flatnonzero(part.sources == source), f"{name} {source}"
            self._parts[kind], self._designs[kind] = part.take(rows), self._designs[name][rows]
            kinds.append(kind)
        return kinds or [name]

    def _share_tuning_documents(self) -> None:
        """Each kind also learns from the unfamiliar texts that the gate takes for its own."""
        tuning, design = self._parts["tuning"], self._designs["tuning"]
        shares = gate_shares(self._gate, tuning.measures) * _WEIGHT_OF_A_STRAY
        for name, own in zip(self._names, shares.T, strict=True):
            is_own = name == "tuning" or name == np.char.add("tuning ", tuning.sources)
            if len(rows := np.flatnonzero((own > _LEAST_SHARE) & ~np.array(is_own))):
                strays = replace(tuning.take(rows), weights=(tuning.weights * own)[rows])
                self._parts[name] = Scored.joined([self._parts[name], strays]) or strays
                self._designs[name] = np.concatenate([self._designs[name], design[rows]])

    def fit(self, channels: Collection[int], smoothed: bool = True) -> ProductMixture:
        """The best mixture of `channels`, with or without their means over neighbouring years."""
        used = [
            column
            for column, (smoothing, index) in enumerate(self.columns)
            if index in channels and (smoothed or not smoothing)
        ]

        def stage(name: str, prior: np.ndarray, penalty: float | np.ndarray) -> np.ndarray:
            design = self._designs[name].take(used, axis=2)
            return _fit_logit(design, self._parts[name], prior, penalty, self._classes.log_prior)

        general, penalties = self._prior()[used], np.full(len(used), _FIRST_PENALTY)
        if "folds" in self._designs:
            in_folds = self._designs["folds"].any((0, 1))[used]
            general = stage("folds", np.where(in_folds, general, 0), _FIRST_PENALTY)
            penalties[in_folds] = _NEXT_PENALTY
        fitted = {"valid": stage("valid", general, penalties)}
        for name in set(self._kinds["valid"]) - {"valid"}:
            fitted[name] = stage(name, fitted["valid"], _SOURCE_PENALTY)
        if "extracts" in self._designs:
            in_extracts = self._designs["extracts"].any((0, 1))[used]
            general = stage("extracts", np.where(in_extracts, general, 0), _FIRST_PENALTY)
            fitted["extracts"] = general
        for name in self._kinds.get("tuning", ()):
            penalty = _NEW_SOURCE_PENALTY if self._held_out.by_source else _TUNING_PENALTY
            fitted[name] = stage(name, general / 2, penalty)
        weights = np.zeros((len(self._names), len(smoothers(self._classes)), len(self._channels)))
        smoothings, indices = np.array(self.columns)[used].T
        weights[:, smoothings, indices] = [fitted[k] / self._scales[used] for k in self._names]
        calibration = np.array([self._calibrate(k, used, fitted[k]) for k in self._names])
        return ProductMixture(
            weights.round(_SAVED_DECIMALS),
            calibration.round(_SAVED_DECIMALS),
            self._gate.round(_SAVED_DECIMALS),
        )

    def refine(self, mixture: ProductMixture) -> ProductMixture:
        """`mixture`, moved as far as the validation documents justify."""
        valid = self._held_out.valid
        columns = tuple(np.array(self.columns).T)
        usual = np.tensordot(mixture.blend(valid.measures).mean(0), mixture.weights, 1)
        prior = usual[columns] * self._scales
        shift = np.zeros_like(usual)
        design, offsets = self._designs["valid"], self._classes.log_prior
        shift[columns] = _fit_logit(design, valid, prior, _NEXT_PENALTY, offsets) - prior
        shift[columns] /= self._scales
        return replace(mixture, weights=(mixture.weights + shift).round(_SAVED_DECIMALS))

    def _calibrate(self, kind: str, used: list[int], weights: np.ndarray) -> np.ndarray:
        is_tuning, classes = kind in self._kinds.get("tuning", ()), self._classes
        if self._held_out.by_source:  # A pull would cut off the far years that a new genre needs.
            return np.array([_CAUTION_ACROSS_SOURCES if is_tuning else 1.0, 0.0])
        logits = self._designs[kind].take(used, axis=2) @ weights.astype(np.float32)
        errors = expected_errors(torch.from_numpy(logits), classes).numpy()
        design, neutral = np.stack([logits, -errors], axis=2), np.array([1.0, 0.0])
        fitted = _fit_logit(
            design, self._parts[kind], neutral, _CALIBRATION_PENALTIES, classes.log_prior
        )
        return np.maximum(fitted, (_LEAST_SCALE, 0)) * (_TUNING_CAUTION if is_tuning else 1)

    def _design(self, part: Scored) -> np.ndarray:
        kernels = smoothers(self._classes).astype(np.float32)
        design = np.stack([part.scores[..., c] @ kernels[s].T for s, c in self.columns], axis=2)
        return design - design.mean(1, keepdims=True)

    def _prior(self) -> np.ndarray:
        """With no evidence, each part has an equal say; log odds count as they are."""
        sizes = Counter(self._channels[index].part for _, index in self.columns)
        prior = np.zeros(len(self.columns))
        for column, (smoothing, index) in enumerate(self.columns):
            channel = self._channels[index]
            if not channel.log_odds:
                prior[column] = _PART_PRIOR / sizes[channel.part]
            elif not smoothing:
                prior[column] = self._scales[column]
        return prior


def fit_convex(valid: Scored, channels: Sequence[int], classes: YearClasses) -> ConvexMixture:
    """The lambda, in steps of 0.01, with the best validation accuracy; likelihood breaks ties."""

    def mixed(weight: float) -> np.ndarray:
        mixture = ConvexMixture(channels, weight, 1.0)
        return probabilities(mixture, valid.scores, valid.measures, classes) + 1e-30

    def merit(weight: float) -> tuple[float, float]:
        chances = mixed(weight)
        true = chances[np.arange(len(chances)), valid.labels]
        return (chances.argmax(1) == valid.labels).mean(), np.log(true).mean()

    weight = max(LAMBDAS.tolist(), key=merit)
    return ConvexMixture(channels, weight, 1 / _inverse_temperature(np.log(mixed(weight)), valid))


def _inverse_temperature(logits: np.ndarray, part: Scored) -> float:
    (scale,) = _fit_logit(logits[..., None], part, np.ones(1), _CALIBRATION_PENALTIES[0])
    return max(float(scale), _LEAST_SCALE)


def _fit_logit(
    design: np.ndarray,
    part: Scored,
    prior: np.ndarray,
    penalty: float | np.ndarray,
    offsets: float | np.ndarray = 0.0,
) -> np.ndarray:
    """The weights of a design `[N, C, features]` for the documents of `part`."""
    flat = design.reshape(-1, design.shape[2])
    return fit_logit(flat, part.labels, prior, penalty, part.weights, offsets)


def _fit_gate(kinds: Sequence[Scored], penalty: float) -> np.ndarray:
    """Tells the kinds of text apart by their style measures, each kind counting alike."""
    measures = np.concatenate([kind.measures for kind in kinds])
    centre, spread = measures.mean(0), measures.std(0) + 1e-3
    inputs = np.column_stack([(measures - centre) / spread, np.ones(len(measures))])
    sizes = np.array([len(kind.labels) for kind in kinds])
    labels, weights = np.repeat(np.arange(len(kinds)), sizes), np.repeat(sizes.min() / sizes, sizes)
    design = scipy.sparse.kron(inputs, scipy.sparse.identity(len(kinds)), format="csr")
    fitted = fit_logit(design, labels, np.zeros(design.shape[1]), penalty, weights)
    gate = fitted.reshape(-1, len(kinds)).T
    slopes = gate[:, :-1] / spread
    return _GATE_SHARPNESS * np.column_stack([slopes, gate[:, -1] - slopes @ centre])
