"""Dates on a line of their own, under a label, or at the opening of a story or a diary entry."""

import re
from collections.abc import Iterator

from ...text._calendar import YEAR
from .._grammar import DateParts, Match, date_parts
from . import layout
from .labels import LABEL_WORDS, OTHER, rank_of_label
from .layout import COLUMN_GAP, Line, Page, is_heading, without_times
from .statement import DATELINE, DIARY_ENTRY, IN_TITLE, LETTER_HEADING, Rank, Statement
from .tables import rank_in_table

_LETTERS = re.compile(r"[^\W\d_]\.?[^\W\d_]")
_NO_WORDS = re.compile(r"(?:[\W\d_]|\b(?:on|the|this|at)\b)*", re.IGNORECASE)
_DAY_RANGE = re.compile(
    r"(?<!issue )(?<!no\. )(?<!no )(?<!\d\.)"
    r"\b\d\d?(?:st|nd|rd|th)?\s?(?:[-&]|to|and)\s?(?:the\s)?$",
    re.IGNORECASE,
)
_RANGE_AFTER = re.compile(r"\s?(?:-|to|through)\s?(?:\d\d?\b(?![:.]\d|\s?[apAP]\.?[mM]\b)|$)")
_PLACE_OR_BYLINE = re.compile(r"^\W*By\b|(?:[,.(\[/-]|\d\w*)\s*(?:(?:on|the|this)\s+)*$")
_ITS_KIND = re.compile(
    r"\b(?:minutes|meeting|session|report|release|memo(?:randum)?|bulletin|newsletter|version|draft"
    r"|vol(?:ume)?|issue|edition|judge?ment|decision|courts?|speech|remarks|statement|briefing|paper"
    r"|letter|agenda|manual|guide|hearing|arxiv|preprint|transcript|testimony|notes|recommendation|specification|standard)\b",
    re.IGNORECASE,
)
_OF_MEETING = re.compile(r"\b(?:minutes|meeting|session)\s+(?:on|of|for)\s+(?:the\s+)?$", re.I)
_SIGNS_OF_PRINTING = re.compile(r"(\d:\d\d)|(___{8})|\b(\d+ of \d+)\b")
_SENTENCE = re.compile(
    r"\b(?:is|are|was|were|ha[sd]|have|will|would|may|said|says|to be|I|[Ww]e|[Yy]our?)\b|[!?]"
)
_OF_SOMETHING = re.compile(
    r"\b(?:of|for|to|in|by|(?:a|the) (?!call|meeting|session)\w+ on)\s+(?:the\s+)?$|^\W*(?:On|In)\b"
)
_INVITATION = re.compile(r"\b(?:invited|invitation|rsvp|tickets?|save the date|join us)\b", re.I)
_VERSION_OR_SECTION = re.compile(r"(?:\d[-.]\d\d?|\d\d[-.]\d)[-.]\d\d")
_TO_SALUTATION = 8
_SUBJECT = re.compile(r"\s*(?:re|subject)\s?:", re.IGNORECASE)
_ENTRY = re.compile(r"\s(?:[A-Z][a-z]+,? [a-z]|(?:I|[Ww]e|went|got|rose|left|set|rained)\s)")
_VENUE = re.compile(r"\b(?:venue|location|where|place|time|rsvp|tickets?)\s?:", re.IGNORECASE)
_YEAR_LINE = re.compile(
    rf"^[ \t]*(?:(?P<label>date|year)\s?:\s*|[\w., ]{{1,40}},\s*)?"
    rf"(?P<year>{YEAR})(?(label)(?:(?P<number>[01]\d)(?P<day>[0-3]\d))?)\.?(?=[ \t]*\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_YEAR_LINE_REACH = 300
_MOST_LINES_BELOW = 3
_IN_BODY = 22
"""What a labelled date loses in rank when it is not above the prose."""


def heading_dates(page: Page, dates: list[Match]) -> Iterator[Statement]:
    """The dates that the layout sets apart, with those that turn out not to be the item's own."""
    found, openers = [], []
    for number, date in enumerate(dates):
        line = page.line_around(*date.span())
        if line is None or date_parts(date).year is None:
            continue
        start = max(line.start, dates[number - 1].end() if number else 0)
        end = min(line.end, dates[number + 1].start() if number + 1 < len(dates) else line.end)
        if statement := _read(page, date, line, Line(start, end)):
            found.append(statement)
        if date.start() < layout.HEAD and not _LETTERS.search(page.text, line.start, date.start()):
            openers.append((_is_run_in(page, date, line), date))
    for statement in found:
        is_bare = statement.rank in (Rank.LINE, Rank.SENTENCE, Rank.CLOSING)
        is_entry = is_bare and _is_in_list(statement, openers)
        yield statement._replace(ignored="it is one of a list of dates") if is_entry else statement
    if not found:
        yield from _year_lines(page, dates)


def _read(page: Page, date: Match, line: Line, own: Line) -> Statement | None:
    """`own` is the part of the line between any dates on either side."""
    text, parts = page.text, date_parts(date)
    before, after = text[own.start : date.start()], text[date.end() : own.end]
    label = next((one for one in reversed(COLUMN_GAP.split(before)) if _LETTERS.search(one)), "")
    is_bare = _NO_WORDS.fullmatch(without_times(label)) is not None
    rank = None if is_bare else rank_of_label(without_times(label))
    if rank is None and (rank := rank_in_table(page, date, line, is_bare=is_bare)) is not None:
        label, is_bare = "", True
    is_field, is_last = label.rstrip().endswith(":"), own.end == line.end
    is_wire = layout.is_prose(after) and after.lstrip().startswith(("-", "("))
    if not (is_bare and rank) and not is_wire and layout.is_wrapped_prose(text, *line):
        return None
    if not is_field and _SUBJECT.match(text, line.start):
        return None
    is_alone = len(after) < layout.LONGEST_LINE and _is_heading(COLUMN_GAP.split(after)[0])
    is_range = _DAY_RANGE.search(before) or _RANGE_AFTER.match(after)
    if rank is not None and (is_field or (is_alone and _is_heading(label))):
        start = own.start if own.start == line.start else date.start() - len(before.lstrip(" ,.;"))
        span = Line(start, own.end if is_alone and is_last else date.end())
        return _labelled(page, parts, OTHER if is_range else rank, span)
    if is_range or own.start > line.start:
        return None
    if page.salutation in range(date.end(), line.end + _TO_SALUTATION) and rank != OTHER:
        end = min(line.end, page.salutation or 0)
        is_short = not layout.is_prose(text[date.end() : end]) and not _SENTENCE.search(before)
        if is_short and (is_bare or not _is_heading(before) or end < line.end):
            return Statement(parts, LETTER_HEADING, Rank.LETTER, line.start, end)
    if not _is_heading(before):
        return _in_title(page, date, line) if is_alone and is_last and rank != OTHER else None
    if is_alone and (is_last or rank_of_label(without_times(after))):
        span = line if is_last else Line(line.start, date.end())
        return _unlabelled(page, date, span, "" if is_bare else before)
    return _opening(page, date, line, "" if is_bare else before) if rank is None else None


def _is_heading(words: str) -> bool:
    return is_heading(words, 10, LABEL_WORDS)


def _labelled(page: Page, parts: DateParts, rank: int, span: Line) -> Statement | None:
    statement = Statement(parts, DATELINE, rank, *span)
    prose, is_in_front = page.prose_above(span.start), page.is_in_front(span.start)
    if rank == OTHER:
        is_near_end = is_in_front or page.lines_below(span.end) <= _MOST_LINES_BELOW
        return statement._replace(ignored="its label names another date") if is_near_end else None
    is_in_letter = page.salutation is not None and span.start > page.salutation
    if (prose or is_in_letter) and _VENUE.search(page.text, span.end, span.end + 150):
        return statement._replace(ignored="it is the date of an event")
    is_in_body = not is_in_front or is_in_letter
    return statement._replace(rank=rank - _IN_BODY) if is_in_body else statement


def _unlabelled(page: Page, date: Match, line: Line, before: str) -> Statement | None:
    """A line with a date, and at most a place, a name or a title."""
    parts, words = date_parts(date), page.text[line.start : line.end]
    is_letter = page.salutation is not None
    heads_letter = page.salutation is not None and line.start <= page.salutation
    is_near_top = not page.prose_above(line.start) if is_letter else page.is_in_front(line.start)
    if not (heads_letter or is_near_top or page.lines_below(line.end) <= _MOST_LINES_BELOW):
        return None
    rank = Rank.LETTER if heads_letter else Rank.LINE if is_near_top else Rank.CLOSING
    statement = Statement(parts, LETTER_HEADING if is_letter else DATELINE, rank, *line)
    if _INVITATION.search(page.text, max(0, line.start - 80), line.end + 80) and not heads_letter:
        return statement._replace(ignored="it is the date of an event")
    is_figures = "first" in date.re.groupindex
    if is_figures + len({sign.lastindex for sign in _SIGNS_OF_PRINTING.finditer(words)}) > 1:
        return statement._replace(ignored="a program prints such a line on any page")
    if _VERSION_OR_SECTION.fullmatch(date[0]) and not is_letter:
        return None
    is_apart = COLUMN_GAP.search(before[-3:]) and not before.rstrip().endswith(":")
    beside = "" if is_apart else without_times(before)
    if rank_of_label(beside) == OTHER and not _ITS_KIND.search(beside):
        return statement._replace(ignored="its label names another date")
    if not _LETTERS.search(beside):
        if heads_letter or not _is_run_in(page, date, line):
            return statement
        is_own = parts.day or is_letter or _ITS_KIND.search(words)
        return statement._replace(rank=min(rank, Rank.SENTENCE)) if is_own else None
    if _PLACE_OR_BYLINE.search(beside) and (parts.day or is_letter):
        return statement
    last_word = beside.lower().replace("the ", "").split()[-1]
    if last_word in layout.PREPOSITIONS and not _OF_MEETING.search(beside):
        return None  # "Vote Set For May 3, 2011"
    if _ITS_KIND.search(beside) or (parts.day and (heads_letter or beside.isupper())):
        return statement._replace(rank=min(rank, Rank.SENTENCE if heads_letter else Rank.TITLE))
    return statement._replace(rank=Rank.TITLE, ignored=IN_TITLE)


def _in_title(page: Page, date: Match, line: Line) -> Statement | None:
    """A first line that says what the item is and when, as in "Notes from the call on 3 May"."""
    parts, title = date_parts(date), without_times(page.text[line.start : date.start()])
    if page.prose_above(line.start) or not parts.day or _SENTENCE.search(title):
        return None
    is_own = _ITS_KIND.search(title) and not _OF_SOMETHING.search(title)
    return Statement(parts, DATELINE, Rank.TITLE, *line) if is_own else None


def _opening(page: Page, date: Match, line: Line, before: str) -> Statement | None:
    """A date that runs into the first words of a story or an entry."""
    parts, prose = date_parts(date), page.prose_above(line.start)
    end = layout.end_of_opening(page.text, date.end())
    if end is None and not before and _ENTRY.match(page.text, date.end()):
        end = date.end()
    if end is None or not parts.day or prose > layout.MOST_PROSE_ABOVE:
        return None
    if before and (_PLACE_OR_BYLINE.search(without_times(before)) or before.isupper()):
        is_place = is_heading(before, 10)
        return Statement(parts, DATELINE, Rank.WIRE, line.start, end) if is_place else None
    words = page.text[line.start : date.start()].lower().split()
    if not is_heading(before, 3) or {*words} & (layout.PREPOSITIONS - {"the"}):
        return None
    if page.text[date.end() : end].strip() in ("", ".", ".-", ".--", ":"):
        return None if prose else Statement(parts, DIARY_ENTRY, Rank.SENTENCE, line.start, end)
    return Statement(parts, DATELINE, Rank.SENTENCE, line.start, end)


def _is_run_in(page: Page, date: Match, line: Line) -> bool:
    return _LETTERS.search(without_times(page.text[date.end() : line.end])) is not None


def _is_in_list(statement: Statement, openers: list[tuple[bool, Match]]) -> bool:
    """Whether lines of its shape open with dates of much later years, as in a chronology."""
    start, end = statement.start or 0, statement.end or 0
    shapes = [shape for shape, date in openers if start <= date.start() < end]
    alike = [date_parts(date) for shape, date in openers if [shape] == shapes]
    years = [one.year or 0 for one in alike if one.lacks_century == statement.parts.lacks_century]
    if not years or max(years) - min(years) <= 1:
        return False
    is_first = next(date for shape, date in openers if [shape] == shapes).start() < end
    return shapes == [True] or not is_first or statement.year < max(years)


def _year_lines(page: Page, dates: list[Match]) -> Iterator[Statement]:
    """A bare year is more often a title, unless it is labelled or heads a letter or a diary."""
    for line in _YEAR_LINE.finditer(page.text[:_YEAR_LINE_REACH].rpartition("\n")[0]):
        heads_letter = page.salutation is not None and line.start() <= page.salutation
        entry = next((date for date in dates if date.start() > line.end()), None)
        if entry and page.text[line.end() : entry.start()].isspace():
            parts = date_parts(entry)
            if parts.year is None and not page.prose_above(line.start()):
                parts = parts._replace(year=int(line["year"]))
                yield Statement(parts, DIARY_ENTRY, Rank.SENTENCE, line.start(), entry.end())
                continue
        if line["label"] or (
            heads_letter and is_heading(line[0]) and rank_of_label(line[0]) is None
        ):
            kind = DATELINE if line["label"] else LETTER_HEADING
            yield Statement(date_parts(line), kind, Rank.LINE, *line.span())
