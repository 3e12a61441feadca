"""Files that are one text: plain text and HTML."""

import re
import warnings
from pathlib import PurePosixPath

from .._errors import InputError
from ..text._document import Document
from ._files import File, Stream
from ._options import Options, Records, quoted
from ._xml import refuse_oversized_html

HTML_SUFFIXES = (".html", ".htm", ".xhtml")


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
        return _article(stream) if file.base.suffix.lower() in HTML_SUFFIXES else stream.read_text()


def _article(stream: Stream) -> str:
    """The article without the page round it: no menus, comments, address or metadata."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its download machinery, unused here, warns on import.
        import trafilatura

    page = re.sub(r"^\s*<\?xml[^>]*>", "", stream.read_text())
    if not re.search(r"<html[\s>]", page, re.I):
        page = f"<html><body>{page}</body></html>"
    refuse_oversized_html(page, stream.file)
    # On a short page the extractor falls back to all the text, so menus are cut out first.
    text = trafilatura.extract(page, include_comments=False, prune_xpath=["//nav", "//footer"])
    if not text or not text.strip():
        raise InputError(f"{stream.file}: has no article text")
    # The extractor ends a paragraph with one line end, which elsewhere means a wrapped line.
    return re.sub(r"\n+", "\n\n", text)
