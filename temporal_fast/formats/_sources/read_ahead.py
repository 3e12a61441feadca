"""Reading pages, PDFs and Word files in worker processes, since one reader cannot feed many."""

import io
import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from ..._errors import InputError
from ..._io.workers import Pool, WorkerCount, WorkerLost, worker_count
from ...text import Document
from .._options import Records
from .files import File, Tree, reading
from .losses import Losses

_SLOW_SUFFIXES = (".html", ".htm", ".xhtml", ".mht", ".mhtml", ".pdf", ".docx")
_FORKS = sys.platform == "linux"
# These load the parsers, which forked workers then share.
_FILES_WITHOUT_WORKERS = 8
_LARGEST_FILE_SENT = 16 * 2**20

Record = Document | InputError


class Entry(NamedTuple):
    """One thing found in a source: a file, or else the error of a folder, or else nothing."""

    source: int
    file: File | None = None
    error: InputError | None = None

    def is_copy(self) -> bool:
        return self.file is not None and isinstance(self.file.tree, _Copy)


Reader = Callable[[Entry], Records]


class _Copy(Tree):
    """One file's bytes, which outlast the archive that they came from."""

    def __init__(self, file: File, content: bytes) -> None:
        self._name, self._size, self._content = str(file), file.tree.packed_size(file.path), content

    def open(self, path: str) -> IO[bytes]:
        return io.BytesIO(self._content)

    def has(self, path: str) -> bool:
        return False

    def packed_size(self, path: str) -> int:
        return self._size

    def name(self, path: str) -> str:
        return self._name


def _copied_if_slow(entry: Entry) -> Entry:
    file = entry.file
    if file is None or file.base.suffix.lower() not in _SLOW_SUFFIXES:
        return entry
    if not file.tree.has(file.path) or file.tree.size(file.path) > _LARGEST_FILE_SENT:
        return entry
    try:
        with reading(file), file.tree.open(file.path) as raw:
            return entry._replace(file=replace(file, tree=_Copy(file, raw.read())))
    except InputError as error:
        return Entry(entry.source, error=error)


def _read_whole(read: Reader, entry: Entry) -> tuple[list[Record], Losses]:
    assert entry.file is not None
    return list(read(entry)), entry.file.losses


def read_in_order(
    entries: Iterator[Entry], read: Reader, workers: WorkerCount
) -> Generator[tuple[Entry, Iterable[Record]], None, None]:
    """Each entry with its records, which are to be used up before the next entry is asked for."""
    for number, entry in enumerate(entries, 1):
        yield entry, read(entry)
        if number == _FILES_WITHOUT_WORKERS and (size := worker_count(workers, _FORKS)) > 1:
            break
    else:
        return
    with closing(Pool(partial(_read_whole, read), size, _FORKS)) as pool:
        for is_slow, run in itertools.groupby(map(_copied_if_slow, entries), Entry.is_copy):
            if not is_slow:
                yield from ((entry, read(entry)) for entry in run)
                continue
            for entry, result in pool.results(run):
                assert entry.file is not None
                if isinstance(result, WorkerLost):
                    yield entry, [InputError(f"{entry.file}: {result.cause}")]
                else:
                    records, entry.file.losses = result
                    yield entry, records
