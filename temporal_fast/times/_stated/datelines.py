"""Finding datelines: the lines and wire openings that look as if they say when a text was written.

Masking wants all of them, with or without a year, whichever `find` believes.
"""

import itertools
import re

from ...text._calendar import YEAR
from .._grammar import find_dates
from .._plain import plain_text
from .layout import PREPOSITIONS, end_of_opening, follows_open_phrase, is_heading, is_wrapped_prose

Range = tuple[int, int]

_LABELS = frozenset(
    {"date", "dated", "published", "posted", "updated", "modified", "sent", "filed", "written"}
    | {"released", "release", "issued", "created"}
)
_YEAR_LINE = re.compile(rf"(?:(?:date|year)\s?:\s*|[\w. ]{{1,30}},\s*)?{YEAR}\.?", re.IGNORECASE)
_LINE = re.compile(r"(?<![^\r\n])[^\S\r\n]*\S[^\r\n]*")
_BLANK_LINE = re.compile(r"\n\s*\n|\r\s*\r(?!\n)")
_DIGIT = re.compile(r"\d")
_OPENING_LINES, _CLOSING_LINES = 6, 3
_LONGEST_LINE = 120
_LONGEST_WIRE_OPENING = 200
_MARGIN = 2000
"""Datelines are looked for this many characters from each end."""


def find_datelines(text: str) -> list[Range]:
    """The ranges of date lines near either end, and of a wire opening such as `ROME, May 3 -`."""
    text = plain_text(text)
    opening = _opening_lines(text)
    found = []
    for start, end in sorted(opening | _closing_lines(text)):
        if not _DIGIT.search(text, start, start + _LONGEST_LINE):
            continue
        if is_date_line(text[start:end]):
            if not is_wrapped_prose(text, start, end):
                found.append((start, end))
        elif (start, end) in opening and not follows_open_phrase(text, start):
            length = _wire_opening_length(text[start : start + _LONGEST_WIRE_OPENING])
            if length:
                found.append((start, start + length))
    return found


def is_date_line(line: str) -> bool:
    """Whether a line is a date, with at most a place, a name, a time or a label beside it."""
    line = " ".join(line.split())
    if len(line) > _LONGEST_LINE:
        return False
    if _YEAR_LINE.fullmatch(line) and is_heading(line, labels=_LABELS):
        return True
    dates = find_dates(line)
    if not dates or not is_heading(_without(dates, line), labels=_LABELS):
        return False
    # "Vote Set For May 3" is a headline; "Posted on May 3" and "Rome, May 3" are not.
    words = [word for word in line[: dates[0].start()].lower().split() if word != "the"]
    is_phrase = bool(words) and words[-1] in PREPOSITIONS
    return not is_phrase or any(word.strip(":") in _LABELS for word in words)


def _without(dates: list[re.Match[str]], line: str) -> str:
    for date in dates:
        line = line.replace(date[0], " ", 1)
    return line


def _opening_lines(text: str) -> set[Range]:
    """The first lines, and those of the first paragraphs, in case the text is hard-wrapped."""
    matches = itertools.takewhile(lambda line: line.start() < _MARGIN, _LINE.finditer(text))
    lines = [match.span() for match in matches]
    return {*lines[:_OPENING_LINES], *_paragraph_openers(text, lines)[:_OPENING_LINES]}


def _closing_lines(text: str) -> set[Range]:
    matches = _LINE.finditer(text, max(0, len(text.rstrip()) - _MARGIN))
    lines = [match.span() for match in matches]
    return {*lines[-_CLOSING_LINES:], *_paragraph_openers(text, lines)[-_CLOSING_LINES:]}


def _paragraph_openers(text: str, lines: list[Range]) -> list[Range]:
    openers = lines[:1]
    for (_, end_above), (start, end) in itertools.pairwise(lines):
        if _BLANK_LINE.search(text, end_above, start):
            openers.append((start, end))
    return openers


def _wire_opening_length(text: str) -> int:
    """The length of the place, date and agency before a story's first word, or 0."""
    date = next(iter(find_dates(text)), None)
    end = end_of_opening(text, date.end()) if date else None
    if not date or end is None or text[date.end() : end] == ".":
        return 0
    opening = text[: date.end()]
    return end if len(opening.splitlines()) == 1 and is_date_line(opening) else 0
