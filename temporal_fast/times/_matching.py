"""Finding the stretches of text that the rules match."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..text._typography import PLAIN_CHARACTERS
from ._rules import RULES, TRIGGER_WORDS
from ._rules.rule import Match, TimeRule

_REACH = 60
"""No rule reaches further than this many characters from its trigger."""
_WORD = re.compile(r"[A-Za-z]+|[0-9]+")
_NOT_PROSE = re.compile(r"(?:https?://|www\.)\S+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_SPACES = "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000"
_SAME_LENGTH = str.maketrans(
    {character: plain[:1] or " " for character, plain in PLAIN_CHARACTERS.items()}
    | dict.fromkeys(_SPACES, " ")
)
_TRIGGERS_OF_WORD: dict[str, list[str]] = defaultdict(list)
for _trigger, _words in TRIGGER_WORDS.items():
    for _word in _words:
        _TRIGGERS_OF_WORD[_word.lower()].append(_trigger)


class RuleMatch(NamedTuple):
    """One rule's match, at `start:end`."""

    start: int
    end: int
    rule: TimeRule
    match: Match


def plain_text(text: str) -> str:
    """The text with plain punctuation and no web addresses, every character in its place."""
    if not text.isascii():
        text = text.translate(_SAME_LENGTH)
    return _NOT_PROSE.sub(lambda address: "_" * len(address[0]), text)


def find_matches(text: str) -> list[RuleMatch]:
    """The matches in a plain text, in order and without overlaps."""
    windows = _windows(text)
    found = [piece for rule in RULES for piece in _matches(rule, text, windows[rule.trigger])]
    taken = bytearray(len(text))
    kept = []
    for piece in sorted(found, key=_precedence):
        if not any(taken[piece.start : piece.end]):
            taken[piece.start : piece.end] = b"\1" * (piece.end - piece.start)
            kept.append(piece)
    return sorted(kept, key=lambda piece: piece.start)


def _precedence(piece: RuleMatch) -> tuple[int, int]:
    """The longest first; of equals, the one that matched more context."""
    return piece.start - piece.end, -len(piece.match[0])


def _windows(text: str) -> dict[str, list[list[int]]]:
    """For each trigger, the ranges of the text that are near one of its words."""
    windows: dict[str, list[list[int]]] = defaultdict(list)
    for word in _WORD.finditer(text):
        triggers = ["digit"] if word[0].isdigit() else _TRIGGERS_OF_WORD.get(word[0].lower(), [])
        for trigger in triggers:
            start, end = max(0, word.start() - _REACH), word.end() + _REACH
            ranges = windows[trigger]
            if ranges and start <= ranges[-1][1]:
                ranges[-1][1] = end
            else:
                ranges.append([start, end])
    return windows


def _matches(rule: TimeRule, text: str, windows: list[list[int]]) -> Iterator[RuleMatch]:
    for position, limit in windows:
        while match := rule.regex.search(text, position, limit):
            start, end = match.span("time" if "time" in rule.regex.groupindex else 0)
            is_whole = not _BLANK_LINE.search(match[0]) and not _is_inside_word(text, match)
            if is_whole and (rule.accepts is None or rule.accepts(match)):
                yield RuleMatch(start, end, rule, match)
                position = match.end()
            else:
                position = match.start() + 1


def _is_inside_word(text: str, match: Match) -> bool:
    """The patterns know only ASCII letters, and cannot see past their window."""
    start, end = match.span()
    return text[max(0, start - 1) : start].isalpha() or text[end : end + 1].isalpha()
