"""The state of a training run, and the hooks through which a caller steers it."""

from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass
class History:
    """What `fit` returns.

    Attributes:
        epochs: For each epoch, its number from 1, its mean training loss, its `score`, and any
            other figures that validation returned.
        best_epoch: The number of the epoch whose weights were kept.
        best_score: Its score; `None` without validation.
    """

    epochs: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_score: float | None = None


@dataclass
class TrainingState:
    """What hooks see. Checkpoints keep all of it, so a hook keeps its own counters in `notes`.

    Attributes:
        epoch: The current epoch, from 0.
        batch: How many of this epoch's batches are done.
        step: How many optimiser steps are done.
        batch_scale: How many consecutive batches are merged into one, from the next epoch on.
        stop: Set it to end training after this epoch.
        notes: Plain JSON values.
    """

    model: torch.nn.Module
    optimizer: torch.optim.Optimizer
    history: History = field(default_factory=History)
    epoch: int = 0
    batch: int = 0
    step: int = 0
    batch_scale: int = 1
    stop: bool = False
    notes: dict[str, Any] = field(default_factory=dict)


class Hook:
    """Override any of these methods and pass an instance to `fit`."""

    def before_step(self, state: TrainingState) -> None:
        """Runs once the step's learning rate is set, which it may change."""

    def after_backward(self, state: TrainingState) -> None:
        """Runs when the gradients are final, before clipping and the optimiser."""

    def after_epoch(self, state: TrainingState) -> None:
        """Runs after validation, whose result is `state.history.epochs[-1]`."""


@dataclass
class DoubleBatch(Hook):
    """Hill's schedule: each fall below the best score doubles the batch; the `limit`th stops."""

    limit: int = 4

    def after_epoch(self, state: TrainingState) -> None:
        best = state.history.best_score
        if best is None or state.history.epochs[-1]["score"] >= best:
            return
        state.notes["falls"] = state.notes.get("falls", 0) + 1
        if state.notes["falls"] >= self.limit:
            state.stop = True
        else:
            state.batch_scale *= 2
