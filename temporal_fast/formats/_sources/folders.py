"""Listing the files of folders and archives."""

import itertools
import os
import posixpath
import re
import stat
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from ..._errors import InputError
from ..._io.atomic import PathLike
from .files import File, Tree, reading
from .losses import Losses

_ARCHIVE = re.compile(r"\.(zip|tar|tgz|txz|tbz2|tar\.(gz|xz|bz2))$", re.I)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_LITTER = re.compile(r"\.DS_Store|\._.*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*")
"""What operating systems and Office leave behind. These alone are not counted."""
_NOT_CONTENT = re.compile(
    r"\..*|splits?\.(tsv|txt)|.*\.(dtd|xsd)"
    r"|.*\.msf|table_of_contents"  # The indexes of Thunderbird's and Apple Mail's mailboxes.
    r"|(README|LICEN[CS]E|NOTICE|COPYRIGHT)(\.(?!(?i:pdf|docx|xlsx|eml)$)\w+)?"
)
_SKIPPED = "files that are read only when named"
_MOST_LINKS_IN_A_CHAIN = 8
_LONGEST_LINK = 4096

Member = zipfile.ZipInfo | tarfile.TarInfo


class _Archive(Tree):
    def __init__(self, location: Path, stack: ExitStack) -> None:
        self._location = location.as_posix()
        self._open: Callable[[Any], Any]
        self._size = location.stat().st_size
        found: list[tuple[str, Member]]
        if location.suffix.lower() == ".zip":
            zipped = stack.enter_context(zipfile.ZipFile(location))
            if any(member.flag_bits & 1 for member in zipped.infolist()):
                raise InputError(f"{location}: is encrypted; unpack it first")
            if any(member.compress_type not in _ZIP_METHODS for member in zipped.infolist()):
                raise InputError(f"{location}: has a compression that is not read; unpack it first")
            found = [(m.filename, m) for m in zipped.infolist() if not m.is_dir()]
            self._open = zipped.open
        else:
            # Every step backwards in a compressed stream would decompress it again from the start.
            source = stack.enter_context(File(self._location).open())
            plain = stack.enter_context(source.seekable_file())
            tar = stack.enter_context(tarfile.TarFile(fileobj=plain))
            found = [(m.name, m) for m in tar if m.isfile() or m.islnk() or m.issym()]
            self._open = tar.extractfile
        self.named: dict[str, Member] = {}
        copies: Counter[str] = Counter()
        for name, member in found:
            path = name = posixpath.normpath(name)
            stem, dot, suffixes = posixpath.basename(name).partition(".")
            while path in self.named:
                copies[name] += 1
                numbered = f"{stem} ({copies[name] + 1}){dot}{suffixes}"
                path = posixpath.join(posixpath.dirname(name), numbered)
            self.named[path] = member
        self.members = {path: own for path in self.named if (own := self._followed(path))}

    def _followed(self, path: str) -> Member | None:
        """The member that holds the bytes of `path`, which may be a link."""
        for _ in range(_MOST_LINKS_IN_A_CHAIN):
            member, folder = self.named.get(path), posixpath.dirname(path)
            if isinstance(member, tarfile.TarInfo) and not member.isfile():
                target = posixpath.join(folder if member.issym() else "", member.linkname)
            elif isinstance(member, zipfile.ZipInfo) and stat.S_ISLNK(member.external_attr >> 16):
                target = posixpath.join(folder, os.fsdecode(self._open(member).read(_LONGEST_LINK)))
            else:
                return member
            path = posixpath.normpath(target)
        return None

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


def list_folders(
    source: PathLike, skipped: Losses | None = None
) -> Iterator[list[File] | InputError]:
    """The files that a path stands for, a folder at a time and in name order.

    The path may lead into an archive, whose files can be opened until the iterator ends. An inner
    folder or archive that cannot be listed gives its error. `skipped` counts the files left out.
    """
    path, skipped = Path(source), Losses() if skipped is None else skipped
    if not os.fspath(source):
        raise InputError("the name of an input file is empty")
    with reading(source):
        archive = next(
            (p for p in (path, *path.parents) if _ARCHIVE.search(p.name) and p.is_file()), None
        )
        if archive:
            with ExitStack() as stack:
                inside = path.relative_to(archive)
                files = _list_archive(_Archive(archive, stack), inside, path, skipped)
                for _, folder in itertools.groupby(files, key=lambda file: file.base.parent):
                    yield list(folder)
        elif path.is_dir():
            yield from _list_folder(path, set(), skipped)
        else:
            if os.fspath(source) != "-":
                path.stat()  # A mistyped name is not a record to skip.
            yield [File(path.as_posix())]


def _is_skipped(path: str, exists: Callable[[str], bool]) -> bool:
    """Beside `NAME.html`, a browser saves the page's scripts and pictures in `NAME_files`."""
    page = path.removesuffix("_files")
    belongs_to_a_page = page != path and (exists(f"{page}.html") or exists(f"{page}.htm"))
    return belongs_to_a_page or _NOT_CONTENT.fullmatch(posixpath.basename(path)) is not None


def _list_folder(
    folder: Path, ancestors: set[Path], skipped: Losses
) -> Iterator[list[File] | InputError]:
    if folder.resolve() in ancestors:  # A symbolic link that leads back up.
        return
    files, inner = [], []
    for entry in (folder / n for n in sorted(os.listdir(folder)) if not _LITTER.fullmatch(n)):
        is_dir = entry.is_dir()
        # Pipes and devices are passed over; a broken link is reported when it is opened.
        is_special = not is_dir and not entry.is_file() and entry.exists()
        if is_special or _is_skipped(entry.as_posix(), os.path.exists):
            count = sum(len(names) for _, _, names in os.walk(entry)) if is_dir else 1
            skipped.add(_SKIPPED, str(entry), count)
        elif is_dir or _ARCHIVE.search(entry.name):
            inner.append(entry)
        else:
            files.append(File(entry.as_posix(), listed=True))
    if files:
        yield files
    for entry in inner:
        try:
            if entry.is_dir():
                with reading(entry):
                    yield from _list_folder(entry, ancestors | {folder.resolve()}, skipped)
            else:
                yield from list_folders(entry, skipped)
        except InputError as error:
            yield error


def _list_archive(archive: _Archive, inside: Path, source: Path, skipped: Losses) -> Iterator[File]:
    paths = sorted((tuple(n.split("/")) for n in archive.named), key=lambda p: (p[:-1], p[-1]))
    for top in (0, 1):  # The archive's own top folder may be left out.
        end = top + len(inside.parts)
        chosen = [parts for parts in paths if parts[top:end] == inside.parts]
        for parts in chosen:
            if any(map(_LITTER.fullmatch, parts[end:])):
                continue
            path = "/".join(parts)
            steps = ("/".join(parts[: stop + 1]) for stop in range(end, len(parts)))
            if not archive.has(path):
                skipped.add("links to no file in their archive", archive.name(path))
            elif any(_is_skipped(step, archive.has) for step in steps):
                skipped.add(_SKIPPED, archive.name(path))
            else:
                yield File(path, archive, listed=len(parts) > end)
        if chosen:
            return
    tops = sorted({"/".join(parts[:2]) for parts in paths})
    raise InputError(f"{source}: is not in the archive, which holds: {', '.join(tops[:8])}")
