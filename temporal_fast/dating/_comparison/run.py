"""Trains each dater of a comparison on the same documents."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._errors import InputError
from ..._io.processes import from_main_process
from ..._io.progress import report
from ..._models.checkpoint import load_checkpoint, save_checkpoint
from ..._models.settings import standard_settings
from ...annotator import Annotator
from ...text import Document
from ...text._ragged import batched
from ...text._views import View
from ...training import TrainingOptions, is_main_process, metrics
from .._members.hashed_text import HashedTexts
from .._members.networks import NetworkConfig, TrainingData
from .._members.protocol import Member, MemberInput, MemberTask
from .._members.registry import MEMBERS, PAPER_MEMBERS, TITLES
from .._mixture.stacking import LAMBDAS, Scored, fit_convex
from .._training.loader import SPLITS, DatedSource, Loader
from .._year_classes import YearClasses
from .results import Comparison, SplitFacts
from .settings import ComparisonSettings

_SCORED_AT_ONCE = 1024


class _ModelResult(NamedTuple):
    """One trained model's probabilities, and what is worth recording of its training."""

    valid: np.ndarray
    test: np.ndarray
    details: Any


@standard_settings()
def compare_daters(
    train: DatedSource,
    valid: DatedSource | None = None,
    test: DatedSource | None = None,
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
            are split by `metadata["split"]` if each has one, or else 8:1:1 with stories kept whole.
        valid: DatedSource for early stopping, lambda and the baselines' settings.
        test: DatedSource for the scores.
        settings: The models and how to train them; by default, all of them as in the paper.
        annotator: Fills the layers that documents lack, or loads one to; the shipped by default.
        device: Where the networks train.
        cuda_graphs: On a GPU, whether to pad batches and replay captured steps.
        checkpoints: A folder from which an interrupted call goes on.
        progress: Whether to report on standard error.
    """
    settings = settings or ComparisonSettings()
    if (valid is None) != (test is None):
        raise InputError("give both validation and test documents, or neither")
    load = (lambda: annotator) if isinstance(annotator, Annotator) else annotator
    loader = Loader(
        cache(load or Annotator.from_pretrained), settings.mask_datelines, checkpoints, progress
    )
    parts = loader.split(train, [valid, test], settings.split_seed)
    documents, splits = {}, {}
    notes: dict[str, Any] = {"masked": 0, "too_long": 0}
    for name, part in zip(SPLITS, parts, strict=True):
        if not len(part):
            raise InputError(f"the {name} split has no documents")
        dated = loader.prepare(name, part)
        documents[name], splits[name] = _within_limit(dated, settings.max_tokens, name)
        notes["masked"] += loader.record[name]["datelines_masked"]
        notes["too_long"] += len(dated) - len(documents[name])
        notes.update(annotator=dated.annotator, parser=dated.parser)

    bin_years = settings.bin_width if settings.bin_years is None else settings.bin_years
    classes = YearClasses.from_years(splits["train"].years, bin_years)
    data = TrainingData(
        documents["train"],
        classes.index(splits["train"].years),
        documents["valid"],
        classes.index(splits["valid"].years),
        classes.middles,
    )
    loop = {"device": device, "cuda_graphs": cuda_graphs, "progress": progress}
    trainer = _Trainer(classes, data, documents["test"], settings, checkpoints, loop)
    outcomes = {name: trainer.runs(name) for name in settings.models if name != "ad3"}
    sweeps = None
    if "ad3" in settings.models:
        pairs = zip(*(outcomes[name] for name in PAPER_MEMBERS), strict=True)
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


def _within_limit(
    documents: Sequence[Document], max_tokens: int | None, name: str
) -> tuple[Sequence[Document], SplitFacts]:
    rows = []
    for index, document in enumerate(documents):
        tokens = len(document.spans or ())
        mentions = len(document.events or ()) + len(document.times or ())
        if max_tokens is None or tokens <= max_tokens:
            rows.append((index, document.id or f"{name}:{index}", document.year, tokens, mentions))
    if not rows:
        raise InputError(f"the {name} split has no document of at most {max_tokens} tokens")
    indices, ids, *columns = zip(*rows, strict=True)
    return View(documents, indices), SplitFacts(list(ids), *map(np.array, columns))


def _mixed(
    context: _ModelResult, events: _ModelResult, labels: np.ndarray, classes: YearClasses
) -> tuple[_ModelResult, np.ndarray]:
    """AD3, with the lambda that training would choose, and each lambda's validation accuracy."""
    scores = np.log(np.stack([context.valid, events.valid], axis=2) + 1e-30)
    scored = Scored(scores, np.zeros((len(labels), 0)), labels, np.ones(len(labels)))
    best = fit_convex(scored, (0, 1), classes).weight

    def mix(weight: float, split: str) -> np.ndarray:
        return weight * getattr(context, split) + (1 - weight) * getattr(events, split)

    sweep = [metrics.accuracy(labels, mix(w, "valid").argmax(axis=1)) for w in LAMBDAS.tolist()]
    return _ModelResult(mix(best, "valid"), mix(best, "test"), {"lambda": best}), np.array(sweep)


class _Trainer:
    """Trains one model at a time, and keeps each outcome so that a resumed run skips it."""

    def __init__(
        self,
        classes: YearClasses,
        data: TrainingData,
        test: Sequence[Document],
        settings: ComparisonSettings,
        checkpoints: str | os.PathLike[str] | None,
        loop: dict[str, Any],
    ) -> None:
        self.data, self.test, self.settings, self.loop = data, test, settings, loop
        self.classes, self.checkpoints = classes, checkpoints
        test_key = data.lexicon.encode(test).digest()
        self.documents = {"training data": data.key, "test data": test_key}

    def runs(self, name: str) -> list[_ModelResult]:
        """One outcome for each seed."""
        seeds = self.settings.seeds
        if not MEMBERS[name].random:
            return [self._outcome(name, seeds[0])] * len(seeds)
        return [self._outcome(name, seed) for seed in seeds]

    def _outcome(self, name: str, seed: int) -> _ModelResult:
        folder = Path(self.checkpoints, f"seed-{seed}") if self.checkpoints else None
        if folder is None:
            return self._train(name, seed, None)
        path, identity = folder / f"{name}-outcome.safetensors", dict(self.documents)
        if MEMBERS[name].random:
            identity |= dataclasses.asdict(self.settings.network)
            identity |= {key: getattr(self.settings, key) for key in ("epochs", "patience")}
        if from_main_process(path.exists()):
            saved = load_checkpoint(path, identity)
            return _ModelResult(saved["valid"].numpy(), saved["test"].numpy(), saved["details"])
        folder.mkdir(parents=True, exist_ok=True)
        outcome = self._train(name, seed, folder)
        if is_main_process():
            valid, test = torch.from_numpy(outcome.valid), torch.from_numpy(outcome.test)
            save_checkpoint(
                path, identity, {"valid": valid, "test": test, "details": outcome.details}
            )
        return outcome

    def _train(self, name: str, seed: int, folder: Path | None) -> _ModelResult:
        data, settings = self.data, self.settings
        if self.loop["progress"] and is_main_process():
            report(f"training {TITLES[name]}, seed {seed}")

        def loop(config: NetworkConfig) -> TrainingOptions:
            return config.training_options(
                epochs=settings.epochs,
                patience=settings.patience,
                seed=seed,
                checkpoints=folder,
                resume=True,
                **self.loop,
            )

        texts = HashedTexts(data.train)
        task = MemberTask(
            self.classes, texts, data.train_labels, data, seed, settings.network, loop
        )
        member = MEMBERS[name].kind.train(name, task)
        valid, test = (_probabilities(member, part) for part in (data.valid, self.test))
        return _ModelResult(valid, test, member.details)


def _probabilities(member: Member, documents: Sequence[Document]) -> np.ndarray:
    """`[documents, classes]`, of a member whose one channel holds log probabilities."""
    with torch.no_grad():
        batches = batched(documents, lambda _: 1, _SCORED_AT_ONCE)
        logs = torch.cat([member.scores(MemberInput.of(batch)) for batch in batches])
    return logs[..., 0].exp().numpy()
