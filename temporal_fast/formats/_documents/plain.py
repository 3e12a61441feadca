"""Files that are one text: plain text and HTML."""

import re
import warnings
from pathlib import PurePosixPath

from ..._errors import InputError
from ...text import Document
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .._sources.format_detection import detect_format
from .xml import refuse_oversized_html

_SOFT_BREAK = "\N{SYMBOL FOR LINE FEED}"
"""Marks, on its way through the extractor, a line end that does not end a paragraph."""


def read_plain(stream: Stream, options: Options) -> Records:
    text = stream.read_text()
    if not text.strip():
        raise InputError(f"{stream.file}: is empty")
    yield Document(text, id=str(stream.file))


def read_html(stream: Stream, options: Options) -> Records:
    yield Document(_article(stream), id=str(stream.file))


def named_text(name: str, catalogue: File) -> str:
    """The text of a file that a catalogue names, from the catalogue's own folder."""
    file = catalogue.beside(name) or catalogue.beside(name.replace("\\", "/"))
    if file is None:
        folder = PurePosixPath(str(catalogue)).parent
        raise InputError(f"there is no file {quoted(name)} in {folder}")
    with file.open() as stream:
        format = detect_format(stream)
        if format not in ("text", "html"):  # Its markup would be read as text, dates and all.
            raise InputError(f"{file}: is {format}; a catalogue can name only text and HTML files")
        return _article(stream) if format == "html" else stream.read_text()


def _article(stream: Stream) -> str:
    """The article without the page round it: no menus, comments, address or metadata."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its download machinery, unused here, warns on import.
        import trafilatura

    if declared := re.search(r"<meta[^<>]*charset=[\"']?([\w-]+)", stream.opening, re.I):
        stream.declare(declared[1])
    page = re.sub(r"^\s*<\?xml[^>]*>", "", stream.read_text())
    if not re.search(r"<html[\s>]", page, re.I):
        page = f"<html><body>{page}</body></html>"
    refuse_oversized_html(page, stream.file)
    # On a short page the extractor falls back to all the text, so menus are cut out first.
    text = trafilatura.extract(
        _mark_soft_breaks(page), include_comments=False, prune_xpath=["//nav", "//footer"]
    )
    # The extractor ends a paragraph with one line end, which elsewhere means a wrapped line.
    paragraphs = re.sub(rf"{_SOFT_BREAK}\s*", _SOFT_BREAK, text or "").split("\n")
    text = "\n\n".join(filter(None, (p.replace(_SOFT_BREAK, "\n").strip() for p in paragraphs)))
    if not text:
        raise InputError(f"{stream.file}: has no article text")
    return text


def _mark_soft_breaks(page: str) -> str:
    """Drops the wrapping of the source, and marks a lone `<br>` and a lone line end in `<pre>`."""

    def mark(unit: str, part: str) -> str:
        return re.sub(rf"({unit})((?:\s*{unit})+|(?=\s*</))?", _marked, part, flags=re.I)

    parts = re.split(r"(<pre[\s>].*?(?:</pre>|\Z))", page, flags=re.I | re.S)
    parts[::2] = (mark("<br ?/?>", re.sub(r"[ \t\r\n]+", " ", part)) for part in parts[::2])
    parts[1::2] = (mark("\n", re.sub(r"\r\n?", "\n", part)) for part in parts[1::2])
    return "".join(parts)


def _marked(breaks: re.Match[str]) -> str:
    return _SOFT_BREAK + breaks[1] if breaks[2] is None else breaks[0]
