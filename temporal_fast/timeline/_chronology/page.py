"""A chronology as one HTML page, whose entries and highlighted sources link to each other."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from ..._io.templates import render_template
from ..._io.terminal import terminal_safe
from ...text._calendar import MONTHS
from ...times._periods import Period
from .mentions import Mention, MentionedDocument

if TYPE_CHECKING:
    from .entries import ChronologyEntry, Selection

_PARTS_OF_DAY = {"MO": "morning", "AF": "afternoon", "EV": "evening", "NI": "night"}


class _Row(NamedTuple):
    """`words` are the clause before, at and after its event; `links`, the anchors by document."""

    number: int
    entry: "ChronologyEntry"
    when: str
    words: tuple[str, str, str]
    links: dict[int, list[str]]


class _Run(NamedTuple):
    """A stretch of a source. `events` holds the anchor and entry of each that starts with it."""

    text: str
    is_marked: bool
    is_event: bool
    events: list[tuple[str, int]]


def render_page(
    entries: Sequence["ChronologyEntry"],
    documents: Sequence[MentionedDocument],
    selection: "Selection",
    title: str,
) -> str:
    marks: dict[int, list[tuple[Mention, str, int]]] = defaultdict(list)
    rows = []
    for number, entry in enumerate(entries, 1):
        links: dict[int, list[str]] = defaultdict(list)
        for place, (document, mention) in enumerate(entry._mentions, 1):
            links[document + 1].append(anchor := f"m{number}-{place}")
            marks[document].append((mention, anchor, number))
        quoted = entry._mentions[0][1]
        start, end = (offset - quoted.clause_start for offset in (quoted.start, quoted.end))
        words = quoted.clause[:start], quoted.clause[start:end], quoted.clause[end:]
        rows.append(_Row(number, entry, describe_date(entry), words, links))
    sources = [
        (
            index + 1,
            terminal_safe(one.id or f"Text {index + 1}"),
            one,
            _runs(one.text, marks[index]),
        )
        for index, one in enumerate(documents)
        if index in marks
    ]
    by_year = groupby(rows, lambda row: (row.entry.earliest or row.entry.latest or "")[:4])
    page = render_template(
        "temporal_fast.timeline",
        "chronology.html.j2",
        title=title,
        years_of_rows=[(year, list(own)) for year, own in by_year],
        count=len(rows),
        sources=sources,
        names={number: name for number, name, *_ in sources},
        read=len(documents),
        selection=selection,
    )
    return str(page)


def describe_date(entry: "ChronologyEntry") -> str:
    """Such as "15 April 2013, 14:49", "May 2013" or "by 4 May 2020"."""
    period = Period.parse(entry.date)
    if period is None:
        return (
            f"by {_day(entry.latest)}" if entry.earliest is None else f"from {_day(entry.earliest)}"
        )
    if entry.latest and entry.latest != period.last.isoformat():
        return f"{_day(entry.earliest)} to {_day(entry.latest)}"
    first, clock = period.first, _PARTS_OF_DAY.get(period.clock, period.clock)
    names = {
        "day": f"{_day(entry.earliest)}, {clock}" if clock else _day(entry.earliest),
        "week": f"week of {_day(entry.earliest)}",
        "weekend": f"weekend of {_day(entry.earliest)}",
        "month": f"{MONTHS[first.month - 1]} {first.year}",
        "year": str(first.year),
        "decade": f"{first.year}s",
    }
    name = names.get(period.unit, f"{_day(entry.earliest)} to {_day(period.last.isoformat())}")
    return name if entry.latest else f"since {name}"


def _day(value: str | None) -> str:
    day = datetime.date.fromisoformat(value or "")
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def _runs(text: str, marks: list[tuple[Mention, str, int]]) -> Iterator[_Run]:
    clauses: dict[int, int] = defaultdict(int)
    words: dict[int, int] = defaultdict(int)
    events = defaultdict(list)
    for mention, anchor, number in marks:
        clauses[mention.clause_start] += 1
        clauses[mention.clause_start + len(mention.clause)] -= 1
        words[mention.start] += 1
        words[mention.end] -= 1
        events[mention.start].append((anchor, number))
    open_clauses = open_words = 0
    for start, end in pairwise(sorted({0, len(text), *clauses, *words})):
        open_clauses += clauses[start]
        open_words += words[start]
        yield _Run(text[start:end], open_clauses > 0, open_words > 0, events[start])
