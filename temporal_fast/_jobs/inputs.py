"""Guards a job's input files: none may be its output, and none may change while it runs."""

import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from .._errors import InputError
from .._io.atomic import PathLike
from ..formats import Corpus, DocumentStream
from ..formats._read import named_files
from ..text import Document

# Looking for changes takes at most this share of a job's time, however many files it has.
_CHECKING_SHARE = 0.02


def _sources(documents: Iterable[Document]) -> list[str]:
    if isinstance(documents, DocumentStream):
        return [os.fspath(path) for path in (*documents.sources, documents.links) if path]
    return [str(documents.path)] if isinstance(documents, Corpus) else []


def _files(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """The regular files at these paths or under them, through links, with their status."""
    for path in paths:
        if archive := next((p for p in Path(path).parents if p.is_file()), None):
            path = str(archive)
        yield from _walk(path, ())


def _walk(path: str, folders: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError, ValueError):  # The readers report what cannot be read.
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        if stat.S_ISREG(status.st_mode):
            yield "standard input" if path == "-" else path, status
        elif stat.S_ISDIR(status.st_mode) and _identity(status) not in folders:
            for name in os.listdir(path):
                if not name.startswith("."):
                    yield from _walk(os.path.join(path, name), (*folders, _identity(status)))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _files_at(output: PathLike | None) -> set[tuple[int, int]]:
    """The files that writing to `output` would change. `None` is standard output."""
    if output is not None:
        return {_identity(status) for _, status in _walk(os.path.abspath(output), ())}
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := os.fstat(sys.stdout.fileno())).st_mode):
            return {_identity(status)}
    return set()


def refuse_writing_over(inputs: Iterable[str], output: PathLike | None) -> None:
    """Raises if `output` is or holds any of these files, or of these folders' files."""
    written = _files_at(output)
    for name, status in _files(inputs) if written else ():
        if _identity(status) in written:
            place = output or "standard output"
            raise InputError(f"{place}: is part of the input ({name}); write somewhere else")


def refuse_input_as_output(documents: Iterable[Document], output: PathLike | None) -> None:
    """Raises if the output is in an input folder, or is or holds an input file under any name."""
    sources = _sources(documents)
    for source in sources:
        if output and Path(output).resolve().is_relative_to(Path(source).resolve()):
            raise InputError(f"{output}: is part of the input {source}; write somewhere else")
    refuse_writing_over(sources, output)


@contextmanager
def sparing_named_files(documents: Iterable[Document], output: PathLike | None) -> Iterator[None]:
    """Before `output` is overwritten, raises if any row of a catalogue names it as its file."""
    if output is None or not _files_at(output) or not isinstance(documents, DocumentStream):
        yield
    elif "-" not in _sources(documents):
        refuse_writing_over(named_files(documents), output)
        yield
    else:  # Standard input is read twice, from a copy.
        original = sys.stdin
        with tempfile.TemporaryFile("w+") as copy:
            shutil.copyfileobj(original.buffer, copy.buffer)
            sys.stdin = copy
            try:
                copy.seek(0)
                refuse_writing_over(named_files(documents), output)
                copy.seek(0)
                yield
            finally:
                sys.stdin = original


class ChangeWatch:
    """Notices when a file among the sources is changed, added or removed."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._sources = _sources(documents)
        started = time.monotonic()
        # Eight bytes a file, since a folder may hold millions.
        self._known = np.sort(np.fromiter((stamp for _, stamp in self._stamps()), np.int64))
        self._plan_next_check(started)

    def _stamps(self) -> Iterator[tuple[str, int]]:
        for name, status in _files(self._sources):
            yield name, hash((name, status.st_size, status.st_mtime_ns))

    def _plan_next_check(self, started: float) -> None:
        self._due = started + (time.monotonic() - started) / _CHECKING_SHARE

    def fault(self, now: bool = False) -> str | None:
        """A message that names a changed file. Unless `now`, it looks only when that is due."""
        started = time.monotonic()
        if not now and started < self._due:
            return None
        count = 0
        for name, stamp in self._stamps():
            count += 1
            place = self._known.searchsorted(stamp)
            if place == len(self._known) or self._known[place] != stamp:
                return f"{name}: changed while the job was reading its input"
        if count < len(self._known):
            return f"{', '.join(self._sources)}: a file was removed while the job was reading"
        self._plan_next_check(started)
        return None
