"""Measures how a text is written against the training text, and raises the flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..text._terms import CAPITALISED, KIND_BITS, KIND_MASK, LOWER, NUMBER, code_of, look_up
from ._members.hashed_text import HashedText, HashedTexts, spread_sample
from ._members.packing import pack, unpack
from ._year_classes import YearClasses

FLAGS = {
    "too_short": "The text is too short to tell.",
    "not_english": "The text does not seem to be in English.",
    "unfamiliar": "The text is unlike those that the model was trained on.",
    "little_evidence": "The text holds too little that the model can date; it may be of any time.",
    "years_out_of_range": "The text's latest year, or most of its years, are outside the model's.",
    "members_disagree": "The model's members point to years that lie far apart.",
    "stated_conflict": "The item's stated date conflicts with its prose, the bounds or the clock.",
}
"""The reasons for doubt that a prediction can carry, each with a sentence for people."""

_SAMPLE = 20_000
_ENOUGH_WORDS = 25
_REPETITION_WINDOW = 250
_RARE_SHARE = 4e-6
_MIN_ENGLISH_SHARE = 0.07
_MIN_WORDS_FOR_LANGUAGE = 8
_SCRIPT_SAMPLE, _LAST_LATIN_LETTER = 2000, "\u024f"
_USUAL_SAMPLE = 1000
_LIKELIEST_CLASSES, _USUAL_MASS = 15, 0.8
_WORDS_OF_A_STYLE, _WORDS_OF_NO_STYLE = 1500, 10
_SHORTEST_QUANTILE = 0.05  # A text is too short at half the length of this quantile in training.
# A limit lies this many deviations above the median of held-out text, and at least this far.
_DEVIATIONS, _LEAST_MARGINS = 2.5, np.array([0.15, 0.6])


def _keys_of(words: str) -> np.ndarray:
    return np.unique(np.array([code_of(word) for word in words.split()], np.uint32))


# Common in English and not in other languages; "a", "in", "is", "was" and "on" are not.
_ENGLISH = _keys_of(
    "the of and to that with from this which have has had are were been by it its not his she they "
    "their you your we our at be would said after who there but what when into than about"
)
_GRAMMAR = _keys_of(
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

    def likeness(self, words: np.ndarray) -> np.ndarray:
        """For each source, the mean of `logs` over a text's words; and the greatest of these."""
        rows, _ = look_up(self.keys, words)
        means = self.logs[rows].sum(axis=0) / (len(rows) + _WORDS_OF_NO_STYLE)
        return np.append(means, means.max())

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

    def measure(self, text: HashedText) -> np.ndarray:
        """Two distances from the training text, the shares behind them, and source likenesses."""
        words = text.words
        lower = np.unique(words[words & KIND_MASK == LOWER])
        common = self.counts[look_up(self.keys, lower)[0]] > self._rare_count
        rare = (len(lower) - common.sum()) / max(len(lower), 1)
        surprises = self._grammar_surprises[look_up(_GRAMMAR, _uncased(words))[0]]
        grammar, names = _shares(words)
        opening = words[:_REPETITION_WINDOW]
        named = opening[opening & KIND_MASK == CAPITALISED]
        usual = np.array([self.usual]) if self.sources is None else self.sources.usual
        measures = (
            rare + np.abs(usual - (grammar, names)).sum(axis=1).min(),
            surprises.sum() / max(len(surprises), 1),
            np.log(len(words) + 1),
            rare,
            grammar,
            names,
            1 - (len(np.unique(named)) + 1) / (len(named) + 1),
            *(() if self.sources is None else self.sources.likeness(words)),
        )
        return np.array(measures, np.float32)

    def flags(
        self, text: HashedText, measures: np.ndarray, classes: YearClasses, chances: np.ndarray
    ) -> list[str]:
        """The keys of `FLAGS` that hold for a text, given its `measure` and probabilities."""
        # Hardly any style is unfamiliar to a mixed archive, so the answer itself has to show it.
        is_vague = np.sort(chances)[-_LIKELIEST_CLASSES:].sum() < _USUAL_MASS
        too_short = len(text.words) < self.min_words
        raised = {
            "too_short": too_short,
            "not_english": _is_foreign(text),
            "unfamiliar": not too_short and (measures[:2] > self.limits).any(),
            "little_evidence": self.sources is not None and not too_short and is_vague,
            "years_out_of_range": _names_other_years(text, classes),
        }
        return [flag for flag, holds in raised.items() if holds]

    @cached_property
    def _rare_count(self) -> float:
        return self.counts.sum() * _RARE_SHARE

    @cached_property
    def _grammar_surprises(self) -> np.ndarray:
        rows, found = look_up(self.keys, _GRAMMAR)
        counts = np.ones(len(_GRAMMAR))
        counts[found] += self.counts[rows]
        return np.log(counts.sum() / counts)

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


def _uncased(words: np.ndarray) -> np.ndarray:
    return words[words & KIND_MASK != NUMBER] >> KIND_BITS << KIND_BITS


def _shares(words: np.ndarray) -> tuple[float, float]:
    """The shares of words of grammar, and of capitalised words and numbers."""
    grammar, total = len(look_up(_GRAMMAR, _uncased(words))[0]), max(len(words), 1)
    return grammar / total, np.count_nonzero(words & KIND_MASK) / total


def _names_other_years(text: HashedText, classes: YearClasses) -> bool:
    """Whether the model has no class for most of the years named, or for the latest past one."""
    mentions = text.mentions
    years = sorted({mention.year for mention in mentions.years})
    if not years:
        return False
    if 2 * classes.covers(years).sum() < len(years):
        return True
    return bool(mentions.past_years) and not classes.covers([max(mentions.past_years)])[0]


def _is_foreign(text: HashedText) -> bool:
    if not text.text.isascii():
        letters = [character for character in text.text[:_SCRIPT_SAMPLE] if character.isalpha()]
        if sum(letter > _LAST_LATIN_LETTER for letter in letters) > len(letters) / 2:
            return True
    words = _uncased(text.words)
    english = len(look_up(_ENGLISH, words)[0])
    return len(words) >= _MIN_WORDS_FOR_LANGUAGE and english < _MIN_ENGLISH_SHARE * len(words)
