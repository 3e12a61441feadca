"""TimeML: TimeBank, AQUAINT and TempEval in their editions, and tables of links for them."""

import bisect
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ..._errors import InputError
from ...text import Document, Event, Time
from .._catalogues.dates import set_date, stamp_date
from .._corpora.link_labels import Graph
from .._corpora.standard_splits import listed_split
from .._sources.files import File

_HEADER_TAGS = {
    *("DOCID", "DOCNO", "DCT", "DOCTYPE", "DATE_TIME", "HEADER", "SLUG", "TRAILER", "URL"),
    *("EXTRAINFO", "LASTEXTRAINFO"),
}
_WIRE_NAME = re.compile(r"\s*([A-Z]{3}(_ENG_)?\d{8}\.\d{4})\s")
_WIRE_NUMBER = re.compile(r"(?<!\d)\d{6,8}[.-]\d{4}(?!\d)")
_SENTENCE = re.compile(r"(?:\b[a-z]+\b[^a-z\n]+){3}[a-z]+[^\n]*[.!?][\"']?\s*$", re.M)
_SENTENCE_END_SIZE = 200
_MOST_HEADER_LINES = 20
_MOST_WORDS_BESIDE_A_HEADER_DATE = 2
_SOURCE_NAMES = ("eventInstanceID", "eventID", "timeID", "from", "fromID", "source")
_TARGET_NAMES = (
    *("relatedToEventInstance", "relatedToEvent", "relatedToEventID", "relatedToTime"),
    *("to", "toID", "target"),
)
LAYERS_COMMENT = "temporal_fast layers:"
"""Opens the root's `comment` in our own files, which tells an empty layer from a missing one."""
UNKNOWN_VALUES = {"DATE": "XXXX-XX-XX", "TIME": "XXXX-XX-XXTXX", "DURATION": "PXX", "SET": "PXX"}
_WIRE_TRAILER = re.compile(r"^ ?(\(PROFILE\b|([A-Z]+-){1,3}\d\d-\d\d-\d\d \d{4})", re.M)
_DENSE_LABELS = {
    **{"b": "BEFORE", "a": "AFTER", "i": "INCLUDES", "ii": "IS_INCLUDED"},
    **{"s": "SIMULTANEOUS", "v": "VAGUE"},
}
LINK_ROW = re.compile(r"(\S+)\t([et]\w+)\t([et]\w+)\t(b|a|i|ii|s|v)[ \t]*\r?$", re.M)
_MATRES_ROW = re.compile(r"(\S+)\t\S+\t\S+\t(\d+)\t(\d+)\t(BEFORE|AFTER|EQUAL|VAGUE)\s*$")

Range = tuple[int, int]


@dataclass
class LinkTable:
    """Links kept apart from their texts, by story, and each story's split."""

    links: dict[str, list[tuple[str, str, str]]]
    splits: dict[str, str | None]

    @classmethod
    def read(cls, file: File) -> "LinkTable":
        links = defaultdict(list)
        for number, line in enumerate(file.read_text().splitlines(), 1):
            if row := LINK_ROW.match(line):
                links[row[1]].append((row[2], row[3], _DENSE_LABELS[row[4]]))
            elif row := _MATRES_ROW.match(line):
                label = "SIMULTANEOUS" if row[4] == "EQUAL" else row[4]
                links[row[1]].append((f"ei{row[2]}", f"ei{row[3]}", label))
            elif line.strip():
                raise InputError(
                    f"{file}:{number}: expected document, source, target and one of the labels"
                    f" {', '.join(_DENSE_LABELS)}, or a row of MATRES"
                )
        return cls(dict(links), {story: listed_split(file, story) for story in links})


def timeml_document(root: Any, file: File, table: LinkTable | None = None) -> Document | None:
    """The document of a TimeML file; with a table, its links, or `None` if it has none there."""
    whole, range_of = _flatten(root)
    # In editions without <DCT>, a <DOCID> is the wire's own number, which no other edition uses.
    named = (root.findtext("DOCID") or "").strip() if root.find("DCT") is not None else ""
    story = named or re.sub(r"(_orig)?(\.tml|\.xml)+$", "", file.base.name, flags=re.I)
    if table and story not in table.links:
        return None
    creation = _creation_times(root)
    stamped = [range_of[time] for time in creation]
    kept = _without(_body(root, whole, range_of, stamped), stamped)
    starts = [start for start, _ in kept]
    offsets = [0, *itertools.accumulate(end - start for start, end in kept)]
    comment = root.get("comment", "") if root.get("comment", "").startswith(LAYERS_COMMENT) else ""
    exact = {n: (int(a), int(b)) for n, a, b in re.findall(r"(\w+)=(\d{1,9})-(\d{1,9})", comment)}

    def locate(element: Any) -> Range | None:
        if span := exact.get(element.get("eid") or element.get("tid")):
            return span if span[0] < span[1] <= offsets[-1] else None
        start, end = range_of[element]
        mention = whole[start:end]
        start, end = end - len(mention.lstrip()), start + len(mention.rstrip())
        piece = bisect.bisect_right(starts, start) - 1
        if piece < 0 or not start < end <= kept[piece][1]:
            return None
        return start + offsets[piece] - starts[piece], end + offsets[piece] - starts[piece]

    graph = Graph(file)
    graph.creation_times = {time.get("tid", time) for time in creation}
    for event in root.iter("EVENT"):
        span = locate(event)
        graph.add(event.get("eid", event), Event(*span) if span else None, event.sourceline)
    for time in root.iter("TIMEX3"):
        span, value = locate(time), time.get("value") or None
        value = None if comment and value in UNKNOWN_VALUES.values() else value
        graph.add(time.get("tid", time), Time(*span, value) if span else None, time.sourceline)
    instances = root.xpath("//MAKEINSTANCE[@eiid] | //EVENT[@eiid]")
    event_of = {one.get("eiid"): one.get("eventID") or one.get("eid") for one in instances}
    links = table.links[story] if table else map(_link, root.iter("TLINK"))
    for source, target, *label in links:
        graph.link(event_of.get(source, source), event_of.get(target, target), *label)

    document = Document("".join(whole[start:end] for start, end in kept), id=story, group=story)
    stamps = [time.get("value", "") for time in creation]
    if wire_name := _WIRE_NAME.match(whole):
        stamps.append(wire_name[1])
    set_date(document, next(filter(None, map(stamp_date, stamps)), None))
    document.domain = "news"
    if split := table.splits[story] if table else listed_split(file, story):
        document.metadata["split"] = split
    layers = graph.layers(has_links=table is not None or root.find(".//TLINK") is not None)
    return graph.fill(document, [*layers, *comment.split()])


def _flatten(root: Any) -> tuple[str, dict[Any, Range]]:
    """All the text, and the part of it that each element covers."""
    from lxml import etree

    parts, range_of, opened, length = [], {}, [], 0
    for action, element in etree.iterwalk(root, events=("start", "end")):
        if action == "start":
            opened.append(length)
        else:
            range_of[element] = (opened.pop(), length)
        parts.append((element.text if action == "start" else element.tail) or "")
        length += len(parts[-1])
    return "".join(parts), range_of


def _creation_times(root: Any) -> list[Any]:
    if marked := root.findall(".//DCT//TIMEX3"):
        return marked
    by_function = './/TIMEX3[@functionInDocument="{}_TIME"]'.format
    return root.findall(by_function("CREATION")) or root.findall(by_function("PUBLICATION"))


def _body(root: Any, whole: str, range_of: dict[Any, Range], stamped: list[Range]) -> list[Range]:
    """The story without its wire header. Other lines that hold an event, headlines, are kept."""
    events = [range_of[event] for event in root.iter("EVENT")]
    sentences = [range_of[sentence] for sentence in root.iter("s")]
    if texts := [range_of[text] for text in root.iter("TEXT")]:
        body = texts
    elif sentences:
        body = [(sentences[0][0], sentences[-1][1])]
    elif _WIRE_NAME.match(whole):
        # Nothing marks the story, but its paragraphs are indented with a tab or lie further down.
        first = re.search(r"^\t", whole, re.M)
        start = first.start() if first else whole.rfind("\n\n", 0, min(events or [(0, 0)])[0]) + 1
        body = [(start, len(whole))]
    else:
        body = [(_header_end(whole, stamped), len(whole))]
    if not texts and (trailer := _WIRE_TRAILER.search(whole, body[0][0])):
        body = _without(body, [(trailer.start(), len(whole))])
    body = _without(body, [range_of[element] for element in root.iter(*_HEADER_TAGS)])
    starts, covered = [start for start, _ in body], 0
    lines = []
    for start, end in events:
        piece = bisect.bisect_right(starts, start) - 1
        if end > covered and (piece < 0 or end > body[piece][1]):
            covered = whole.find("\n", end) + 1 or len(whole)
            lines.append((whole.rfind("\n", 0, start) + 1, covered))
    return _without([(0, len(whole))], _without([(0, len(whole))], body + lines))


def _header_end(whole: str, stamped: list[Range]) -> int:
    """Where a header that nothing marks ends, or 0 if there is none.

    It runs to the last line before any sentence that is a creation time or a wire's number, and on
    over the lines of codes in capitals under that.
    """
    end = 0
    lines = re.finditer(r"^[^\S\n]*\S.*", whole, re.M)
    for line in itertools.islice(lines, _MOST_HEADER_LINES):
        if _SENTENCE.search(line[0][-_SENTENCE_END_SIZE:]):
            break
        stamps = [(start, stop) for start, stop in stamped if line.start() <= start < line.end()]
        beside = " ".join(whole[start:stop] for start, stop in _without([line.span()], stamps))
        is_dated = bool(stamps) or _WIRE_NUMBER.search(line[0]) is not None
        is_short = len(re.findall(r"\b[a-z]+", beside)) <= _MOST_WORDS_BESIDE_A_HEADER_DATE
        is_codes = end > 0 and line.start() == end + 1 and line[0] == line[0].upper()
        if (is_dated and is_short and not re.search(r"[a-z][.!?]\s*$", beside)) or is_codes:
            end = line.end()
    return end


def _without(ranges: list[Range], holes: list[Range]) -> list[Range]:
    """What is left of sorted, disjoint ranges when the holes are cut out."""
    left, pending = [], sorted((hole for hole in holes if hole[0] < hole[1]), reverse=True)
    position = 0
    for start, end in ranges:
        position = max(position, start)
        while pending and pending[-1][0] < end:
            hole_start, hole_end = pending.pop()
            if hole_start > position:
                left.append((position, hole_start))
            position = max(position, hole_end)
        if position < end:
            left.append((position, end))
            position = end
    return left


def _link(link: Any) -> tuple[Any, ...]:
    ends = (next(filter(None, map(link.get, n)), None) for n in (_SOURCE_NAMES, _TARGET_NAMES))
    return *ends, link.get("relType", ""), link.sourceline
