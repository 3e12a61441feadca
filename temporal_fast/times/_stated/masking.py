"""Masking the dateline, which dated documents tend to have and undated ones to lack."""

import bisect
import dataclasses
from collections.abc import Sequence

from ...text import DCT, Document, Event, Link, Time
from ...text._views import View
from .datelines import Range
from .find import blanked, stated_ranges


def mask_dateline(document: Document) -> Document:
    """A copy with its datelines turned into spaces, or the same object if it has none.

    A mail's date header and "Today, 14 March 2017" count as datelines.
    Offsets do not move. The tokens, events and times of a dateline go, with their links.
    """
    ranges = stated_ranges(document.text)
    if not ranges:
        return document
    text = blanked(document.text, ranges)
    masked = dataclasses.replace(document, text=text, metadata=dict(document.metadata))
    if document.spans is not None:
        _keep_tokens(masked, _outside(document.spans, ranges))
    kept_events = _outside(document.events or [], ranges)
    _keep_mentions(masked, kept_events, _outside(document.times or [], ranges))
    return masked


def _outside(mentions: Sequence[Event | Time | Range], ranges: list[Range]) -> list[int]:
    """The indices of the tokens, events or times that touch none of the ranges."""
    return [
        index
        for index, mention in enumerate(mentions)
        if not any(mention[0] < end and start < mention[1] for start, end in ranges)
    ]


def _keep_mentions(document: Document, kept_events: list[int], kept_times: list[int]) -> None:
    first_time = 1 + len(document.events or [])
    old_nodes = [DCT, *(1 + i for i in kept_events), *(first_time + i for i in kept_times)]
    new_node = {old: new for new, old in enumerate(old_nodes)}
    if document.events is not None:
        document.events = [document.events[index] for index in kept_events]
    if document.times is not None:
        document.times = [document.times[index] for index in kept_times]
    if document.links is not None:
        document.links = [
            Link(new_node[source], new_node[target], label)
            for source, target, label in document.links
            if source in new_node and target in new_node
        ]
    if pairs := document.metadata.get("vague_links"):
        document.metadata["vague_links"] = [
            [new_node[source], new_node[target]]
            for source, target in pairs
            if source in new_node and target in new_node
        ]


def _keep_tokens(document: Document, kept: list[int]) -> None:
    spans, tags, heads = document.spans or [], document.tags, document.heads
    document.spans = [spans[index] for index in kept]
    if tags is not None:
        document.tags = [tags[index] for index in kept]
    if document.sentence_starts is not None:
        starts = {bisect.bisect_left(kept, start) for start in document.sentence_starts}
        document.sentence_starts = sorted(starts - {len(kept)})
    if heads is not None:
        document.heads = _reattached(heads, kept)


def _reattached(heads: list[int], kept: list[int]) -> list[int]:
    """The heads of the kept tokens, each of which is its nearest kept ancestor.

    Where a sentence's root is masked, the first token left without an ancestor is the new root.
    """
    new_index = {old: new for new, old in enumerate(kept)}
    new_root_of: dict[int, int] = {}
    new_heads = []
    for token in kept:
        masked_ancestor, head = None, heads[token]
        for _ in range(len(heads) - len(kept)):  # bounded, in case the heads have a cycle
            if head < 0 or head in new_index:
                break
            masked_ancestor, head = head, heads[head]
        if masked_ancestor is not None and head not in new_index:
            head = new_root_of.setdefault(masked_ancestor, token)
        new_heads.append(-1 if head == token else new_index.get(head, -1))
    return new_heads


def mask_datelines(documents: Sequence[Document]) -> tuple[Sequence[Document], int]:
    """The documents, masked as each is asked for, and how many of them have a dateline."""
    count = sum(bool(stated_ranges(document.text)) for document in documents)
    return (View(documents, change=mask_dateline) if count else documents), count
