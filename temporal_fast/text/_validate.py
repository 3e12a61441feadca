"""Checks of documents that were built by hand or read from a file."""

import datetime
import re
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from .._errors import InputError
from ._document import LINK_LABELS, STATUSES, Document, StatedDate
from ._tokenize import MAX_TOKENS


def validate(document: Document) -> None:
    """Raises `InputError`, naming the document and the place, if its layers do not fit its text."""
    try:
        if not isinstance(document.text, str):
            raise InputError(f"text is {type(document.text).__name__}, not str")
        _check_tokens(document)
        _check_graph(document)
        _check_dates(document)
    except InputError as error:
        raise InputError(f"{document.id or 'document'}: {error}") from None


def _check_dates(document: Document) -> None:
    dates = {"date": document.date}
    if document.stated is not None:
        if not isinstance(document.stated, StatedDate):
            raise InputError("stated must be a temporal_fast.text.StatedDate(value, source, text)")
        dates["stated.value"] = document.stated.value or ""
    for name, date in dates.items():
        if date is not None and not _is_iso_date(date):
            raise InputError(f"{name} is {date!r}, not a date such as 2017-03-14, 2017-03 or 2017")


def _is_iso_date(date: object) -> bool:
    match = isinstance(date, str) and re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", date)
    if not match:
        return False
    try:
        datetime.date(*map(int, match.groups("1")))
    except ValueError:
        return False
    return True


def _integers(name: str, values: Sequence, row_shape: tuple[int, ...] = ()) -> np.ndarray:
    if not len(values):
        return np.zeros((0, *row_shape), np.int64)
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.zeros(0)
    if array.dtype.kind not in "iu" or array.shape[1:] != row_shape:
        wanted = "(start, end) pairs of integers" if row_shape else "integers"
        raise InputError(f"{name} must hold {wanted}")
    return array.astype(np.int64, copy=False)


def _refuse_any(bad: np.ndarray, name: str, values: Sequence, cause: str) -> None:
    if bad.any():
        index = int(bad.argmax())
        raise InputError(f"{name}[{index}] = {values[index]} {cause}")


def _check_spans(name: str, spans: Sequence, text: str) -> np.ndarray:
    array = _integers(name, spans, (2,))
    outside = (array.min(axis=1) < 0) | (array.max(axis=1) > len(text))
    _refuse_any(outside, name, spans, f"is outside the text of {len(text)} characters")
    _refuse_any(array[:, 0] >= array[:, 1], name, spans, "does not end after it starts")
    return array


def _check_tokens(document: Document) -> None:
    if document.spans is None:
        for name in ("tags", "heads", "sentence_starts"):
            if getattr(document, name) is not None:
                raise InputError(f"{name} are given without the tokens' spans")
        return
    count = len(document.spans)
    if count > MAX_TOKENS:
        raise InputError(f"more than {MAX_TOKENS:,} tokens; split it into several documents")
    spans = _check_spans("spans", document.spans, document.text)
    overlaps = np.concatenate([[False], spans[1:, 0] < spans[:-1, 1]])
    _refuse_any(overlaps, "spans", document.spans, "starts before the previous token ends")
    for name in ("tags", "heads"):
        layer = getattr(document, name)
        if layer is not None and len(layer) != count:
            raise InputError(f"{len(layer)} {name} for {count} tokens")
    if document.tags is not None and not all(isinstance(tag, str) for tag in document.tags):
        raise InputError("tags must hold strings")
    if document.heads is not None:
        heads = _integers("heads", document.heads)
        bad = (heads < -1) | (heads >= count) | (heads == np.arange(count))
        _refuse_any(bad, "heads", document.heads, "is neither -1 nor the index of another token")
    if document.sentence_starts is not None:
        starts = _integers("sentence_starts", document.sentence_starts)
        if count and starts[:1].tolist() != [0]:
            raise InputError("sentence_starts must begin with 0")
        bad = (np.diff(starts, prepend=-1) <= 0) | (starts >= count)
        cause = f"is out of order or beyond the {count} tokens"
        _refuse_any(bad, "sentence_starts", document.sentence_starts, cause)


def _check_graph(document: Document) -> None:
    events, times = document.events or [], document.times or []
    for name, kind, mentions in (("events", "Event", events), ("times", "Time", times)):
        if not all(hasattr(mention, "start") and hasattr(mention, "end") for mention in mentions):
            raise InputError(f"{name} must hold temporal_fast.text.{kind}(start, end)")
        _check_spans(name, [(mention.start, mention.end) for mention in mentions], document.text)
    for index, event in enumerate(events):
        if getattr(event, "status", None) not in (None, *STATUSES):
            known = ", ".join(STATUSES)
            raise InputError(f"events[{index}] has the status {event.status!r}; use one of {known}")
    if document.links and (document.events is None or document.times is None):
        raise InputError("links are given without both the events and the times that they number")
    nodes = 1 + len(events) + len(times)
    for index, link in enumerate(document.links or ()):
        if not hasattr(link, "label"):
            raise InputError("links must hold temporal_fast.text.Link(source, target, label)")
        if not all(isinstance(end, Integral) and 0 <= end < nodes for end in link[:2]):
            raise InputError(f"links[{index}] = {link[:2]} names a node outside 0 to {nodes - 1}")
        if link.label not in LINK_LABELS:
            known = ", ".join(LINK_LABELS)
            raise InputError(f"links[{index}] has the label {link.label!r}; use one of {known}")
