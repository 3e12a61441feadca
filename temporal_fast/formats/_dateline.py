"""Masking the dateline, which dated documents tend to have and undated ones to lack."""

import bisect
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from ..text._document import DCT, Document, Link
from ._view import View

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b(?:\s?\.)?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b(?:\s?\.)?)"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|d)?\b"
_YEAR = r"(?:1\d|20)\d\d\b"
_GAP = r"[\s,.-]{1,4}"
_DATE = re.compile(
    rf"\b(?:{_WEEKDAY}{_GAP}(?:the\s)?)?(?:"
    rf"(?:{_DAY}{_GAP}(?:(?:day\s)?of\s)?{_MONTH}|{_MONTH}\s{{0,2}}{_DAY})(?:{_GAP}{_YEAR})?"
    rf"|{_MONTH}{_GAP}{_YEAR}|(?:1\d|20)\d\d(?:\s?[-/.]\s?\d\d?){{2}}(?:T[\d:.+Z-]+|\b)"
    r"|\d\d?\s?(?P<mark>[-/.])\s?\d\d?\s?(?P=mark)\s?(?:\d\d){1,2}\b)",
    re.I,
)
_CLOCK = re.compile(r"\b\d\d?\s?[:.]\s?\d\d\b|\b[ap]\s?\.?\s?m\b", re.I)
_LABELS = {
    *("by", "on", "at", "of", "for", "and", "the", "in", "last", "first", "date", "dated"),
    *("published", "posted", "updated", "modified", "sent", "filed", "written", "released"),
    *("issued", "created", "release", "immediate", "de", "upon"),
}
_SENTENCE_OPENERS = {"on", "in", "by", "since", "until", "from", "before", "after", "as", "the"}
_END_OF_DATELINE = re.compile(
    r"\s{0,2}(?:[(/][^()/\n]{1,30}[)/]\s{0,2}(?:[-–—_:]{1,2})?|[–—]|--|[-_:](?=\s))"
    r"|\s?\)\s{0,2}[-–—_:]{1,2}|\.(?:--|—)"
)
_LINE = re.compile(r"[^\r\n]+")
_OPENING_LINES, _CLOSING_LINES = 6, 3
_LONGEST_LINE = 120
_MARGIN = 2000
"""Datelines are looked for this many characters from each end."""


def is_date_line(line: str) -> bool:
    """Whether a line is a date, with at most a place, a name, a time or a label beside it."""
    line = line.strip()
    if len(line) > _LONGEST_LINE:
        return False
    if re.fullmatch(rf"(?:(?:date|year)\s?:\s*|[A-Z][\w. ]{{1,30}},\s*)?{_YEAR}\.?", line, re.I):
        return _is_heading(line) and len(line.split()) <= 4
    return _DATE.search(line) is not None and _is_heading(_CLOCK.sub(" ", _DATE.sub(" ", line)))


def _is_heading(text: str) -> bool:
    """Names and labels only, and too few for a headline."""
    words = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word.lower() not in _LABELS]
    return len(words) <= 6 and all(word[0].isupper() for word in words)


def find_datelines(text: str) -> list[tuple[int, int]]:
    """The ranges of date lines near either end, and of a wire opening such as `ROME, May 3 -`."""
    opening = list(itertools.islice(_lines(text, 0, _MARGIN), _OPENING_LINES))
    closing = list(_lines(text, max(0, len(text) - _MARGIN), len(text)))[-_CLOSING_LINES:]
    found = set()
    for start, end in opening + closing:
        if _continues_a_sentence(text, start):
            continue
        if is_date_line(text[start:end]) and not _is_wrapped(text, start, end):
            found.add((start, end))
        elif (start, end) in opening and (length := _wire_opening(text[start : start + 200])):
            found.add((start, start + length))
    return sorted(found)


def _lines(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for line in _LINE.finditer(text, start):
        if line.start() >= end:
            return
        if not line[0].isspace() and (line.start() == 0 or text[line.start() - 1] in "\r\n"):
            yield line.span()


def _continues_a_sentence(text: str, start: int) -> bool:
    """In hard-wrapped prose a date can land on a line of its own."""
    before = text[max(0, start - 200) : start]
    previous = re.search(r"([^\r\n]*)(?:\r\n|\r|\n)\Z", before)
    words = previous[1].split() if previous else []
    return bool(words) and (
        words[-1] in _LABELS | _SENTENCE_OPENERS
        or bool(
            len(words) > 5
            and re.search(r"[\w,]$", words[-1])
            and text[start:].lstrip()[:1].islower()
        )
    )


def _is_wrapped(text: str, start: int, end: int) -> bool:
    return re.match(
        r"(?:\r\n|\r|\n)[ \t]*[a-z]", text[end : end + 40]
    ) is not None and not re.match(r"\s*(?:by|https?|www)\b", text[end : end + 40])


def _wire_opening(text: str) -> int:
    date = _DATE.search(text, 0, _LONGEST_LINE)
    if not date:
        return 0
    place = text[: date.start()]
    words = re.findall(r"[^\W\d_]+", place)
    if (
        "\n" in place
        or not _is_heading(place)
        or (words and words[-1].lower() in _SENTENCE_OPENERS)
    ):
        return 0
    if end := _END_OF_DATELINE.match(text, date.end()):
        # "May 3 - 5" is a range, and "3 May (Tuesday) was" a sentence.
        return 0 if re.match(r"\s*[\da-z]", text[end.end() :]) else end.end()
    return 0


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

    def survivors(
        mentions: Sequence[tuple[int, ...]] | Sequence[tuple[int, int, object]],
    ) -> list[int]:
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
    document.heads, heir = [], {}
    for token in kept:
        lost, head = token, heads[token]
        for _ in range(len(spans) - len(kept)):
            if head >= 0 and head not in new_index:
                lost, head = head, heads[head]
        if head not in new_index and lost != token:
            head = heir.setdefault(lost, token)
        document.heads.append(-1 if head == token else new_index.get(head, -1))


def mask_datelines(documents: Sequence[Document]) -> tuple[Sequence[Document], int]:
    """The documents, masked as each is asked for, and how many of them have a dateline."""
    count = sum(bool(find_datelines(document.text)) for document in documents)
    return (View(documents, change=mask_dateline) if count else documents), count
