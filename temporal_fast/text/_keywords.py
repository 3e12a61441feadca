"""Finds the few places in a text where a rule can apply: its numbers and some listed words."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from ._compiled import Texts, compiled
from ._ragged import offsets_of

Keyword = tuple[int, int, str]
"""A start, an end, and the listed word there; the word is empty for a run of digits."""

_RUN = re.compile(r"[A-Za-z]+|[0-9]+")


@compiled
def find_keywords(texts: Texts, words: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Rows of start, end and index in the sorted `words`, or -1 for digits; and texts' offsets."""
    index = {word: number for number, word in enumerate(words.strings)}
    found = [
        [
            (*run.span(), index.get(run[0].lower(), -1))
            for run in _RUN.finditer(text)
            if run[0].isdigit() or run[0].lower() in index
        ]
        for text in texts.strings
    ]
    rows = np.array([row for own in found for row in own], np.int64).reshape(-1, 3)
    return rows, offsets_of([*map(len, found)])


class Keywords:
    """A list of words of ASCII letters, which are found whole and in any case."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = Texts(sorted({word.lower() for word in words}))
        self._names = [*self._words.strings, ""]

    def find(self, texts: Texts) -> list[list[Keyword]]:
        """Each text's listed words and runs of digits, in order."""
        rows, offsets = find_keywords(texts, self._words)
        found = [(start, end, self._names[index]) for start, end, index in rows.tolist()]
        return [found[start:end] for start, end in pairwise(offsets.tolist())]
