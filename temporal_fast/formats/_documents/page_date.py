"""The date of publication that a page states for itself, never one that its prose mentions."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...text import StatedDate
from ...text._typography import normal_form
from ...times._stated.statement import PAGE_METADATA
from .._catalogues.dates import stated_date

if TYPE_CHECKING:
    from lxml.html import HtmlElement

# Names of <meta> elements, without punctuation. A plain "date" is often that of the last edit.
_OF_PUBLICATION = re.compile(
    r".*(?:published(?:at|date|time)?|publish(?:date|time)|publication(?:date)?|pubdate|issued"
    r"|postdate|dateposted|articledate(?:original)?|citationdate)|pdate|ptime"
)
_OF_ANY_DATE = re.compile(
    r"(?:dc|dcterms|sailthru|display|doc|article|content)?(?:date|created|datecreated|createdate)"
)
_DATE_KEYS = ("datePublished", "dateCreated")
_TYPE_OF_A_PAGE = re.compile(r"Article|Posting|Page|Report|Blog|Review")
_CLASSES = {"published", "dt-published", "entry-date", "date-published"}
_BYLINE = re.compile(r"byline|posted-on|(post|entry|article)[-_]+(meta|date)", re.I)
_OTHER_ITEM = re.compile(r"\bcomments?\b|related|teaser|sidebar|schema\.org/(Book|Movie)", re.I)


def page_date(page: "HtmlElement") -> StatedDate | None:
    """The date of publication in `<meta>`, JSON-LD or a byline, else any date in `<meta>`."""
    candidates = itertools.chain(
        _in_meta_elements(page, _OF_PUBLICATION),
        _in_json_ld(page),
        _in_byline(page),
        _in_meta_elements(page, _OF_ANY_DATE),
    )
    return next(filter(None, (stated_date(written, PAGE_METADATA) for written in candidates)), None)


def other_dates(page: "HtmlElement", stated: StatedDate | None) -> list[str]:
    """The words of each `<time>` element that is about the page and is not its stated date."""
    others = []
    for element in page.iter("time"):
        words = " ".join(normal_form("NFC", element.text_content()).split())
        own = stated_date(element.get("datetime") or words, PAGE_METADATA)
        is_stated = own and stated and stated.value.startswith(own.value)
        if words and not is_stated and not _is_of_another_item(element):
            others.append(words)
    return others


def _in_meta_elements(page: "HtmlElement", known: re.Pattern[str]) -> Iterator[str]:
    for element in page.iter("meta"):
        names = (element.get(key, "").lower()[:80] for key in ("name", "property", "itemprop"))
        is_date = any(known.fullmatch(re.sub("[^a-z]", "", name)) for name in names)
        if is_date and not _is_of_another_item(element):
            yield element.get("content", "")


def _in_json_ld(page: "HtmlElement") -> Iterator[str]:
    for script in page.iterfind('.//script[@type="application/ld+json"]'):
        try:
            content = json.loads(script.text or "", strict=False)
        except (ValueError, RecursionError):
            continue
        # Deeper objects are other things: comments, a reviewed book, related stories.
        for top in _objects(content):
            for item in [top, *_objects(top.get("@graph")), *_objects(top.get("mainEntity"))]:
                if _TYPE_OF_A_PAGE.search(str(item.get("@type", "Page"))):
                    yield from (str(item[key]) for key in _DATE_KEYS if key in item)


def _objects(value: object) -> list[dict[str, object]]:
    values = value if isinstance(value, list) else [value]
    return [item for item in values if isinstance(item, dict)]


def _in_byline(page: "HtmlElement") -> Iterator[str]:
    marked = page.xpath("//body//*[@itemprop or @pubdate] | //time | //abbr")
    dates = [
        element.get("datetime") or element.get("content") or element.get("title") or element.text
        for element in marked
        if _marks_publication(element) and not _is_of_another_item(element)
    ]
    # A page that lists stories has a date for each, and none of its own.
    if len(set(dates)) == 1 and dates[0]:
        yield dates[0]


def _marks_publication(element: "HtmlElement") -> bool:
    classes = set(element.get("class", "").lower().split())
    properties = element.get("itemprop", "").split()
    if "pubdate" in element.attrib or classes & _CLASSES or set(properties) & set(_DATE_KEYS):
        return True
    if element.tag != "time" or properties or classes & {"updated", "modified"}:
        return False
    # The header of an article holds its byline, and also headings that may name any date.
    bylines = element.xpath("ancestor::*[self::header or self::footer][ancestor::article]") or any(
        map(_BYLINE.search, element.xpath("ancestor::*[ancestor::body]/@class"))
    )
    in_heading = element.xpath("ancestor::h1 | ancestor::h2 | ancestor::h3")
    line = element.getparent().text_content()
    return bool(bylines) and not in_heading and not re.search(r"(?i)updated|[a-z\d]\.\s*$", line)


def _is_of_another_item(element: "HtmlElement") -> bool:
    for ancestor in element.iterancestors():
        if ancestor.tag == "body":
            break
        marks = " ".join(ancestor.get(key, "") for key in ("class", "id", "itemprop", "itemtype"))
        if ancestor.tag in ("nav", "aside") or _OTHER_ITEM.search(marks):
            return True
    return False
