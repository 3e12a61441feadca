"""The text of a Word document, with its tracked changes accepted."""

import re
from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
from ...text import Document
from .._options import Options, Records
from .._sources.files import File, Stream
from .._sources.office import library_errors, office_package
from .file_properties import creation_date

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_NOT_SHOWN = (
    f"{_WORD}del",
    f"{_WORD}moveFrom",
    # A second copy of each text box, for older programs.
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_PAGE_NUMBER = re.compile(r"\W*(page\s*)?\d{0,3}(\s*(of|/)\s*\d{0,3})?\W*", re.I)


def read_docx(stream: Stream, options: Options) -> Records:
    import docx

    file = stream.file
    with office_package(stream, "DOCX", is_one_record=True) as source, library_errors(file, "DOCX"):
        word = docx.Document(source)
        paragraphs = [
            *_in_margins(word, "header"),
            *_paragraphs(word.element.body),
            *(text for root in _parts(word, "footnotes", "endnotes") for text in _paragraphs(root)),
            *_in_margins(word, "footer"),
        ]
        _count_losses(word, file)
        created = word.core_properties.created
    if not paragraphs:
        raise InputError(f"{file}: has no text; if it holds scans, it needs OCR")
    stated = creation_date(created, created.isoformat()) if created else None
    yield Document("\n\n".join(paragraphs), id=str(file), stated=stated)


def _parts(word: Any, *kinds: str) -> Iterator[Any]:
    """The root element of each part of these kinds, such as "header"."""
    from docx.oxml import parse_xml

    for kind in kinds:
        for relation in word.part.rels.values():
            if relation.reltype.endswith(f"/{kind}") and not relation.is_external:
                yield parse_xml(relation.target_part.blob)


def _in_margins(word: Any, kind: str) -> list[str]:
    """Each line of the headers or footers once, since a letter often has its date there."""
    lines = dict.fromkeys(text for root in _parts(word, kind) for text in _paragraphs(root))
    return [line for line in lines if not _PAGE_NUMBER.fullmatch(line)]


def _paragraphs(root: Any) -> list[str]:
    """Every paragraph that holds text, in tables and text boxes too.

    python-docx's own `Paragraph.text` leaves out tracked insertions, date pickers and smart tags.
    """
    from lxml import etree

    etree.strip_elements(root, *_NOT_SHOWN)
    for prompt in list(root.iter(f"{_WORD}showingPlcHdr")):  # "Click to enter a date."
        prompt.getparent().getparent().clear()
    for line_break in root.iter(f"{_WORD}br"):
        line_break.attrib.clear()  # The end of a page or column would join two words.
    runs: dict[Any, list[str]] = {paragraph: [] for paragraph in root.iter(f"{_WORD}p")}
    for run in root.iter(f"{_WORD}r"):
        paragraph = next(run.iterancestors(f"{_WORD}p"), None)
        if paragraph is not None:
            runs[paragraph].append(run.text)
    texts = ("".join(pieces) for pieces in runs.values())
    return [text for text in texts if text.strip()]


def _count_losses(word: Any, file: File) -> None:
    comments = sum(len(root) for root in _parts(word, "comments"))
    file.losses.add("comments", f"in {file}", comments)
    embedded = list(word.element.body.iter(f"{_WORD}altChunk", f"{_WORD}object"))
    file.losses.add("embedded files", f"in {file}", len(embedded))
    file.losses.add("pictures", f"in {file}", len(word.element.body.xpath(".//pic:pic")))
    file.losses.add("equations", f"in {file}", len(word.element.body.xpath(".//m:oMath")))
