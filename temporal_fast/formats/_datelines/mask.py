"""Masking the dateline, which dated documents tend to have and undated ones to lack."""

import bisect
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from ..._collections.views import View
from ...text import DCT, Document, Link
from .find import find_datelines


def mask_dateline(document: Document) -> Document:
    """A copy with its datelines turned into spaces, or the same object if it has none.

    Offsets do not move. The tokens, events and times of a dateline go, with their links.
    """
    ranges = find_datelines(document.text)
    if not ranges:
        return document
    text = document.text
    for start, end in ranges:
        text = text[:start] + re.sub(r"\S", " ", text[start:end]) + text[end:]

    def survivors(mentions: Sequence[Any]) -> list[int]:
        return [
            index
            for index, mention in enumerate(mentions)
            if not any(mention[0] < end and start < mention[1] for start, end in ranges)
        ]

    masked = dataclasses.replace(document, text=text, metadata=dict(document.metadata))
    if document.spans is not None:
        _keep_tokens(masked, survivors(document.spans))
    events, times = document.events or [], document.times or []
    kept_events, kept_times = survivors(events), survivors(times)
    if document.events is not None:
        masked.events = [events[index] for index in kept_events]
    if document.times is not None:
        masked.times = [times[index] for index in kept_times]
    old_nodes = [DCT, *(1 + i for i in kept_events), *(1 + len(events) + i for i in kept_times)]
    node = {old: new for new, old in enumerate(old_nodes)}
    if document.links is not None:
        masked.links = [
            Link(node[source], node[target], label)
            for source, target, label in document.links
            if source in node and target in node
        ]
    if pairs := masked.metadata.get("vague_links"):
        masked.metadata["vague_links"] = [
            [node[source], node[target]]
            for source, target in pairs
            if {source, target} <= node.keys()
        ]
    return masked


def _keep_tokens(document: Document, kept: list[int]) -> None:
    spans, tags, heads = document.spans or [], document.tags, document.heads
    new_index = {old: new for new, old in enumerate(kept)}
    document.spans = [spans[index] for index in kept]
    if tags is not None:
        document.tags = [tags[index] for index in kept]
    if document.sentence_starts is not None:
        starts = {bisect.bisect_left(kept, start) for start in document.sentence_starts}
        document.sentence_starts = sorted(starts - {len(kept)})
    if heads is None:
        return
    # A token climbs to its nearest kept ancestor; the first orphan of a masked root succeeds it.
    document.heads = []
    heir: dict[int, int] = {}
    for token in kept:
        lost, head = token, heads[token]
        for _ in range(len(spans) - len(kept)):
            if head < 0 or head in new_index:
                break
            lost, head = head, heads[head]
        if head not in new_index and lost != token:
            head = heir.setdefault(lost, token)
        document.heads.append(-1 if head == token else new_index.get(head, -1))


def mask_datelines(documents: Sequence[Document]) -> tuple[Sequence[Document], int]:
    """The documents, masked as each is asked for, and how many of them have a dateline."""
    count = sum(bool(find_datelines(document.text)) for document in documents)
    return (View(documents, change=mask_dateline) if count else documents), count
