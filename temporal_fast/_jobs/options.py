"""The settings that every kind of job shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .._io.workers import WorkerCount, check_worker_count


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
        check_worker_count(self.workers)

    @property
    def skips(self) -> bool:
        return self.on_error == "skip"
