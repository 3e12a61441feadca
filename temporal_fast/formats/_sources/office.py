"""Opening the zip package that a Word or Excel file is."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ..._errors import InputError
from . import files
from .files import OLE_MAGIC, File, Stream, first_line

MAX_PACKAGE_EXPANSION = 100
"""How many times its own size a package may unpack to, once past `MAX_RECORD_SIZE`."""

_PROLOGUE_SIZE = 2**16
_DOCUMENT_TYPES = tuple("<!DOCTYPE".encode(encoding) for encoding in ("utf-8", "utf-16-le"))


@contextmanager
def office_package(stream: Stream, kind: str, *, is_one_record: bool) -> Iterator[IO[bytes]]:
    """The bytes of a package that is within the limits. `kind` is "DOCX" or "XLSX"."""
    file = stream.file
    if stream.head.startswith(OLE_MAGIC):
        raise InputError(
            f"{file}: is encrypted, or in the format of Office 97-2003; save it as {kind} without"
            " a password"
        )
    with stream.seekable_file() as source:
        with library_errors(file, kind), zipfile.ZipFile(source) as package:
            _check_parts(package, file, is_one_record)
        source.seek(0)
        yield source


def _check_parts(package: zipfile.ZipFile, file: File, is_one_record: bool) -> None:
    parts = package.infolist()
    limit = MAX_PACKAGE_EXPANSION * sum(part.compress_size for part in parts)
    if sum(part.file_size for part in parts) > max(files.MAX_RECORD_SIZE, limit):
        raise InputError(f"{file}: unpacks to over {MAX_PACKAGE_EXPANSION} times its size")
    for part in parts:
        if not part.filename.lower().endswith((".xml", ".rels")):
            continue
        if is_one_record:
            files.check_size(part.file_size, file)
        with package.open(part) as content:
            prologue = content.read(_PROLOGUE_SIZE)
        if any(document_type in prologue for document_type in _DOCUMENT_TYPES):
            raise InputError(f"{file}: XML that declares entities is not read")


@contextmanager
def library_errors(file: File, kind: str) -> Iterator[None]:
    """A damaged file makes its parser fail in any way; each becomes one line about the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and the like, not about text.
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{file}: is not a readable {kind} file: {first_line(error)}") from None
