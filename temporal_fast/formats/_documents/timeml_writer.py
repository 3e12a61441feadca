"""Writing TimeML as TempEval-3 has it: version 1.2.1, with `DOCID`, `DCT` and `TEXT`."""

import bisect
import itertools
import re
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from ...text import DCT, Document, Link, Time
from ...text._calendar import FIRST_YEAR, LAST_YEAR
from ...times import TimeExpression, find_times
from ...times._stated import find_stated
from ...times._written import Written, written_period
from .._corpora.link_labels import LAYERS
from .timeml import LAYERS_COMMENT, UNKNOWN_VALUES

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_REFERENCED = re.compile("[\r\u2028-\u202e\u2066-\u2069]")
"""A parser would turn CRLF into LF and move the offsets, and a terminal obeys direction marks."""
_N, _X = r"(\d+(\.\d+)?|X)", r"[\dX]{2}"
_VALUE = re.compile(
    rf"(BC)?[\dX]{{1,4}}(-({_X}(-{_X})?|W{_X}(-([1-7X]|WE))?|SP|SU|FA|WI|H[12X]|Q[1-4X]))?"
    rf"|({_X}{_X}-({_X}-{_X}|W{_X}-[1-7]))?T({_X}(:{_X}){{0,2}}|MO|MI|AF|EV|NI|DT)|P{_N}[WLEC]"
    rf"|P(?=..)({_N}Y)?({_N}Q)?({_N}M)?({_N}D)?(T({_N}H)?({_N}M)?({_N}S)?)?|(PAST|PRESENT|FUTURE)_REF"
)
_PARTS_OF_SPEECH = {"VB": "VERB", "NN": "NOUN", "JJ": "ADJECTIVE"}
_LABEL_OF_STATUS = {"BEFORE": "BEFORE", "OVERLAP": "INCLUDES", "AFTER": "AFTER"}


def write_timeml(document: Document, stream: IO[str], *, written: Written | None = None) -> None:
    """Writes one document's text, events, times and links to a UTF-8 text stream.

    Characters that XML cannot hold become spaces, so offsets stay true. An event's status is
    written as its link to the creation time, unless it has such a link already.

    The creation time is `written`, else the document's `date`, else the date that it states, else
    its `year`, which also overrules a stated date of another year. If no time has a value yet, they
    are resolved against it; what stays unknown is written with `X`, as in `XXXX-XX-XX`.
    """
    events = document.events or []
    creation = _creation_time(document, written)
    mentions = [
        (event.start, event.end, f"e{node}", f'<EVENT eid="e{node}" class="OCCURRENCE">')
        for node, event in enumerate(events, 1)
    ]
    for node, (time, kind) in enumerate(_typed_times(document, creation), len(events) + 1):
        value = time.value if _VALUE.fullmatch(time.value or "") else UNKNOWN_VALUES[kind]
        tag = f'<TIMEX3 tid="t{node}" type="{kind}" value="{value}">'
        mentions.append((time.start, time.end, f"t{node}", tag))
    text, shortened = _marked_up(document.text, mentions)
    layers = [layer for layer in LAYERS if getattr(document, layer) is not None]
    tags = zip(document.spans or (), document.tags or (), strict=False)
    pos = {end: _PARTS_OF_SPEECH.get(tag[:2]) for (_, end), tag in tags}
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<TimeML comment="{" ".join([LAYERS_COMMENT, *layers, *shortened])}">',
        f"<DOCID>{_text(document.id or '')}</DOCID>",
        f'<DCT><TIMEX3 tid="t0" type="DATE" value="{creation or "XXXX"}"'
        ' functionInDocument="CREATION_TIME"/></DCT>',
        f"<TEXT>{text}</TEXT>",
        *(
            f'<MAKEINSTANCE eventID="e{node}" eiid="ei{node}" tense="NONE" aspect="NONE"'
            f' polarity="POS" pos="{pos.get(event.end) or "OTHER"}"/>'
            for node, event in enumerate(events, 1)
        ),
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
        ends = f'{first}{source}" {second}{target}"'
        lines.append(f'<TLINK lid="l{number}" relType={quoteattr(label)} {ends}/>')
    stream.write("\n".join([*lines, "</TimeML>\n"]))


def _creation_time(document: Document, written: Written | None) -> str | None:
    if written is not None:
        return written_period(written).value
    if (date := document.date) and (len(date) > 4 or document.year in (None, int(date))):
        return date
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


def _marked_up(text: str, mentions: list[tuple[int, int, str, str]]) -> tuple[str, list[str]]:
    """The text with its tags, and the true spans of mentions cut short, since tags cannot nest."""
    parts: list[str] = []
    shortened, position, ordered = [], 0, [*sorted(mentions), (len(text), 0, "", "")]
    for (start, end, name, tag), following in itertools.pairwise(ordered):
        first = max(start, position)
        last = max(first, min(end, following[0]) if following[0] > first else end)
        closing = "</EVENT>" if name[0] == "e" else "</TIMEX3>"
        parts += (_text(text[position:first]), tag, _text(text[first:last]), closing)
        if (first, last) != (start, end):
            shortened.append(f"{name}={start}-{end}")
        position = last
    return "".join(parts) + _text(text[position:]), shortened


def _text(text: str) -> str:
    return _REFERENCED.sub(lambda mark: f"&#{ord(mark[0])};", escape(_NOT_IN_XML.sub(" ", text)))
