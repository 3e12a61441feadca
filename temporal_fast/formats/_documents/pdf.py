"""The text layer of a PDF, through PDFium."""

import ctypes
import mmap
import re
import threading
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from typing import IO, TYPE_CHECKING

from ..._errors import InputError
from ...text import Document
from ...text._calendar import MONTHS, WEEKDAYS
from .._options import Options, Records
from .._sources.files import File, Stream, check_expansion, check_size
from .._sources.office import library_errors
from .file_properties import file_date
from .superscripts import superscript

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage, PdfTextPage

_LOCK = threading.Lock()
"""PDFium must not be called from two threads at once, even for different files."""
_STREAM = re.compile(rb">>\s{0,9}stream\r?\n")
_NEVER_UNPACKED = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile|/Params|/3D")
_XMP_DATE = re.compile(rb"(?:xmp|xap):CreateDate(?:>|=[\"'])([^<\"']{4,40})")
_XMP_OF_A_FIGURE = re.compile(rb"format(?:>|=.)(?:image/|application/postscript)|illustrator:")
_NO_LETTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_HYPHENATED = re.compile(r"\b(\w+)\ufffe\n?(\w+)")  # PDFium's mark for a hyphen at a line end.
_NUMBER_IN_A_WORD = re.compile(r"(?<=\S)(\d{1,3})(?!\d)((?:\r\n)?)")  # PDFium may end a line there.
_ENDS_A_SENTENCE = re.compile(r"[.!?:][\"'”’)]?$")
_MOST_WORDS_IN_A_STAMP = 10
_BLOCK_SIZE = 2**14


def read_pdf(stream: Stream, options: Options) -> Records:
    file = stream.file
    with stream.seekable_file() as source, library_errors(file, "PDF"), _LOCK:
        xmp_dates = _check_streams(source, file)
        with closing(_open(source, file)) as pdf:
            text = _joined(list(_page_texts(pdf, file)))
            file.losses.add("attachments", f"in {file}", pdf.count_attachments())
            stated = file_date(pdf.get_metadata_value("CreationDate"), *xmp_dates[-1:])
    if not text:
        file.losses.counts.clear()
        cause = "has no text layer that can be read, as a scanned PDF has none"
        raise InputError(f"{file}: {cause}; add one by OCR, with `ocrmypdf` for example")
    yield Document(text, id=str(file), stated=stated)


def _open(source: IO[bytes], file: File) -> "PdfDocument":
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            message = f"{file}: is an encrypted PDF; save a copy without its password"
            raise InputError(message) from None
        raise


def _check_streams(source: IO[bytes], file: File) -> list[str]:
    """Holds the file to the size limit, counts its damage, and gives the dates in its XMP.

    PDFium does none of these: it unpacks without bound, and takes a damaged page for a blank one.
    """
    dates, unpacked, end = [], 0, 0
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_encrypted = data.find(b"/Encrypt") >= 0
        while not is_encrypted and (found := _STREAM.search(data, end)):
            heading = data[max(end, data.rfind(b" obj", end, found.start())) : found.start()]
            end = data.find(b"endstream", found.end()) % (len(data) + 1)
            content = b"" if _NEVER_UNPACKED.search(heading) else data[found.end() : end]
            if re.search(rb"/Filter[\s\[]*/Fl", heading):
                packed, content, inflater = content, b"", zlib.decompressobj(-zlib.MAX_WBITS)
                try:
                    for at in range(2, len(packed), _BLOCK_SIZE):  # Viewers check no header or sum.
                        block = inflater.decompress(packed[at : at + _BLOCK_SIZE])
                        check_expansion(unpacked := unpacked + len(block), len(data), file)
                        content = content or block
                except zlib.error:
                    file.losses.add("damaged parts", f"at byte {found.end():,} of {file}")
            if b"<rdf:RDF" in content[:512] and not _XMP_OF_A_FIGURE.search(content):
                dates += [date.decode("latin-1") for date in _XMP_DATE.findall(content)[:1]]
    return dates


def _page_texts(pdf: "PdfDocument", file: File) -> Iterator[str]:
    from pypdfium2 import PdfiumError, raw

    length = 0
    for index in range(len(pdf)):
        place = f"page {index + 1} of {file}"
        try:
            with closing(pdf[index]) as page:
                layer = page.get_textpage()
                text = _with_note_marks(layer).replace("\r\n", "\n").strip()
                # A scanner's stamp or a page number may be the only text on the picture of a page.
                if len(text.split(None, _MOST_WORDS_IN_A_STAMP)) <= _MOST_WORDS_IN_A_STAMP:
                    drawn = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE] if text else None)
                    is_scan = next(drawn, None) is not None
                    file.losses.add("pages with no text layer, such as scans", place, is_scan)
                file.losses.add("comments and form entries", place, _count_entries(page))
        except PdfiumError:
            file.losses.add("damaged parts", place)
            continue
        text, unknown = _NO_LETTER.subn(" ", text)
        if unknown > len(text) / 10:
            file.losses.add("pages whose fonts do not say which letters they draw", place)
            continue
        file.losses.add("symbols that their font does not name", place, unknown)
        check_size(length := length + len(text), file)
        if text:
            yield text


def _with_note_marks(layer: "PdfTextPage") -> str:
    """The page's text, with digits that are raised above their word set apart from it."""
    from pypdfium2 import raw

    def baseline(position: int) -> tuple[float, float]:
        """The height of a character's origin, and its size."""
        index = raw.FPDFText_GetCharIndexFromTextIndex(
            layer, position + bisect_left(wide, position)
        )
        x, y, box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        raw.FPDFText_GetCharOrigin(layer, index, x, y)
        raw.FPDFText_GetLooseCharBox(layer, index, box)
        return y.value, box.top - box.bottom

    def marked(number: re.Match[str]) -> str:
        last, _ = baseline(number.end(1) - 1)
        for start in reversed(range(*number.span(1))):
            height, size = baseline(start - 1)
            if 0.15 * size < last - height < 0.7 * size:
                before = text[number.start() : start]
                mark = superscript(text[start : number.end(1)], [text[start - 1]])
                goes_on = text.startswith((*" .,;:)",), number.end())
                return before + mark + ("" if goes_on else number[2])
        return number[0]

    text = layer.get_text_range(errors="replace")
    # PDFium counts in units of UTF-16, of which these characters take two.
    wide = [character.start() for character in re.finditer("[\U00010000-\U0010ffff]", text)]
    return _NUMBER_IN_A_WORD.sub(marked, text)


def _count_entries(page: "PdfPage") -> int:
    """The comments and filled fields, which a viewer shows beside the text layer."""
    from pypdfium2 import raw

    count = 0
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(note) != raw.FPDF_ANNOT_LINK:
            # The sizes are in bytes, with two for the end. A box that is not ticked says "Off".
            sizes = (raw.FPDFAnnot_GetStringValue(note, k, None, 0) for k in (b"Contents", b"V"))
            count += max(sizes) > 2 and not raw.FPDFAnnot_HasKey(note, b"AS")
        raw.FPDFPage_CloseAnnot(note)
    return count


def _joined(pages: list[str]) -> str:
    """A sentence that runs over the end of a page stays in its paragraph.

    A word that is hyphenated over a line end is joined if it is known to be one word.
    """
    text = "".join(p + ("\n\n" if _ENDS_A_SENTENCE.search(p[-2:]) else "\n") for p in pages)
    words = {*re.findall(r"\w+", text.lower()), *map(str.lower, (*MONTHS, *WEEKDAYS))}
    text = _HYPHENATED.sub(lambda m: m[1] + m[2] if (m[1] + m[2]).lower() in words else m[0], text)
    return re.sub("\ufffe\n?", "-\n", text).rstrip()
