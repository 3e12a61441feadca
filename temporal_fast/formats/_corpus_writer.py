"""Writing an annotated corpus: from several processes, and again after an interruption."""

import contextlib
import heapq
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import TracebackType

from .._errors import InputError
from ..text._document import Document
from ._atomic import PathLike, atomic_file, refuse_overwrite, writing
from ._corpus import FORMAT_VERSION, encode, partial_folder, write_records

_ENTRY = struct.Struct("<QQI")
"""Before each record of a shard: its position in the input, its size, and a checksum of all."""
_SYNC_EVERY = 1000


def write_corpus(path: PathLike, documents: Iterable[Document], *, overwrite: bool = False) -> int:
    """Writes documents as an annotated corpus, in one atomic step, and returns their number."""
    with atomic_file(path, "wb", overwrite=overwrite) as file:
        return write_records(file, map(encode, documents))


class CorpusWriter:
    """Appends documents to this process's shard in `PATH.partial`, and at the end merges all.

    Use it in a `with` block. Leaving the block by an exception keeps the shards for `resume`,
    and leaves any corpus already at `path` as it was.

    Args:
        path: The corpus file.
        overwrite: Replace a corpus at `path`; unless resuming, also discard an unfinished one.
        resume: Keep the documents of an unfinished job. `count` says how many there are.
        rank: This process's number among `world_size`, which share the file system.
        barrier: Waits for all the processes, as `torch.distributed.barrier` does.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        overwrite: bool = False,
        resume: bool = False,
        rank: int = 0,
        world_size: int = 1,
        barrier: Callable[[], object] | None = None,
    ) -> None:
        if not 0 <= rank < world_size or (world_size > 1 and barrier is None):
            raise ValueError("rank must be below world_size, and several processes need a barrier")
        self._path, self._folder = path, partial_folder(path)
        self._rank, self._world_size = rank, world_size
        self._barrier = barrier or (lambda: None)
        self._shards = [
            self._folder / f"v{FORMAT_VERSION}-{index}-of-{world_size}.shard"
            for index in range(world_size)
        ]
        self._refuse_conflicts(overwrite, resume)
        self._barrier()
        with writing(path):
            if rank == 0 and not resume:
                for shard in self._folder.glob("*.shard"):
                    shard.unlink()
            self._barrier()
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = open(self._shards[rank], "ab")  # noqa: SIM115
            self.count, self._position, size = 0, -1, 0
            """How many documents this process has written, in this run and earlier ones."""
            for position, record in _entries(self._shards[rank]):
                self.count, self._position = self.count + 1, position
                size += _ENTRY.size + len(record)
            self._file.truncate(size)

    def _refuse_conflicts(self, overwrite: bool, resume: bool) -> None:
        found = set(self._folder.glob("*.shard"))
        if os.path.isdir(self._path):
            raise InputError(f"{self._path}: is a folder, and a corpus is one file")
        if not (resume and found):
            refuse_overwrite(self._path, overwrite)
        if found and not (resume or overwrite):
            raise InputError(
                f"{self._path}: has an unfinished job; pass --resume, or --overwrite to start again"
            )
        if resume and not found <= set(self._shards):
            raise InputError(
                f"{self._path}: was begun with another number of processes or another release;"
                " resume it with the same, or pass --overwrite alone to start again"
            )

    def append(self, document: Document, position: int | None = None) -> None:
        """Adds the document at `position` of the input; by default processes take turns."""
        if position is None:
            position = self.count * self._world_size + self._rank
        if position <= self._position:
            raise ValueError(f"positions must rise, but {position} follows {self._position}")
        record = encode(document)
        with writing(self._path):
            self._file.write(
                _ENTRY.pack(position, len(record), _checksum(position, record)) + record
            )
            self._file.flush()
            self.count, self._position = self.count + 1, position
            if self.count % _SYNC_EVERY == 0:
                os.fsync(self._file.fileno())

    def __enter__(self) -> "CorpusWriter":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None:
            with contextlib.suppress(OSError):  # The first fault is the one to report.
                self._file.close()
                if self.count == 0 and self._world_size == 1:
                    shutil.rmtree(self._folder)
            return
        with writing(self._path), self._file:
            os.fsync(self._file.fileno())
        self._barrier()
        if self._rank == 0:
            merged = heapq.merge(*(_entries(shard, whole=True) for shard in self._shards))
            with atomic_file(self._path, "wb", overwrite=True) as file:
                write_records(file, (record for _, record in merged))
            shutil.rmtree(self._folder, ignore_errors=True)
        self._barrier()


def _checksum(position: int, record: bytes) -> int:
    return zlib.crc32(record, zlib.crc32(position.to_bytes(8, "little")))


def _entries(shard: Path, whole: bool = False) -> Iterator[tuple[int, bytes]]:
    """A shard's positions and records, up to the first that was cut short."""
    left = shard.stat().st_size
    with open(shard, "rb") as file:
        while left >= _ENTRY.size:
            position, size, checksum = _ENTRY.unpack(file.read(_ENTRY.size))
            if (
                size > left - _ENTRY.size
                or _checksum(position, record := file.read(size)) != checksum
            ):
                break
            left -= _ENTRY.size + size
            yield position, record
    if whole and left:
        raise InputError(f"{shard}: is damaged; run the job again with --resume")
