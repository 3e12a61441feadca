"""What the members that need no annotation see of a text: hashed words and word pairs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...text import Document, offsets_of
from ...text._compiled import Texts
from ...text._ragged import batched
from ...text._terms import (
    COUNT,
    FIRST_TOKEN,
    KEY,
    KIND_MASK,
    LOWER_PAIR,
    PARAGRAPH,
    ROW,
    STOP,
    Runs,
    count_terms,
    hash_words,
    known_terms,
    look_up,
)
from .calendar.mentions import Mentions, find_mentions

CACHED_DOCUMENTS = 50_000
_BATCH_DOCUMENTS = 64


@dataclass(eq=False)
class HashedText:
    """The one analysis of a text that members, flags and clues share.

    Attributes:
        codes: The code of each word, stop and paragraph break.
        counted: Its terms, as `count_terms` gives them.
    """

    text: str
    codes: np.ndarray
    counted: np.ndarray

    @classmethod
    def of(cls, text: str) -> "HashedText":
        return hash_texts([text])[0]

    @cached_property
    def spans(self) -> np.ndarray:
        """The start and end of each of `codes`."""
        return hash_words(Texts([self.text]))[0][:, :2]

    @cached_property
    def mentions(self) -> Mentions:
        """The years, anniversaries and weekday-date pairs in the text."""
        return find_mentions(self.text)

    @cached_property
    def num_words(self) -> int:
        return int(np.count_nonzero(self.codes & KIND_MASK < STOP))

    @property
    def words(self) -> np.ndarray:
        """The key of each word."""
        return self.codes[self.codes & KIND_MASK < STOP]

    @property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct keys of words and word pairs, and how often each occurs."""
        return self.counted[:, KEY], self.counted[:, COUNT].astype(np.float32)

    def paragraph_ends(self) -> list[int]:
        """For each paragraph, the number of words up to its end."""
        words = np.cumsum(np.append(self.codes, PARAGRAPH) & KIND_MASK < STOP)
        return words[np.append(self.codes == PARAGRAPH, True)].tolist()

    def quotes(self, keys: np.ndarray) -> list[tuple[int, int, str]]:
        """The start, end and words of the first occurrence of each of these terms of the text."""
        firsts = self.counted[look_up(self.counted[:, KEY], keys)[0], FIRST_TOKEN]
        lasts = firsts + (keys & KIND_MASK >= LOWER_PAIR)
        places = zip(self.spans[firsts, 0].tolist(), self.spans[lasts, 1].tolist(), strict=True)
        return [(start, end, " ".join(self.text[start:end].split())) for start, end in places]


def hash_texts(strings: Sequence[str], keep_spans: bool = True) -> list[HashedText]:
    """Splits and counts a batch. A corpus is smaller without its spans, which few callers need."""
    tokens, token_offsets = hash_words(Texts(strings))
    codes = np.ascontiguousarray(tokens[:, 2])
    counted, term_offsets = count_terms(codes, token_offsets)
    ranges = strings, pairwise(token_offsets.tolist()), pairwise(term_offsets.tolist())
    texts = []
    for string, (start, end), (first, last) in zip(*ranges, strict=True):
        texts.append(HashedText(string, codes[start:end], counted[first:last]))
        if keep_spans:
            texts[-1].spans = tokens[start:end, :2]
    return texts


def counted_terms(texts: Iterable[HashedText]) -> Runs:
    """The terms of several texts, end to end."""
    counted = [text.counted for text in texts]
    return np.concatenate(counted), offsets_of([*map(len, counted)])


class KnownTerms(NamedTuple):
    """The terms of several texts that a table holds, as `known_terms` gives them."""

    terms: np.ndarray
    offsets: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """Each term's row in the table."""
        return self.terms[:, ROW].astype(np.int64)

    @property
    def owners(self) -> np.ndarray:
        """Each term's text."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def where(self, kept: np.ndarray) -> "KnownTerms":
        return KnownTerms(self.terms[kept], offsets_of(kept)[self.offsets])


def known_terms_of(keys: np.ndarray, texts: Iterable[HashedText], limit: int = 2**62) -> KnownTerms:
    """The terms of `texts` among the sorted `keys`; of a text with over `limit`, the first."""
    return KnownTerms(*known_terms(keys, *counted_terms(texts), limit))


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

    def __getitem__(self, index: int | np.integer) -> HashedText:  # type: ignore[override]
        return self._hashed([int(self._rows[index])])[0]

    def __iter__(self) -> Iterator[HashedText]:
        for rows in batched(self._rows.tolist(), lambda _: 1, _BATCH_DOCUMENTS):
            yield from self._hashed(rows)

    def subset(self, indices: np.ndarray) -> "HashedTexts":
        """The texts at `indices`, sharing this one's cache."""
        part = HashedTexts(self._documents, self._rows[indices], self._keep)
        part._cache = self._cache
        return part

    def _hashed(self, rows: list[int]) -> list[HashedText]:
        cache = self._cache if self._keep else {}
        if new := [row for row in rows if row not in cache]:
            texts = hash_texts([self._documents[row].text for row in new], keep_spans=False)
            cache.update(zip(new, texts, strict=True))
        return [cache[row] for row in rows]


def spread_sample(total: int, limit: int) -> np.ndarray:
    """At most `limit` of the indices below `total`: all, or always the same random ones."""
    if total <= limit:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, limit, replace=False))
