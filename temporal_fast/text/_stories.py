"""Which documents tell the same story, so that no split may part them."""

import hashlib
import re
import unicodedata
from collections.abc import Hashable, Iterable
from zlib import crc32

import numpy as np

from ._document import Document

_WORD = re.compile(r"\w+")
_SHINGLE = 8
_SHARED_FRACTION = 0.5
# Beyond this many shingles, a fixed random sample of them stands for the rest.
_MAX_SHINGLES = 1 << 20
_MIN_SHARED_IN_SAMPLE = 4
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_stories(
    documents: Iterable[Document], *, by_id: bool = False, by_text: bool = True
) -> np.ndarray:
    """The number of each document's story, counting from 0 in order of first occurrence.

    Documents of one `group` are one story. The documents are read once, and none is kept.

    Args:
        by_id: Also join those with the same id, as the editions of a corpus have.
        by_text: Also join those that share half of the shorter one's runs of eight words
            (shingles), whatever their case, spacing and punctuation.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_with: dict[Hashable, int] = {}
    joined, shingles, count = [], _Shingles(), 0
    for index, document in enumerate(documents):
        count += 1
        keys: list[Hashable] = []
        if document.group is not None:
            keys.append(("group", document.group))
        if by_id and document.id is not None:
            keys.append(("id", document.id))
        if by_text and (words := _words(document.text)):
            keys.append(_digest(words))
            shingles.add(index, words)
        firsts = {first_with.setdefault(key, index) for key in keys}
        joined += [(index, first) for first in firsts - {index}]
    pairs = np.vstack([np.array(joined, np.int64).reshape(-1, 2), shingles.close_pairs(count)])
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def text_digest(text: str) -> bytes:
    """The same for texts that differ only in case, spacing and punctuation; empty if no word."""
    words = _words(text)
    return _digest(words) if words else b""


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _digest(words: list[str]) -> bytes:
    return hashlib.blake2b("".join(words).encode(), digest_size=12).digest()


class _Shingles:
    """The hashes of each document's shingles. To bound memory, only those below a limit stay."""

    def __init__(self) -> None:
        self._hashes, self._owners = [np.zeros(0, np.uint64)], [np.zeros(0, np.int32)]
        self._size = self._halvings = 0

    @property
    def _limit(self) -> np.uint64:
        return np.uint64(np.iinfo(np.uint64).max >> self._halvings)

    def add(self, owner: int, words: list[str]) -> None:
        ids = np.fromiter(map(crc32, map(str.encode, words)), np.uint64, len(words))
        width = min(_SHINGLE, len(ids))
        hashes = np.zeros(len(ids) - width + 1, np.uint64)
        for place in range(width):
            hashes = (hashes + ids[place : place + len(hashes)]) * _ODD_MULTIPLIER
        hashes = np.unique(hashes[hashes <= self._limit])
        if len(hashes):
            self._hashes.append(hashes)
            self._owners.append(np.full(len(hashes), owner, np.int32))
            self._size += len(hashes)
        while self._size > _MAX_SHINGLES:
            self._halvings += 1
            hashes, owners = np.concatenate(self._hashes), np.concatenate(self._owners)
            kept = hashes <= self._limit
            self._hashes, self._owners, self._size = [hashes[kept]], [owners[kept]], kept.sum()

    def close_pairs(self, count: int) -> np.ndarray:
        """`[n, 2]`: a document, and an earlier one that was first with enough of its shingles."""
        hashes, owners = np.concatenate(self._hashes), np.concatenate(self._owners)
        _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        earlier = owners[first][kinds]
        repeated = owners != earlier
        codes = owners[repeated].astype(np.int64) * count + earlier[repeated]
        codes, shared = np.unique(codes, return_counts=True)
        pairs = np.column_stack(np.divmod(codes, count))
        shorter = np.bincount(owners, minlength=count)[pairs].min(axis=1)
        close = shared >= _SHARED_FRACTION * shorter
        if self._halvings:
            close &= shared >= _MIN_SHARED_IN_SAMPLE
        return pairs[close]
