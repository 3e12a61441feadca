"""The annotated corpus: one file of documents with all their layers, read through a memory map.

The layout, little-endian:

    magic (8 bytes), version (uint32)
    each document, zlib-compressed: the length of its JSON (uint32), the JSON, then int32s
    each document's offset, and the end of the last (uint64)
    the number of documents (uint64), magic

Version 2 adds `stated` and `date` to the JSON. A document of version 1 has neither.
"""

import array
import json
import mmap
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._errors import InputError
from .._io.atomic import PathLike, atomic_file
from ..text import Document, Event, Link, StatedDate, Time
from ..text._views import LazyDocuments
from ._options import Options, Records
from ._sources.files import Stream, reading

MAGIC = b"\x89TFCORP\n"
FORMAT_VERSION = 2
HEADER = struct.Struct("<8sI")
FOOTER = struct.Struct("<Q8s")
DECODING_ERRORS = (zlib.error, struct.error, ValueError, KeyError, TypeError, RecursionError)

_LENGTH = struct.Struct("<I")
_MAX_DECODED_SIZE = 512 * 2**20
_ROWS: dict[str, Any] = {"events": Event, "times": Time, "links": Link}
_PLAIN = (
    *("text", "tags", "sentence_starts", "id", "year", "group", "domain", "parser", "annotator"),
    "metadata",
)


def encode(document: Document) -> bytes:
    """One document's record. Offsets and heads are stored as differences, which compress well."""
    fields = {name: getattr(document, name) for name in (*_PLAIN, *_ROWS)}
    fields |= {"stated": document.stated, "date": document.date}
    fields["counts"] = [None if x is None else len(x) for x in (document.spans, document.heads)]
    spans = np.array([] if document.spans is None else document.spans, dtype=np.int64).ravel()
    heads = np.array([] if document.heads is None else document.heads, dtype=np.int64)
    numbers = np.concatenate([np.diff(spans, prepend=0), heads - np.arange(len(heads))])
    try:
        written = json.dumps(fields, ensure_ascii=False, separators=(",", ":"), default=_plain)
    except (TypeError, ValueError) as error:
        raise InputError(f"{document.id or 'a document'}: cannot be stored: {error}") from None
    head = written.encode("utf-8", "surrogatepass")
    return zlib.compress(_LENGTH.pack(len(head)) + head + numbers.astype("<i4").tobytes(), 3)


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not plain JSON")


def decode(record: bytes) -> Document:
    """The document of a record of any version. A damaged one raises one of `DECODING_ERRORS`."""
    decompressor = zlib.decompressobj()
    data = decompressor.decompress(record, _MAX_DECODED_SIZE)
    if not decompressor.eof:
        raise ValueError("the record is cut short")
    end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    fields = json.loads(data[_LENGTH.size : end].decode("utf-8", "surrogatepass"))
    document = Document(**{name: fields[name] for name in _PLAIN})
    for name, row in _ROWS.items():
        if fields[name] is not None:
            setattr(document, name, list(map(row._make, fields[name])))
    document.date = fields.get("date")
    if fields.get("stated") is not None:
        document.stated = StatedDate._make(fields["stated"])
    numbers = np.frombuffer(data, "<i4", offset=end)
    num_spans, num_heads = fields["counts"]
    if num_spans is not None:
        bounds = numbers[: 2 * num_spans].cumsum().tolist()
        document.spans = list(zip(bounds[::2], bounds[1::2], strict=True))
    if num_heads is not None:
        heads = numbers[2 * (num_spans or 0) :]
        document.heads = (heads + np.arange(len(heads))).tolist()
    return document


def write_records(file: IO[bytes], records: Iterable[bytes]) -> int:
    """Writes a whole corpus file from encoded documents, and returns their number."""
    file.write(HEADER.pack(MAGIC, FORMAT_VERSION))
    offsets = array.array("Q", [HEADER.size])
    for record in records:
        offsets.append(offsets[-1] + file.write(record))
    file.write(np.asarray(offsets, "<u8").tobytes())
    file.write(FOOTER.pack(len(offsets) - 1, MAGIC))
    return len(offsets) - 1


def partial_folder(path: PathLike) -> Path:
    """Where a resumable job keeps its records until the corpus is whole."""
    return Path(f"{Path(path)}.partial")


def refuse_unfinished(path: PathLike) -> None:
    if not os.path.exists(path) and os.path.isdir(partial_folder(path)):
        raise InputError(f"{path}: is unfinished; run its job again with `resume=True`")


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
        if file.seek(0, os.SEEK_END) < HEADER.size + FOOTER.size:
            raise truncated
        if (version := HEADER.unpack(header)[1]) > FORMAT_VERSION:
            cause = f"is of the newer format {version}, not {FORMAT_VERSION}"
            raise InputError(f"{name}: the corpus {cause}; upgrade temporal_fast")
        self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        footer_at = len(self._data) - FOOTER.size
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
