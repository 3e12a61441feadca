"""Events, times and links as corpora write them, turned into a `Document`'s."""

from collections.abc import Collection, Hashable
from typing import Any

from ..._errors import InputError
from ...text import DCT, INVERSE_LABEL, Document, Event, Link, Time
from .._options import quoted
from .._sources.files import File

LAYERS = ("events", "times", "links")
OTHER_LABELS = "links with a label that the models lack"
_SYNONYMS = {"CONTAINS": "INCLUDES", "INCLUDED": "IS_INCLUDED", "OVERLAP": "SIMULTANEOUS"}

LINK_OF_LABEL = {
    **dict.fromkeys(("BEFORE", "IBEFORE"), "BEFORE"),
    **dict.fromkeys(("AFTER", "IAFTER"), "AFTER"),
    **dict.fromkeys(("SIMULTANEOUS", "IDENTITY", "DURING", "DURING_INV"), "SIMULTANEOUS"),
    "INCLUDES": "INCLUDES",
    "IS_INCLUDED": "IS_INCLUDED",
}
_VAGUE = {"VAGUE", "NONE", "BEFORE_OR_OVERLAP", "OVERLAP_OR_AFTER"}
_WITHOUT_COUNTERPART = {
    *("BEGINS", "BEGUN_BY", "BEGINS_ON", "BEGUN_ON", "ENDS", "ENDED_BY", "ENDS_ON", "ENDED_ON"),
    *("MEASURE", "NON_RELATED", "DEPEND_ON", "UNKNOWN", ""),
}


def parse_status(label: object) -> str | None:
    """The status that a DocTimeRel or a user's label stands for."""
    name = str(label or "").strip().upper().replace("-", "/")
    if name in ("BEFORE", "AFTER"):
        return name
    if name in ("OVERLAP", "BEFORE/OVERLAP"):
        return "OVERLAP"
    if name in ("", "N/A"):
        return None
    raise InputError(f"unknown status {quoted(label)}; expected BEFORE, OVERLAP or AFTER")


def check_span(start: int, end: int, text: str) -> None:
    """Refuses a span that is empty or not inside the text."""
    if not 0 <= start < end <= len(text):
        raise InputError(f"the span {start}-{end} is not inside the text of {len(text)} characters")


def link_label(label: str) -> str | None:
    """A corpus's label under its TimeML name, or `None` if it is not a known one."""
    name = label.strip().upper().replace("-", "_")
    name = _SYNONYMS.get(name, name)
    return name if name in LINK_OF_LABEL or name in _VAGUE or name in _WITHOUT_COUNTERPART else None


def _status(label: str, *, from_creation_time: bool) -> str | None:
    """The status that a link with the creation time gives an event: Table 2 of Hill (2019)."""
    if label == ("ENDS" if from_creation_time else "ENDED_BY"):
        return "BEFORE"
    if label == "IDENTITY" or label not in LINK_OF_LABEL:
        return None
    link = INVERSE_LABEL[LINK_OF_LABEL[label]] if from_creation_time else LINK_OF_LABEL[label]
    return link if link in ("BEFORE", "AFTER") else "OVERLAP"


class Graph:
    """Collects a file's nodes and links under its own ids, and counts those that are left out."""

    def __init__(self, file: File) -> None:
        self._file = file
        self.events: dict[Hashable, Event] = {}
        self.times: dict[Hashable, Time] = {}
        self.creation_times: set[Hashable] = set()
        self._links: list[tuple[Hashable, Hashable, str, int | None]] = []

    def add(self, key: Hashable, mention: Event | Time | None, line: int | None = None) -> None:
        """Adds an event or a time. `None` stands for one that has no place in the text."""
        if mention is None:
            if key not in self.creation_times:
                self._drop("events and times outside the text", key, line)
            return
        mentions: dict[Hashable, Any] = self.events if isinstance(mention, Event) else self.times
        if mentions.get(key, mention) != mention:
            self._drop("events and times whose id is used again", key, line)
        mentions[key] = mention

    def link(self, source: Hashable, target: Hashable, label: str, line: int | None = None) -> None:
        """Adds "`source` is `label` `target`". An unknown label is an error at its line."""
        name = link_label(label)
        if name is None:
            place = f"{self._file}:{line}" if line else self._file
            raise InputError(f"{place}: unknown link label {quoted(label)}")
        self._links.append((source, target, name, line))

    def _drop(self, kind: str, name: object, line: int | None) -> None:
        self._file.losses.add(kind, f"{quoted(name)} at line {line}" if line else quoted(name))

    def fill(
        self,
        document: Document,
        layers: Collection[str] = LAYERS,
        *,
        statuses_from_links: bool = True,
    ) -> Document:
        """Numbers the nodes in text order, and sets the `layers` that the file has."""
        event_ids = sorted(self.events, key=lambda key: self.events[key][:2])
        time_ids = sorted(self.times, key=lambda key: self.times[key][:2])
        node_of = {key: node for node, key in enumerate(event_ids + time_ids, 1)}
        node_of |= dict.fromkeys(self.creation_times, DCT)
        events = [self.events[key] for key in event_ids]
        links: dict[Link, None] = {}
        vague: dict[tuple[int, int], None] = {}
        for source_id, target_id, label, line in self._links:
            source, target = node_of.get(source_id), node_of.get(target_id)
            if source is None or target is None:
                missing = source_id if source is None else target_id
                self._drop("links to a missing id", missing, line)
                continue
            if source == target:
                self._drop("links from a node to itself", source_id, line)
                continue
            if label in LINK_OF_LABEL:
                link = Link(source, target, LINK_OF_LABEL[label])
                if link in links:
                    self._drop("repeated links", label, line)
                links[link] = None
            elif label in _VAGUE:
                vague[source, target] = None
            else:
                self._drop(OTHER_LABELS, label, line)
            node = max(source, target)
            if statuses_from_links and DCT in (source, target) and node <= len(events):
                event = events[node - 1]
                status = event.status or _status(label, from_creation_time=source == DCT)
                events[node - 1] = event._replace(status=status)
        # Links number the events and the times, so with links neither can be filled in later.
        if "events" in layers or "links" in layers:
            document.events = events
        if "times" in layers or "links" in layers:
            document.times = [self.times[key] for key in time_ids]
        if "links" in layers:
            document.links = list(links)
        if vague:
            document.metadata["vague_links"] = [list(pair) for pair in vague]
        return document

    def layers(self, *, has_links: bool) -> list[str]:
        """The layers that the file has anything of. The annotator fills in the others."""
        present = {"events": self.events, "times": self.times, "links": has_links}
        return [layer for layer in LAYERS if present[layer]]
