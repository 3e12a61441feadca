"""The text layer of a PDF."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..._errors import InputError
from ...text import Document, StatedDate
from .._options import Options, Records
from .._sources import files
from .._sources.encodings import has_many_control_codes, without_padding
from .._sources.files import File, Stream, check_size
from .._sources.office import MAX_PACKAGE_EXPANSION, library_errors
from .file_properties import creation_date

MAX_PAGE_SIZE = 16 * 2**20
"""Bytes of drawing instructions on one page. Parsing them takes many times that in memory."""

_ENDS_A_SENTENCE = re.compile(r"[.!?:][\"'”’)]?$")
_MOST_WORDS_IN_A_STAMP = 10
_DIGITS_OF_PRECISION = {4: len("2017"), 6: len("2017-03")}


def read_pdf(stream: Stream, options: Options) -> Records:
    file = stream.file
    with stream.seekable_file() as source, library_errors(file, "PDF"), _logged() as faults:
        size = source.seek(0, 2)
        reader = _open(source, file)
        text = _joined(_page_texts(reader, size, faults, file))
        _count_unread(reader, file)
        stated = _creation_date(reader)
    yield Document(text, id=str(file), stated=stated)


class _Faults(logging.Handler):
    """Counts what pypdf logs when it reads past damage."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith(("pypdf.filters", "pypdf.generic")):
            self.count += 1


@contextmanager
def _logged() -> Iterator[_Faults]:
    logger, faults = logging.getLogger("pypdf"), _Faults(logging.WARNING)
    logger.addHandler(faults)
    try:
        yield faults
    finally:
        logger.removeHandler(faults)


def _open(source: IO[bytes], file: File) -> Any:
    import pypdf

    reader = pypdf.PdfReader(source)
    # A file that only restricts printing or copying has an empty password, and any viewer opens it.
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{file}: is an encrypted PDF; save a copy without its password")
    return reader


def _page_texts(reader: Any, file_size: int, faults: _Faults, file: File) -> list[str]:
    texts, scanned, damaged = [], [], []
    unpacked, length = 0, 0
    for number, page in enumerate(reader.pages, 1):
        faults_before = faults.count
        contents = page.get_contents()
        size = 0 if contents is None else len(contents.get_data())
        unpacked += size
        if size > MAX_PAGE_SIZE:
            raise InputError(f"{file}: page {number} is over the limit of {MAX_PAGE_SIZE:,} bytes")
        if unpacked > max(files.MAX_RECORD_SIZE, MAX_PACKAGE_EXPANSION * file_size):
            raise InputError(f"{file}: unpacks to over {MAX_PACKAGE_EXPANSION} times its size")
        text = page.extract_text().strip()
        length += len(text)
        check_size(length, file)
        if has_many_control_codes(text):
            raise InputError(
                f"{file}: the fonts on page {number} do not say which letters they draw; run OCR"
            )
        if text:
            texts.append(without_padding(text))
        if faults.count > faults_before:
            damaged.append(number)
        elif _is_scan(page, text, size):
            scanned.append(number)
    if not texts and damaged:
        raise InputError(f"{file}: is not a readable PDF file: page {damaged[0]} is damaged")
    if not texts:
        raise InputError(
            f"{file}: has no text layer, as a scanned PDF has none; add one by OCR, with `ocrmypdf`"
            " for example"
        )
    for number in scanned:
        file.losses.add("pages with no text layer, such as scans", f"page {number} of {file}")
    for number in damaged:
        file.losses.add("damaged parts of pages", f"page {number} of {file}")
    return texts


def _is_scan(page: Any, text: str, size: int) -> bool:
    """A scanner's stamp or a page number may be the only text on the picture of a page."""
    if not text:
        return size > 0
    return len(text.split()) <= _MOST_WORDS_IN_A_STAMP and len(page.images) > 0


def _count_unread(reader: Any, file: File) -> None:
    """Counts what a viewer shows beside the text layer."""
    from pypdf.errors import PyPdfError

    try:
        for number, page in enumerate(reader.pages, 1):
            count = sum(_holds_text(item.get_object()) for item in page.annotations or [])
            file.losses.add("comments and form entries", f"page {number} of {file}", count)
        file.losses.add("attachments", f"in {file}", len(reader.attachments))
    except (PyPdfError, AttributeError, LookupError, TypeError):  # They spoil no text.
        file.losses.add("damaged comments or attachments", f"in {file}")


def _holds_text(annotation: Any) -> bool:
    is_comment = annotation.get("/Contents") and annotation.get("/Subtype") != "/Link"
    return bool(is_comment) or annotation.get_inherited("/V", "") not in ("", "/Off")


def _joined(pages: list[str]) -> str:
    """A sentence that runs over the end of a page stays in its paragraph."""
    ends = ["\n\n" if _ENDS_A_SENTENCE.search(page[-2:]) else "\n" for page in pages]
    return "".join(page + end for page, end in zip(pages, ends, strict=True)).rstrip()


def _creation_date(reader: Any) -> StatedDate | None:
    from pypdf.errors import PdfReadError

    try:
        if reader.metadata and reader.metadata.creation_date_raw:
            moment, written = reader.metadata.creation_date, str(reader.metadata.creation_date_raw)
        elif reader.xmp_metadata and (moment := reader.xmp_metadata.xmp_create_date):
            written = moment.isoformat()
        else:
            return None
    except (ValueError, TypeError, PdfReadError):  # A malformed property spoils no text.
        return None
    stated = creation_date(moment, written)
    if stated and re.fullmatch(r"(D:)?\d{4}(\d\d)?", written):  # It has no day, or no month.
        digits = len(written.removeprefix("D:"))
        return stated._replace(value=stated.value[: _DIGITS_OF_PRECISION[digits]])
    return stated
