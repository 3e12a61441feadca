"""The stand-off XML of the CAT annotation tool: MEANTIME and Event StoryLine."""

import re
from typing import Any

from ..._errors import InputError
from ...text import Document, Event, Time
from ...times._stated.datelines import is_date_line
from .._catalogues.dates import set_date, stamp_date
from .._sources.files import File
from .link_labels import Graph
from .standard_splits import listed_split
from .tokenised import join_tokens

_EVENT_TAGS = ("EVENT_MENTION", "ACTION_", "NEG_ACTION_")
_TIME_TAGS = ("TIMEX3", "TIME_")
_OPENING_SENTENCES = 6
"""MEANTIME is labelled in these sentences only; web pages print their date among them."""


def cat_document(root: Any, file: File) -> Document:
    sentences: dict[str, dict[str, str]] = {}
    for token in root.iter("token"):
        sentences.setdefault(token.get("sentence"), {})[token.get("t_id")] = token.text or ""
    marks = [mark for mark in root.iterfind("Markables/*") if mark.get("m_id")]
    events = [mark for mark in marks if mark.tag.startswith(_EVENT_TAGS)]
    times = [mark for mark in marks if mark.tag.startswith(_TIME_TAGS)]
    creation = [mark for mark in times if _is_creation_time(mark)]
    known = {token for sentence in sentences.values() for token in sentence}
    for mark in events + times:
        if not known.issuperset(_anchors(mark)):
            raise InputError(f"{file}:{mark.sourceline}: {mark.tag} names a token that is missing")

    event_tokens = {token for mark in events for token in _anchors(mark)}
    date_tokens = {token for mark in creation for token in _anchors(mark)}
    body: list[dict[str, str]] = []
    labelled, date_lines = [], []
    is_meantime = any(mark.tag in ("EVENT_MENTION", "TIMEX3") for mark in marks)
    for number, sentence in enumerate(sentences.values()):
        line = " ".join(sentence.values())
        has_events = not event_tokens.isdisjoint(sentence)
        if not has_events and re.match(r"https? ?:|www ?\.", line):
            continue
        if not has_events and (
            not date_tokens.isdisjoint(sentence)
            or (number < _OPENING_SENTENCES and is_date_line(line))
        ):
            date_lines.append(line)
        elif kept := {
            k: w.strip() for k, w in sentence.items() if w.strip() and k not in date_tokens
        }:
            if has_events or (is_meantime and number < _OPENING_SENTENCES):
                labelled.append(kept)
            body.append(kept)

    words = [list(sentence.values()) for sentence in body]
    after_headings = {n for n, line in enumerate(words, 1) if line[-1][-1].isalnum()}
    document = join_tokens(words, after_headings)
    span_of = dict(zip((t for s in body for t in s), document.spans or [], strict=True))

    def extent(tokens: Any) -> tuple[int, int] | None:
        spans = [span_of[token] for token in tokens if token in span_of]
        return (min(spans)[0], max(spans)[1]) if spans else None

    graph = Graph(file)
    graph.creation_times = {mark.get("m_id") for mark in creation}
    for kind, mentions in (("events", events), ("times", times)):
        # A mark without tokens is an entry that mentions refer to, not a mention.
        for mark in filter(_anchors, mentions):
            mention: Event | Time | None = None
            if span := extent(_anchors(mark)):
                mention = (
                    Event(*span) if kind == "events" else Time(*span, mark.get("value") or None)
                )
            graph.add(mark.get("m_id"), mention, mark.sourceline)
    links = root.findall("Relations/TLINK")
    for link in links:
        ends = [link.find(end) for end in ("source", "target")]
        source, target = (None if end is None else end.get("m_id") for end in ends)
        label = link.get("relType") or link.get("reltype") or ""
        graph.link(source, target, label, link.sourceline)

    document.id = document.group = re.sub(r"(\.xml)+$", "", root.get("doc_name") or file.base.name)
    stamps = [mark.get("value", "") for mark in creation] + date_lines
    set_date(document, next(filter(None, map(stamp_date, stamps)), None))
    document.domain = "news"
    document.metadata["annotated"] = [list(extent(sentence) or ()) for sentence in labelled]
    if topic := re.fullmatch(r"(\d+)_\d+ecb(plus)?", document.id):
        document.group = f"topic-{topic[1]}"
        if split := listed_split(file, topic[1]):
            document.metadata["split"] = split
    return graph.fill(document, graph.layers(has_links=bool(links)))


def _anchors(mark: Any) -> list[str]:
    return [anchor.get("t_id") for anchor in mark.iter("token_anchor")]


def _is_creation_time(mark: Any) -> bool:
    return mark.get("DCT") == "TRUE" or mark.get("functionInDocument") == "CREATION_TIME"
