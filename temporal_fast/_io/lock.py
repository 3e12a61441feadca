"""One writer at a time for an output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from .._errors import InputError
from .atomic import PathLike, writing

# Leaves room for the dot and the suffix within the 255 bytes of a file name.
_NAME_BYTES = 240


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Refuses `path` if another job holds it. The system frees the lock of a job that is killed."""
    target = Path(os.path.realpath(path))
    lock_file = target.with_name(f".{os.fsdecode(os.fsencode(target.name)[:_NAME_BYTES])}.lock")
    lock = filelock.FileLock(lock_file)
    with writing(path):
        if lock_file.is_file() and lock_file.stat().st_size:
            raise InputError(f"{lock_file}: the job needs this name for its lock; move the file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{path}: another job is writing this output") from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
