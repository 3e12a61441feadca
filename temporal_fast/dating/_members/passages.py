"""The passages member: how well a text matches the best training passages of each class.

An article tells one story at length. Its words say little one by one, but together they pick out
the few training passages on that story.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ...text import offsets_of
from ...text._compiled import compiled
from ...text._ragged import ragged_arange
from ...text._terms import COUNT, FIRST_WORD, KEY, KIND_BITS, KIND_MASK, NUMBER, look_up
from .._year_classes import YearClasses
from .census import Census
from .hashed_text import HashedText, counted_terms
from .packing import pack, unpack
from .protocol import Channel, MemberTask, Part, StoredParts
from .text_member import TextMember

_MIN_WORDS, _MAX_WORDS = 12, 100
_MAX_PASSAGES = 100_000  # A larger corpus is sampled, so that a prediction's cost has a bound.
_COMMON_SHARE, _COMMON_FLOOR = 0.01, 30  # Words in more passages than both are left out.
# A story is named in its opening, so words that first come there count for more.
_LEAD_WORDS, _LEAD_EMPHASIS = 60, 0.5
_LOG_FLOOR = 0.02
_MAX_TELLING_PASSAGES = 200_000
_PEAK_LEVELS = 50  # in a nat
_LEAST_PEAK, _PEAK_OF_AN_ADDED_WORD = 4, 25


class PassagesMember(TextMember):
    """An inverted index from words to passages, which are numbered class by class.

    A word too common to index keeps its key and has no passages, so that it stays out when more
    documents are added.
    """

    name = "passages"
    channels = (Channel(name),) * 3

    def __init__(
        self,
        classes: YearClasses,
        keys: np.ndarray,
        lengths: np.ndarray,
        postings: np.ndarray,
        class_sizes: np.ndarray,
        peaks: np.ndarray | None = None,
    ) -> None:
        """`peaks`, for a mixed archive, weighs each word by how well it keeps to its years."""
        self.classes, self.peaks = classes, peaks
        self.keys, self.postings, self.class_sizes = keys, postings.astype(np.int32), class_sizes
        self.offsets = offsets_of(lengths)
        total = int(class_sizes.sum())
        whole = len(keys) == len(lengths) and self.offsets[-1] == len(postings)
        if not whole or (len(postings) and postings.max() >= total):
            raise ValueError("the passage index is inconsistent")
        rarity = np.log((total + 1) / np.maximum(lengths, 1)) * (lengths > 0)
        if peaks is not None:
            rarity *= np.sqrt(peaks.reshape(len(keys)) / _PEAK_LEVELS)
        norms = np.sqrt(np.bincount(postings, np.repeat(rarity**2, lengths), total))
        # Pivoted norms keep very short passages from matching everything.
        norms = (norms + norms.sum() / max(total, 1) + 1e-9).astype(np.float32) / 2
        self._index = keys, rarity, self.offsets, self.postings, norms, offsets_of(class_sizes)

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "PassagesMember | None" = None
    ) -> "PassagesMember":
        """Indexes the passages of the task's texts, beside those of `start`."""
        classes, word_peaks = task.classes, None
        if task.sources is not None and start is None:
            word_peaks = _word_peaks(task.census)
            words, passages, passage_labels = _most_telling_passages(task, *word_peaks)
        else:
            words, passages, passage_labels = _sampled_passages(task)
        if start is not None:
            words = np.concatenate([words, np.repeat(start.keys, np.diff(start.offsets))])
            passages = np.concatenate([passages, start.postings + len(passage_labels)])
            old_labels = np.repeat(classes.index(start.classes.middles), start.class_sizes)
            passage_labels = np.concatenate([passage_labels, old_labels])
        numbers = np.argsort(np.argsort(passage_labels, kind="stable"))
        pairs = np.sort(words.astype(np.int64) << 32 | numbers[passages])
        keys, lengths = np.unique(pairs >> 32, return_counts=True)
        kept = lengths <= max(_COMMON_SHARE * len(numbers), _COMMON_FLOOR)
        keys = keys.astype(np.uint32)
        common = (
            np.zeros(0, np.uint32) if start is None else start.keys[np.diff(start.offsets) == 0]
        )
        kept &= ~np.isin(keys, common)
        postings = (pairs & 0xFFFFFFFF)[np.repeat(kept, lengths)]
        absent = np.setdiff1d(common, keys)
        places = keys.searchsorted(absent)
        keys, lengths = np.insert(keys, places, absent), np.insert(lengths * kept, places, 0)
        class_sizes = np.bincount(passage_labels, minlength=len(classes))
        if start is not None and start.peaks is not None:
            word_peaks = start.keys, start.peaks
        if word_peaks is None:
            return cls(classes, keys, lengths, postings, class_sizes)
        rows, found = look_up(word_peaks[0], keys)
        peaks = np.full(len(keys), _PEAK_OF_AN_ADDED_WORD)
        peaks[found] = word_peaks[1][rows]
        # The flat words keep their keys, so that they stay out when more documents are added.
        flat = np.setdiff1d(word_peaks[0][word_peaks[1] < _LEAST_PEAK], keys)
        places = keys.searchsorted(flat)
        keys, lengths = np.insert(keys, places, flat), np.insert(lengths, places, 0)
        return cls(classes, keys, lengths, postings, class_sizes, np.insert(peaks, places, 0))

    def score_texts(self, texts: Sequence[HashedText]) -> np.ndarray:
        return passage_scores(*counted_terms(texts), *self._index)

    def export(self) -> dict[str, Part]:
        lengths = np.diff(self.offsets)
        gaps = np.diff(self.postings, prepend=0)
        firsts = self.offsets[:-1][lengths > 0]
        gaps[firsts] = self.postings[firsts]
        arrays = {"keys": pack(self.keys, ascending=True), "lengths": pack(lengths)}
        if self.peaks is not None:
            arrays["peaks"] = pack(self.peaks)
        config = {"class_sizes": self.class_sizes.tolist()}
        return {self.name: (config, {**arrays, "gaps": pack(gaps)})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "PassagesMember":
        config, arrays = stored.arrays(name)
        classes = stored.classes
        lengths, sums = unpack(arrays["lengths"]), offsets_of(unpack(arrays["gaps"]))
        postings = sums[1:] - np.repeat(sums[offsets_of(lengths)[:-1]], lengths)
        class_sizes = np.array(config["class_sizes"]).reshape(len(classes))
        peaks = unpack(arrays["peaks"]) if "peaks" in arrays else None
        keys = unpack(arrays["keys"])
        return cls(classes, keys, lengths.astype(np.int64), postings, class_sizes, peaks)


@compiled
def passage_scores(
    terms: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    rarity: np.ndarray,
    word_offsets: np.ndarray,
    postings: np.ndarray,
    norms: np.ndarray,
    class_offsets: np.ndarray,
) -> np.ndarray:
    """`[texts, classes, 3]`: the best cosine, a soft maximum of the cosines, and its logarithm."""
    sizes = np.diff(class_offsets)
    scores, filled = np.zeros((len(offsets) - 1, len(sizes), 3), np.float32), np.flatnonzero(sizes)
    for own, (start, end) in zip(scores, pairwise(offsets), strict=True):
        words = terms[start:end][terms[start:end, KEY] & KIND_MASK <= NUMBER]
        uncased, forms = np.unique(words[:, KEY] >> KIND_BITS, return_inverse=True)
        rows, found = look_up(keys, uncased)
        if not rarity[rows].any():
            continue
        counts = np.bincount(forms, words[:, COUNT])[found]
        in_lead = np.bincount(forms, words[:, FIRST_WORD] < _LEAD_WORDS)[found] > 0
        query = (1 + np.log(counts)) * (1 + _LEAD_EMPHASIS * in_lead) * rarity[rows]
        query *= rarity[rows] / np.linalg.norm(query)
        lengths = word_offsets[rows + 1] - word_offsets[rows]
        passages = postings[ragged_arange(word_offsets[rows], lengths)]
        cosines = np.bincount(passages, np.repeat(query, lengths), len(norms)) / norms
        own[filled, 0] = np.maximum.reduceat(cosines, class_offsets[filled])
        powers = np.add.reduceat(cosines**4, class_offsets[filled])
        own[filled, 1] = (powers / sizes[filled] * sizes[filled].mean()) ** 0.25
        own[:, 2] = np.log(own[:, 1] + _LOG_FLOOR)
    return scores


class _Postings(NamedTuple):
    """Pairs of a word and a passage, and the class of each passage."""

    words: np.ndarray
    passages: np.ndarray
    labels: np.ndarray


def _sampled_passages(task: MemberTask) -> _Postings:
    bags = [np.zeros(0, np.uint32)]
    labels: list[int] = []
    for index in np.random.default_rng(0).permutation(len(task.texts)):
        if len(labels) >= _MAX_PASSAGES:
            break
        for passage in _passages(task.texts[index]):
            bags.append(np.unique(passage >> KIND_BITS))
            labels.append(task.labels[index])
    passages = np.repeat(np.arange(len(labels)), [len(bag) for bag in bags[1:]])
    return _Postings(np.concatenate(bags), passages, np.array(labels, np.int64))


def _word_peaks(census: Census) -> tuple[np.ndarray, np.ndarray]:
    """The words without their case, and the mean peak of their uses in `_PEAK_LEVELS`."""
    is_word = census.kinds <= NUMBER
    keys, inverse = np.unique(census.keys[is_word] >> KIND_BITS, return_inverse=True)
    uses = census.frequencies[is_word]
    peaks = np.bincount(inverse, uses * census.likely_peaks[is_word]) / np.bincount(inverse, uses)
    return keys, np.rint(peaks * _PEAK_LEVELS).astype(np.uint32)


def _most_telling_passages(task: MemberTask, keys: np.ndarray, peaks: np.ndarray) -> _Postings:
    """The passages whose words keep best to their years, without their other words."""
    keys, peaks = keys[peaks >= _LEAST_PEAK], peaks[peaks >= _LEAST_PEAK]
    cut = [[*_passages(text)] for text in task.texts]
    labels = np.repeat(task.labels, [*map(len, cut)])
    runs = [np.zeros(0, np.uint32), *chain.from_iterable(cut)]
    rows, found = look_up(keys, np.concatenate(runs) >> KIND_BITS)
    owners = np.repeat(np.arange(len(labels)), [*map(len, runs[1:])])[found]
    owners, rows = np.divmod(np.unique(owners * max(len(keys), 1) + rows), max(len(keys), 1))
    worth = np.bincount(owners, peaks[rows], len(labels))
    chosen = np.sort(np.argsort(-worth, kind="stable")[:_MAX_TELLING_PASSAGES])
    numbers, kept = look_up(chosen, owners)
    return _Postings(keys[rows[kept]], numbers, labels[chosen])


def _passages(text: HashedText) -> Iterator[np.ndarray]:
    """A text's paragraphs, the short ones joined to the next and the long ones cut."""
    start, words = 0, text.words
    for end in text.paragraph_ends():
        if end - start >= _MIN_WORDS or start < end == len(words):
            yield from np.array_split(words[start:end], math.ceil((end - start) / _MAX_WORDS))
            start = end
