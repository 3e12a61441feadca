"""Parsing HTML, and the paragraphs that a browser shows of it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..._errors import InputError
from ...text._typography import normal_form
from .superscripts import superscript
from .xml import limit_reached

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_BLOCKS = {
    *("html", "body", "main", "article", "section", "header", "footer", "nav", "aside", "div"),
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "hgroup", "blockquote", "pre", "address", "center"),
    *("ul", "ol", "li", "dl", "dt", "dd", "menu", "dir", "details", "summary", "dialog", "hr"),
    *("table", "caption", "tr", "td", "th", "figure", "figcaption", "form", "fieldset", "legend"),
}
_NOT_SHOWN = {
    *("title", "script", "style", "template", "noscript", "del", "rt", "rp", "svg", "math"),
    *("canvas", "audio", "video", "iframe", "object", "applet", "select", "datalist", "textarea"),
}
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all", re.I)
_HIDDEN_CLASSES = {"sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"}
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*super", re.I)
_TAG = re.compile(r"<(/?)([a-z][a-z0-9:-]*)(?:\s[^<>]*)?>", re.I)
_MOST_LEFT_OPEN = 16
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_UNSEEN = re.compile(r"\xad|\ufffe(?!\w)")
"""A soft hyphen, and the mark that parts struck text from a word where no word follows."""


@dataclass
class Paragraph:
    """A run of text between the edges of blocks. `linked` counts its characters inside links."""

    block: "HtmlElement"
    pieces: list[str] = field(default_factory=list)
    linked: int = 0
    text: str = ""


def parse_html(markup: str, place: object) -> "HtmlElement":
    import lxml.html

    markup = _without_unclosed_tags(re.sub(r"^\s*<\?xml[^>]*>", "", markup))
    # The parser would leave out what follows these, which a browser shows.
    markup = re.sub(r"</(body|html)\s*>", "", markup, flags=re.I)
    if not re.search(r"<html[\s>]", markup, re.I):
        markup = f"<html><body>{markup}"
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    page = lxml.etree.fromstring(_CONTROL.sub(" ", markup).encode(errors="replace"), parser)
    # At a limit the parser keeps what it has read so far, and raises nothing.
    for error in parser.error_log.filter_from_fatals():
        if cause := limit_reached(error.message):
            raise InputError(f"{place}:{error.line}: {cause}")
    return lxml.html.Element("html") if page is None else page


def _without_unclosed_tags(markup: str) -> str:
    """Old pages open `<font>` on every line and never close it, which nests without end."""
    left_open: Counter[str] = Counter()
    for closes, name in _TAG.findall(markup):
        left_open[name.lower()] += -1 if closes else 1
    unclosed = {name for name, count in left_open.items() if count > _MOST_LEFT_OPEN}
    unclosed -= {*_BLOCKS, *_NOT_SHOWN, "br", "meta", "link", "img"}
    if not unclosed:
        return markup
    return _TAG.sub(lambda tag: "" if tag[2].lower() in unclosed else tag[0], markup)


def visible_text(markup: str, place: object) -> str:
    """All that a browser would show, in paragraphs."""
    return "\n\n".join(paragraph.text for paragraph in paragraphs(parse_html(markup, place)))


def paragraphs(page: "HtmlElement") -> Iterator[Paragraph]:
    """The paragraphs that hold text, in reading order. `<br>` and `<pre>` keep their line ends."""
    found = [Paragraph(page)]
    _collect(page, found, in_link=False, in_pre=False)
    for paragraph in found:
        lines = _CONTROL.sub(" ", _UNSEEN.sub("", "".join(paragraph.pieces))).split("\n")
        text = "\n".join(" ".join(filter(None, line.strip().split(" "))) for line in lines)
        paragraph.text = normal_form("NFC", re.sub(r"\n{3,}", "\n\n", text.strip()))
        if paragraph.text:
            yield paragraph


def _collect(element: "HtmlElement", found: list[Paragraph], in_link: bool, in_pre: bool) -> None:
    def add(text: str | None) -> None:
        if text:
            text = re.sub(r"\r\n?", "\n", text) if in_pre else re.sub(r"[\t\r\n]", " ", text)
            found[-1].pieces.append(text)
            found[-1].linked += in_link * len(" ".join(text.split()))

    tag, outer = element.tag, found[-1].block
    in_link = in_link or (tag == "a" and "href" in element.attrib)
    in_pre = in_pre or tag == "pre"
    if tag in _BLOCKS:
        found.append(Paragraph(element))
    pieces = found[-1].pieces
    start = len(pieces)
    if tag == "br":
        pieces.append("\n")
    add(element.text)
    for child in element:
        if not _is_hidden(child):
            _collect(child, found, in_link, in_pre)
        add(child.tail)
    if tag in _BLOCKS:
        found.append(Paragraph(outer))
    elif tag == "sup" or _RAISED_STYLE.search(element.get("style", "")):
        pieces[start:] = [superscript("".join(pieces[start:]), pieces[start - 1 : start])]
    elif tag in ("s", "strike"):  # Its correction often follows with no space.
        pieces.append("\ufffe")


def _is_hidden(element: "HtmlElement") -> bool:
    if element.tag in ("html", "body"):  # Some pages hide themselves until their scripts have run.
        return False
    return (
        element.tag in _NOT_SHOWN
        or element.get("hidden", "until-found") != "until-found"
        or _HIDDEN_STYLE.search(element.get("style", "")) is not None
        or not _HIDDEN_CLASSES.isdisjoint(element.get("class", "").split())
    )
