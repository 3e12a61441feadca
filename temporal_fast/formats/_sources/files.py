"""Opening an input file, and turning its bytes into text."""

import codecs
import io
import itertools
import os
import posixpath
import re
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

from ..._errors import InputError
from ..._io.compression import DECOMPRESSION_ERRORS, decompressor_for, without_compression_suffix
from . import encodings
from .losses import Losses

MAX_RECORD_SIZE = 64 * 2**20
"""Characters in one document, line or XML file, after decompression."""

OLE_MAGIC = b"\xd0\xcf\x11\xe0"
ZIP_MAGIC = b"PK\x03\x04"

_BLOCK_SIZE = 2**20
_READ_ERRORS = (*DECOMPRESSION_ERRORS, tarfile.TarError, zipfile.BadZipFile)
_HEAD_SIZE = 8192
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Tree:
    """The disk, as a place that holds files. Paths use forward slashes."""

    def open(self, path: str) -> IO[bytes]:
        if path == "-":
            return sys.stdin.buffer
        return open(path, "rb")

    def has(self, path: str) -> bool:
        return os.path.isfile(path)

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def packed_size(self, path: str) -> int:
        """The bytes that a file takes on the disk. A pipe has none."""
        return 0 if path == "-" else os.path.getsize(path)

    def name(self, path: str) -> str:
        return "<stdin>" if path == "-" else path


@dataclass
class File:
    """One input file. `listed` says that it was found in a folder, not named by the user."""

    path: str
    tree: Tree = field(default_factory=Tree)
    listed: bool = False
    encoding: str | None = None
    losses: Losses = field(default_factory=Losses)

    def __str__(self) -> str:
        return self.tree.name(self.path)

    @property
    def base(self) -> PurePosixPath:
        """The path without the suffix of its compression."""
        return PurePosixPath(without_compression_suffix(self.path))

    @property
    def is_on_disk(self) -> bool:
        return type(self.tree) is Tree and self.path != "-" and os.path.isfile(self.path)

    def beside(self, relative: str) -> "File | None":
        """The file at a path from this one's folder, if any. Its losses count as this one's."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), relative))
        if not self.tree.has(path):
            return self.beside(relative.replace("\\", "/")) if "\\" in relative else None
        return File(path, self.tree, encoding=self.encoding, losses=self.losses)

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        """Opens the decompressed bytes; a failure to read them becomes an `InputError`."""
        with reading(self), ExitStack() as stack:
            raw = self.tree.open(self.path)
            if self.path != "-":
                stack.enter_context(raw)
            stream = Stream(self, raw)
            if decompress := decompressor_for(stream.head):
                stream = Stream(self, stack.enter_context(decompress(stream)), packed=stream)
            yield stream

    def read_text(self) -> str:
        with self.open() as stream:
            return stream.read_text()


class _Replay(io.RawIOBase):
    """The bytes already taken from a source, and then the rest of it."""

    def __init__(self, head: bytes, source: Any) -> None:
        self._head, self._source = io.BytesIO(head), source
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._source.read1(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class Stream(io.BufferedReader):
    """An open file whose `head` can be looked at first, even when it is a pipe."""

    def __init__(self, file: File, source: IO[bytes], packed: "Stream | None" = None) -> None:
        self.file = file
        self.head = source.read(_HEAD_SIZE)
        self._replay, self._packed = _Replay(self.head, source), packed
        super().__init__(self._replay, 2**16)

    @property
    def named_encoding(self) -> str | None:
        """The encoding that the caller named, unless a byte-order mark outranks it."""
        return None if self.head.startswith(encodings.MARKS) else self.file.encoding

    @cached_property
    def opening(self) -> str:
        """The start of the text, from its first character that is not white space."""
        encoding = self.named_encoding or encodings.detect_encoding(self.head)
        return self.head.decode(encoding, "replace").lstrip("\ufeff").lstrip()

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        """The bytes as a file on disk: itself if they lie there as they are, else a copy."""
        if self.file.is_on_disk and self._packed is None:
            with open(self.file.path, "rb") as raw:
                yield raw
            return
        size, source = self.file.tree.packed_size(self.file.path), (self._packed or self)._replay
        with tempfile.TemporaryFile() as copy:
            while block := self.read(_BLOCK_SIZE):
                copy.write(block)
                check_expansion(copy.tell(), size or source.position, self.file, factor=1000)
            copy.seek(0)
            yield copy

    def refuse_binary(self) -> None:
        """Raises unless the file is text."""
        if self.opening.startswith("%PDF-"):
            raise InputError(f'{self.file}: is a PDF, not text; read it with `format="pdf"`')
        if self.head.startswith(OLE_MAGIC) and self.file.base.suffix.lower() == ".msg":
            raise InputError(f"{self.file}: is an Outlook message that is not read; save it as EML")
        if self.head.startswith((ZIP_MAGIC, OLE_MAGIC, b"{\\rtf")):
            raise InputError(
                f"{self.file}: is a word-processor, spreadsheet or zip file that is not read;"
                " save it as DOCX, XLSX, plain text or CSV"
            )
        if len(_CONTROL.findall(self.opening)) > 1 + len(self.opening) // 100:
            raise InputError(f"{self.file}: is a binary file, not text")

    def blocks(self, declared: str | None = None) -> Iterator[str]:
        """The text in pieces, with its line ends as they are. The file may declare an encoding."""
        self.refuse_binary()
        encoding, decoder, line = self.named_encoding, None, 1
        errors = "strict" if encoding else encodings.ERRORS
        for data in itertools.chain(iter(self.read1, b""), [b""]):
            # Plain ASCII says nothing of the encoding, and a catalogue may open with much of it.
            if not encoding and (not data.isascii() or b"\0" in data or b"\x1b" in data):
                encoding = encodings.detect_encoding(data + self.peek(), declared)
            if encoding and not decoder:
                decoder = codecs.getincrementaldecoder(encoding)(errors)
            try:
                text = decoder.decode(data, not data) if decoder else data.decode()
            except UnicodeDecodeError as error:
                yield (sound := error.object[: error.start].decode(error.encoding, "replace"))
                line += sound.count("\n")
                raise InputError(f"{self.file}:{line}: is not valid {encoding}") from None
            line += text.count("\n")
            yield encodings.without_padding(text)

    def read_text(self, declared: str | None = None) -> str:
        """All the text, as one record."""
        text = io.StringIO(newline="")
        for block in self.blocks(declared):
            text.write(block)
            check_size(text.tell(), self.file)
        return text.getvalue()

    def lines(self) -> Iterator[str]:
        """Each line, with its line end. Files that were joined keep their marks, which go."""
        whole_line_ends = io.IncrementalNewlineDecoder(None, translate=False)
        number, start, size = 1, [], 0
        for block in self.blocks():
            for piece in io.StringIO(whole_line_ends.decode(block), newline=""):
                start.append(piece)
                if (size := size + len(piece)) > MAX_RECORD_SIZE:
                    check_size(size, f"{self.file}:{number}")
                if piece[-1] in "\r\n":
                    yield "".join(start).removeprefix("\ufeff")
                    number, start, size = number + 1, [], 0
        if last := "".join(start) + whole_line_ends.decode("", final=True):
            yield last.removeprefix("\ufeff")

    def sections(self, start: str) -> Iterator[list[tuple[int, str]]]:
        """The numbered lines, without their ends, from each that matches `start` to the next."""
        lines: list[tuple[int, str]] = []
        size, is_start = 0, re.compile(start).match
        for number, line in enumerate(self.lines(), 1):
            if lines and is_start(line):
                yield lines
                lines, size = [], 0
            lines.append((number, line.rstrip("\r\n")))
            if (size := size + len(line)) > MAX_RECORD_SIZE:
                check_size(size, f"{self.file}:{lines[0][0]}")
        yield lines


def check_size(size: int, place: object) -> None:
    """Refuses a record of more than `MAX_RECORD_SIZE` characters."""
    if size > MAX_RECORD_SIZE:
        raise InputError(f"{place}: a record is over the limit of {MAX_RECORD_SIZE:,} characters")


def check_expansion(unpacked: int, size: int, file: File, factor: int = 100) -> None:
    """Refuses a file that unpacks to `factor` times its size, once past `MAX_RECORD_SIZE`."""
    if unpacked > max(MAX_RECORD_SIZE, factor * size):
        raise InputError(f"{file}: unpacks to over {factor:,} times its size")


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Reports a failure to read, decompress or decode as one line about `place`."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{place}: is not valid in its encoding; see `encoding=`") from error
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or "it is truncated or damaged"
        raise InputError(f"{place}: cannot read: {cause}") from error
