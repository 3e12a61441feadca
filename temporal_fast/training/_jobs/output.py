"""Where a job's results go: a stream, or a file that can be resumed."""

import bz2
import gzip
import json
import lzma
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ..._errors import InputError, TemporalFastWarning
from ..._io.atomic import atomic_file
from ..._io.json import plain
from ..._io.record import RecordFormat

# Each of these formats reads concatenated members as one stream, so chunks are packed one by one.
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": lambda data: gzip.compress(data, 3, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=1),
}
_FORMAT: RecordFormat[dict[str, Any]] = RecordFormat("temporal_fast.progress")
_SECONDS_PER_RECORD = 1.0


@dataclass(frozen=True)
class Position:
    """How many documents a job has read and skipped, and a digest of those read."""

    read: int = 0
    skipped: int = 0
    digest: str = ""


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class StreamOutput:
    """Standard output, or a pipe or device at `path`."""

    def __init__(self, path: Path | None = None) -> None:
        self.position = Position()
        self.device = open(path, "wb") if path else None  # noqa: SIM115

    def write(self, text: str) -> None:
        sys.stdout.flush()
        stream = self.device or getattr(sys.stdout, "buffer", None)
        if stream is None or stream.isatty():
            print(text, end="", flush=True)
        else:
            stream.write(_encoded(text))
            stream.flush()

    def reach(self, position: Position) -> None:
        """Notes that everything up to `position` has been written."""
        self.position = position

    def finish(self, then: Callable[[], None] | None) -> None:
        """Ends a job that has run to its end."""
        if then:
            then()

    def close(self) -> None:
        if self.device:
            self.device.close()


class FileOutput(StreamOutput):
    """A file that grows, beside a record `NAME.progress` of how much of it is safely on disk.

    Resuming cuts the file back to the recorded size. Without a usable record, the job starts
    again, and what it produces is compared with the file until the file runs out.
    """

    def __init__(self, path: Path, identity: Any, resume: bool, overwrite: bool) -> None:
        super().__init__()
        self.path, self.identity = path, plain(identity)
        self.record = path.with_name(f"{path.name}.progress")
        self.compress = COMPRESSORS.get(path.suffix.lower(), bytes)
        self.file: BinaryIO | None = None
        self.size = self.size_at_position = self.unchecked = 0
        self.recorded_at = -_SECONDS_PER_RECORD
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file for the results")
        if path.exists() and resume:
            self._resume()
        elif path.exists() and not overwrite:
            advice = "`resume=True` to go on" if self.record.exists() else "another name"
            raise InputError(f"{path}: already exists; pass {advice}, or `overwrite=True`")

    def _resume(self) -> None:
        record = self._read_record()
        found = self.path.stat().st_size
        if record and record["bytes"] <= found:
            self.position = Position(**record["position"])
            self.size = self.size_at_position = record["bytes"]
        elif found:
            self.unchecked = found
            message = f"{self.path}: no usable record of progress, so its rows are checked again"
            warnings.warn(message, TemporalFastWarning, stacklevel=2)

    def _read_record(self) -> dict[str, Any] | None:
        try:
            record = json.loads(self.record.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if not _FORMAT.matches(record):
            return None
        record = _FORMAT.read(record, self.record)
        for key, then in record["identity"].items():
            if (now := self.identity.get(key)) != then:
                raise InputError(
                    f"{self.path}: cannot resume, because of a change in {key} "
                    f"({then} then, {now} now)"
                )
        return record

    def _open(self) -> BinaryIO:
        """Opened at the first result, so that a job that fails at once changes nothing."""
        if self.file is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            file = open(self.path, "a+b", buffering=0)  # noqa: SIM115
            if not _lock(file):
                file.close()
                raise InputError(f"{self.path}: another job is writing this file")
            self.file = file
            if not self.size:
                self.record.unlink(missing_ok=True)
            if not self.unchecked:
                file.truncate(self.size)
        return self.file

    @contextmanager
    def _naming_path(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def write(self, text: str) -> None:
        data = self.compress(_encoded(text))
        with self._naming_path():
            file = self._open()
            file.seek(self.size)
            found = file.read(min(self.unchecked, len(data)))
            if not data.startswith(found):
                raise self._foreign()
            rest = memoryview(data)[len(found) :]
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except BaseException:
                with suppress(OSError):
                    file.truncate(self.size + len(found))
                raise
        self.unchecked -= len(found)
        self.size += len(data)

    def _foreign(self) -> InputError:
        return InputError(f"{self.path}: cannot resume, because it holds another job's results")

    def reach(self, position: Position) -> None:
        self.position, self.size_at_position = position, self.size
        if time.monotonic() - self.recorded_at >= _SECONDS_PER_RECORD:
            self._write_record()

    def _write_record(self) -> None:
        # A record would let the next resume cut off rows that may be someone else's.
        if self.file is None or self.unchecked:
            return
        record = {
            **_FORMAT.header(),
            "identity": self.identity,
            "position": asdict(self.position),
            "bytes": self.size_at_position,
        }
        with self._naming_path():
            os.fsync(self.file.fileno())
            with atomic_file(self.record, "wb", overwrite=True) as file:
                file.write(json.dumps(record).encode())
        self.recorded_at = time.monotonic()

    def finish(self, then: Callable[[], None] | None) -> None:
        if self.unchecked:
            raise self._foreign()
        self._open()
        self._write_record()
        self._release()
        super().finish(then)
        self.record.unlink()

    def _release(self) -> None:
        if self.file:
            self.file.close()
        self.file = None

    def close(self) -> None:
        with suppress(OSError, InputError):
            self._write_record()
        self._release()


def _lock(file: BinaryIO) -> bool:
    """Whether no other job holds `file`. Where locks are not supported, that is assumed."""
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (ImportError, OSError) as error:
        return not isinstance(error, BlockingIOError)
    return True


def open_output(path: Path | None, identity: Any, resume: bool, overwrite: bool) -> StreamOutput:
    """The output at `path`; standard output for `None`."""
    if path is not None and (path.is_file() or path.is_dir() or not path.exists()):
        return FileOutput(path, identity, resume, overwrite)
    if resume:
        raise InputError("`resume=True` needs `output=` to name the file of results")
    return StreamOutput(path)
