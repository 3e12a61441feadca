"""The bytes of an annotated corpus: one file of documents with all their layers.

The layout, little-endian:

    magic (8 bytes), version (uint32)
    each document, zlib-compressed: the length of its JSON (uint32), the JSON, then int32s
    each document's offset, and the end of the last (uint64)
    the number of documents (uint64), magic

Version 2 adds `stated` and `date` to the JSON. A document of version 1 has neither.
"""

import array
import json
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._errors import InputError
from .._io.atomic import PathLike
from ..text import Document, Event, Link, StatedDate, Time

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
        written = json.dumps(
            fields, ensure_ascii=False, separators=(",", ":"), default=_plain_value
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{document.id or 'a document'}: cannot be stored: {error}") from None
    head = written.encode("utf-8", "surrogatepass")
    return zlib.compress(_LENGTH.pack(len(head)) + head + numbers.astype("<i4").tobytes(), 3)


def _plain_value(value: object) -> Any:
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
