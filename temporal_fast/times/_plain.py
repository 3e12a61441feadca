"""A text as the patterns read it, with every character in its place."""

import re
from collections.abc import Container

from ..text._typography import PLAIN_CHARACTERS
from ._grammar import MONTH_NUMBERS

_NOT_PROSE = re.compile(r"(?:https?://|www\.)\S+")
_SPACES = "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000"
_SAME_LENGTH = {character: plain[:1] or " " for character, plain in PLAIN_CHARACTERS.items()}
_SAME_LENGTH |= dict.fromkeys(_SPACES, " ")
_NOT_PLAIN = re.compile(f"[{''.join(_SAME_LENGTH)}]")
_WORD_BREAK = re.compile(r"[-\xad\u2010](?:[ \t]{0,9}\r?\n[ \t]{0,40}|(?<=\xad))([a-zA-Z]{2,9})\b")
_WORD_END = re.compile(r"\b[a-zA-Z]{1,9}$")
_PADDING = "\v"
"""Follows a word that was joined across lines, in place of its hyphen and line end."""


def plain_text(text: str, words: Container[str] = MONTH_NUMBERS) -> str:
    """The text with plain punctuation and no web addresses, and these `words` unbroken."""
    text = _with_whole_words(text, words)
    if not text.isascii():
        text = _NOT_PLAIN.sub(lambda character: _SAME_LENGTH[character[0]], text)
    if "://" not in text and "www." not in text:
        return text
    return _NOT_PROSE.sub(lambda address: "_" * len(address[0]), text)


def _with_whole_words(text: str, words: Container[str]) -> str:
    """Joins "Sep-" and "tember" across a line end."""
    pieces, position = [], 0
    for split in _WORD_BREAK.finditer(text):
        first = _WORD_END.search(text, max(position, split.start() - 10), split.start())
        if first and (first[0] + split[1]).lower() in words:
            pieces += [text[position : split.start()], split[1].ljust(len(split[0]), _PADDING)]
            position = split.end()
    return "".join([*pieces, text[position:]])


def has_joined_words(plain: str) -> bool:
    return _PADDING in plain


def padded_end(text: str, end: int) -> int:
    """Where a stretch of a plain text ends in the original, if its last word was joined."""
    while text.startswith(_PADDING, end):
        end += 1
    return end
