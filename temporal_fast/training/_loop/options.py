"""The settings of a training run."""

import math
import os
import sys
from dataclasses import dataclass
from typing import Literal

import torch

from ..._errors import InputError
from ..._io.processes import processes_here
from ..._io.workers import usable_cores

_MOST_AUTOMATIC_WORKERS = 4
_CAN_FORK = sys.platform != "win32"
SCHEDULES = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1.0 - done,
    "cosine": lambda done: 0.5 * (1.0 + math.cos(math.pi * done)),
}


@dataclass(frozen=True)
class TrainingOptions:
    """How `fit` trains.

    Attributes:
        epochs: The most passes over the data.
        learning_rate: Adam's step size, before the schedule.
        weight_decay: The L2 penalty, or AdamW's decay with `decoupled_decay`.
        decoupled_decay: Whether to use AdamW.
        patience: Stop after this many epochs in a row without a better score; `None` never does.
        clip_norm: The greatest norm of a step's gradient.
        average_decay: If given, a moving average of the weights is what is validated and kept.
        schedule: How the learning rate falls over `epochs`: "constant", "linear" or "cosine".
        warmup: The share of the run over which the learning rate rises from zero.
        seed: Fixes the order of batches and all dropout.
        device: As for `choose_device`.
        mixed_precision: On a GPU, whether to compute in bfloat16 (float16 on older cards).
        cuda_graphs: On a GPU, whether to capture a graph for each batch shape that recurs.
        progress: Whether to show a bar and a line an epoch on standard error.
        checkpoints: A folder for checkpoints, written after each epoch.
        checkpoint_seconds: How often a checkpoint is also written within an epoch.
        resume: Whether to go on from the checkpoint, if there is one.
        workers: How many processes build batches ahead of the step; 0 builds each in its turn.
            "auto" is up to 4 beside a GPU on Linux, and 0 on a CPU, whose cores the step needs.
    """

    epochs: int = 6
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    decoupled_decay: bool = False
    patience: int | None = 3
    clip_norm: float | None = None
    average_decay: float | None = None
    schedule: str = "constant"
    warmup: float = 0.0
    seed: int = 0
    device: str | torch.device | None = None
    mixed_precision: bool = True
    cuda_graphs: bool = False
    progress: bool = True
    checkpoints: str | os.PathLike[str] | None = None
    checkpoint_seconds: float = 600.0
    resume: bool = False
    workers: int | Literal["auto"] = 0

    def __post_init__(self) -> None:
        is_count = isinstance(self.workers, int) and self.workers >= 0
        rules = {
            "epochs": (self.epochs >= 1, "at least 1"),
            "learning_rate": (0 < self.learning_rate < math.inf, "above 0"),
            "weight_decay": (self.weight_decay >= 0, "at least 0"),
            "patience": (self.patience is None or self.patience >= 1, "at least 1"),
            "clip_norm": (self.clip_norm is None or self.clip_norm > 0, "above 0"),
            "average_decay": (0 <= (self.average_decay or 0) < 1, "from 0 to below 1"),
            "schedule": (self.schedule in SCHEDULES, "one of " + ", ".join(SCHEDULES)),
            "warmup": (0 <= self.warmup < 1, "from 0 to below 1"),
            "seed": (self.seed >= 0, "at least 0"),
            "workers": (is_count or self.workers == "auto", 'at least 0, or "auto"'),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)!r}")
        if is_count and self.workers and not _CAN_FORK:
            raise InputError("workers must be 0 on Windows, which cannot fork")

    def worker_count(self, device: torch.device) -> int:
        """How many processes build the batches of a run on `device`."""
        if self.workers != "auto":
            return self.workers
        if device.type == "cpu" or sys.platform != "linux":
            return 0
        cores = usable_cores() // processes_here()
        return max(min(cores - 1, _MOST_AUTOMATIC_WORKERS), 0)

    def learning_rate_factor(self, done: float) -> float:
        """What the learning rate is multiplied by when the share `done` of the run is over."""
        if done < self.warmup:
            return done / self.warmup
        return SCHEDULES[self.schedule]((done - self.warmup) / (1 - self.warmup))
