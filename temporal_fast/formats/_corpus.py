"""The annotated corpus, written atomically and read through a memory map."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from .._errors import InputError
from .._io.atomic import PathLike, atomic_file
from ..text import Document
from ..text._views import LazyDocuments
from ._corpus_file import (
    DECODING_ERRORS,
    FOOTER,
    FORMAT_VERSION,
    HEADER,
    MAGIC,
    decode,
    encode,
    refuse_unfinished,
    write_records,
)
from ._options import Options, Records
from ._sources.files import Stream, reading


def write_corpus(path: PathLike, documents: Iterable[Document], *, overwrite: bool = False) -> int:
    """Streams documents into an annotated corpus, atomically, and returns their number."""
    with atomic_file(path, "wb", overwrite=overwrite) as file:
        return write_records(file, map(encode, documents))


class Corpus(LazyDocuments):
    """An annotated corpus on disk. Opening it reads no document; each is decoded when indexed."""

    def __init__(self, path: PathLike) -> None:
        refuse_unfinished(path)
        self.path = Path(path).absolute()
        with reading(path), open(path, "rb") as file:
            self._map(file, str(path))

    def _map(self, file: IO[bytes], name: str) -> None:
        self._name = name
        header = file.read(HEADER.size)
        if not header or not MAGIC.startswith(header[: len(MAGIC)]):
            raise InputError(f"{name}: is not an annotated corpus of temporal_fast")
        truncated = InputError(f"{name}: the annotated corpus is truncated; write it again")
        if len(header) < HEADER.size:
            raise truncated
        if (version := HEADER.unpack(header)[1]) > FORMAT_VERSION:
            raise InputError(
                f"{name}: the corpus is of the newer format {version}, and this release reads up"
                f" to {FORMAT_VERSION}; upgrade temporal_fast"
            )
        self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        footer_at = len(self._data) - FOOTER.size
        if footer_at < HEADER.size:
            raise truncated
        count, magic = FOOTER.unpack_from(self._data, footer_at)
        index_at = footer_at - 8 * (count + 1)
        if magic != MAGIC or index_at < HEADER.size:
            raise truncated
        self._offsets = np.frombuffer(self._data, "<u8", count + 1, index_at)
        if self._offsets[-1] != index_at:
            raise truncated

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def _get(self, index: int) -> Document:
        start, end = self._offsets[index : index + 2].tolist()
        try:
            return decode(self._data[start:end])
        except DECODING_ERRORS:
            raise InputError(f"{self._name}: document {index + 1} is damaged") from None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Corpus, (self.path,)

    def __repr__(self) -> str:
        return f"Corpus({self._name!r}, {len(self):,} documents)"


def read_corpus(stream: Stream, options: Options) -> Records:
    corpus = Corpus.__new__(Corpus)
    with stream.seekable_file() as file:
        corpus._map(file, str(stream.file))
    for index in range(len(corpus)):
        try:
            yield corpus[index]
        except InputError as error:
            yield error
        # Pages once read would otherwise count towards the memory of a streaming job.
        if index % 1024 == 1023 and hasattr(mmap, "MADV_DONTNEED"):
            corpus._data.madvise(mmap.MADV_DONTNEED)
