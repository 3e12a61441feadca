"""Opening an input file, and turning its bytes into text."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import posixpath
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

from ..._errors import InputError
from .encodings import LEGACY, choose_encoding, with_legacy_bytes, without_padding

MAX_RECORD_SIZE = 64 * 2**20
"""Characters in one document, line or XML file, after decompression."""

_HEAD_SIZE = 8192
_COMPRESSED = re.compile(r"\.(gz|xz|bz2)$", re.I)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Tree:
    """The disk, as a place that holds files. Paths use forward slashes."""

    def open(self, path: str) -> IO[bytes]:
        if path == "-":
            return sys.stdin.buffer
        return open(path, "rb")

    def has(self, path: str) -> bool:
        return os.path.isfile(path)

    def name(self, path: str) -> str:
        return "<stdin>" if path == "-" else path


@dataclass
class File:
    """One input file. `listed` says that it was found in a folder, not named by the user."""

    path: str
    tree: Tree = field(default_factory=Tree)
    listed: bool = False
    encoding: str | None = None

    def __str__(self) -> str:
        return self.tree.name(self.path)

    @property
    def base(self) -> PurePosixPath:
        """The path without the suffix of its compression."""
        return PurePosixPath(_COMPRESSED.sub("", self.path))

    def beside(self, relative: str) -> "File | None":
        """The file at a path from this one's folder, if there is one."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), relative))
        return File(path, self.tree, encoding=self.encoding) if self.tree.has(path) else None

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        """Opens the decompressed bytes; a failure to read them becomes an `InputError`."""
        with reading(self), ExitStack() as stack:
            raw = self.tree.open(self.path)
            if self.path != "-":
                stack.enter_context(raw)
            stream = Stream(self, raw)
            for magic, decompress in _DECOMPRESSORS.items():
                if stream.head.startswith(magic):
                    stream = Stream(self, stack.enter_context(decompress(stream)))
                    break
            yield stream

    def read_text(self) -> str:
        with self.open() as stream:
            return stream.read_text()


class _Replay(io.RawIOBase):
    """The bytes already taken from a source, and then the rest of it."""

    def __init__(self, head: bytes, source: Any) -> None:
        self._head, self._source = io.BytesIO(head), source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._source.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Stream(io.BufferedReader):
    """An open file whose `head` can be looked at first, even when it is a pipe."""

    def __init__(self, file: File, source: IO[bytes]) -> None:
        self.file = file
        self.head = source.read(_HEAD_SIZE)
        self.encoding, self._is_guessed = choose_encoding(self.head, file.encoding)
        self.legacy_encoding = LEGACY
        super().__init__(_Replay(self.head, source), 2**16)

    @property
    def opening(self) -> str:
        """The start of the text, from its first character that is not white space."""
        return self.head.decode(self.encoding, "replace").lstrip("\ufeff").lstrip()

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        """The bytes as a file on disk: itself if they lie there as they are, else a copy."""
        file = self.file
        if type(file.tree) is Tree and file.path != "-" and os.path.isfile(file.path):
            with open(file.path, "rb") as raw:
                if raw.read(len(self.head)) == self.head:
                    raw.seek(0)
                    yield raw
                    return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self, copy)
            copy.seek(0)
            yield copy

    @cached_property
    def _text(self) -> IO[str]:
        """The text, with its line ends as they are. Refuses a binary file."""
        if self.opening.startswith("%PDF-"):
            raise InputError(f"{self.file}: is a PDF; get its text out with `pdftotext FILE`")
        if self.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
            raise InputError(
                f"{self.file}: is a word-processor, spreadsheet or zip file; save it as plain text"
                " or CSV, or get the text of a DOCX out with `pandoc FILE -t plain`"
            )
        if self._is_binary():
            raise InputError(f"{self.file}: is a binary file, not text")
        errors = "surrogateescape" if self._is_guessed else "strict"
        return io.TextIOWrapper(self, self.encoding, errors, newline="")

    def _is_binary(self) -> bool:
        opening = self.opening
        if not self.file.encoding and self.encoding.endswith(("-le", "-be")):
            # Wide text with no mark is guessed from a zero byte, which binary files also have.
            return sum(" " <= c <= "~" or c.isspace() for c in opening) < 0.8 * len(opening)
        return len(_CONTROL.findall(opening)) > 1 + len(opening) // 100

    def _finished(self, text: str) -> str:
        text = without_padding(text)
        return with_legacy_bytes(text, self.legacy_encoding) if self._is_guessed else text

    def declare(self, encoding: str) -> None:
        """Takes the encoding that a file states for itself, for the bytes that are not UTF-8."""
        with suppress(LookupError):
            "".encode(encoding)
            # Files that claim one of these are in Windows-1252, as browsers also assume.
            if not re.match(r"utf|ascii|iso8859-1$", codecs.lookup(encoding).name):
                self.legacy_encoding = encoding

    def read_part(self, size: int) -> str:
        """The next characters, about `size` of them."""
        return self._finished(self._text.read(size))

    def read_text(self) -> str:
        """All the text, as one record."""
        text = self._text.read(MAX_RECORD_SIZE + 1)
        check_size(len(text), self.file)
        return self._finished(text)

    def lines(self) -> Iterator[str]:
        """Each line, with its line end."""
        text, number = self._text, 0
        while line := text.readline(MAX_RECORD_SIZE + 1):
            number += 1
            if len(line) > MAX_RECORD_SIZE:
                check_size(len(line), f"{self.file}:{number}")
            yield self._finished(line.removeprefix("\ufeff"))  # Joined files keep their marks.


def check_size(size: int, place: object) -> None:
    """Refuses a record of more than `MAX_RECORD_SIZE` characters."""
    if size > MAX_RECORD_SIZE:
        raise InputError(
            f"{place}: a record is over the limit of {MAX_RECORD_SIZE:,} characters; split it"
        )


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Reports a failure to read, decompress or decode as one line about `place`."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "text in that encoding")
        raise InputError(
            f"{place}: is not valid {encoding}; name its encoding with --encoding"
        ) from error
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise InputError(f"{place}: cannot read: {cause}") from error
