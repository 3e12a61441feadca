"""Where a job's results go: a stream, a file that can be resumed, or a spool for a whole file."""

import filecmp
import hashlib
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

from .._errors import InputError, TemporalFastWarning
from .._io.atomic import atomic_file, copy_permissions, refuse_overwrite
from .._io.compression import COMPRESSORS
from .._io.json import plain
from .._io.lock import sole_writer
from .._io.record import RecordFormat
from ..formats._corpus_file import partial_folder
from .chunks import Position
from .options import JobOptions

_SECONDS_PER_RECORD = 1.0
_BLOCK_BYTES = 1 << 20


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no digest of the output, and its digest of the input covers less."""
    position = {**record["position"], "digest": "", "text_digest": record["position"]["digest"]}
    return {**record, "position": position, "sha256": None}


_FORMAT = RecordFormat("temporal_fast.progress", 2, {1: _from_version_1})


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _is_record(path: Path) -> bool:
    """Whether this is a record of progress, even one that was cut short."""
    opening = json.dumps({"format": _FORMAT.name})[:-1].encode()
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return opening.startswith(file.read(len(opening)))


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path}: the job needs this name, and did not make this file; move it")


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

    Resuming checks the recorded part against its digest, and cuts off the rest. Without a usable
    record, the job starts again, and what it produces is compared with the file to its end.
    """

    def __init__(self, path: Path, options: JobOptions) -> None:
        super().__init__()
        self.path, self.identity = path, plain(options.identity)
        self.record = path.with_name(f"{path.name}.progress")
        self.compress = COMPRESSORS.get(path.suffix.lower(), bytes)
        self.file: BinaryIO | None = None
        self.size = self.unchecked = 0
        self.hash = hashlib.sha256()
        self.recorded_at = -_SECONDS_PER_RECORD
        self.may_exist = options.overwrite or path.exists()
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file for the results")
        if self.record.exists() and not _is_record(self.record):
            raise _in_the_way(self.record)
        if path.exists() and options.resume:
            self._resume()
        elif not options.overwrite:
            self._refuse_existing()
        self.reached = self._state()

    def _refuse_existing(self) -> None:
        if self.path.exists():
            advice = "`resume=True` to go on" if self.record.exists() else "another name"
            raise InputError(f"{self.path}: already exists; pass {advice}, or `overwrite=True`")

    def _resume(self) -> None:
        record = self._read_record()
        found = self.path.stat().st_size
        if record and record["bytes"] <= found:
            self.position, self.size = Position(**record["position"]), record["bytes"]
            with open(self.path, "rb") as file:
                for start in range(0, self.size, _BLOCK_BYTES):
                    self.hash.update(file.read(min(_BLOCK_BYTES, self.size - start)))
            if record["sha256"] not in (None, self.hash.hexdigest()):
                raise InputError(
                    f"{self.path}: cannot resume, because it has changed since the job stopped"
                )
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
        saved = record["identity"]
        # A record of version 1 knows nothing of the settings that came after it.
        keys = saved if record["sha256"] is None else saved | self.identity
        for key in keys:
            if (then := saved.get(key)) != (now := self.identity.get(key)):
                raise InputError(
                    f"{self.path}: cannot resume, because of a change in {key} "
                    f"({then} then, {now} now)"
                )
        return record

    def _create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        open(self.path, "ab").close()

    def _open(self) -> BinaryIO:
        """Opened at the first result, so that a job that fails at once changes nothing."""
        if self.file is None:
            if not self.may_exist:
                self._refuse_existing()
            self._create()
            self.file = open(self.path, "a+b", buffering=0)  # noqa: SIM115
            if not self.size:
                self.record.unlink(missing_ok=True)
            if not self.unchecked and os.fstat(self.file.fileno()).st_size > self.size:
                self.file.truncate(self.size)
        opened = os.fstat(self.file.fileno())
        is_in_place = self.path.exists() and os.path.samestat(opened, self.path.stat())
        if not is_in_place or opened.st_size != self.size + self.unchecked:
            raise InputError(f"{self.path}: another program changed it while the job was running")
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
        self.hash.update(data)

    def _foreign(self) -> InputError:
        return InputError(f"{self.path}: cannot resume, because it holds another job's results")

    def _state(self) -> dict[str, Any]:
        position = asdict(self.position)
        return {"position": position, "bytes": self.size, "sha256": self.hash.hexdigest()}

    def reach(self, position: Position) -> None:
        self.position = position
        # One assignment, so that Ctrl-C cannot leave a position beside another's size.
        self.reached = self._state()
        if time.monotonic() - self.recorded_at >= _SECONDS_PER_RECORD:
            self._write_record()

    def _write_record(self) -> None:
        # A record would let the next resume cut off rows that may be someone else's.
        if self.file is None or self.unchecked:
            return
        record = {**_FORMAT.header(), "identity": self.identity, **self.reached}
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


@dataclass(frozen=True)
class Assembly:
    """How to make an output that cannot grow, such as Parquet, from a job's lines.

    Attributes:
        check: Refuses a path that is no place for this kind of output.
        write: Writes the lines to the path, whole or not at all.
    """

    check: Callable[[Path], None]
    write: Callable[[Path, IO[bytes]], None]


def check_single_file(path: Path, kind: str) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is a folder or a device, and {kind} is one file")
    if path.suffix.lower() in COMPRESSORS:
        raise InputError(f"{path}: {kind} is compressed already; leave out {path.suffix}")


class SpooledOutput(FileOutput):
    """Lines that are kept in `NAME.partial` until the job ends, and then become `NAME`.

    If a resumed job finds `NAME` complete, its results are compared with that instead.
    """

    def __init__(self, target: Path, options: JobOptions, assembly: Assembly) -> None:
        self.target, self.assembly = target, assembly
        self.compares = options.resume and not options.overwrite and _has_content(target)
        self.may_meet_target = options.overwrite or self.compares
        self._check_target()
        self.folder = partial_folder(target)
        if self.folder.exists() and not self.folder.is_dir():
            raise _in_the_way(self.folder)
        super().__init__(self.folder / "records", options)
        if self.path.exists() and not self.record.exists() and not options.resume:
            raise _in_the_way(self.path)

    def _check_target(self) -> None:
        refuse_overwrite(self.target, self.may_meet_target)
        self.assembly.check(self.target)

    def _create(self) -> None:
        super()._create()
        if self.target.is_file():
            copy_permissions(self.target, self.path)
            self.path.chmod(self.path.stat().st_mode | 0o600)

    def _assemble(self) -> None:
        self._check_target()
        with open(self.path, "rb") as lines:
            if not self.compares:
                self.assembly.write(self.target, lines)
                return
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                self.assembly.write(again := Path(scratch, "results"), lines)
                if not _are_equal(again, self.target):
                    raise InputError(
                        f"{self.target}: holds another job's results; pass `overwrite=True` too"
                    )

    def finish(self, then: Callable[[], None] | None) -> None:
        def assemble() -> None:
            self._assemble()
            if then:
                then()

        super().finish(assemble)
        self.path.unlink()
        with suppress(OSError):
            self.folder.rmdir()


def _has_content(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def _are_equal(ours: Path, found: Path) -> bool:
    if ours.is_file():
        return filecmp.cmp(ours, found, shallow=False)
    names = sorted(os.listdir(ours))
    return names == sorted(os.listdir(found)) and all(
        _are_equal(ours / n, found / n) for n in names
    )


@contextmanager
def open_output(
    path: Path | None, options: JobOptions, assembly: Assembly | None = None
) -> Iterator[StreamOutput]:
    """The output at `path`, or standard output. A file is locked before it is even looked at."""
    with ExitStack() as stack:
        if path is None or (path.exists() and not path.is_file() and not path.is_dir()):
            if path is not None and assembly is not None:
                assembly.check(path)
            if options.resume:
                raise InputError("`resume=True` needs `output=` to name the file of results")
            output = StreamOutput(path)
        else:
            stack.enter_context(sole_writer(path))
            output = (
                SpooledOutput(path, options, assembly) if assembly else FileOutput(path, options)
            )
        yield stack.enter_context(closing(output))
