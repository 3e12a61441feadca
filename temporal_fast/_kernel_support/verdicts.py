"""What has been found out about the kernels on a device, kept on disk between processes."""

import contextlib
import functools
import hashlib
import importlib
import json
import os
from pathlib import Path
from typing import Any

import torch

from .._errors import InputError
from .._io.atomic import atomic_file

CACHE_VARIABLE = "TEMPORAL_FAST_CACHE"


def folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "temporal_fast")


def recall(device: torch.device, question: str) -> Any:
    """What `remember` kept for this hardware and software, or `None`."""
    try:
        return json.loads(_path(device, question).read_text("utf-8"))["answer"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def remember(device: torch.device, question: str, answer: Any) -> None:
    """Keeps plain JSON. Where the folder cannot be written, the next process finds out again."""
    record = {"setup": _setup(device), "question": question, "answer": answer}
    with (
        contextlib.suppress(InputError),
        atomic_file(_path(device, question), overwrite=True) as file,
    ):
        json.dump(record, file)


def _path(device: torch.device, question: str) -> Path:
    # A file for each question, so that processes which share the folder need no lock.
    name = hashlib.sha256(f"{_setup(device)}\n{question}".encode()).hexdigest()[:32]
    return folder() / f"{name}.json"


@functools.cache
def _setup(device: torch.device) -> str:
    """Everything whose change could change an answer."""
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    triton = importlib.import_module("triton")
    return f"{hardware}, torch {torch.__version__}, triton {triton.__version__}, {_sources()}"


def _sources() -> str:
    package = Path(__file__).resolve().parents[1]
    # A checkout keeps the kernels beside the package, and an install inside it.
    checkout = package.parent / "kernels"
    kernels = checkout if (checkout / "_launch.py").is_file() else package / "kernels"
    digest = hashlib.sha256()
    for path in sorted(kernels.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"kernels {digest.hexdigest()[:12]}"
