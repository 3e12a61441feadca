"""Finding datelines: the lines and wire openings that look as if they say when a text was written.

Masking wants all of them. `headings` decides which of them to believe.
"""

import itertools
import re

from ...text._calendar import YEAR
from .dates import DATE

Range = tuple[int, int]

LABELS = {
    *("date", "dated", "published", "posted", "updated", "modified", "sent", "filed", "written"),
    *("released", "release", "issued", "created"),
}
_PREPOSITIONS = {
    *("on", "in", "by", "at", "of", "for", "to", "since", "until", "from", "before", "after"),
    *("and", "the"),
}
_HEADING_WORDS = LABELS | _PREPOSITIONS | {"first", "last", "immediate", "de", "upon"}
_CLOCK = re.compile(r"\b\d\d?\s?[:.]\s?\d\d\b|\b[ap]\s?\.?\s?m\b", re.IGNORECASE)
_END_OF_WIRE_OPENING = re.compile(
    r"""
      \s{0,2} [(/] [^()/\n]{1,30} [)/] \s{0,2} [-–—_:]{0,2}    # an agency, and perhaps a dash
    | \s{0,2} (?: [–—] | -- | [-_:](?=\s) )
    | \s? \) \s{0,2} [-–—_:]{1,2}                              # the date was in brackets
    | \. (?: -- | — )
    """,
    re.VERBOSE,
)
_YEAR_LINE = re.compile(rf"(?:(?:date|year)\s?:\s*|[\w. ]{{1,30}},\s*)?{YEAR}\.?", re.IGNORECASE)
_LINE = re.compile(r"(?<![^\r\n])[^\S\r\n]*\S[^\r\n]*")
_BLANK_LINE = re.compile(r"\n\s*\n|\r\s*\r(?!\n)")
_DIGIT = re.compile(r"\d")
_LOWER_CASE_LINE = re.compile(r"(?:\r\n|\r|\n)[ \t]{0,36}(?!by\b|http|www)[a-z]")
_OPENING_LINES, _CLOSING_LINES = 6, 3
_LONGEST_LINE = 120
_LONGEST_WIRE_OPENING = 200
_MOST_NAMES = 6
_FEWEST_WORDS_OF_PROSE = 5
_MARGIN = 2000
"""Datelines are looked for this many characters from each end."""


def find_datelines(text: str) -> list[Range]:
    """The ranges of date lines near either end, and of a wire opening such as `ROME, May 3 -`."""
    opening = _opening_lines(text)
    found = []
    for start, end in sorted(opening | _closing_lines(text)):
        if not _DIGIT.search(text, start, start + _LONGEST_LINE):
            continue
        if is_date_line(text[start:end]):
            if not _is_wrapped_prose(text, start, end):
                found.append((start, end))
        elif (start, end) in opening and not _follows_open_phrase(text, start):
            length = _wire_opening_length(text[start : start + _LONGEST_WIRE_OPENING])
            if length:
                found.append((start, start + length))
    return found


def is_date_line(line: str) -> bool:
    """Whether a line is a date, with at most a place, a name, a time or a label beside it."""
    line = " ".join(line.split())
    if len(line) > _LONGEST_LINE:
        return False
    if _YEAR_LINE.fullmatch(line) and _is_heading(line):
        return True
    date = DATE.search(line)
    if not date or not _is_heading(_CLOCK.sub(" ", DATE.sub(" ", line))):
        return False
    # "Vote Set For May 3" is a headline; "Posted on May 3" and "Rome, May 3" are not.
    words = [word for word in line[: date.start()].lower().split() if word != "the"]
    is_phrase = bool(words) and words[-1] in _PREPOSITIONS
    return not is_phrase or any(word.strip(":") in LABELS for word in words)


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


def _is_heading(text: str) -> bool:
    """Whether a text is only labels and a few capitalised names."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    names = [word for word in words if word.lower() not in _HEADING_WORDS]
    return len(names) <= _MOST_NAMES and all(name[0].isupper() for name in names)


def _words_above(text: str, start: int) -> list[str]:
    lines = text[max(0, start - _LONGEST_LINE) : start].splitlines()
    return lines[-1].split() if lines else []


def _follows_open_phrase(text: str, start: int) -> bool:
    words = _words_above(text, start)
    return bool(words) and words[-1] in _PREPOSITIONS


def _is_wrapped_prose(text: str, start: int, end: int) -> bool:
    """In hard-wrapped prose a date can land on a line of its own."""
    above = _words_above(text, start)
    above_is_unfinished = len(above) >= _FEWEST_WORDS_OF_PROSE and above[-1][-1] not in '.!?"”'
    if above_is_unfinished and text[start:end].rstrip().endswith("."):
        return True
    return _LOWER_CASE_LINE.match(text, end) is not None or _follows_open_phrase(text, start)


def _wire_opening_length(text: str) -> int:
    """The length of the place, date and agency before a story's first word, or 0."""
    date = DATE.search(text, 0, _LONGEST_LINE)
    if not date:
        return 0
    opening = text[: date.end()]
    end = _END_OF_WIRE_OPENING.match(text, date.end())
    if not end or len(opening.splitlines()) > 1 or not is_date_line(opening):
        return 0
    rest = text[end.end() :]
    sentence_goes_on = re.match(r"\s*[a-z]", rest)  # "3 May (Tuesday) was wet"
    is_range = "(" not in end[0] and re.match(r"\s*\d\d?\b", rest)  # "May 3 - 5"
    return 0 if sentence_goes_on or is_range else end.end()
