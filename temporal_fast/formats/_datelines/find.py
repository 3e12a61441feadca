"""Finding datelines: the lines and wire openings that say when a text was written."""

import itertools
import re

from ..._calendar import ANY_WEEKDAY, DAY, MONTH, YEAR

_MONTH = rf"{MONTH}(?:\s?\.)?"
_WEEKDAY = rf"{ANY_WEEKDAY}(?:\s?\.)?"
_YEAR = rf"{YEAR}\b"
_GAP = r"[\s,.-]{1,4}"
_DATE = re.compile(
    rf"\b(?:{_WEEKDAY}{_GAP}(?:the\s)?)?(?:"
    rf"(?:{DAY}{_GAP}(?:(?:day\s)?of\s)?{_MONTH}|{_MONTH}\s{{0,2}}{DAY})(?:{_GAP}{_YEAR})?"
    rf"|{_MONTH}{_GAP}{_YEAR}|{YEAR}(?:\s?[-/.]\s?\d\d?){{2}}(?:T[\d:.+Z-]+|\b)"
    r"|\d\d?\s?(?P<mark>[-/.])\s?\d\d?\s?(?P=mark)\s?(?:\d\d){1,2}\b)",
    re.I,
)
_CLOCK = re.compile(r"\b\d\d?\s?[:.]\s?\d\d\b|\b[ap]\s?\.?\s?m\b", re.I)
_LABELS = {
    *("date", "dated", "published", "posted", "updated", "modified", "sent", "filed", "written"),
    *("released", "release", "issued", "created"),
}
_PREPOSITIONS = {
    *("on", "in", "by", "at", "of", "for", "to", "since", "until", "from", "before", "after"),
    *("and", "the"),
}
_HEADING_WORDS = _LABELS | _PREPOSITIONS | {"first", "last", "immediate", "de", "upon"}
_END_OF_DATELINE = re.compile(
    r"\s{0,2}(?:[(/][^()/\n]{1,30}[)/]\s{0,2}(?:[-–—_:]{1,2})?|[–—]|--|[-_:](?=\s))"
    r"|\s?\)\s{0,2}[-–—_:]{1,2}|\.(?:--|—)"
)
_YEAR_LINE = re.compile(rf"(?:(?:date|year)\s?:\s*|[\w. ]{{1,30}},\s*)?{_YEAR}\.?", re.I)
_LINE = re.compile(r"(?<![^\r\n])[^\S\r\n]*\S[^\r\n]*")
_OPENING_LINES, _CLOSING_LINES = 6, 3
_LONGEST_LINE = 120
_MARGIN = 2000
"""Datelines are looked for this many characters from each end."""


def find_datelines(text: str) -> list[tuple[int, int]]:
    """The ranges of date lines near either end, and of a wire opening such as `ROME, May 3 -`."""
    first_lines = itertools.takewhile(lambda line: line.start() < _MARGIN, _LINE.finditer(text))
    last_lines = _LINE.finditer(text, max(0, len(text.rstrip()) - _MARGIN))
    opening = _nearest([line.span() for line in first_lines], text, slice(_OPENING_LINES))
    closing = _nearest([line.span() for line in last_lines], text, slice(-_CLOSING_LINES, None))
    found = []
    for start, end in sorted(opening | closing):
        if not re.search(r"\d", text[start : start + _LONGEST_LINE]):
            continue
        if is_date_line(text[start:end]):
            if not _is_wrapped_prose(text, start, end):
                found.append((start, end))
        elif (start, end) in opening and not _follows_open_phrase(text, start):
            found.append((start, start + _wire_opening(text[start : start + 200])))
    return [(start, end) for start, end in found if start < end]


def _nearest(lines: list[tuple[int, int]], text: str, part: slice) -> set[tuple[int, int]]:
    """That part of the lines, and of those that open a paragraph, which wrapping leaves alone."""
    openers = lines[:1] + [
        line
        for above, line in itertools.pairwise(lines)
        if re.search(r"\n\s*\n|\r\s*\r(?!\n)", text[above[1] : line[0]])
    ]
    return {*lines[part], *openers[part]}


def is_date_line(line: str) -> bool:
    """Whether a line is a date, with at most a place, a name, a time or a label beside it."""
    line = " ".join(line.split())
    if len(line) > _LONGEST_LINE:
        return False
    if _YEAR_LINE.fullmatch(line):
        return _is_heading(line)
    date = _DATE.search(line)
    if not date or not _is_heading(_CLOCK.sub(" ", _DATE.sub(" ", line))):
        return False
    # "Vote Set For May 3" is a headline; "Posted on May 3" and "Rome, May 3" are not.
    words = [word for word in line[: date.start()].lower().split() if word != "the"]
    is_phrase = bool(words) and words[-1] in _PREPOSITIONS
    return not is_phrase or any(word.strip(":") in _LABELS for word in words)


def _is_heading(text: str) -> bool:
    """Names and labels only, and not many."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    names = [word for word in words if word.lower() not in _HEADING_WORDS]
    return len(names) <= 6 and all(name[0].isupper() for name in names)


def _line_above(text: str, start: int) -> list[str]:
    lines = text[max(0, start - _LONGEST_LINE) : start].splitlines()
    return lines[-1].split() if lines else []


def _follows_open_phrase(text: str, start: int) -> bool:
    return not _PREPOSITIONS.isdisjoint(_line_above(text, start)[-1:])


def _is_wrapped_prose(text: str, start: int, end: int) -> bool:
    """In hard-wrapped prose a date can land on a line of its own."""
    above = _line_above(text, start)
    has_stop = text[start:end].rstrip().endswith(".")
    ends_sentence = len(above) > 4 and above[-1][-1] not in '.!?"”' and has_stop
    goes_on = re.match(r"(?:\r\n|\r|\n)[ \t]*(?!by\b|http|www)[a-z]", text[end : end + 40])
    return ends_sentence or goes_on is not None or _follows_open_phrase(text, start)


def _wire_opening(text: str) -> int:
    """The length of the place, date and agency before a story's first word, or 0."""
    date = _DATE.search(text, 0, _LONGEST_LINE)
    end = date and _END_OF_DATELINE.match(text, date.end())
    if not date or not end or len(text[: date.end()].splitlines()) > 1:
        return 0
    # "May 3 - 5" is a range, and "3 May (Tuesday) was" a sentence.
    runs_on = r"\s*[a-z]" if "(" in end[0] else r"\s*([a-z]|\d\d?\b)"
    is_dateline = is_date_line(text[: date.end()]) and not re.match(runs_on, text[end.end() :])
    return end.end() if is_dateline else 0
