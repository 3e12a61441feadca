"""Saved models: a folder of JSON and safetensors. Loading one never runs code."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from .._errors import InputError
from .._io.atomic import atomic_folder
from .._io.json import dumps, plain
from .._io.processes import is_launched_worker
from .._io.record import RecordFormat
from .folder import FORMAT, WEIGHTS, check_model_destination, read_manifest, reporting_damage
from .location import MANIFEST, SHIPPED, resolve_model
from .tensors import detached, digest

_EXTRA_NAME = re.compile(r"(?!config$)\w[\w.-]*")


@dataclass
class SavedModel:
    """The contents of a model folder.

    By name, `extras` holds the further JSON files, and `parts` the folders of the models inside.
    `lowered_on` names the kinds of device on which the precision "auto" leaves float32.
    """

    folder: Path
    config: dict[str, Any]
    tensors: dict[str, Tensor]
    extras: dict[str, Any]
    fingerprint: str
    parts: dict[str, Path] = field(default_factory=dict)
    lowered_on: tuple[str, ...] = ()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Reports a failure to build a model from these contents as damage to the folder."""
        with reporting_damage(self.folder):
            yield


@dataclass(frozen=True)
class ModelFormat:
    """Saves and loads one kind of model.

    Attributes:
        kind: Written to the folder; loading refuses any other.
        version: The format version that is written.
        migrations: For each older version, a function that brings its contents to the next.
    """

    kind: str
    version: int = 1
    migrations: Mapping[int, Callable[[SavedModel], SavedModel]] = field(default_factory=dict)

    @property
    def _record(self) -> RecordFormat[SavedModel]:
        return RecordFormat(FORMAT, self.version, self.migrations)

    def fingerprint(
        self,
        config: Mapping[str, Any],
        tensors: Mapping[str, Any],
        extras: Mapping[str, Any] | None = None,
    ) -> str:
        """A short name for these contents, which storing them in float16 does not change."""
        text = _canonical([self.kind, config, extras or {}])
        return digest(text, {name: _halved(t) for name, t in detached(tensors).items()})[:16]

    def save(
        self,
        folder: str | os.PathLike[str],
        config: Mapping[str, Any],
        tensors: Mapping[str, Any],
        extras: Mapping[str, Any] | None = None,
        *,
        parts: Mapping[str, Callable[[Path], object]] | None = None,
        half: bool = False,
        overwrite: bool = False,
        lowered_on: Sequence[str] = (),
        fingerprint: str | None = None,
    ) -> str:
        """Writes the folder whole or not at all, and returns the model's fingerprint.

        Args:
            folder: A new or empty folder, or one that holds only a model card.
            config: Plain JSON settings.
            tensors: Tensors or arrays by name.
            extras: Larger JSON values, each saved as `NAME.json`.
            parts: Models that this one needs, each as a function that saves it to `folder/NAME`.
            half: Whether to store float32 tensors in float16. They load as float32.
            overwrite: Whether to replace a saved model. Other files in its folder are kept.
            lowered_on: As in `SavedModel`. It is no part of the fingerprint.
            fingerprint: The one that these contents were loaded under, which a migration keeps.
        """
        folder, extras, parts = Path(folder), extras or {}, parts or {}
        fingerprint = fingerprint or self.fingerprint(config, tensors, extras)
        if is_launched_worker():
            return fingerprint
        names = [*extras, *parts]
        if not all(map(_EXTRA_NAME.fullmatch, names)):
            raise ValueError(f"extras and parts need plain file names other than config: {names}")
        kept = check_model_destination(folder, overwrite)
        full = detached(tensors)
        stored = {name: _halved(tensor) for name, tensor in full.items()} if half else full
        files = {f"{name}.json": dumps(value).encode() for name, value in extras.items()}
        files[WEIGHTS] = safetensors.torch.save(stored)
        manifest = {
            **self._record.header(),
            "kind": self.kind,
            "fingerprint": fingerprint,
            "config": config,
            "halved": [name for name in full if stored[name].dtype != full[name].dtype],
            "files": {
                name: {"bytes": len(data), "sha256": _sha256(data)} for name, data in files.items()
            },
        }
        if parts:
            manifest["parts"] = list(parts)
        if lowered_on:
            manifest["lowered_on"] = list(lowered_on)
        manifest["sha256"] = _sha256(_canonical(manifest).encode())
        files[MANIFEST] = (dumps(manifest, indent=2) + "\n").encode()
        with atomic_folder(folder, overwrite=True) as staging:
            for name, data in files.items():
                (staging / name).write_bytes(data)
            for name, save_part in parts.items():
                save_part(staging / name)
            for path in kept:
                if path.name in files or path.name in parts:
                    raise InputError(f"{path}: in the way, and not part of the saved model")
                if path.is_dir() and not path.is_symlink():
                    shutil.copytree(path, staging / path.name, symlinks=True)
                else:
                    shutil.copy2(path, staging / path.name, follow_symlinks=False)
        return fingerprint

    def load(self, source: str | os.PathLike[str]) -> SavedModel:
        """Reads a shipped model by name, a folder, or a Hugging Face id, and checks every file."""
        folder = resolve_model(source)
        manifest = read_manifest(folder)
        kind = manifest["kind"]
        if kind != self.kind:
            raise InputError(f"{source}: a model of kind {kind!r}, where {self.kind!r} is needed")
        version = self._record.version_of(manifest, source)
        with reporting_damage(folder):
            saved = self._record.migrate(_read_contents(folder, manifest), version)
        if folder.parent == SHIPPED:
            saved.lowered_on = ("cpu", "cuda")  # Their scores have been measured in int8.
        return saved


def _read_contents(folder: Path, manifest: dict[str, Any]) -> SavedModel:
    if manifest.pop("sha256") != _sha256(_canonical(manifest).encode()):
        raise ValueError(f"{MANIFEST} has changed since it was saved")
    files = {}
    for name, expected in manifest["files"].items():
        if Path(name).name != name or not (folder / name).is_file():
            raise ValueError(f"{name} is missing")
        data = files[name] = (folder / name).read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(f"{name} is a Git LFS pointer; run git lfs pull")
        if len(data) < expected["bytes"]:
            raise ValueError(f"{name} is truncated: {len(data)} of {expected['bytes']} bytes")
        if _sha256(data) != expected["sha256"]:
            raise ValueError(f"{name} does not match its checksum")
    tensors = safetensors.torch.load(files.pop(WEIGHTS))
    tensors.update({name: tensors[name].float() for name in manifest["halved"]})
    extras = {name.removesuffix(".json"): json.loads(data) for name, data in files.items()}
    parts = {name: folder / name for name in manifest.get("parts", ())}
    for name, part in parts.items():
        if not _EXTRA_NAME.fullmatch(name) or not part.is_dir():
            raise ValueError(f"{name} is missing")
    lowered_on = manifest.get("lowered_on", ())
    config, fingerprint = manifest["config"], manifest["fingerprint"]
    return SavedModel(folder, config, tensors, extras, fingerprint, parts, tuple(lowered_on))


def _halved(tensor: Tensor) -> Tensor:
    """A float32 tensor in float16, unless that would overflow."""
    if tensor.dtype != torch.float32:
        return tensor
    half = tensor.half()
    return half if torch.equal(half.isinf(), tensor.isinf()) else tensor


def _canonical(value: Any) -> str:
    return json.dumps(plain(value), sort_keys=True)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
