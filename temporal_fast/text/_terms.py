"""Splits texts into hashed words, counts their terms (words and word pairs), and looks those up.

Saved daters depend on every detail of the hashing.
"""

import re
import zlib
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ._compiled import Texts, compiled
from ._ragged import offsets_of
from ._words import normalize

# A term's key holds its kind in the low three bits; a pair's kind counts its marked words.
# The last two kinds separate words, and are no terms.
LOWER, CAPITALISED, NUMBER, LOWER_PAIR, MIXED_PAIR, MARKED_PAIR, STOP, PARAGRAPH = range(8)
KIND_BITS = 3
KIND_MASK = 7
# The columns of `count_terms`, and the one that `known_terms` adds.
KEY, COUNT, FIRST_WORD, FIRST_TOKEN, ROW = range(5)

Runs = tuple[np.ndarray, np.ndarray]
"""The uint32 rows of several texts, end to end, and each text's offsets."""

# A single line end is only a space, so that hard-wrapped text reads the same.
_TOKEN = re.compile(
    r"[^\W_]+(?:[\u00ad\u200b-\u200f\u2060\u0300-\u036f]+[^\W_]*)*"
    r"|[.!?…]|\n[^\S\n]*\n|\r[^\S\r\n]*\r(?!\n)"
)
_ESCAPED_BRACKETS = {"LRB", "RRB", "LSB", "RSB", "LCB", "RCB"}
_NOT_HASHED = 2**32 - 1
_FIRST_MIX, _SECOND_MIX = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F


def code_of(token: str) -> int:
    """A word's key, or `STOP` or `PARAGRAPH`."""
    if token.isspace():
        return PARAGRAPH
    if token in ".!?…" or token in _ESCAPED_BRACKETS:
        return STOP
    word = normalize(token) or token
    kind = NUMBER if word[0].isdigit() else CAPITALISED if word[0].isupper() else LOWER
    return zlib.crc32(word.lower().encode()) & ~KIND_MASK | kind


_cached_code_of = lru_cache(maxsize=1 << 15)(code_of)


def hash_words(texts: Texts) -> Runs:
    """The start, end and code of every word, stop and paragraph break."""
    rows, offsets = split_words(texts)
    # Words that are not ASCII need Unicode's normal forms, which Python has.
    left = np.flatnonzero(rows[:, 2] == _NOT_HASHED)
    owners = (offsets.searchsorted(left, side="right") - 1).tolist()
    places = zip(owners, rows[left, :2].tolist(), strict=True)
    rows[left, 2] = [_cached_code_of(texts.strings[i][start:end]) for i, (start, end) in places]
    return rows, offsets


@compiled
def split_words(texts: Texts) -> Runs:
    """As `hash_words`, with a placeholder for the code of a word that is not ASCII."""

    def row(token: re.Match[str]) -> tuple[int, int, int]:
        is_hashed = token[0].isascii() or not token[0][0].isalnum()
        return *token.span(), _cached_code_of(token[0]) if is_hashed else _NOT_HASHED

    return _runs([[*map(row, _TOKEN.finditer(text))] for text in texts.strings], 3)


@compiled
def count_terms(codes: np.ndarray, offsets: np.ndarray) -> Runs:
    """Each text's terms by ascending `KEY`, with `COUNT`, `FIRST_WORD` and `FIRST_TOKEN`."""
    found = []
    for start, end in pairwise(offsets):
        own = [*codes[start:end].tolist(), STOP]
        counts: Counter[int] = Counter()
        firsts: dict[int, tuple[int, int]] = {}
        words = (token for token, code in enumerate(own) if code & KIND_MASK < STOP)
        for word, token in enumerate(words):
            left, right = own[token : token + 2]
            for key in (left, _pair_key(left, right)) if right & KIND_MASK < STOP else (left,):
                counts[key] += 1
                firsts.setdefault(key, (word, token))
        found.append([(key, counts[key], *firsts[key]) for key in sorted(counts)])
    return _runs(found, 4)


@compiled
def find_rows(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row of each of `keys` in the sorted `table`, or -1. Both are uint32."""
    if not len(table):
        return np.full(len(keys), -1)
    rows = np.minimum(table.searchsorted(keys), len(table) - 1)
    return np.where(table[rows] == keys, rows, -1)


@compiled
def known_terms(table: np.ndarray, terms: np.ndarray, offsets: np.ndarray, limit: int) -> Runs:
    """The counted terms that `table` holds, with their `ROW`; of a long text, the first `limit`."""
    found = []
    for start, end in pairwise(offsets):
        rows, is_known = look_up(table, terms[start:end, KEY])
        known = np.column_stack([terms[start:end][is_known], rows])
        if len(known) > limit:
            known = known[np.argsort(known[:, FIRST_WORD], kind="stable")[:limit]]
        found.append(known.tolist())
    return _runs(found, 5)


def look_up(table: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the sorted `table` that hold any of `keys`, and which keys those are."""
    rows = find_rows(table.astype(np.uint32, copy=False), keys.astype(np.uint32, copy=False))
    found = rows >= 0
    return rows[found], found


def _pair_key(left: int, right: int) -> int:
    mixed = ((left >> KIND_BITS) * _FIRST_MIX + (right >> KIND_BITS)) * _SECOND_MIX % 2**64
    marked = (left & KIND_MASK != LOWER) + (right & KIND_MASK != LOWER)
    return mixed >> (32 + KIND_BITS) << KIND_BITS | LOWER_PAIR + marked


def _runs(found: list[list], columns: int) -> Runs:
    rows = np.array([row for own in found for row in own], np.uint32).reshape(-1, columns)
    return rows, offsets_of([*map(len, found)])
