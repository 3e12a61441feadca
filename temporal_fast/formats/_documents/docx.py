"""The text that Word shows of a document, with its tracked changes accepted."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ..._errors import InputError
from ...text import Document
from .._options import Options, Records
from .._sources.encodings import decode
from .._sources.files import File, Stream, check_size
from .._sources.office import Package, library_errors, office_package
from .file_properties import file_date
from .markup import visible_text
from .mime import saved_page
from .superscripts import superscript
from .xml import xml_root

if TYPE_CHECKING:
    from lxml.etree import _Element

# Names are matched in any namespace, since ISO 29500 Strict files have their own.
# A Fallback is a second copy of a text box, for older programs.
_NOT_SHOWN = ("del", "moveFrom", "Fallback", "rt", "oMath")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNREAD = {"object": "embedded files", "pic": "pictures", "oMath": "equations"}
_PAGE_NUMBER = re.compile(r"(page ?)?\d{0,3}( ?(of)? ?\d{1,3})?", re.I)

Settings = dict[str, str | None]


def read_docx(stream: Stream, options: Options) -> Records:
    file = stream.file
    with office_package(stream, "DOCX") as package, library_errors(file, "DOCX"):
        word = _WordFile(package, file)
        text = "\n\n".join(word.paragraphs())
        created = [root.findtext("{*}created") for root in word.parts("", "core-properties")]
    if not text:
        raise InputError(f"{file}: has no text; if it holds scans, it needs OCR")
    check_size(len(text), file)
    yield Document(text, id=str(file), stated=file_date(*created))


class _WordFile:
    def __init__(self, package: Package, file: File) -> None:
        self._package, self._file = package, file
        self._names = {name.replace("\\", "/").lower(): name for name in package.namelist()}
        self._main = next(iter(self._related("", "officeDocument")), "word/document.xml")
        self._styles = {
            _attribute(style, "styleId"): style
            for root in self.parts(self._main, "styles")
            for style in root.iterfind("{*}style")
        }
        self._formats: dict[str | None, Settings] = {}

    def parts(self, source: str, kind: str) -> Iterator["_Element"]:
        """The root of each part of a kind, such as "header", that the part `source` links to."""
        return map(self._root, self._related(source, kind))

    def paragraphs(self) -> Iterator[str]:
        body, file = self._root(self._main).find("{*}body"), self._file
        for tag, kind in _UNREAD.items():
            file.losses.add(kind, f"in {file}", len(body.findall(f".//{{*}}{tag}")))
        file.losses.add("comments", f"in {file}", sum(map(len, self.parts(self._main, "comments"))))
        referred = _notes_referred_to(body)
        texts = list(self._texts(body))
        removed = referred - _notes_referred_to(body)
        yield from self._in_margins("header")
        yield from texts
        for kind in ("footnote", "endnote"):
            for note in (note for root in self.parts(self._main, f"{kind}s") for note in root):
                if (f"{kind}Reference", _attribute(note, "id")) not in removed:
                    yield from self._texts(note)
        yield from self._in_margins("footer")

    def _read(self, path: str) -> bytes:
        with self._package.open(self._names[path]) as part:
            check_size(self._package.getinfo(self._names[path]).file_size, self._file)
            return part.read()

    def _root(self, path: str) -> "_Element":
        return xml_root(decode(self._read(path)), f"{self._file}: {path}")

    def _related(self, source: str, kind: str) -> dict[str, str]:
        """The path and id of each such part. Word passes over a link to a missing one."""
        folder, name = posixpath.split(source)
        listing, found = posixpath.join(folder, "_rels", f"{name}.rels"), {}
        for link in self._root(listing) if listing in self._names else ():
            target = posixpath.join("/", folder, unquote(link.get("Target", "")).replace("\\", "/"))
            path = posixpath.normpath(target).lstrip("/").lower()
            if link.get("Type", "").lower().endswith(f"/{kind.lower()}") and path in self._names:
                found[path] = link.get("Id")
        return found

    def _in_margins(self, kind: str) -> list[str]:
        """Each line of the headers or footers once, since a letter often has its date there."""
        lines = dict.fromkeys(t for root in self.parts(self._main, kind) for t in self._texts(root))
        return [t for t in lines if not _PAGE_NUMBER.fullmatch(" ".join(re.findall(r"\w+", t)))]

    def _texts(self, root: "_Element") -> Iterator[str]:
        """Every paragraph that holds text, in tables and text boxes too. The rest is removed."""
        for mark in root.findall(".//{*}trPr/{*}del") + root.findall(".//{*}showingPlcHdr"):
            mark.getparent().getparent().clear()  # A deleted row, or "Click to enter a date."
        for element in list(root.iter(*(f"{{*}}{tag}" for tag in _NOT_SHOWN))):
            element.clear()
        pieces: dict[_Element, list[str]] = {p: [] for p in root.iter("{*}p", "{*}altChunk")}
        inherited = {p: self._style(_settings(p, "pPr").get("pStyle")) for p in pieces}
        for run in list(root.iter("{*}r")):
            paragraph, own = next(run.iterancestors("{*}p"), None), _settings(run, "rPr")
            format = {**inherited.get(paragraph, {}), **self._style(own.get("rStyle")), **own}
            if format.get("vanish", "0") not in ("0", "false", "off"):
                run.clear()
            elif paragraph is not None and (text := "".join(map(_characters, run))):
                is_raised = format.get("vertAlign") == "superscript"
                pieces[paragraph].append(
                    superscript(text, pieces[paragraph]) if is_raised else text
                )
        chunks = None
        for element, texts in pieces.items():
            if _name(element) == "altChunk":
                chunks = chunks or {i: p for p, i in self._related(self._main, "aFChunk").items()}
                texts = [self._imported(chunks.get(_attribute(element, "id") or "", ""))]
            if (text := "".join(texts)).strip():
                yield text

    def _style(self, name: str | None) -> Settings:
        """What a style sets for its runs, with the styles that it is based on."""
        if name not in self._formats and (style := self._styles.get(name)) is not None:
            self._formats[name] = {}  # Styles may be based on each other in a circle.
            base = next(map(_attribute, style.iterchildren("{*}basedOn")), None)
            self._formats[name] = {**self._style(base), **_settings(style, "rPr")}
        return self._formats.get(name, {})

    def _imported(self, path: str) -> str:
        """Programs that export to Word may only wrap a page, which Word converts on opening."""
        if path.endswith((".mht", ".mhtml")):
            return visible_text(saved_page(self._read(path), self._file), self._file)
        if path.endswith((".htm", ".html", ".xhtml")):
            return visible_text(decode(self._read(path)), self._file)
        self._file.losses.add("embedded files", f"in {self._file}")
        return ""


def _name(element: "_Element") -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: "_Element", name: str = "val") -> str | None:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def _settings(owner: "_Element", tag: str) -> Settings:
    """The properties of a run, paragraph or style."""
    holders = owner.iterchildren(f"{{*}}{tag}")
    return {_name(setting): _attribute(setting) for holder in holders for setting in holder}


def _characters(element: "_Element") -> str:
    return (element.text or "") if _name(element) == "t" else _CHARACTERS.get(_name(element), "")


def _notes_referred_to(body: "_Element") -> set[tuple[str, str | None]]:
    marks = body.iter("{*}footnoteReference", "{*}endnoteReference")
    return {(_name(mark), _attribute(mark, "id")) for mark in marks}
