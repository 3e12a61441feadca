"""A readable text for corpora that hold only tokens."""

import re
from collections.abc import Container, Iterable

from ...text import Document, normalize

_OPENS = {"-LRB-", "-LSB-", "-LCB-", "(", "[", "{", "``", "`", "“", "$", "£", "€"}
_CLOSES = re.compile(r"[.,;:!?%)\]}”]|''?|-R[RSC]B-|n['’]t|['’](s|m|d|re|ve|ll)", re.I)


def join_tokens(sentences: Iterable[list[str]], paragraph_starts: Container[int] = ()) -> Document:
    """Joins tokens, which must not be empty, with the spacing of ordinary prose."""
    parts: list[str] = []
    spans: list[tuple[int, int]] = []
    sentence_starts, length = [], 0
    for number, sentence in enumerate(sentences):
        if sentence:
            sentence_starts.append(len(spans))
        gap = "\n\n" if number in paragraph_starts else " "
        for index, token in enumerate(sentence):
            if not spans or (index and _CLOSES.fullmatch(token)):
                gap = ""
            word = normalize(token) if token.isascii() else token  # Undoes treebank escapes.
            parts += (gap, word)
            length += len(gap) + len(word)
            spans.append((length - len(word), length))
            gap = "" if token in _OPENS else " "
    return Document("".join(parts), spans=spans, sentence_starts=sentence_starts)
