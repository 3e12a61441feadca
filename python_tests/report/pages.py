"""Pages from explanations made by hand, parsed as a browser would."""

import re

import lxml.html
import numpy as np

from temporal_fast import Document
from temporal_fast.dating import Explanation
from temporal_fast.dating._prediction import Bounds
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.report._page.page import render

CLASSES = YearClasses.from_years([2001, 2002, 2003, 2007])


def parse(html):
    return lxml.html.document_fromstring(html)


def words(text, **layers):
    return Document(text, [match.span() for match in re.finditer(r"\S+", text)], **layers)


def page(
    document=None,
    *,
    classes=CLASSES,
    chances=(0.1, 0.6, 0.25, 0.05),
    bounds=(None, None),
    flags=(),
    events=None,
    **parts,
):
    document = document or words("Some text.")
    prediction = Bounds(classes, *bounds).predictions(
        np.array(chances)[None], [list(flags)], [document]
    )[0]
    empty = {"word_attention": None, "link_attention": None, "evidence": [], "members": {}}
    explanation = Explanation(prediction, document, **(empty | parts))
    bins = list(zip(classes.firsts.tolist(), classes.lasts.tolist(), strict=True))
    return parse(render(explanation, events, bins, {"dater": "0123"}, *bounds))


def texts(tree, path):
    return [node.text_content() for node in tree.xpath(path)]


def facts(tree):
    return dict(zip(texts(tree, "//dt"), texts(tree, "//dd"), strict=True))


def marks(tree, section):
    found = tree.xpath(f"//section[@id='{section}']//mark")
    return [(mark.text_content(), mark.get("class")) for mark in found]


def shown_text(tree, section):
    return texts(tree, f"//section[@id='{section}']/div[@class='text']")[0]


def sections(tree):
    return tree.xpath("//section/@id")
