"""Listing the files of folders and archives."""

import itertools
import os
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from ..._errors import InputError
from ..._io.atomic import PathLike
from .files import File, Tree, reading

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|txz|tbz2|tar\.(gz|xz|bz2))$", re.I)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_NOT_CONTENT = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|splits?\.(tsv|txt)|.*\.(dtd|xsd)"
    r"|.*\.msf|table_of_contents"  # The indexes of Thunderbird's and Apple Mail's mailboxes.
    r"|(README|LICEN[CS]E|NOTICE|COPYRIGHT)(\.(?!(?i:pdf|docx|xlsx|eml)$)\w+)?"
)


class _Archive(Tree):
    def __init__(self, location: Path, stack: ExitStack) -> None:
        self._location = location.as_posix()
        self._open: Callable[[Any], Any]
        self._size = location.stat().st_size
        members: dict[str, Any]
        if location.suffix.lower() == ".zip":
            zipped = stack.enter_context(zipfile.ZipFile(location))
            if any(member.flag_bits & 1 for member in zipped.infolist()):
                raise InputError(f"{location}: is encrypted; unpack it first")
            if any(member.compress_type not in _ZIP_METHODS for member in zipped.infolist()):
                raise InputError(f"{location}: has a compression that is not read; unpack it first")
            members = {m.filename: m for m in zipped.infolist() if not m.is_dir()}
            self._open = zipped.open
        else:
            # Every step backwards in a compressed stream would decompress it again from the start.
            source = stack.enter_context(File(self._location).open())
            plain = stack.enter_context(source.seekable_file())
            tar = stack.enter_context(tarfile.TarFile(fileobj=plain))
            members = {m.name: m for m in tar if m.isfile()}
            self._open = tar.extractfile
        self.members = {posixpath.normpath(name): member for name, member in members.items()}

    def open(self, path: str) -> IO[bytes]:
        return self._open(self.members[path])

    def has(self, path: str) -> bool:
        return path in self.members

    def size(self, path: str) -> int:
        member = self.members[path]
        return member.file_size if isinstance(member, zipfile.ZipInfo) else member.size

    def packed_size(self, path: str) -> int:
        return self._size

    def name(self, path: str) -> str:
        return f"{self._location}/{path}"


def list_folders(source: PathLike) -> Iterator[list[File] | InputError]:
    """The files that a path stands for, a folder at a time and in name order.

    The path may lead into an archive, whose files can be opened until the iterator ends. An inner
    folder or archive that cannot be listed gives its error.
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


def _belongs_to_a_page(folder: str, exists: Callable[[str], bool]) -> bool:
    """Beside `NAME.html`, a browser saves the page's scripts and pictures in `NAME_files`."""
    name = folder.removesuffix("_files")
    return name != folder and (exists(f"{name}.html") or exists(f"{name}.htm"))


def _list_folder(folder: Path, ancestors: set[Path]) -> Iterator[list[File] | InputError]:
    if folder.resolve() in ancestors:  # A symbolic link that leads back up.
        return
    entries = [folder / n for n in sorted(os.listdir(folder)) if not _NOT_CONTENT.fullmatch(n)]
    entries = [
        e for e in entries if not _belongs_to_a_page(e.name, lambda n: (folder / n).exists())
    ]
    inner = {entry for entry in entries if entry.is_dir() or _ARCHIVE.search(entry.name)}
    # Pipes and devices are passed over; a broken link is reported when it is opened.
    if files := [e for e in entries if e not in inner and (e.is_file() or not e.exists())]:
        yield [File(entry.as_posix(), listed=True) for entry in files]
    for entry in sorted(inner):
        try:
            if entry.is_dir():
                with reading(entry):
                    yield from _list_folder(entry, ancestors | {folder.resolve()})
            else:
                yield from list_folders(entry)
        except InputError as error:
            yield error


def _list_archive(archive: _Archive, inside: Path, source: Path) -> Iterator[File]:
    paths = sorted((tuple(n.split("/")) for n in archive.members), key=lambda p: (p[:-1], p[-1]))
    for skipped in (0, 1):  # The archive's own top folder may be left out.
        end = skipped + len(inside.parts)
        chosen = [parts for parts in paths if parts[skipped:end] == inside.parts]
        for parts in chosen:
            if any(_NOT_CONTENT.fullmatch(part) for part in parts[end:]):
                continue
            folders = ("/".join(parts[:stop]) for stop in range(end + 1, len(parts)))
            if not any(_belongs_to_a_page(path, archive.has) for path in folders):
                yield File("/".join(parts), archive, listed=len(parts) > end)
        if chosen:
            return
    tops = sorted({"/".join(parts[:2]) for parts in paths})
    raise InputError(f"{source}: is not in the archive, which holds: {', '.join(tops[:8])}")
