"""Pretrained word vectors from GloVe and word2vec files, streamed."""

import bz2
import gzip
import lzma
import os
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._errors import InputError
from ._vocabulary import Vocabulary

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_MAX_LINE = 1 << 20
_MAX_WORD = 4096


def load_vectors(
    path: str | os.PathLike[str], vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """Reads the vectors of a vocabulary's words from a GloVe or word2vec (text or binary) file.

    A word takes the vector of its exact spelling, or else of the first that differs only in case.
    The file may be compressed with gz, xz or bz2.

    Returns:
        float32 vectors `[len(vocabulary), width]`, zero for words that the file lacks, and a
        boolean mask of the rows that were found.
    """
    rows_by_spelling = defaultdict(list)
    for word in vocabulary:
        rows_by_spelling[word.lower()].append(vocabulary[word])
    vectors: dict[int, np.ndarray] = {}
    exact = set()
    try:
        with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as file:
            for word, vector in _entries(file, rows_by_spelling):
                if not np.isfinite(vector).all():
                    raise InputError(f"the vector of {word!r} is not finite")
                for row in rows_by_spelling[word.lower()]:
                    vectors.setdefault(row, vector)
                if word in vocabulary and word not in exact:
                    exact.add(word)
                    vectors[vocabulary[word]] = vector
    except (InputError, OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if not vectors:
        raise InputError(f"{path}: holds a vector for none of the corpus's words")
    found_vectors = np.stack(list(vectors.values()))
    table = np.zeros((len(vocabulary), found_vectors.shape[1]), np.float32)
    table[list(vectors)] = found_vectors
    return table, np.isin(np.arange(len(vocabulary)), list(vectors))


def _entries(file: Any, wanted: Container[str]) -> Iterator[tuple[str, np.ndarray]]:
    first = file.readline(_MAX_LINE).removeprefix(b"\xef\xbb\xbf")
    fields = first.split()
    lines = iter(lambda: file.readline(_MAX_LINE), b"")
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        count, width = map(int, fields)
        if not 0 < 4 * width < _MAX_LINE:
            raise InputError(f"line 1: {width} is no width for word vectors")
        second = file.readline(_MAX_LINE)
        if _holds_numbers(second, width):
            return _text_entries(chain([second], lines), 2, width, wanted)
        return _binary_entries(file, second, count, width, wanted)
    if len(fields) < 2 or not _holds_numbers(first, len(fields) - 1):
        raise InputError("not a GloVe or word2vec file: line 1 is not a word and its numbers")
    return _text_entries(chain([first], lines), 1, len(fields) - 1, wanted)


def _holds_numbers(line: bytes, width: int) -> bool:
    try:
        return len([float(field) for field in line.split()[1:]]) == width
    except ValueError:
        return False


def _text_entries(
    lines: Iterator[bytes], first_number: int, width: int, wanted: Container[str]
) -> Iterator[tuple[str, np.ndarray]]:
    for number, line in enumerate(lines, first_number):
        head = line.split(maxsplit=1)
        if not head or (word := head[0].decode(errors="replace")).lower() not in wanted:
            continue
        fields = line.split()[1:]
        if len(fields) > width:  # GloVe's largest file has a few words that hold spaces
            continue
        if not _holds_numbers(line, width):
            raise InputError(f"line {number}: expected a word and {width} numbers")
        yield word, np.array([float(field) for field in fields], np.float32)


def _binary_entries(
    file: IO[bytes], buffer: bytes, count: int, width: int, wanted: Container[str]
) -> Iterator[tuple[str, np.ndarray]]:
    position = 0
    for number in range(1, count + 1):
        if len(buffer) - position < _MAX_WORD + 4 * width:
            buffer, position = buffer[position:] + file.read(2 * _MAX_LINE), 0
        space = buffer.find(b" ", position, position + _MAX_WORD)
        end = space + 1 + 4 * width
        if space < 0 or end > len(buffer):
            raise InputError(f"truncated or damaged at vector {number:,} of {count:,}")
        word = buffer[position:space].lstrip(b"\n").decode(errors="replace")
        if word.lower() in wanted:
            yield word, np.frombuffer(buffer, "<f4", width, space + 1).copy()
        position = end
