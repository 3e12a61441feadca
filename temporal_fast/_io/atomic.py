"""Writes that leave either the old content or the new, whatever stops them."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .._errors import InputError

PathLike = str | os.PathLike[str]


def refuse_overwrite(path: PathLike, overwrite: bool = False) -> None:
    """Raises if writing to `path` would destroy something. An empty folder holds nothing."""
    target = Path(path)
    if not overwrite and target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{path}: already exists; choose another name or pass `overwrite=True`")


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Reports a failure of the system, such as a full disk, as one line about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


def copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the mode of `old`, if that exists, and its group and owner where allowed."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copymode(old, new)


@contextmanager
def atomic_file(path: PathLike, mode: str = "w", *, overwrite: bool = False) -> Iterator[IO[Any]]:
    """Opens a file that takes the name `path` only if the block ends well. Text is UTF-8."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is a folder or a device, not a file")
    refuse_overwrite(path, overwrite)
    draft = _draft_name(target)
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, mode, **text) as file:
                copy_permissions(target, draft)
                yield file
            _sync(draft)
            refuse_overwrite(path, overwrite)
            os.replace(draft, target)
            _sync(target.parent)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Gives an empty folder that replaces all of `path` only if the block ends well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path}: is a file, not a folder")
    if Path.cwd().is_relative_to(target):
        raise InputError(f"{path}: holds the working folder, so it cannot be replaced")
    refuse_overwrite(path, overwrite)
    draft = _draft_name(target)
    with writing(path):
        draft.mkdir(parents=True)
        try:
            copy_permissions(target, draft)
            yield draft
            for entry in [*draft.rglob("*"), draft]:
                _sync(entry)
                if not entry.is_symlink():
                    copy_permissions(target / entry.relative_to(draft), entry)
            refuse_overwrite(path, overwrite)
            if target.exists():
                _exchange(draft, target)
            else:
                os.rename(draft, target)
            _sync(target.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _draft_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:64]}.{uuid.uuid4().hex[:8]}.tmp")


def _sync(path: Path) -> None:
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange(draft: Path, target: Path) -> None:
    """Swaps two folders."""
    # A kill between the next two renames leaves the old folder whole, under this visible name.
    previous = target.with_name(f"{target.name}.previous-{uuid.uuid4().hex[:8]}")
    os.rename(target, previous)
    try:
        os.rename(draft, target)
    except BaseException:
        os.rename(previous, target)
        raise
    os.rename(previous, draft)
