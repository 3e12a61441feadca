"""Which mentions tell of one event. Each is compared with a bounded number of groups."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from ...times._periods import Period
from .mentions import Mention

Placed = tuple[int, Mention]
"""A mention with the index of its document."""
_POSTINGS, _COMPARED = 6, 4
"""How many groups a word remembers, and how many mentions of a group are compared."""
_LEAST_OVERLAP = 0.4
_LEAST_OVERLAP_APART = 0.6
"""That of a mention whose date is vaguer than the group's, or unknown."""
_DECISIVE_TERMS = 4
_NEWS_DAYS = 31
"""For so long, a text can take an event as known. Later ones must describe it, or date it."""
_WIDER_UNITS = ("day", "week", "month", "quarter", "year")


@dataclass(eq=False)
class Group:
    """Its first mention has the narrowest date."""

    members: list[Placed] = field(default_factory=list)
    documents: set[int] = field(default_factory=set)

    @property
    def first(self) -> Mention:
        return self.members[0][1]


def merge(mentions: Sequence[Placed]) -> list[Group]:
    """Mentions join if their stems, dates and factuality agree, and their clauses are alike.

    One whose date is vaguer or unknown joins only if the groups that suit it have one date.
    """
    index: dict[tuple, deque[Group]] = defaultdict(lambda: deque(maxlen=_POSTINGS))
    groups: list[Group] = []
    for document, mention in sorted(mentions, key=lambda placed: _vagueness(placed[1])):
        kind, when = (mention.stem, mention.factuality), _when(mention)
        keys = [mention.clause, document, *mention.terms, *([None] if mention.is_noun else [])]
        found = {group: None for key in keys for group in index.get((kind, when, key), ())}
        scores = {group: _likeness(document, mention, group) for group in found}
        suitable = [group for group in found if scores[group]]
        if own := [group for group in suitable if _when(group.first) == when]:
            suitable = own if mention.is_dated or len(own) == len(suitable) else suitable
        if not mention.is_dated:
            suitable = [group for group in suitable if group.first.is_dated] or suitable
        if len({_when(group.first) for group in suitable}) == 1:
            group = max(suitable, key=scores.__getitem__)
        else:
            groups.append(group := Group())
        group.members.append((document, mention))
        group.documents.add(document)
        for wider in _wider(mention):
            for key in keys if len(group.members) <= _COMPARED else keys[:2]:
                if group not in (postings := index[kind, wider, key]):
                    postings.append(group)
    return groups


def _when(mention: Mention) -> tuple[str | None, str | None] | None:
    return (mention.earliest, mention.latest) if mention.is_dated else None


def _vagueness(mention: Mention) -> tuple[bool, bool, int]:
    period = Period.parse(mention.date)
    return not mention.is_dated, period is None, period.days if period else 0


def _wider(mention: Mention) -> Iterator[tuple[str | None, str | None] | None]:
    """Its own bounds, those of each period around it, and `None`."""
    yield from {_when(mention), None}
    if period := Period.parse(mention.date):
        for unit in _WIDER_UNITS:
            around = Period.containing(unit, period.first)
            if str(around.last) >= (mention.latest or "9"):
                yield str(around.first), str(around.last)


def _likeness(document: int, mention: Mention, group: Group) -> float:
    """0 if the mention does not belong."""
    first = group.first
    is_apart = _when(first) != _when(mention) or not mention.is_dated
    if not mention.is_dated and not _can_coincide(mention, first):
        return 0.0
    if mention.date and first.date and "T" in mention.date and "T" in first.date:
        clocks = mention.date.partition("T")[2], first.date.partition("T")[2]
        if clocks[0] != clocks[1] and all(clock[0].isdigit() for clock in clocks):
            return 0.0
    is_one_day = not is_apart and mention.earliest == mention.latest
    is_known = mention.is_dated or document in group.documents or _is_news(first, mention.written)
    best = 0.0
    for own_document, other in group.members[:_COMPARED]:
        shared = len(set(mention.terms).intersection(other.terms))
        overlap = shared / max(min(len(mention.terms), len(other.terms)), 1)
        if mention.clause == other.clause and mention.actor == other.actor:
            if own_document == document and mention.clause_start == other.clause_start:
                continue
            overlap = 2.0
        elif _differ_in_arguments(mention, other) and shared < _DECISIVE_TERMS:
            return 0.0
        elif not is_known and shared < _DECISIVE_TERMS:
            continue
        elif mention.is_noun or other.is_noun:
            # A noun's clause is mostly about something else, and "the bombing" needs no more words.
            names, others = set(mention.names), set(other.names)
            is_near = document in group.documents or (is_one_day and not (names and others))
            if (is_near and mention.is_noun) or (names & others and first.is_dated):
                overlap = max(overlap, _LEAST_OVERLAP_APART)
        elif is_apart and shared < 2:
            continue
        best = max(best, overlap)
    return best if best >= (_LEAST_OVERLAP_APART if is_apart else _LEAST_OVERLAP) else 0.0


def _is_news(mention: Mention, written: str) -> bool:
    """Whether a text of that day is close to the event, or to the text that tells of it."""
    days = [mention.written, mention.earliest or mention.written, mention.latest or mention.written]
    gaps = (date.fromisoformat(day) - date.fromisoformat(written) for day in days)
    return any(abs(gap.days) <= _NEWS_DAYS for gap in gaps)


def _can_coincide(one: Mention, other: Mention) -> bool:
    return max(one.earliest or "", other.earliest or "") <= min(
        one.latest or "9", other.latest or "9"
    )


def _differ_in_arguments(one: Mention, other: Mention) -> bool:
    """As "Smith resigned" and "Jones resigned" do."""
    return any(
        mine and theirs and mine not in other.terms and theirs not in one.terms
        for mine, theirs in zip(one.arguments, other.arguments, strict=True)
    )
