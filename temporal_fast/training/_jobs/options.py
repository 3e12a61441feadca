"""The settings that every kind of job shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..._errors import InputError

WorkerCount = int | Literal["auto"]


@dataclass(frozen=True)
class JobOptions:
    """`run_job` describes each."""

    identity: Mapping[str, Any]
    on_error: str
    resume: bool
    overwrite: bool
    progress: bool
    workers: WorkerCount

    def __post_init__(self) -> None:
        if self.on_error not in ("stop", "skip"):
            raise InputError(f"on_error must be stop or skip, not {self.on_error!r}")
        if self.workers != "auto" and not (isinstance(self.workers, int) and self.workers >= 1):
            raise InputError(f"workers must be auto or a whole number from 1, not {self.workers!r}")

    @property
    def skips(self) -> bool:
        return self.on_error == "skip"
