"""Trains each dater of a comparison on the same documents."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._collections.splitting import warn_of_duplicates
from ..._collections.views import View
from ..._errors import InputError
from ..._io.checkpoint import load_checkpoint, save_checkpoint
from ..._io.processes import from_main_process
from ..._io.progress import report
from ...annotator import Annotator
from ...formats import split_documents
from ...text import Document
from ...training import is_main_process, metrics
from .._members.baselines import BASELINES
from .._members.networks import NetworkDater, TrainingData
from .._mixture.stacking import Scored, fit_convex
from .._training.documents import labelled_documents, prepare
from .._year_classes import YearClasses
from .results import LAMBDAS, Comparison, Split
from .settings import AD3_MEMBERS, TITLES, ComparisonSettings

Documents = Iterable[Any] | str | os.PathLike[str]

_SPLITS = ("train", "valid", "test")


class _Outcome(NamedTuple):
    """One trained model's probabilities, and what is worth recording of its training."""

    valid: np.ndarray
    test: np.ndarray
    details: Any


def compare_daters(
    train: Documents,
    valid: Documents | None = None,
    test: Documents | None = None,
    *,
    settings: ComparisonSettings | None = None,
    annotator: Annotator | Callable[[], Annotator] | None = None,
    device: str | torch.device | None = None,
    cuda_graphs: bool = False,
    checkpoints: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Comparison:
    """Trains and scores the models of the AD3 paper and its baselines.

    Args:
        train: Dated documents, raw or annotated, or their file. Without `valid` and `test` they
            are split by `metadata["split"]` if each has one, or else 8:1:1 with groups kept whole.
        valid: Documents for early stopping, lambda and the baselines' settings.
        test: Documents for the scores.
        settings: The models and how to train them; by default, all of them as in the paper.
        annotator: Fills the layers that documents lack, or loads one to; the shipped by default.
        device: Where the networks train.
        cuda_graphs: On a GPU, whether to pad batches and replay captured steps.
        checkpoints: A folder from which an interrupted call goes on.
        progress: Whether to report on standard error.
    """
    settings = settings or ComparisonSettings()
    documents, splits = {}, {}
    notes: dict[str, Any] = {"masked": 0, "too_long": 0}
    for name, part in zip(_SPLITS, _three_parts(train, valid, test, settings), strict=True):
        if not len(part):
            raise InputError(f"the {name} split has no documents")
        dated = prepare(
            part, annotator, mask=settings.mask_datelines, folder=checkpoints, progress=progress
        )
        documents[name], splits[name] = _within_limit(dated, settings.max_tokens, name)
        notes["masked"] += dated.masked
        notes["too_long"] += len(dated) - len(documents[name])
        notes.update(annotator=dated.annotator, parser=dated.parser)

    classes = YearClasses.from_years(splits["train"].years, settings.bin_width)
    data = TrainingData(
        documents["train"],
        classes.index(splits["train"].years),
        documents["valid"],
        classes.index(splits["valid"].years),
        classes.middles,
    )
    loop = {"device": device, "cuda_graphs": cuda_graphs, "progress": progress}
    trainer = _Trainer(data, documents["test"], settings, checkpoints, loop)
    outcomes = {name: trainer.runs(name) for name in settings.models if name != "ad3"}
    sweeps = None
    if "ad3" in settings.models:
        pairs = zip(*(outcomes[name] for name in AD3_MEMBERS), strict=True)
        mixtures = [_mixed(ac, oe, data.valid_labels, classes) for ac, oe in pairs]
        outcomes["ad3"] = [outcome for outcome, _ in mixtures]
        sweeps = np.stack([sweep for _, sweep in mixtures])
    predictions = {
        name: {
            "valid": np.stack([run.valid.argmax(axis=1) for run in runs]),
            "test": np.stack([run.test.argmax(axis=1) for run in runs]),
        }
        for name, runs in outcomes.items()
    }
    details = {name: [run.details for run in runs] for name, runs in outcomes.items()}
    return Comparison(settings, classes, splits, predictions, sweeps, details, notes)


def _three_parts(
    train: Documents, valid: Documents | None, test: Documents | None, settings: ComparisonSettings
) -> Sequence[Sequence[Document]]:
    if valid is not None and test is not None:
        parts = [labelled_documents(part) for part in (train, valid, test)]
        warn_of_duplicates(*parts)
        return parts
    if valid is not None or test is not None:
        raise InputError("give both validation and test documents, or neither")
    documents = labelled_documents(train)
    members: dict[str, list[int]] = {name: [] for name in _SPLITS}
    for index, document in enumerate(documents):
        if document.metadata.get("split") not in _SPLITS:
            return split_documents(documents, seed=settings.split_seed)
        members[document.metadata["split"]].append(index)
    return [View(documents, indices) for indices in members.values()]


def _within_limit(
    documents: Sequence[Document], max_tokens: int | None, name: str
) -> tuple[Sequence[Document], Split]:
    rows = []
    for index, document in enumerate(documents):
        tokens = len(document.spans or ())
        mentions = len(document.events or ()) + len(document.times or ())
        if max_tokens is None or tokens <= max_tokens:
            rows.append((index, document.id or f"{name}:{index}", document.year, tokens, mentions))
    if not rows:
        raise InputError(f"the {name} split has no document of at most {max_tokens} tokens")
    indices, ids, *columns = zip(*rows, strict=True)
    return View(documents, indices), Split(list(ids), *map(np.array, columns))


def _mixed(
    context: _Outcome, events: _Outcome, labels: np.ndarray, classes: YearClasses
) -> tuple[_Outcome, np.ndarray]:
    """AD3, with the lambda that training would choose, and each lambda's validation accuracy."""
    scores = np.log(np.stack([context.valid, events.valid], axis=2) + 1e-30)
    scored = Scored(scores, np.zeros((len(labels), 0)), labels, np.ones(len(labels)))
    best = fit_convex(scored, (0, 1), classes).weight

    def mix(weight: float, split: str) -> np.ndarray:
        return weight * getattr(context, split) + (1 - weight) * getattr(events, split)

    sweep = [metrics.accuracy(labels, mix(w, "valid").argmax(axis=1)) for w in LAMBDAS.tolist()]
    return _Outcome(mix(best, "valid"), mix(best, "test"), {"lambda": best}), np.array(sweep)


class _Trainer:
    """Trains one model at a time, and keeps each outcome so that a resumed run skips it."""

    def __init__(
        self,
        data: TrainingData,
        test: Sequence[Document],
        settings: ComparisonSettings,
        checkpoints: str | os.PathLike[str] | None,
        loop: dict[str, Any],
    ) -> None:
        self.data, self.test, self.settings, self.loop = data, test, settings, loop
        self.checkpoints = checkpoints
        self.test_arrays = data.lexicon.encode(test)
        self.documents = {"training data": data.key, "test data": self.test_arrays.digest()}

    def runs(self, name: str) -> list[_Outcome]:
        """One outcome for each seed."""
        seeds = self.settings.seeds
        if name in BASELINES:  # their optimum does not depend on a seed
            return [self._outcome(name, seeds[0])] * len(seeds)
        return [self._outcome(name, seed) for seed in seeds]

    def _outcome(self, name: str, seed: int) -> _Outcome:
        folder = Path(self.checkpoints, f"seed-{seed}") if self.checkpoints else None
        if folder is None:
            return self._train(name, seed, None)
        path, identity = folder / f"{name}-outcome.safetensors", dict(self.documents)
        if name not in BASELINES:
            identity |= dataclasses.asdict(self.settings.network)
            identity |= {key: getattr(self.settings, key) for key in ("epochs", "patience")}
        if from_main_process(path.exists()):
            saved = load_checkpoint(path, identity)
            return _Outcome(saved["valid"].numpy(), saved["test"].numpy(), saved["details"])
        folder.mkdir(parents=True, exist_ok=True)
        outcome = self._train(name, seed, folder)
        if is_main_process():
            valid, test = torch.from_numpy(outcome.valid), torch.from_numpy(outcome.test)
            save_checkpoint(
                path, identity, {"valid": valid, "test": test, "details": outcome.details}
            )
        return outcome

    def _train(self, name: str, seed: int, folder: Path | None) -> _Outcome:
        data, settings = self.data, self.settings
        if self.loop["progress"] and is_main_process():
            report(f"training {TITLES[name]}, seed {seed}")
        if name in BASELINES:
            baseline = BASELINES[name].train(data, seed)
            valid, test = map(baseline.log_probabilities, (data.valid, self.test))
            chosen = {k: value for k, value in baseline.settings.items() if k != "class_years"}
            return _Outcome(np.exp(valid), np.exp(test), chosen)
        options = settings.network.training_options(
            epochs=settings.epochs,
            patience=settings.patience,
            seed=seed,
            checkpoints=folder,
            resume=True,
            **self.loop,
        )
        network = NetworkDater.create(name, settings.network, data, seed)
        history = dataclasses.asdict(network.fit(data, options))
        valid, test = map(network.log_probabilities, (data.valid_arrays, self.test_arrays))
        return _Outcome(np.exp(valid), np.exp(test), history)
