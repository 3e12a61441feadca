"""A chronology, its entries, and the choice among them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._errors import InputError
from ...formats._result_list import ResultList
from ...times._written import Written, written_period
from .._dates import PHRASE
from .._reading.factuality import FACTUALITIES
from .mentions import Mention, MentionedDocument
from .merging import Group, Placed, merge
from .page import render_page

_IDEAL_CLAUSE = 110
"""The mention that stands for an entry has a clause of about this many characters."""


class Source(NamedTuple):
    """A mention at `start:end` of a document, which is named by its id or else by its index."""

    document: str | int
    start: int
    end: int


class SourceCell(NamedTuple):
    document: str
    start: int
    end: int


@dataclass(frozen=True)
class ChronologyEntry:
    """One event, with every mention of it. The other attributes are those of a `TimelineEvent`.

    Attributes:
        status: As the latest of its documents sees it.
        event: The word that names it in `clause`.
        sources: Its mentions, beginning with the one that `actor` and `clause` quote.
    """

    date: str | None
    earliest: str | None
    latest: str | None
    status: str
    factuality: str
    actor: str | None
    clause: str
    event: str
    date_source: str | None
    sources: list[Source]
    _mentions: list[Placed] = field(repr=False, compare=False)

    def to_row(self) -> dict[str, Any]:
        """Plain JSON values."""
        sources = [{**one._asdict(), "document": str(one.document)} for one in self.sources]
        return {name: getattr(self, name) for name in Chronology.columns} | {"sources": sources}


class Selection(NamedTuple):
    """Which entries to keep."""

    since: str | None
    until: str | None
    factualities: tuple[str, ...]
    words: tuple[str, ...]

    @classmethod
    def of(
        cls,
        since: Written | None = None,
        until: Written | None = None,
        factuality: str | Iterable[str] | None = None,
        words: str | Iterable[str] | None = None,
    ) -> "Selection":
        try:
            first = None if since is None else written_period(since).first.isoformat()
            last = None if until is None else written_period(until).last.isoformat()
        except InputError:
            given = " and ".join(repr(end) for end in (since, until) if end is not None)
            raise InputError(
                f"since and until take a day, a month or a year, not {given}"
            ) from None
        if first and last and first > last:
            raise InputError(f"no day is both since {since} and until {until}")
        factualities, phrases = _listed(factuality), _listed(words)
        if unknown := [name for name in factualities if name not in FACTUALITIES]:
            choices = ", ".join(FACTUALITIES)
            raise InputError(f"unknown factuality {unknown[0]!r}; choose among {choices}")
        return cls(first, last, factualities, phrases)

    def apply(self, entries: Iterable[ChronologyEntry]) -> list[ChronologyEntry]:
        """A word matches the start of one, so that "bomb" finds "bombings"."""
        phrases = (r"\s+".join(map(re.escape, phrase.split())) for phrase in self.words)
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})", re.IGNORECASE)
        return [
            entry
            for entry in entries
            if (entry.latest or "9") >= (self.since or "")
            and (entry.earliest or "") <= (self.until or "9")
            and entry.factuality in (self.factualities or FACTUALITIES)
            and any(pattern.search(f"{one.actor or ''}|{one.clause}") for _, one in entry._mentions)
        ]


class Chronology(ResultList[ChronologyEntry]):
    """A list of entries from first to last, which converts to a table or to a page."""

    columns = {  # noqa: RUF012
        **dict.fromkeys(("date", "earliest", "latest", "status", "factuality", "actor"), str),
        **dict.fromkeys(("clause", "event", "date_source"), str),
        "sources": list[SourceCell],
    }

    def __init__(
        self,
        entries: Iterable[ChronologyEntry],
        documents: Sequence[MentionedDocument],
        selection: Selection,
    ) -> None:
        super().__init__(entries)
        self._documents, self._selection = documents, selection

    def to_html(self, title: str = "Chronology") -> str:
        """A whole page, with the highlighted sources, that needs no script and no other file."""
        return render_page(self, self._documents, self._selection, title)


def build_chronology(documents: Iterable[MentionedDocument], selection: Selection) -> Chronology:
    read = list(documents)
    mentions = [(index, one) for index, document in enumerate(read) for one in document.mentions]
    groups = [group for group in merge(mentions) if group.first.is_dated]
    entries = [_entry(members, read) for members in _one_for_each_clause(groups)]
    kept = sorted(selection.apply(entries), key=_sort_key)
    return Chronology(kept, [one._replace(mentions=[]) for one in read], selection)


def _one_for_each_clause(groups: list[Group]) -> list[list[Placed]]:
    """The members of each entry, led by the one to quote. "The trial began" makes one entry."""
    by_clause: dict[tuple, list[Placed]] = {}
    entries = []
    for group in sorted(groups, key=lambda one: not any(m.heads_clause for _, m in one.members)):
        first = group.first
        when = first.date or first.latest, first.factuality
        keys = [(index, one.clause_start, len(one.clause), when) for index, one in group.members]
        dated = [
            (member, key)
            for member, key in zip(group.members, keys, strict=True)
            if (member[1].earliest, member[1].latest) == (first.earliest, first.latest)
        ]
        if free := [member for member, key in dated if key not in by_clause]:
            quoted = min(free, key=lambda member: _awkwardness(member[1]))
            entries.append([quoted, *(member for member in group.members if member is not quoted)])
            for (_, one), key in zip(group.members, keys, strict=True):
                if one.heads_clause or one is quoted[1]:
                    by_clause.setdefault(key, entries[-1])
        else:
            by_clause[keys[0]] += group.members
    return entries


def _awkwardness(mention: Mention) -> tuple[bool, bool, bool, int]:
    is_unnamed = not mention.arguments[0]
    length = abs(len(mention.clause) - _IDEAL_CLAUSE)
    return mention.date_source != PHRASE, not mention.heads_clause, is_unnamed, length


def _entry(members: list[Placed], documents: Sequence[MentionedDocument]) -> ChronologyEntry:
    quoted = members[0][1]
    members = [members[0], *sorted(members[1:], key=lambda one: (one[0], one[1].start))]
    dated = (member for member in members if member[1].is_dated)
    _, newest = max(dated, key=lambda member: documents[member[0]].written)
    return ChronologyEntry(
        *(quoted.date, quoted.earliest, quoted.latest, newest.status, quoted.factuality),
        *(quoted.actor, quoted.clause, quoted.event, quoted.date_source),
        [Source(documents[index].id or index, one.start, one.end) for index, one in members],
        members,
    )


def _sort_key(entry: ChronologyEntry) -> tuple[str, str, str, int, int]:
    document, mention = entry._mentions[0]
    clock = (entry.date or "").partition("T")[2]
    hour = {"MO": "08", "AF": "14", "EV": "19", "NI": "22"}.get(clock, clock)
    return entry.earliest or entry.latest or "", entry.latest or "9", hour, document, mention.start


def _listed(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
