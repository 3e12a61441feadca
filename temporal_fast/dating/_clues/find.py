"""An item's clues, and the item as its prose is read."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ...text import Document
from ...text._compiled import Texts
from ...text._keywords import Keyword, Keywords
from ...times._grammar import DATE_WORDS
from ...times._stated import Statement, find_statements
from ...times._stated.masking import mask_dateline
from .arithmetic import ARITHMETIC_WORDS, arithmetic_clues
from .clue import Clue
from .new_words import newest_word, terms_by_key


class Findings(NamedTuple):
    """The candidates for an item's own date, the item without them, and the clues in that."""

    statements: list[Statement]
    prose: Document
    clues: list[Clue]


def find_clues(items: Sequence[Document]) -> list[Findings]:
    """One compiled pass over the batch finds the few places where any rule can apply."""
    findings = []
    for item, keywords in zip(items, _keywords_of([item.text for item in items]), strict=True):
        statements = find_statements(item, keywords)
        prose = mask_dateline(item) if statements else item
        clues = prose_clues(prose.text, keywords if prose is item else None)
        findings.append(Findings(statements, prose, clues))
    return findings


def prose_clues(text: str, keywords: list[Keyword] | None = None) -> list[Clue]:
    if keywords is None:
        (keywords,) = _keywords_of([text])
    word = newest_word(text, keywords)
    return [*arithmetic_clues(text, keywords), *([word] if word else [])]


def _keywords_of(texts: list[str]) -> list[list[Keyword]]:
    return _all_words().find(Texts(texts))


@functools.cache
def _all_words() -> Keywords:
    return Keywords([*DATE_WORDS, *ARITHMETIC_WORDS, *terms_by_key()])
