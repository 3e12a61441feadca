"""Checkpoints: one safetensors file, with everything but the tensors as JSON in its header."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from .._errors import AlreadyTrained, InputError
from .._io.atomic import atomic_file
from .._io.json import dumps, plain
from .._io.lock import sole_writer
from .._io.processes import is_main_process, wait_for_processes
from .._io.record import RecordFormat
from .folder import check_model_destination, read_manifest
from .location import MANIFEST
from .tensors import detached, digest

Checkpoint = dict[str, Any]
_FORMAT: RecordFormat[dict[str, Any]] = RecordFormat("temporal_fast.checkpoint")
# What a run keeps beside its checkpoints: annotated text, and the drafts of atomic writes.
_WORKING_FILE = re.compile(
    r"[0-9a-f]{8,}-[^/]+\.tfc(\.partial/records(\.progress)?)?|(.*/)?\..+\.[0-9a-f]{8}\.tmp"
)


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """`value` as JSON that keeps tuples and integer keys; its tensors go to `tensors`."""
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, Mapping):
        return {"dict": [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_pack(item, tensors) for item in value]}
    return [_pack(item, tensors) for item in value] if isinstance(value, list) else value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": name}:
            return tensors[name]
        case {"dict": items}:
            return {key: _unpack(item, tensors) for key, item in items}
        case {"tuple": items}:
            return tuple(_unpack(item, tensors) for item in items)
        case list():
            return [_unpack(item, tensors) for item in value]
    return value


def save_checkpoint(path: Path, identity: dict[str, Any], state: Checkpoint) -> None:
    """Replaces the checkpoint at `path`. `identity` holds what a resumed run must share."""
    tensors: dict[str, Tensor] = {}
    contents = dumps({"identity": identity, "state": _pack(state, tensors)})
    tensors = detached(tensors)
    header = {
        **{key: str(value) for key, value in _FORMAT.header().items()},
        "contents": contents,
        "sha256": digest(contents, tensors),
    }
    with atomic_file(path, "wb", overwrite=True) as file:
        file.write(safetensors.torch.save(tensors, header))


def load_checkpoint(path: Path, identity: dict[str, Any]) -> Checkpoint:
    """The state saved at `path`, if it is whole and was saved with this `identity`."""
    damaged = InputError(f"{path}: truncated or damaged checkpoint; delete it to start afresh")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = detached({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise damaged from error
    version = _FORMAT.version_of(header, path)
    if header.get("sha256") != digest(header.get("contents", ""), tensors):
        raise damaged
    contents = json.loads(header["contents"])
    contents["state"] = _unpack(contents["state"], tensors)
    contents = _FORMAT.migrate(contents, version)
    # Only the saved keys count, so that adding an option leaves old checkpoints usable.
    current = plain(identity)
    for key, saved in contents["identity"].items():
        if current.get(key) != saved:
            raise InputError(
                f"{path}: cannot resume, because of a change in {key} "
                f"({saved} then, {current.get(key)} now)"
            )
    return contents["state"]


def _is_checkpoint(path: Path) -> bool:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return _FORMAT.matches(file.metadata())
    except (safetensors.SafetensorError, OSError):
        return False


def _remove_own_files(folder: Path) -> None:
    """Anything else in the folder is the user's, and stays."""
    for path in sorted(folder.rglob("*"), reverse=True):
        name = path.relative_to(folder).as_posix()
        if path.is_dir():
            if re.fullmatch(r"seed-\d+|.*\.tfc\.partial", name) and not any(path.iterdir()):
                path.rmdir()
        elif _WORKING_FILE.fullmatch(name) or _is_checkpoint(path):
            path.unlink()
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def checkpoint_folder(
    output: str | os.PathLike[str], *, resume: bool = False, overwrite: bool = False
) -> Iterator[Path]:
    """The folder `OUTPUT.checkpoints`, for a run that ends by saving a model at `output`.

    It refuses an output, or an unfinished or running job, that is in the way before any time is
    spent, and what the run put there is removed if the block ends without an error.
    """
    with sole_writer(output) if is_main_process() else nullcontext():
        yield from _checkpoint_folder(output, resume, overwrite)


def _checkpoint_folder(
    output: str | os.PathLike[str], resume: bool, overwrite: bool
) -> Iterator[Path]:
    folder = Path(f"{os.path.abspath(output)}.checkpoints")
    unfinished = any(map(_is_checkpoint, folder.glob("**/*.safetensors")))
    if resume and not overwrite and Path(output, MANIFEST).is_file():
        read_manifest(Path(output))
        raise AlreadyTrained(f"{output}: is trained already; `overwrite=True` trains it again")
    check_model_destination(Path(output), overwrite)
    if unfinished and not resume and not overwrite:
        raise InputError(
            f"{folder}: holds an unfinished run; pass `resume=True` to go on or `overwrite=True` "
            "to restart"
        )
    wait_for_processes()
    if is_main_process():
        if unfinished and not resume:
            _remove_own_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
    wait_for_processes()
    try:
        yield folder
    except BaseException:
        with suppress(OSError):
            folder.rmdir()  # Succeeds only if nothing was saved.
        raise
    wait_for_processes()
    if is_main_process():
        _remove_own_files(folder)
