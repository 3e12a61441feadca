"""Where a date stands on its page: in which line, beside what, and how far into the prose."""

import re
from functools import cached_property
from typing import NamedTuple

from ...text._calendar import ANY_WEEKDAY

HEAD, TAIL = 6000, 3000
"""An item's own date is printed within this many characters of its start, or of its end."""
LONGEST_LINE = 160
MOST_PROSE_ABOVE, _LONGEST_NOTICE = 1000, 3000
"""A cover may have a summary or a notice above its date, of up to this many characters."""
COLUMN_GAP = re.compile(r"\t|\s{3}|[|;•·]")
PREPOSITIONS = frozenset(
    {"on", "in", "by", "at", "of", "for", "to", "since", "until", "from", "before", "after"}
    | {"and", "the"}
)
_TIME_OF_DAY = re.compile(
    rf"\b(?:{ANY_WEEKDAY}|\d\d?\s?[:.]\s?\d\d(?:[ap]m)?|(?:\d\d?\s?)?(?:[ap]\s?\.?\s?m|o'clock)"
    r"|noon|night|morning|afternoon|evening|eve|midnight|(?-i:UTC|GMT|BST|CES?T|[ECMP][SD]?T))\b\.?",
    re.IGNORECASE,
)
_SMALL_WORDS = PREPOSITIONS | {
    "first",
    "last",
    "immediate",
    "de",
    "upon",
    "near",
    "this",
    "off",
    "via",
}
_SALUTATION = re.compile(
    r"([\r\n][ \t]*|(?<=\d{4})[.,]?[ -]{1,3})"
    r"(?:(?:my )?(?:very )?dear(?:est)?\b|(?:sirs?|madam|gentlemen|my lord)\s?[,:.-]"
    r"|(?:honou?red|respected|esteemed) \w+|to whom it may|ladies and gentlemen"
    r"|(?:general|colonel|major|captain|friend|brother|sister|father|mother|mrs?|miss)\b"
    r"(?:\.? \w+){0,2}\s?[,:][ \t-]*[\r\n])",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(?<!\S)(?:[^\s\d]*\d\S*|\[\S*\])")
"""Such as "1:19-cv-20", whose letters are no words."""
_LETTER_HEAD = 1200
_LINE = re.compile(r"[^\r\n\f]+")
_LINE_END = re.compile(r"[\r\n\f]|$")
_COMMON_WORD = re.compile(r" [a-z]{2,}")
_FEWEST_COMMON_WORDS = 7
_FEWEST_WORDS_OF_PROSE = 5
_LOWER_CASE_LINE = re.compile(r"(?:\r\n|\r|\n)[ \t]{0,36}(?!by\b|at\b|in\b|http|www|\S+@)[a-z]")
# An agency or a place, and then the mark that parts them from the story.
_END_OF_OPENING = re.compile(
    r"""
      \s{0,2} [(/] [^()/\n]{1,40} [)/] \s{0,2} [-_:]{0,2}
    | (?: ,\s (?: [A-Z][\w.]*,?\s? ){1,4} )? \s{0,2} (?: -- | [-_:|](?=[\s"A-Z]) )
    | \s? \) \s{0,2} [-_:]{0,2}
    | \. (?: \s?-{1,2} | (?=\s+["A-Z]) )
    """,
    re.VERBOSE,
)


class Line(NamedTuple):
    start: int
    end: int


def without_times(text: str) -> str:
    """Words without "Tuesday", "noon" and "10:30 a.m.", which only add to a date."""
    return _TIME_OF_DAY.sub(" ", text)


def is_heading(text: str, most_names: int = 6, labels: frozenset[str] = frozenset()) -> bool:
    """Whether a text is only a few capitalised names, with small words and labels among them."""
    words = re.findall(r"[^\W\d_]{2,}", _REFERENCE.sub(" ", without_times(text)))
    names = [one for one in words if one.lower() not in _SMALL_WORDS and one.lower() not in labels]
    return len(names) <= most_names and all(name[0].isupper() for name in names)


def is_prose(line: str) -> bool:
    return len(_COMMON_WORD.findall(line, 0, LONGEST_LINE)) >= _FEWEST_COMMON_WORDS


def end_of_opening(text: str, date_end: int) -> int | None:
    """Where the story starts after a date, as after "3 May (Reuters) -"; `None` if it goes on."""
    mark = _END_OF_OPENING.match(text, date_end)
    if not mark:
        return None
    rest = text[mark.end() : mark.end() + 40]
    # As in "3 May (Tuesday) was wet".
    sentence_goes_on = mark[0] != ":" and re.match(r"\s*[a-z]+\b|,", rest)
    is_range = "(" not in mark[0] and re.match(r"\s*\d\d?\b", without_times(rest))  # "May 3 - 5"
    return None if sentence_goes_on or is_range else mark.end()


def follows_open_phrase(text: str, start: int) -> bool:
    words = _words_above(text, start)
    return bool(words) and words[-1] in PREPOSITIONS


def is_wrapped_prose(text: str, start: int, end: int) -> bool:
    """In hard-wrapped prose a date can land on a line of its own."""
    above = _words_above(text, start)
    is_unfinished = len(above) >= _FEWEST_WORDS_OF_PROSE and above[-1][-1] not in '.!?"”'
    if is_unfinished and above[-1].islower() and text[start:end].rstrip().endswith("."):
        return True
    goes_on = _LOWER_CASE_LINE.match(text, end) and (is_unfinished or not above)
    return bool(goes_on and (above or text[start:end].rstrip()[-1:] == ",")) or (
        follows_open_phrase(text, start)
    )


def _words_above(text: str, start: int) -> list[str]:
    lines = text[max(0, start - LONGEST_LINE) : start].splitlines()
    return lines[-1].split() if lines else []


class Page:
    """A plain text, as a reader sees it who looks for its date."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def salutation(self) -> int | None:
        """Where a letter's "Dear Sir" starts."""
        found = _SALUTATION.search("\n" + self.text[:_LETTER_HEAD])
        return found.end(1) - 1 if found else None

    @cached_property
    def _prose(self) -> list[Line]:
        lines = _LINE.finditer(self.text, 0, HEAD)
        return [Line(*line.span()) for line in lines if is_prose(line[0])]

    def prose_above(self, position: int) -> int:
        """How many characters of running text come before a position."""
        if position > HEAD:
            return position
        return sum(end - start for start, end in self._prose if end <= position)

    def is_in_front(self, position: int) -> bool:
        """Whether a line is on the cover: above the prose, or among headings under a notice."""
        prose, above = self.prose_above(position), self.lines_above(position)[:2]
        if prose <= MOST_PROSE_ABOVE:
            return True
        is_among_headings = len(above) == 2 and all(is_heading(line, 10) for line in above)
        return prose <= _LONGEST_NOTICE and is_among_headings

    def lines_below(self, position: int) -> int:
        """How many lines that are not blank come after a position; at least 100 if it is far up."""
        if len(self.text) - position > TAIL:
            return 100
        return sum(not line.isspace() for line in _LINE.findall(self.text, position))

    def line_around(self, start: int, end: int) -> Line | None:
        """The line of a date, cut off far to the right; `None` if it starts far to the left."""
        earliest = max(0, start - LONGEST_LINE)
        first = 1 + max(self.text.rfind(mark, earliest, start) for mark in "\r\n\f")
        last = _LINE_END.search(self.text, end, end + LONGEST_LINE)
        return Line(first, last.start()) if last and (first or not earliest) else None

    def lines_after(self, position: int) -> list[str]:
        """The next few lines that are not blank."""
        lines = _LINE.findall(self.text, position, position + LONGEST_LINE)
        return [line for line in lines if not line.isspace()]

    def lines_above(self, position: int) -> list[str]:
        """The last few lines that are not blank, nearest first."""
        lines = _LINE.findall(self.text, max(0, position - 3 * LONGEST_LINE), position)
        return [line for line in reversed(lines) if not line.isspace()]
