"""Events, times and links as corpora write them, turned into a `Document`'s."""

from collections.abc import Hashable

from ..._errors import InputError
from ...text import DCT, Document, Event, Link, Time
from .._options import quoted

_INVERSE_PAIRS = {
    "BEFORE": "AFTER",
    "IBEFORE": "IAFTER",
    "INCLUDES": "IS_INCLUDED",
    "BEGINS": "BEGUN_BY",
    "ENDS": "ENDED_BY",
    "DURING": "DURING_INV",
}
_INVERSE = _INVERSE_PAIRS | {inverse: label for label, inverse in _INVERSE_PAIRS.items()}
_SYNONYMS = {"CONTAINS": "INCLUDES", "INCLUDED": "IS_INCLUDED", "OVERLAP": "SIMULTANEOUS"}

# Table 2 of Hill (2019), for a link read from the event to the creation time.
STATUS_OF_LABEL = {
    **dict.fromkeys(("BEFORE", "IBEFORE", "ENDED_BY"), "BEFORE"),
    **dict.fromkeys(("DURING", "DURING_INV", "INCLUDES", "IS_INCLUDED", "SIMULTANEOUS"), "OVERLAP"),
    **dict.fromkeys(("AFTER", "IAFTER"), "AFTER"),
}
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


class Graph:
    """Collects a file's nodes and links under the file's own ids."""

    def __init__(self) -> None:
        self.events: dict[Hashable, Event] = {}
        self.times: dict[Hashable, Time] = {}
        self.creation_times: set[Hashable] = set()
        self._links: list[tuple[Hashable, Hashable, str]] = []

    def link(self, source: Hashable, target: Hashable, label: str, place: object) -> None:
        """Adds "`source` is `label` `target`". An unknown label is an error at `place`."""
        name = link_label(label)
        if name is None:
            raise InputError(f"{place}: unknown link label {quoted(label)}")
        self._links.append((source, target, name))

    def fill(self, document: Document, *, statuses_from_links: bool = True) -> Document:
        """Numbers the nodes in text order. Links to missing ids, and repeats, are left out."""
        event_ids = sorted(self.events, key=lambda key: self.events[key][:2])
        time_ids = sorted(self.times, key=lambda key: self.times[key][:2])
        node_of = {key: node for node, key in enumerate(event_ids + time_ids, 1)}
        node_of |= dict.fromkeys(self.creation_times, DCT)
        events = [self.events[key] for key in event_ids]
        links: dict[Link, None] = {}
        vague: dict[tuple[int, int], None] = {}
        for source_id, target_id, label in self._links:
            source, target = node_of.get(source_id), node_of.get(target_id)
            if source is None or target is None or source == target:
                continue
            if label in LINK_OF_LABEL:
                links[Link(source, target, LINK_OF_LABEL[label])] = None
            elif label in _VAGUE:
                vague[source, target] = None
            if source == DCT:
                source, target, label = target, source, _INVERSE.get(label, label)
            if statuses_from_links and target == DCT and source <= len(events):
                event = events[source - 1]
                events[source - 1] = event._replace(
                    status=event.status or STATUS_OF_LABEL.get(label)
                )
        document.events, document.links = events, list(links)
        document.times = [self.times[key] for key in time_ids]
        if vague:
            document.metadata["vague_links"] = [list(pair) for pair in vague]
        return document
