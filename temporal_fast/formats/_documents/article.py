"""Which paragraphs of a page are its article. In doubt, prose is kept."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from .markup import Paragraph, paragraphs

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_AROUND_TAGS = {"nav", "footer", "aside", "menu", "dialog", "form", "figcaption"}
_AROUND_NAMES = re.compile(
    r"\b(nav|navbar|navigation|menu|breadcrumbs?|masthead|dropdown|flyout|footer|contentinfo|ads?"
    r"|complementary|sidebar|newsletter|signup|login|cookies?|modal|popup|advert(isement)?)\b"
)
_DOUBTFUL_NAMES = re.compile(
    r"\b(rail|related|recommended|trending|popular|teaser|promo|share|sharing|social|subscribe"
    r"|consent)\b"
)
"""These also name parts of articles, as in `social-history`."""
_COMMENTS = re.compile(r"\b(comment(s|list|aires?)?|disqus)\b")
_NOTES = re.compile(r"(foot|end)note")
_SENTENCE_END = re.compile(r"[.!?](?!\w)|[。!?]")
_SITE_NOTICE = re.compile(r"©|copyright|rights reserved|powered by|last (updated|modified)", re.I)
_SHORTEST_SENTENCE = 40
_LONGEST_LABEL = 200


def article_text(page: "HtmlElement") -> str:
    """The page's prose, with its heading and the short lines that adjoin it."""
    shown = list(paragraphs(page))
    around = _surroundings(page, shown)
    is_plain = [p.block not in around and not _is_link(p) for p in shown]
    own = [n for n, p in enumerate(shown) if _is_prose(p) and p.block not in around]
    if not own:  # A note of a few words, or a list.
        return "\n\n".join(p.text for p in shown if p.block not in around)
    first, last = shown[own[0]].block, shown[own[-1]].block
    above_last = set(last.iterancestors())
    holder = next((above for above in first.iterancestors() if above in above_last), page)
    inside = set(next(holder.iterancestors("article", "main"), holder).iter())
    span = [n for n, p in enumerate(shown) if p.block in inside]
    headings = [n for n, p in enumerate(shown[: own[0]]) if p.block.tag == "h1"][-1:]
    start, stop = min(span[0], *headings, own[0]), span[-1] + 1
    while start > 0 and is_plain[start - 1]:
        start -= 1
    while stop < len(shown) and is_plain[stop] and not _SITE_NOTICE.search(shown[stop].text):
        stop += 1
    # Under the heading and above the last prose, a sentence is kept whatever its block is called.
    body = range(min([own[0], *headings]), own[-1])
    kept = (n for n in range(start, stop) if is_plain[n] or (n in body and _is_prose(shown[n])))
    return "\n\n".join(shown[n].text for n in kept)


def _surroundings(page: "HtmlElement", shown: list[Paragraph]) -> "set[HtmlElement]":
    """The elements in menus, sidebars, comments and the like, as the page's own markup names them.

    Wrappers have such names too, as `has-sidebar`, but they hold the heading or much of the prose.
    """
    prose: Counter[HtmlElement] = Counter()
    for paragraph in filter(_is_prose, shown):
        prose[paragraph.block] += len(paragraph.text)
    for element in reversed(list(page.iterdescendants())):
        prose[element.getparent()] += prose[element]
    long = [p.block for p in shown if len(p.text) - p.linked > _LONGEST_LABEL]
    titled, opening, with_long = (
        {above for element in elements for above in (element, *element.iterancestors())}
        for elements in (page.iter("h1"), long[:1], long)
    )
    around: set[HtmlElement] = set()
    for element in page.iterfind("body//*"):
        names = " ".join(element.get(key, "") for key in ("class", "id", "role"))
        names = re.sub(r"_|(?<=[a-z])(?=[A-Z])", "-", names).lower()
        is_doubtful = element not in with_long and _DOUBTFUL_NAMES.search(names)
        is_named = element.tag in _AROUND_TAGS or _AROUND_NAMES.search(names) or is_doubtful
        is_small = prose[element] <= prose[page] / 3 and not _NOTES.search(names)
        is_wrapper = element in titled and prose[element] > 0
        is_comments = _COMMENTS.search(names) and prose[element] < prose[page]
        is_comments = is_comments and ("comments" in names.split() or element not in opening)
        is_around = not is_wrapper and ((is_named and is_small) or is_comments)
        if is_around or element.getparent() in around:
            around.add(element)
    return around


def _is_prose(paragraph: Paragraph) -> bool:
    own = len(paragraph.text) - paragraph.linked
    is_sentence = own >= _SHORTEST_SENTENCE and _SENTENCE_END.search(paragraph.text)
    return bool(is_sentence or own > _LONGEST_LABEL)


def _is_link(paragraph: Paragraph) -> bool:
    return paragraph.linked > 0.8 * len(paragraph.text) and paragraph.block.tag not in ("h1", "h2")
