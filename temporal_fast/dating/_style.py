"""Measures how a text is written against the training text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..text import offsets_of
from ..text._compiled import compiled
from ..text._terms import (
    CAPITALISED,
    COUNT,
    FIRST_WORD,
    KEY,
    KIND_MASK,
    LOWER,
    NUMBER,
    STOP,
    code_of,
    look_up,
)
from ._members.hashed_text import HashedText, HashedTexts, counted_terms, spread_sample
from ._members.packing import pack, unpack

_SAMPLE = 20_000
_ENOUGH_WORDS = 25
_REPETITION_WINDOW = 250
_RARE_SHARE = 4e-6
_USUAL_SAMPLE = 1000
_WORDS_OF_A_STYLE, _WORDS_OF_NO_STYLE = 1500, 10
_SHORTEST_QUANTILE = 0.05  # A text is too short at half the length of this quantile in training.
# A limit lies this many deviations above the median of held-out text, and at least this far.
_DEVIATIONS, _LEAST_MARGINS = 2.5, np.array([0.15, 0.6])


def keys_in_both_cases(words: str) -> np.ndarray:
    """The sorted keys of these words, each in lower case and then capitalised."""
    keys = np.unique(np.array([code_of(word) for word in words.split()], np.uint32))
    return np.column_stack([keys, keys | CAPITALISED]).ravel()


_GRAMMAR = keys_in_both_cases(
    "i me my mine we us our you your yours thou thee thy he him his she her it its they them their "
    "the a an this that these those which who whom whose what of to in on at by for with from upon "
    "unto into over after before about against among amid during since until till while whilst and "
    "or but nor yet so as if lest though although because than not no be is are was were been "
    "being am have has had hath do does did shall should will would may might must can could ought "
    "such every any all some much very most more here there now then thus hence therefore however "
    "indeed perhaps ever never said says"
)


@dataclass(frozen=True)
class SourceStyles:
    """How each source of a mixed archive is written.

    Attributes:
        keys: The commonest lower-case words.
        logs: `[words, sources]`: a word's log frequency in a source, less the mean over sources.
        usual: `[sources, 2]`: the median shares of words of grammar and of names.
    """

    keys: np.ndarray
    logs: np.ndarray
    usual: np.ndarray

    @classmethod
    def train(cls, texts: Sequence[np.ndarray], sources: np.ndarray) -> "SourceStyles":
        """`texts` holds the words of each text."""
        words = np.concatenate(texts)
        keys, counts = np.unique(words[words & KIND_MASK == LOWER], return_counts=True)
        keys = np.sort(keys[np.argsort(-counts, kind="stable")[:_WORDS_OF_A_STYLE]])
        logs, usual = [], []
        for source in np.unique(sources):
            own = [texts[row] for row in np.flatnonzero(sources == source).tolist()]
            counts = np.bincount(look_up(keys, np.concatenate(own))[0], minlength=len(keys)) + 1
            logs.append(np.log(counts / max(counts.sum(), 1)))
            usual.append(np.median([*map(_shares, own[:_USUAL_SAMPLE])], axis=0))
        centred = np.ascontiguousarray((logs - np.mean(logs, axis=0)).T, np.float32)
        return cls(keys, centred, np.array(usual, np.float32))

    def export(self) -> dict[str, np.ndarray]:
        """The arrays to save."""
        return {"keys": pack(self.keys, ascending=True), "logs": self.logs, "usual": self.usual}

    @classmethod
    def restore(cls, keys: np.ndarray, logs: np.ndarray, usual: np.ndarray) -> "SourceStyles":
        """The styles that `export` described."""
        words = unpack(keys)
        return cls(words, logs.reshape(len(words), len(usual)), usual.reshape(-1, 2))


@dataclass(frozen=True)
class Style:
    """How the training text is written, and how far from that held-out text usually is.

    Which names occur changes with the news. How many there are, the words of grammar and the share
    of rare words change with the kind of text and with the century.

    Attributes:
        keys: The lower-case words of the training text.
        counts: How often each occurs.
        min_words: The length below which a text is too short.
        usual: The median shares of words of grammar and of names.
        limits: The greatest usual values of the first two measures.
        sources: For a mixed archive, how each of its sources is written.
    """

    keys: np.ndarray
    counts: np.ndarray
    min_words: int
    usual: Sequence[float]
    limits: Sequence[float] = (0.0, 0.0)
    sources: SourceStyles | None = None

    @classmethod
    def train(
        cls, texts: HashedTexts, start: "Style | None" = None, sources: np.ndarray | None = None
    ) -> "Style":
        """Counts the words of `texts`, perhaps from numbered `sources`, beside `start`'s."""
        rows = spread_sample(len(texts), _SAMPLE)
        sample = [text.words for text in texts.subset(rows)]
        words = np.concatenate(sample)
        keys, counts = np.unique(words[words & KIND_MASK == LOWER], return_counts=True)
        min_words = int(
            np.clip(np.quantile([*map(len, sample)], _SHORTEST_QUANTILE) // 2, 1, _ENOUGH_WORDS)
        )
        if start is None:
            usual = np.median(
                [_shares(sample[i]) for i in spread_sample(len(sample), _USUAL_SAMPLE)], 0
            )
            styles = None if sources is None else SourceStyles.train(sample, sources[rows])
            return cls(keys, counts, min_words, usual.tolist(), sources=styles)
        keys, inverse = np.unique(np.concatenate([keys, start.keys]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([counts, start.counts])).astype(np.int64)
        return replace(start, keys=keys, counts=counts, min_words=min(min_words, start.min_words))

    def admitting(self, measures: np.ndarray) -> "Style":
        """This style, with limits wide enough for most texts like those of these `measures`."""
        distances = measures[:, :2].astype(np.float64)
        margins = np.maximum(_DEVIATIONS * distances.std(0), _LEAST_MARGINS)
        limits = np.maximum(np.median(distances, 0) + margins, self.limits)
        return replace(self, limits=limits.tolist())

    def measure(self, texts: Sequence[HashedText]) -> np.ndarray:
        """For each text: two distances from the training text, their parts, and source likenesses.

        The likeness to a source is the mean of its `logs` over the text's words. The last measure
        is the greatest likeness.
        """
        codes = [text.codes for text in texts]
        tokens = np.concatenate(codes), offsets_of([*map(len, codes)])
        counts = style_counts(*tokens, *counted_terms(texts), *self._tables, _REPETITION_WINDOW)
        words, marked, lower, common, names, distinct_names, grammar, surprise = counts.T[:8]
        rare = (lower - common) / np.maximum(lower, 1)
        shares = np.column_stack([grammar, marked]) / np.maximum(words, 1)[:, None]
        usual = np.array([self.usual]) if self.sources is None else self.sources.usual
        measures = [
            rare + np.abs(usual - shares[:, None]).sum(axis=2).min(axis=1),
            surprise / np.maximum(grammar, 1),
            np.log(words + 1),
            rare,
            shares,
            1 - (distinct_names + 1) / (names + 1),
        ]
        if self.sources is not None:
            likeness = counts[:, 9:] / (counts[:, [8]] + _WORDS_OF_NO_STYLE)
            measures += [likeness, likeness.max(axis=1)]
        return np.column_stack(measures).astype(np.float32)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The words that are not rare; and the words with values to sum, and those values.

        The values are 1 and the surprise for a word of grammar, then 1 and a word's `logs`.
        """
        rows, found = look_up(self.keys, _GRAMMAR[::2])
        counts = np.ones(len(found))
        counts[found] += self.counts[rows]
        keys = _GRAMMAR if self.sources is None else np.union1d(_GRAMMAR, self.sources.keys)
        width = 2 if self.sources is None else 3 + len(self.sources.usual)
        values = np.zeros((len(keys), width), np.float32)
        values[keys.searchsorted(_GRAMMAR), 0] = 1
        values[keys.searchsorted(_GRAMMAR), 1] = np.log(counts.sum() / counts).repeat(2)
        if self.sources is not None:
            values[keys.searchsorted(self.sources.keys), 2] = 1
            values[keys.searchsorted(self.sources.keys), 3:] = self.sources.logs
        return self.keys[self.counts > self.counts.sum() * _RARE_SHARE], keys, values

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays to save."""
        config = {"min_words": self.min_words, "usual": self.usual, "limits": self.limits}
        arrays = {"keys": pack(self.keys, ascending=True), "counts": pack(self.counts)}
        if self.sources is not None:
            arrays |= {f"sources.{name}": array for name, array in self.sources.export().items()}
        return config, arrays

    @classmethod
    def restore(cls, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Style":
        """The style that `export` described."""
        keys = unpack(arrays["keys"])
        counts, sources = unpack(arrays["counts"]).astype(np.int64).reshape(len(keys)), None
        if "sources.keys" in arrays:
            own = (arrays[f"sources.{name}"] for name in ("keys", "logs", "usual"))
            sources = SourceStyles.restore(*own)
        return cls(keys, counts, **config, sources=sources)


@compiled
def style_counts(
    codes: np.ndarray,
    code_offsets: np.ndarray,
    terms: np.ndarray,
    offsets: np.ndarray,
    common: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    opening: int,
) -> np.ndarray:
    """Six counts for each text, and then the sum of `values` over its words that are in `keys`.

    It counts all words, those not in lower case, the distinct ones in lower case, the distinct
    ones in `common`, and the names and distinct names among the first `opening` words.
    """
    counts = np.zeros((len(offsets) - 1, 6 + values.shape[1]))
    ranges = zip(counts, pairwise(code_offsets), pairwise(offsets), strict=True)
    for own, (start, end), (first, last) in ranges:
        kinds = codes[start:end][codes[start:end] & KIND_MASK < STOP] & KIND_MASK
        types = terms[first:last][terms[first:last, KEY] & KIND_MASK <= NUMBER]
        type_kinds, (rows, found) = types[:, KEY] & KIND_MASK, look_up(keys, types[:, KEY])
        own[:6] = (
            len(kinds),
            np.count_nonzero(kinds),
            np.count_nonzero(type_kinds == LOWER),
            np.isin(types[:, KEY], common).sum(),
            np.count_nonzero(kinds[:opening] == CAPITALISED),
            np.count_nonzero((type_kinds == CAPITALISED) & (types[:, FIRST_WORD] < opening)),
        )
        own[6:] = (types[found, COUNT][:, None] * values[rows]).sum(axis=0)
    return counts


def _shares(words: np.ndarray) -> tuple[float, float]:
    """The shares of words of grammar, and of capitalised words and numbers."""
    grammar, total = len(look_up(_GRAMMAR, words)[0]), max(len(words), 1)
    return grammar / total, np.count_nonzero(words & KIND_MASK) / total
