"""Opening the zip package that a Word or Excel file is."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..._errors import InputError
from .files import OLE_MAGIC, File, Stream, check_expansion


class Package(zipfile.ZipFile):
    """Checks each part when it is opened, so pictures and the like count towards no limit."""

    def __init__(self, source: IO[bytes], file: File) -> None:
        self._size, self._file = source.seek(0, 2), file
        self._opened: set[str] = set()
        self._unpacked = 0
        super().__init__(source)

    def open(self, name: Any, *args: Any, **options: Any) -> IO[bytes]:
        self._unpacked += 0 if name in self._opened else self.getinfo(name).file_size
        self._opened.add(name)
        check_expansion(self._unpacked, self._size, self._file)
        return super().open(name, *args, **options)


@contextmanager
def office_package(stream: Stream, kind: str) -> Iterator[Package]:
    """`kind` is "DOCX" or "XLSX"."""
    if stream.head.startswith(OLE_MAGIC):
        cause = "is encrypted, or in the format of Office 97-2003"
        raise InputError(f"{stream.file}: {cause}; save it as {kind} without a password")
    with stream.seekable_file() as source:
        with library_errors(stream.file, kind):
            package = Package(source, stream.file)
        yield package


@contextmanager
def library_errors(file: File, kind: str) -> Iterator[None]:
    """A damaged file makes its parser fail in any way; each becomes one line about the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and the like, not about text.
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error.__cause__, InputError):  # openpyxl wraps every ValueError.
            raise error.__cause__ from None
        if "EntitiesForbidden" in repr((error, error.__cause__)):  # From openpyxl's defusedxml.
            raise InputError(f"{file}: XML that declares entities is not read") from None
        cause = "it is truncated, damaged or of another format"
        raise InputError(f"{file}: is not a readable {kind} file: {cause}") from error
