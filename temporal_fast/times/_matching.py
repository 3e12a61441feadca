"""Finding the stretches of text that the rules match."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..text._compiled import Texts
from ..text._keywords import Keywords
from ..text._typography import PLAIN_CHARACTERS
from ._rules import RULES
from ._rules.rule import Match, TimeRule

_BEFORE, _AFTER = 56, 32
"""A match starts at most this far before its trigger, and its shortest form ends this far after."""
_NOT_PROSE = re.compile(r"(?:https?://|www\.)\S+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_SPACES = "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000"
_SAME_LENGTH = {character: plain[:1] or " " for character, plain in PLAIN_CHARACTERS.items()}
_SAME_LENGTH |= dict.fromkeys(_SPACES, " ")
_NOT_PLAIN = re.compile(f"[{''.join(_SAME_LENGTH)}]")
_WORD_BREAK = re.compile(r"[-\xad\u2010](?:[ \t]{0,9}\r?\n[ \t]{0,40}|(?<=\xad))([a-zA-Z]{2,9})\b")
_WORD_END = re.compile(r"\b[a-zA-Z]{1,9}$")
_PADDING = "\v"
"""Follows a word that was joined across lines, in place of its hyphen and line end."""
_SHAPE = re.compile(
    r"(?P<decade>\s?'?s\b)|(?P<ordinal>\s?(?:st|nd|rd|th))|(?P<figures>\s?[-/.]\s?[\dixv]| [ixv])"
    r"|(?P<clock>:\d)",
    re.IGNORECASE,
)
_RULES_OF: dict[str, list[int]] = defaultdict(list)
for _number, _rule in enumerate(RULES):
    for _trigger in _rule.trigger.split():
        _RULES_OF[_trigger].append(_number)


class RuleMatch(NamedTuple):
    """One rule's match, at `start:end`."""

    start: int
    end: int
    rule: TimeRule
    match: Match


def plain_text(text: str) -> str:
    """The text with plain punctuation and no web addresses, every character in its place."""
    text = _with_whole_words(text)
    if not text.isascii():
        text = _NOT_PLAIN.sub(lambda character: _SAME_LENGTH[character[0]], text)
    if "://" not in text and "www." not in text:
        return text
    return _NOT_PROSE.sub(lambda address: "_" * len(address[0]), text)


def _with_whole_words(text: str) -> str:
    """Joins "Sep-" and "tember" across a line end, and any other word that a rule looks for."""
    pieces, position = [], 0
    for split in _WORD_BREAK.finditer(text):
        first = _WORD_END.search(text, max(position, split.start() - 10), split.start())
        if first and (first[0] + split[1]).lower() in _RULES_OF:
            pieces += [text[position : split.start()], split[1].ljust(len(split[0]), _PADDING)]
            position = split.end()
    return "".join([*pieces, text[position:]])


def padded_end(text: str, end: int) -> int:
    """Where a stretch of a plain text ends in the original, if its last word was joined."""
    while text.startswith(_PADDING, end):
        end += 1
    return end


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
