"""Every date that an item may be stating for itself, ranked."""

import datetime
import re

from ...text import Document, StatedDate
from ...text._keywords import Keyword
from .._grammar import DateParts, Match, find_dates
from .._plain import has_joined_words, plain_text
from .completion import with_century_settled, with_day_settled
from .datelines import Range, find_datelines
from .headings import heading_dates
from .layout import HEAD, TAIL, Page
from .mail import mail_date, start_of_quoted_mail
from .sentences import sentence_dates
from .statement import (
    DIARY_ENTRY,
    FILE_PROPERTIES,
    IN_TITLE,
    LETTER_HEADING,
    MAIL_HEADER,
    PAGE_METADATA,
    PLACEHOLDERS,
    Rank,
    Statement,
)

_RANK_OF_SOURCE = {PAGE_METADATA: Rank.PAGE, FILE_PROPERTIES: Rank.FILE}
_NO_DAY, _NOT_YET = 36, 50
"""What a date loses in rank if it names no day, and if it is still to come."""
_LINK_BEFORE = re.compile(r"(?:[A-Za-z(]/|[a-z][=_-])$")
_LINK_AFTER = re.compile(r"/[a-z]|[_-][a-z]+[-_./]|\.(?:html?|pdf|docx?|txt|md|jpe?g|png)\b")
_MOST_READ, _MOST_SHOWN = 32, 8
_ELECTRONIC_EDITION = re.compile(r"\[[Ee](?:[Bb]ook|[Tt]ext) #|START OF \w+ PROJECT GUTENBERG")


def find_statements(item: Document | str, keywords: list[Keyword] | None = None) -> list[Statement]:
    """The candidates for an item's own date, best first.

    All but the first are `ignored`, and that may be too. A date that the text only mentions is no
    candidate, and nor is a dateline without a year. `keywords` are as for `find_dates`.
    """
    text, stated = (item.text, item.stated) if isinstance(item, Document) else (item, None)
    outside = [_from_metadata(stated)] if stated else []
    created = next((one.parts for one in outside if one.kind == FILE_PROPERTIES), None)
    found = _in_text(text, created, keywords)
    if outside and outside[0].kind == MAIL_HEADER:
        found = [one for one in found if one.kind != MAIL_HEADER]
    ranked = sorted([*outside, *found], key=_precedence)[:_MOST_SHOWN]
    return ranked[:1] + [
        one._replace(ignored=one.ignored or f"the {ranked[0].kind} ranks higher")
        for one in ranked[1:]
        if one.ignored or not ranked[0].value.startswith(one.value)
    ]


def find_stated(item: Document | str) -> Statement | None:
    """The item's own date, if it can be counted from: it is whole, and no file's property."""
    best = next(iter(find_statements(item)), None)
    is_usable = best and not (best.ignored or best.parts.lacks_century)
    return best if best and is_usable and best.kind != FILE_PROPERTIES else None


def stated_ranges(text: str) -> list[Range]:
    """Every dateline, and every other place where the text may be stating its own date."""
    stated = [(one.start or 0, one.end or 0) for one in _in_text(text) if not one.ignored]
    return sorted({*find_datelines(text), *stated})


def blanked(text: str, ranges: list[Range]) -> str:
    """The text with spaces in these ordered ranges, and every other character in its place."""
    pieces, position = [], 0
    for start, end in ranges:
        start, end = max(start, position), max(end, position)
        pieces += [text[position:start], re.sub(r"\S", " ", text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])


def _from_metadata(stated: StatedDate) -> Statement:
    year, month, day, *_ = (*map(int, stated.value.split("-")), 0, 0)
    parts = DateParts(year, month, day)
    rank = _RANK_OF_SOURCE.get(stated.source, Rank.HEADER)
    return _unless_placeholder(Statement(parts, stated.source, rank, text=stated.text))


def _in_text(
    text: str, created: DateParts | None = None, keywords: list[Keyword] | None = None
) -> list[Statement]:
    plain = plain_text(text)
    page = Page(plain)
    dates = find_dates(plain, None if has_joined_words(plain) else keywords)
    dates = [date for date in dates if not _is_in_link(date)]
    first = [date for date in dates[:_MOST_READ] if date.start() < HEAD]
    last = [date for date in dates[len(first) :][-_MOST_SHOWN:] if len(text) - date.end() < TAIL]
    near_ends = [*first, *last]
    header = mail_date(plain)
    found = [*heading_dates(page, near_ends), *sentence_dates(page, dates)]
    if not found and not header:
        return []
    statements: list[Statement] = []
    quoted = start_of_quoted_mail(plain)
    edition = max((mark.end() for mark in _ELECTRONIC_EDITION.finditer(plain, 0, HEAD)), default=0)
    # A line that two rules read is one candidate.
    for one in sorted([*filter(None, [header]), *found], key=lambda one: -one.rank)[:_MOST_READ]:
        start, end = one.start or 0, one.end or 0
        if any(start < (kept.end or 0) and (kept.start or 0) < end for kept in statements):
            continue
        parts = with_century_settled(one.parts, plain, created.year if created else None)
        parts = with_day_settled(parts, plain, near_ends, created)
        if parts.day and not parts.date:
            continue
        words = text[start:end]
        start += len(words) - len(words.lstrip())
        words = words.strip()
        one = one._replace(parts=parts, start=start, end=start + len(words), text=words)
        if one.ignored == IN_TITLE and created and created[:2] == parts[:2]:
            one = one._replace(ignored=None)  # The file was made in the same month.
        if start < edition:
            one = one._replace(ignored="it dates an electronic edition")
        if start >= quoted:
            one = one._replace(ignored="it is in a quoted mail")
        statements.append(_unless_placeholder(one))
    return statements


def _is_in_link(date: Match) -> bool:
    start, end = date.span()
    before = _LINK_BEFORE.search(date.string, max(0, start - 2), start)
    return bool(before or _LINK_AFTER.match(date.string, end))


def _unless_placeholder(statement: Statement) -> Statement:
    is_by_hand = statement.kind in (LETTER_HEADING, DIARY_ENTRY) or statement.rank == Rank.WIRE
    if statement.value in PLACEHOLDERS and not is_by_hand:
        return statement._replace(ignored="programs write it when they have no date")
    return statement


def _precedence(statement: Statement) -> tuple[bool, int, int]:
    """Of equals the first is best, but of an item's revisions, the latest."""
    parts, rank = statement.parts, statement.rank
    if rank != Rank.HEADER:
        is_to_come = not parts.lacks_century and statement.year > datetime.date.today().year + 1
        rank -= _NO_DAY * (parts.is_ambiguous or not parts.day) + _NOT_YET * is_to_come
    is_sequence = statement.rank == Rank.REVISED
    order = -parts.date.toordinal() if is_sequence and parts.date else statement.start or 0
    return bool(statement.ignored), -rank, order
