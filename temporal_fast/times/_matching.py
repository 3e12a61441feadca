"""Finding the stretches of text that the rules match."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..text._compiled import Texts
from ..text._keywords import Keywords
from ._plain import padded_end
from ._rules import RULES
from ._rules.rule import Match, TimeRule

_BEFORE, _AFTER = 56, 32
"""A match starts at most this far before its trigger, and its shortest form ends this far after."""
_BLANK_LINE = re.compile(r"\n\s*\n")
_SHAPE = re.compile(
    r"(?P<decade>\s?'?s\b)|(?P<ordinal>\s?(?:st|nd|rd|th))|(?P<figures>\s?[-/.]\s?[\dixv]| [ixv])"
    r"|(?P<clock>:\d)",
    re.IGNORECASE,
)
_RULES_OF: dict[str, list[int]] = defaultdict(list)
for _number, _rule in enumerate(RULES):
    for _trigger in _rule.trigger.split():
        _RULES_OF[_trigger].append(_number)
TRIGGERS = frozenset(_RULES_OF)


class RuleMatch(NamedTuple):
    """One rule's match, at `start:end`."""

    start: int
    end: int
    rule: TimeRule
    match: Match


def find_matches(text: str) -> list[RuleMatch]:
    """The matches in a plain text, in order and without overlaps."""
    windows = sorted(_windows(text).items())
    found = [piece for rule, own in windows for piece in _matches(RULES[rule], text, own)]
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


@functools.cache
def _trigger_words() -> Keywords:
    return Keywords(trigger for trigger in _RULES_OF if trigger.isalpha())


def _shapes(text: str, start: int, end: int) -> Iterator[str]:
    """The triggers that a run of digits is."""
    if end - start == 4:
        yield "<year>"
    elif text[start - 1 : start] == "'":
        yield "<short>"
    if shape := _SHAPE.match(text, end):
        yield f"<{shape.lastgroup}>"
        if text[end] == ".":
            yield "<clock>"


def _windows(text: str) -> dict[int, list[list[int]]]:
    """For the number of each rule, the ranges of the text that are near one of its triggers."""
    windows: dict[int, list[list[int]]] = defaultdict(list)
    for start, end, word in _trigger_words().find(Texts([text]))[0]:
        for trigger in (word,) if word else _shapes(text, start, end):
            for rule in _RULES_OF[trigger]:
                ranges = windows[rule]
                if ranges and start - _BEFORE <= ranges[-1][1]:
                    ranges[-1][1] = end + _AFTER
                else:
                    ranges.append([max(0, start - _BEFORE), end + _AFTER])
    return windows


def _matches(rule: TimeRule, text: str, windows: list[list[int]]) -> Iterator[RuleMatch]:
    regex, position = rule.regex, 0
    for start, limit in windows:
        position = max(position, start)
        while found := regex.search(text, position, limit):
            match = regex.match(text, found.start())  # The window may have cut it short.
            is_whole = (
                match and not _BLANK_LINE.search(match[0]) and not _is_inside_word(text, match)
            )
            if match and is_whole and (rule.accepts is None or rule.accepts(match)):
                first, last = match.span("time" if "time" in regex.groupindex else 0)
                yield RuleMatch(first, padded_end(text, last), rule, match)
                position = match.end()
            else:
                position = found.start() + 1


def _is_inside_word(text: str, match: Match) -> bool:
    """The patterns know only ASCII letters."""
    start, end = match.span()
    return text[max(0, start - 1) : start].isalpha() or text[end : end + 1].isalpha()
