"""The text of a web page, and of HTML mail."""

import itertools
import re
import warnings
from collections import Counter
from typing import Any

from ..._errors import InputError
from ...text import Document
from ...text._typography import normal_form
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .page_date import other_dates, page_date
from .xml import limit_reached

_BLOCKS = {
    *("html", "body", "main", "article", "section", "header", "footer", "nav", "aside", "div"),
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "hgroup", "blockquote", "pre", "address", "center"),
    *("ul", "ol", "li", "dl", "dt", "dd", "menu", "dir", "details", "summary", "dialog", "hr"),
    *("table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th", "colgroup", "col"),
    *("figure", "figcaption", "form", "fieldset", "legend"),
}
_NOT_TEXT = {
    *("head", "title", "meta", "link", "base", "script", "style", "template", "noscript"),
    *("img", "picture", "source", "track", "svg", "math", "canvas", "audio", "video", "map"),
    *("area", "iframe", "frame", "frameset", "object", "param", "embed", "applet"),
    *("input", "select", "option", "optgroup", "datalist", "textarea"),
}
_NOT_INLINE = _BLOCKS | _NOT_TEXT | {"br"}
_TEXT_BLOCKS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "li", "dt", "dd", "td", "th", "pre"}
_LOOSE_BLOCKS = (
    *("body", "main", "article", "section", "div", "center", "form", "details", "summary"),
    *("li", "dt", "dd"),
)
_SKIPPED_CONTAINERS = (
    "//figure[blockquote or table or pre]"
    " | //*[self::ul or self::ol or self::li or self::dl or self::dt or self::dd][ancestor::td]"
)
_ALWAYS_TEXT = {"time", "blink", "marquee"}
"""The extractor would delete these wherever they stand."""
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_TAG = re.compile(r"<(/?)([a-z][a-z0-9:-]*)(?:\s[^<>]*)?>", re.I)
_MOST_LEFT_OPEN = 16
_WORD = re.compile(r"\w+")
_WORDS_IN_A_SENTENCE = 4
_SENTENCE_END = re.compile(r"[.!?](?!\w)")
_COPYRIGHT = re.compile(r"©|\bcopyright\W+(c\W+)?\d|all rights reserved", re.I)
_SOFT_BREAK = "\N{SYMBOL FOR LINE FEED}"
"""Marks, on its way through the extractor, a line end that does not end a paragraph."""


def read_html(stream: Stream, options: Options) -> Records:
    declared = re.search(r"<meta[^<>]*charset=[\"']?([\w-]+)", stream.opening, re.I)
    yield page_document(stream.read_text(declared[1] if declared else None), stream.file)


def page_document(markup: str, file: File) -> Document:
    """A page's article, and the date that the page states."""
    page = _parse(markup, file)
    stated = page_date(page)
    dates = other_dates(page, stated)
    text = _article(page)
    if not text:
        raise InputError(f"{file}: has no article text")
    if "\n\n" not in text:
        text = _with_paragraphs(text, visible_text(markup, file))
    words = " ".join(text.split())
    for date in dates:
        if date not in words:
            file.losses.add("<time> elements beside the article", quoted(date))
    return Document(text, id=str(file), stated=stated)


def visible_text(markup: str, place: object) -> str:
    """All that a browser would show, in paragraphs. A mail has no menus to leave out."""
    from lxml import etree

    page = _parse(markup, place)
    for element in [element for element in page.iterdescendants() if _is_hidden(element)]:
        element.drop_tree()
    etree.strip_elements(page, *_NOT_TEXT, with_tail=False)
    _mark_soft_breaks(page)
    for element in page.iter("br", *_BLOCKS):
        if element.tag != "br":
            element.text = "\n" + (element.text or "")
        element.tail = "\n" + (element.tail or "")
    return _paragraphs(page.text_content())


def _parse(markup: str, place: object) -> Any:
    import lxml.html

    markup = _without_unclosed_tags(re.sub(r"^\s*<\?xml[^>]*>", "", markup))
    # The parser would leave out what follows these, which a browser shows.
    markup = re.sub(r"</(body|html)\s*>", "", markup, flags=re.I)
    if not re.search(r"<html[\s>]", markup, re.I):
        markup = f"<html><body>{markup}"
    # lxml takes these from a file, but refuses them in any text that is then changed.
    markup = re.sub(
        r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0*([0-8]|1[124-9]|2\d|3[01]|6553[45]);"
        r"|&#[xX]0*(?i:[0-8bcef]|1[\da-f]|fff[ef]);",
        " ",
        markup,
    )
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    page = lxml.etree.fromstring(markup.encode(errors="replace"), parser)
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
    unclosed = {name for name, count in left_open.items() if count > _MOST_LEFT_OPEN} - _NOT_INLINE
    if not unclosed:
        return markup
    return _TAG.sub(lambda tag: "" if tag[2].lower() in unclosed else tag[0], markup)


def _article(page: Any) -> str:
    """The article without the page round it: no menus, comments, address or metadata."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its download machinery, unused here, warns on import.
        from trafilatura import bare_extraction
        from trafilatura.xml import xmltotxt

    _unwrap_inline_elements(page)
    _mark_soft_breaks(page)
    _wrap_loose_sentences(page)
    # On a short page the extractor falls back to all the text, so menus are cut out first.
    article: Any = bare_extraction(page, include_comments=False, prune_xpath=["//nav", "//footer"])
    if article is None:
        return ""
    # As paragraphs, these are written without bullets and bars.
    for element in article.body.iter("list", "item", "table", "row", "cell"):
        element.tag = "p"
    return _paragraphs(xmltotxt(article.body, False))


def _with_paragraphs(article: str, shown: str) -> str:
    """The article as it is laid out in `shown`. The extractor runs a short page into one line."""
    words, all_words = article.split(), " ".join(shown.split())
    position = f" {all_words} ".find(f" {' '.join(words)} ")
    if position < 0:
        return article
    first = all_words.count(" ", 0, position)
    own = list(itertools.islice(re.finditer(r"\S+", shown), first, first + len(words)))
    laid_out = shown[own[0].start() : own[-1].end()]
    return laid_out if "\n\n" in laid_out else article


def _unwrap_inline_elements(page: Any) -> None:
    """The extractor deletes inline elements by tag or by class, even from inside a sentence.

    Links outside a sentence stay, since it tells a menu by how many there are.
    """
    from lxml import etree

    unwrapped = "unwrapped-inline"
    in_running_text, in_sentences = set(), set()
    for element in list(page.iter(etree.Element)):
        parent = element.getparent()
        is_inline = element.tag not in _NOT_INLINE
        if (parent in in_sentences and is_inline) or _own_words(element) >= _WORDS_IN_A_SENTENCE:
            in_sentences.add(element)
        if parent in in_running_text and is_inline:
            in_running_text.add(element)
            if not _is_hidden(element) and (element.tag != "a" or parent in in_sentences):
                element.tag = unwrapped
        elif element.tag in _TEXT_BLOCKS or _has_own_text(element):
            in_running_text.add(element)
    etree.strip_tags(page, unwrapped, *_ALWAYS_TEXT)


def _wrap_loose_sentences(page: Any) -> None:
    """The extractor passes over much of the prose that stands outside any `<p>`."""
    for element in page.xpath(_SKIPPED_CONTAINERS):
        element.tag = "div"
    for block in list(page.iter(*_LOOSE_BLOCKS)):
        for before in [None, *(child for child in block if child.tag in _BLOCKS)]:
            opening = block.text if before is None else before.tail
            following = block if before is None else before.itersiblings()
            run = list(itertools.takewhile(lambda element: element.tag not in _BLOCKS, following))
            if not _is_prose(" ".join([opening or "", *map(_text_outside_links, run)])):
                continue
            paragraph = block.makeelement("p")
            paragraph.text = opening
            paragraph.extend(run)
            if before is None:
                block.text = None
                block.insert(0, paragraph)
            else:
                before.tail = None
                before.addnext(paragraph)


def _text_outside_links(element: Any) -> str:
    is_prose = element.tag not in _NOT_TEXT and not element.xpath("descendant-or-self::a")
    return f"{element.text_content() if is_prose else ''} {element.tail or ''}"


def _is_prose(text: str) -> bool:
    is_sentence = _SENTENCE_END.search(text) and len(_WORD.findall(text)) >= _WORDS_IN_A_SENTENCE
    return bool(is_sentence) and not _COPYRIGHT.search(text)


def _has_own_text(element: Any) -> bool:
    pieces = [element.text, *(child.tail for child in element)]
    return any(piece and not piece.isspace() for piece in pieces)


def _own_words(element: Any) -> int:
    pieces = [element.text, *(child.tail for child in element)]
    return sum(len(_WORD.findall(piece)) for piece in pieces if piece)


def _is_hidden(element: Any) -> bool:
    return "hidden" in element.attrib or _HIDDEN_STYLE.search(element.get("style", "")) is not None


def _mark_soft_breaks(page: Any) -> None:
    """Drops the wrapping of the source, and marks a lone `<br>` and a lone line end in `<pre>`."""
    preformatted = {element for block in page.iter("pre") for element in block.iter()}
    for block in page.iter("pre"):  # Its last line end is the end of a paragraph.
        if len(block):
            block[-1].tail = (block[-1].tail or "").rstrip()
        else:
            block.text = (block.text or "").rstrip()
    for element in page.iter():
        element.text = _rewrapped(element.text, element in preformatted)
        element.tail = _rewrapped(element.tail, element.getparent() in preformatted)
    for line_break in page.iter("br"):
        before = line_break.getprevious()
        after = line_break.getnext()
        ends_run = before is not None and before.tag == "br" and not (before.tail or "").strip()
        text_follows = (line_break.tail or "").strip() or (
            after is not None and after.tag not in _NOT_INLINE
        )
        if text_follows and not ends_run:
            _append_before(line_break, _SOFT_BREAK)


def _append_before(element: Any, text: str) -> None:
    if (before := element.getprevious()) is not None:
        before.tail = (before.tail or "") + text
    else:
        parent = element.getparent()
        parent.text = (parent.text or "") + text


def _rewrapped(text: str | None, is_preformatted: bool) -> str | None:
    if not text:
        return text
    if not is_preformatted:
        return re.sub(r"[ \t\r\n]+", " ", text)
    paragraphs = re.split(r"\n\s*\n", re.sub(r"\r\n?", "\n", text))
    return "\n\n".join(paragraph.replace("\n", f"{_SOFT_BREAK}\n") for paragraph in paragraphs)


def _paragraphs(text: str) -> str:
    """Here one line end ends a paragraph, but in a document it is a wrapped line."""
    lines = re.sub(rf"{_SOFT_BREAK}[^\S\n]*\n?[^\S\n]*", _SOFT_BREAK, text).split("\n")
    paragraphs = (line.replace(_SOFT_BREAK, "\n").strip() for line in lines)
    return normal_form("NFC", "\n\n".join(filter(None, paragraphs)))
