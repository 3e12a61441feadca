"""The record of an experiment: its configuration, splits, predictions and results."""

import json
import os
from pathlib import Path
from typing import Any

import torch

from .. import __version__
from .._errors import InputError
from .._io.atomic import atomic_file
from .._io.json import dumps
from .._io.processes import is_launched_worker
from .._io.record import RecordFormat

_FORMAT: RecordFormat[dict[str, Any]] = RecordFormat("temporal_fast.experiment")


def save_experiment(
    path: str | os.PathLike[str],
    name: str,
    *,
    config: object,
    splits: object,
    predictions: object,
    results: object = None,
    overwrite: bool = False,
) -> None:
    """Writes one JSON file atomically. Arrays, tensors, dataclasses and paths are converted."""
    if is_launched_worker():
        return
    record = {
        **_FORMAT.header(),
        "name": name,
        "versions": {"temporal_fast": __version__, "torch": str(torch.__version__)},
        "config": config,
        "results": results,
        "splits": splits,
        "predictions": predictions,
    }
    with atomic_file(path, "wb", overwrite=overwrite) as file:
        file.write(dumps(record).encode() + b"\n")


def load_experiment(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `save_experiment` wrote, under the names of its arguments."""
    try:
        record = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: truncated or not JSON") from error
    return _FORMAT.read(record, path)
