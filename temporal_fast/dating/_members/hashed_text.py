"""What the members that need no annotation see of a text: hashed words and word pairs."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ...text import Document, normalize
from .calendar.mentions import Mentions, find_mentions

# A term's key holds its kind in the low three bits; a pair's kind counts its marked words.
LOWER, CAPITALISED, NUMBER, LOWER_PAIR, MIXED_PAIR, MARKED_PAIR = range(6)
KIND_BITS = 3
KIND_MASK = 7
CACHED_DOCUMENTS = 50_000

_STOP, _PARAGRAPH = 6, 7
# A single line end is only a space, so that hard-wrapped text reads the same.
_TOKEN = re.compile(
    r"[^\W_]+(?:[\u00ad\u200b-\u200f\u2060\u0300-\u036f]+[^\W_]*)*"
    r"|[.!?…]|\n[^\S\n]*\n|\r[^\S\r\n]*\r(?!\n)"
)
# Odd multipliers that mix two words' keys into their pair's. Saved models depend on them.
_FIRST_MIX, _SECOND_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_ESCAPED_BRACKETS = {"LRB", "RRB", "LSB", "RSB", "LCB", "RCB"}


@lru_cache(maxsize=1 << 15)
def code_of(token: str) -> int:
    """A word's key, or a code of kind 6 or 7 for what parts words."""
    if token.isspace():
        return _PARAGRAPH
    if token in ".!?…" or token in _ESCAPED_BRACKETS:
        return _STOP
    word = normalize(token) or token
    kind = NUMBER if word[0].isdigit() else CAPITALISED if word[0].isupper() else LOWER
    return zlib.crc32(word.lower().encode()) & ~KIND_MASK | kind


class HashedText:
    """A text's words, terms and calendar mentions, each worked out when first needed."""

    def __init__(self, text: str) -> None:
        self.text = text
        tokens = _TOKEN.findall(text)
        self._codes = np.fromiter(map(code_of, tokens), np.uint32, len(tokens))
        self._is_word = self._codes & KIND_MASK < _STOP
        self.words = self._codes[self._is_word]

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct keys of words and word pairs, and how often each occurs."""
        keys, counts = np.unique(np.concatenate([self.words, self._pairs()[0]]), return_counts=True)
        return keys, counts.astype(np.float32)

    @cached_property
    def mentions(self) -> Mentions:
        """The years, anniversaries and weekday-date pairs in the text."""
        return find_mentions(self.text)

    def paragraph_ends(self) -> list[int]:
        """For each paragraph, the number of words up to its end."""
        return [*np.cumsum(self._is_word)[self._codes == _PARAGRAPH].tolist(), len(self.words)]

    def quotes(self, keys: np.ndarray) -> list[tuple[int, int, str]]:
        """The start, end and words of the first occurrence of each of these terms of the text."""
        spans = np.array([m.span() for m in _TOKEN.finditer(self.text)], np.int64).reshape(-1, 2)
        pairs, first = self._pairs()
        pair_spans = np.stack([spans[first, 0], spans[first + 1, 1]], axis=1)
        distinct, firsts = np.unique(np.concatenate([self.words, pairs]), return_index=True)
        places = np.concatenate([spans[self._is_word], pair_spans])[firsts]
        return [
            (start, end, " ".join(self.text[start:end].split()))
            for start, end in places[look_up(distinct, keys)[0]].tolist()
        ]

    def first_places(self) -> tuple[np.ndarray, np.ndarray]:
        """For each of `terms`, the word and the character at which it first starts."""
        starts = np.fromiter(map(re.Match.start, _TOKEN.finditer(self.text)), np.int64)
        pairs, pair_tokens = self._pairs()
        _, firsts = np.unique(np.concatenate([self.words, pairs]), return_index=True)
        tokens = np.concatenate([np.flatnonzero(self._is_word), pair_tokens])[firsts]
        return np.cumsum(self._is_word)[tokens] - 1, starts[tokens]

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        first = np.flatnonzero(self._is_word[:-1] & self._is_word[1:])
        left, right = self._codes[first].astype(np.uint64), self._codes[first + 1].astype(np.uint64)
        bits = np.uint64(KIND_BITS)
        mixed = (left >> bits) * _FIRST_MIX + (right >> bits)
        mixed = (mixed * _SECOND_MIX) >> np.uint64(32 + KIND_BITS) << bits
        marked = (left & KIND_MASK != LOWER).astype(np.uint32) + (right & KIND_MASK != LOWER)
        return mixed.astype(np.uint32) | (LOWER_PAIR + marked), first


class HashedTexts(Sequence[HashedText]):
    """The hashed texts of some of a corpus's documents; kept if it is small, or on request."""

    def __init__(
        self, documents: Sequence[Document], rows: np.ndarray | None = None, keep: bool = False
    ) -> None:
        self._documents = documents
        self._keep = keep or len(documents) <= CACHED_DOCUMENTS
        self._rows = np.arange(len(documents)) if rows is None else rows
        self._cache: dict[int, HashedText] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        row = int(self._rows[index])
        text = self._cache.get(row) or HashedText(self._documents[row].text)
        if self._keep:
            self._cache[row] = text
        return text

    def __iter__(self) -> Iterator[HashedText]:
        return (self[index] for index in range(len(self)))

    def subset(self, indices: np.ndarray) -> "HashedTexts":
        """The texts at `indices`, sharing this one's cache."""
        part = HashedTexts(self._documents, self._rows[indices], self._keep)
        part._cache = self._cache
        return part


def spread_sample(total: int, limit: int) -> np.ndarray:
    """At most `limit` of the indices below `total`: all, or always the same random ones."""
    if total <= limit:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, limit, replace=False))


def look_up(table: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the sorted `table` that hold any of `keys`, and which keys those are."""
    if not len(table):
        return np.zeros(0, np.int64), np.zeros(len(keys), bool)
    rows = np.minimum(table.searchsorted(keys), len(table) - 1)
    found = table[rows] == keys
    return rows[found], found
