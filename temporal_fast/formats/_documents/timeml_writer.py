"""Writing TimeML 1.2.1."""

import bisect
import re
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from ..._errors import InputError
from ...text import DCT, Document, Link, Time
from ...text._calendar import FIRST_YEAR, LAST_YEAR
from ...times import TimeExpression, find_times
from ...times._stated import find_stated
from ...times._written import Written, written_period
from .._corpora.link_labels import LAYERS
from .timeml import LAYERS_COMMENT

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LABEL_OF_STATUS = {"BEFORE": "BEFORE", "OVERLAP": "INCLUDES", "AFTER": "AFTER"}


def write_timeml(document: Document, stream: IO[str], *, written: Written | None = None) -> None:
    """Writes one document's text, events, times and links to a UTF-8 text stream.

    Characters that XML cannot hold become spaces, so offsets stay true. An event's status is
    written as its link to the creation time, unless it has such a link already.

    The creation time is `written`, else the document's `date`, else the date that it states, else
    its `year`, which also overrules a stated date of another year. If no time has a value yet, they
    are resolved against it; one that cannot be has an empty value.
    """
    events = document.events or []
    creation = _creation_time(document, written)
    mentions = [
        (event.start, event.end, "EVENT", f'eid="e{node}" class="OCCURRENCE"')
        for node, event in enumerate(events, 1)
    ]
    for node, (time, kind) in enumerate(_typed_times(document, creation), len(events) + 1):
        attributes = f'tid="t{node}" type="{kind}" value={_value(time.value)}'
        mentions.append((time.start, time.end, "TIMEX3", attributes))
    layers = " ".join(layer for layer in LAYERS if getattr(document, layer) is not None)
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<TimeML comment="{LAYERS_COMMENT} {layers}">',
        f"<DOCID>{_text(document.id or '')}</DOCID>",
        f'<DCT><TIMEX3 tid="t0" type="DATE" value="{creation or "XXXX"}"'
        ' functionInDocument="CREATION_TIME"/></DCT>',
        f"<TEXT>{_marked_up(document, mentions)}</TEXT>",
        *(f'<MAKEINSTANCE eventID="e{n}" eiid="ei{n}"/>' for n in range(1, len(events) + 1)),
    ]
    links = list(document.links or [])
    anchored = {max(source, target) for source, target, _ in links if DCT in (source, target)}
    links += [
        Link(node, DCT, _LABEL_OF_STATUS[event.status])
        for node, event in enumerate(events, 1)
        if event.status and node not in anchored
    ]
    for number, (source, target, label) in enumerate(links, 1):
        first = 'eventInstanceID="ei' if DCT < source <= len(events) else 'timeID="t'
        second = 'relatedToEventInstance="ei' if DCT < target <= len(events) else 'relatedToTime="t'
        lines.append(
            f'<TLINK lid="l{number}" relType={_value(label)} {first}{source}" {second}{target}"/>'
        )
    stream.write("\n".join([*lines, "</TimeML>\n"]))


def _creation_time(document: Document, written: Written | None) -> str | None:
    if written is not None:
        return written_period(written).value
    if document.date and len(document.date) > len("2017"):
        return document.date
    if document.date and document.year in (None, int(document.date[:4])):
        return document.date
    stated = find_stated(document)
    if stated and document.year in (None, stated.year):
        return stated.value
    return None if document.year is None else f"{document.year:04d}"


def _typed_times(document: Document, creation: str | None) -> list[tuple[Time, str]]:
    """Each time with its value, and its TIMEX3 type, which a `Time` does not hold."""
    times = document.times or []
    if not times:
        return []
    is_usable = creation is not None and FIRST_YEAR <= int(creation[:4]) <= LAST_YEAR
    found = find_times(document.text, creation if is_usable else None)
    ends = [expression.end for expression in found]
    is_resolved = any(time.value for time in times)
    typed = []
    for time in times:
        index = bisect.bisect_right(ends, time.start)
        expression = found[index] if index < len(found) and found[index].start < time.end else None
        if expression and not is_resolved:
            time = time._replace(value=expression.value)
        typed.append((time, _type_of(time.value, expression)))
    return typed


def _type_of(value: str | None, expression: TimeExpression | None) -> str:
    if expression and (not value or value == expression.value):
        return expression.type
    if re.match(r"PT?[\dX]", value or ""):
        return "DURATION"
    return "TIME" if re.search(r"[\dX]T.", value or "") else "DATE"


def _marked_up(document: Document, mentions: list[tuple[int, int, str, str]]) -> str:
    parts: list[str] = []
    opened: list[tuple[int, str]] = []
    position = 0

    def advance(to: int) -> None:
        nonlocal position
        while opened and opened[-1][0] <= to:
            end, tag = opened.pop()
            parts.append(f"{_text(document.text[position:end])}</{tag}>")
            position = end
        parts.append(_text(document.text[position:to]))
        position = to

    for start, end, tag, attributes in sorted(mentions, key=lambda m: (m[0], -m[1])):
        advance(start)
        if opened and end > opened[-1][0]:
            raise InputError(
                f"{document.id or 'a document'}: the span {start}-{end} partly overlaps another,"
                " which TimeML cannot hold"
            )
        parts.append(f"<{tag} {attributes}>")
        opened.append((end, tag))
    advance(len(document.text))
    return "".join(parts)


def _text(text: str) -> str:
    # A parser would turn a bare CRLF into LF, and move every later offset.
    return escape(_NOT_IN_XML.sub(" ", text), {"\r": "&#13;"})


def _value(text: str | None) -> str:
    return quoteattr(_NOT_IN_XML.sub(" ", text or ""))
