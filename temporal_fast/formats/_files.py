"""Finding input files, on disk or in archives, and turning their bytes into text."""

import bz2
import codecs
import gzip
import io
import itertools
import json
import lzma
import os
import posixpath
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from .._errors import InputError
from ._atomic import PathLike

MAX_RECORD_SIZE = 64 * 2**20
"""Characters in one document, line or XML file, after decompression."""
MAX_EXPANSION = 1000
"""How many times its own size an archive may unpack to, once past `MAX_RECORD_SIZE`."""

_HEAD_SIZE = 8192
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|txz|tbz2|tar\.(gz|xz|bz2))$", re.I)
_COMPRESSED = re.compile(r"\.(gz|xz|bz2)$", re.I)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_NOT_CONTENT = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|splits?\.(tsv|txt)|.*\.(dtd|xsd)"
    r"|(README|LICEN[CS]E|NOTICE|COPYRIGHT)(\.\w+)?"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A stream cannot be read twice, and its first byte that is not ASCII may come gigabytes in.
codecs.register_error("temporal_fast.cp1252", _as_windows_1252)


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


class _Archive(Tree):
    def __init__(self, location: Path, stack: ExitStack) -> None:
        self._location = location.as_posix()
        self._open: Callable[[Any], Any]
        limit = max(MAX_RECORD_SIZE, MAX_EXPANSION * location.stat().st_size)
        members: dict[str, Any]
        if location.suffix.lower() == ".zip":
            zipped = stack.enter_context(zipfile.ZipFile(location))
            if any(member.flag_bits & 1 for member in zipped.infolist()):
                raise InputError(f"{location}: is encrypted; unpack it first")
            members = {m.filename: m for m in zipped.infolist() if not m.is_dir()}
            self._open = zipped.open
        else:
            # Every step backwards in a compressed stream would decompress it again from the start.
            plain = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with File(self._location).open() as source:
                while block := source.read(2**20):
                    plain.write(block)
                    if plain.tell() > limit:
                        raise InputError(
                            f"{location}: unpacks to over {MAX_EXPANSION:,} times its size"
                        )
            plain.seek(0)
            tar = stack.enter_context(tarfile.TarFile(fileobj=plain))
            members = {m.name: m for m in tar if m.isfile()}
            self._open = tar.extractfile
        self.members = {posixpath.normpath(name): member for name, member in members.items()}

    def open(self, path: str) -> IO[bytes]:
        return self._open(self.members[path])

    def has(self, path: str) -> bool:
        return path in self.members

    def name(self, path: str) -> str:
        return f"{self._location}/{path}"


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

    @property
    def is_seekable(self) -> bool:
        """Whether the content lies on disk as it is, so that a library can open it by name."""
        if type(self.tree) is not Tree or self.path == "-" or not os.path.isfile(self.path):
            return False
        with open(self.path, "rb") as raw:
            return not raw.read(16).startswith(tuple(_DECOMPRESSORS))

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
        self.encoding: str = json.detect_encoding(self.head)
        if file.encoding and not self.head.startswith(codecs.BOM_UTF8):
            self.encoding = file.encoding
        super().__init__(_Replay(self.head, source), 2**16)

    @property
    def opening(self) -> str:
        """The start of the text, from its first character that is not white space."""
        return self.head.decode(self.encoding, "replace").lstrip("\ufeff").lstrip()

    def text(self) -> IO[str]:
        """The text, with its line ends as they are. Refuses a binary file."""
        if self.head.startswith(b"%PDF-"):
            raise InputError(f"{self.file}: is a PDF; get its text out with `pdftotext FILE`")
        if self.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
            raise InputError(
                f"{self.file}: is a word-processor, spreadsheet or zip file; save it as plain text"
                " or CSV, or get the text of a DOCX out with `pandoc FILE -t plain`"
            )
        if self._is_binary():
            raise InputError(f"{self.file}: is a binary file, not text")
        guessed = self.encoding == "utf-8" and not self.file.encoding
        errors = "temporal_fast.cp1252" if guessed else "strict"
        return io.TextIOWrapper(self, self.encoding, errors, newline="")

    def _is_binary(self) -> bool:
        opening = self.opening
        if not self.file.encoding and self.encoding.endswith(("-le", "-be")):
            # Wide text with no mark is guessed from a zero byte, which binary files also have.
            return sum(" " <= c <= "~" or c.isspace() for c in opening) < 0.8 * len(opening)
        return len(_CONTROL.findall(opening)) > 1 + len(opening) // 100

    def read_text(self) -> str:
        """All the text, as one record."""
        text = self.text().read(MAX_RECORD_SIZE + 1)
        check_size(len(text), self.file)
        return text

    def lines(self) -> Iterator[str]:
        """Each line, with its line end."""
        text, number = self.text(), 0
        while line := text.readline(MAX_RECORD_SIZE + 1):
            number += 1
            if len(line) > MAX_RECORD_SIZE:
                check_size(len(line), f"{self.file}:{number}")
            yield line.removeprefix("\ufeff")  # Files joined end to end keep their marks.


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
    except UnicodeDecodeError as error:
        raise InputError(
            f"{place}: is not valid {error.encoding}; name its encoding with --encoding"
        ) from error
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise InputError(f"{place}: cannot read: {cause}") from error


def list_folders(source: PathLike) -> Iterator[list[File]]:
    """The files that a path stands for, a folder at a time and in name order.

    The path may lead into an archive, whose files can be opened until the iterator ends.
    """
    path = Path(source)
    if not os.fspath(source):
        raise InputError("the name of an input file is empty")
    with reading(source):
        archive = next(
            (p for p in (path, *path.parents) if _ARCHIVE.search(p.name) and p.is_file()), None
        )
        if archive:
            with ExitStack() as stack:
                files = _list_archive(_Archive(archive, stack), path.relative_to(archive), path)
                for _, folder in itertools.groupby(files, key=lambda file: file.base.parent):
                    yield list(folder)
        elif path.is_dir():
            yield from _list_folder(path, set())
        else:
            if os.fspath(source) != "-":
                path.stat()  # A mistyped name is not a record to skip.
            yield [File(path.as_posix())]


def _list_folder(folder: Path, ancestors: set[Path]) -> Iterator[list[File]]:
    if folder.resolve() in ancestors:  # A symbolic link that leads back up.
        return
    entries = [folder / n for n in sorted(os.listdir(folder)) if not _NOT_CONTENT.fullmatch(n)]
    inner = {entry for entry in entries if entry.is_dir() or _ARCHIVE.search(entry.name)}
    # Pipes and devices are passed over; a broken link is reported when it is opened.
    if files := [e for e in entries if e not in inner and (e.is_file() or not e.exists())]:
        yield [File(entry.as_posix(), listed=True) for entry in files]
    for entry in sorted(inner):
        if entry.is_dir():
            yield from _list_folder(entry, ancestors | {folder.resolve()})
        else:
            yield from list_folders(entry)


def _list_archive(archive: _Archive, inside: Path, source: Path) -> Iterator[File]:
    paths = sorted((tuple(n.split("/")) for n in archive.members), key=lambda p: (p[:-1], p[-1]))
    for skipped in (0, 1):  # The archive's own top folder may be left out.
        end = skipped + len(inside.parts)
        chosen = [parts for parts in paths if parts[skipped:end] == inside.parts]
        for parts in chosen:
            if not any(_NOT_CONTENT.fullmatch(part) for part in parts[end:]):
                yield File("/".join(parts), archive, listed=len(parts) > end)
        if chosen:
            return
    tops = sorted({"/".join(parts[:2]) for parts in paths})
    raise InputError(f"{source}: is not in the archive, which holds: {', '.join(tops[:8])}")
