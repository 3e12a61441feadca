"""A saved model's folder: its manifest, and where one may be written."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors

from .._errors import InputError
from .location import MANIFEST, resolve_model

FORMAT = "temporal_fast.model"

WEIGHTS = "model.safetensors"


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's `config.json`, known to be ours and to hold a kind and a format version."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: not a temporal_fast model ({MANIFEST} is missing)")
    with reporting_damage(folder):
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except (ValueError, RecursionError):
            raise ValueError(f"{MANIFEST} is truncated or not JSON") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise InputError(f"{folder}: not a temporal_fast model (another program's {MANIFEST})")
        version = manifest["format_version"]
        if not isinstance(manifest["kind"], str) or not isinstance(version, int):
            raise ValueError(f"{MANIFEST} has no valid kind and format_version")
    return manifest


def model_kind(source: str | os.PathLike[str]) -> str:
    """The kind of a saved model."""
    return read_manifest(resolve_model(source))["kind"]


def check_model_destination(folder: Path, overwrite: bool) -> list[Path]:
    """Refuses a place where a model may not be saved. Returns the user's own files there."""
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"{folder}: a model is saved as a folder, and this is a file")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder}: a model needs its own folder, apart from the current one")
    names = set(os.listdir(folder))
    if names - {"README.md"} and not overwrite:
        raise InputError(f"{folder}: already exists; choose another name or pass `overwrite=True`")
    model_files = {MANIFEST, WEIGHTS}
    try:
        manifest = read_manifest(folder)
        model_files.update(manifest.get("files", ()), manifest.get("parts", ()))
    except InputError:
        # Without a readable manifest, only a damaged model of ours is taken to be replaceable.
        start = (folder / MANIFEST).read_bytes()[:100] if MANIFEST in names else b""
        if names - {"README.md"} and FORMAT.encode() not in start:
            raise InputError(f"{folder}: holds files that are not a saved model") from None
        model_files.update(name for name in names if name.endswith(".json"))
    return [folder / name for name in sorted(names - model_files)]


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
    except (
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        safetensors.SafetensorError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{folder}: damaged model ({' '.join(cause.split())[:300]})") from error
