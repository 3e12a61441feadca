"""Events, times, links and stated dates given as JSON."""

import contextlib
import json
import re
from typing import Any

from ..._errors import InputError
from ...text import LINK_LABELS, Document, Event, Link, StatedDate, Time
from ...text._calendar import YEAR
from .._corpora.link_labels import check_span, parse_status
from .._options import quoted


def read_layers(document: Document, events: Any, times: Any = None, links: Any = None) -> None:
    """Checks and sets the layers that are not `None`. Each item is a list or an object."""
    if events is not None:
        rows = _rows(events, Event._fields, "events")
        document.events = [Event(start, end, parse_status(label)) for start, end, label in rows]
    if times is not None:
        document.times = [Time(*row) for row in _rows(times, Time._fields, "times")]
    mentions = [*(document.events or ()), *(document.times or ())]
    for mention in mentions:
        check_span(mention[0], mention[1], document.text)
    if links is not None:
        document.links = [Link(*row) for row in _rows(links, Link._fields, "links")]
        for source, target, label in document.links:
            if label not in LINK_LABELS:
                raise InputError(f"unknown link label {quoted(label)}")
            if not 0 <= min(source, target) <= max(source, target) <= len(mentions):
                raise InputError(f"the link {source}-{target} names a node that is missing")


def read_stated(value: Any) -> StatedDate | None:
    """A stated date as an object, a list or the JSON of one; `None` for anything else."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        value = [value.get(name) for name in StatedDate._fields]
    if not isinstance(value, list) or len(value) != len(StatedDate._fields):
        return None
    if not all(isinstance(field, str) for field in value) or not re.match(YEAR, value[0]):
        return None
    return StatedDate(*value)


def _rows(items: Any, names: tuple[str, ...], layer: str) -> list[tuple[int, int, Any]]:
    rows = []
    try:
        for item in json.loads(items) if isinstance(items, str) else items:
            values: Any = map(item.get, names) if isinstance(item, dict) else item
            first, second, *rest = values
            if int(first) != first or int(second) != second or len(rest) > 1:
                raise TypeError
            rows.append((int(first), int(second), rest[0] if rest else None))
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"{layer} must be a list of [{', '.join(names)}]") from None
    return rows
