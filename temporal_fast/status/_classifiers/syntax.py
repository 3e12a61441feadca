"""What the tags and the dependency trees of some documents say about each token.

Tense and aspect are worked out here from words and tags; no corpus's own are read.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from ...text._ragged import children_by_head, offsets_of, ragged_arange
from .._event_document import EventDocument

MAX_PATH = 8
_AUXILIARY_REACH = 5

_BE = {"be", "am", "is", "are", "was", "were", "been", "being", "'s", "'re", "'m"}
_HAVE = {"have", "has", "had", "having", "'ve"}
_AUXILIARIES = _BE | _HAVE | {"do", "does", "did"}
_MODALS = {
    **dict.fromkeys(("will", "'ll", "wo", "shall"), "will"),
    **dict.fromkeys(("would", "'d"), "would"),
    **dict.fromkeys(("can", "ca"), "can"),
}
_TENSES = {"VBD": "past", "VBZ": "present", "VBP": "present", "TO": "to", "VBG": "ing"}
_TENSES |= {"VBN": "participle", "VB": "bare"}
_FINITE = {"past", "present", "will", "would", "can", "modal"}
_MARKER_TAGS = {"IN", "WRB", "CC", "WDT", "WP"}
_ASPECTS = ["", "copula", "progressive", "passive"]
_ASPECTS += ["perfect", "perfect+copula", "perfect+progressive", "perfect+passive"]


class Strings(NamedTuple):
    """The strings `names[codes]`. Python code runs once for each name, not for each token."""

    codes: np.ndarray
    names: Sequence[str]

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        values = list(strings)
        code_of = dict(zip(dict.fromkeys(values), count()))
        codes = np.fromiter(map(code_of.__getitem__, values), np.int64, len(values))
        return cls(codes, list(code_of))

    def at(self, indices: np.ndarray) -> "Strings":
        return Strings(self.codes[indices], self.names)

    def changed(self, function: Callable[[str], str]) -> "Strings":
        return Strings.of(map(function, self.names)).at(self.codes)

    def test(self, condition: Callable[[str], bool]) -> np.ndarray:
        return np.fromiter(map(condition, self.names), bool, len(self.names))[self.codes]

    def among(self, values: Iterable[str]) -> np.ndarray:
        return self.test(frozenset(values).__contains__)

    def unless(self, mask: np.ndarray, other: "Strings") -> "Strings":
        """`other` where `mask` is set."""
        codes = np.where(mask, len(self.names) + other.codes, self.codes)
        return Strings.of([*self.names, *other.names]).at(codes)


class Syntax:
    """The tokens of some documents end to end. Token indices count from the first document's start.

    Attributes:
        offsets: Where each document's tokens begin.
        anchors: The token that heads each event.
        paths: `[events, MAX_PATH]`, the tokens from each event up to its root, and then -1.
        tenses: The tense of the verb group that each token heads, such as "present".
        aspects: Its aspect, such as "perfect+passive".
        is_finite: Whether that tense is a finite one.
        markers: The preposition or conjunction that introduces each token, or "".
    """

    def __init__(self, documents: Sequence[EventDocument]) -> None:
        lengths = [document.length for document in documents]
        self.offsets = offsets_of(lengths)
        spellings = Strings.of(chain.from_iterable(one.annotation.words for one in documents))
        self.words = spellings.changed(str.lower)
        self.tags = Strings.of(chain.from_iterable(document.tags for document in documents))
        self._starts = np.repeat(self.offsets[:-1], lengths)
        heads = np.concatenate([document.heads for document in documents])
        self._heads = np.where(heads < 0, -1, heads + self._starts)
        placed = zip(documents, self.offsets, strict=False)
        self.anchors = np.concatenate([start + document.anchors for document, start in placed])
        self._children, self._child_offsets = children_by_head(self._heads)
        self._child_counts = np.diff(self._child_offsets)
        self._words_or_blank = [*self.words.names, ""]
        steps = [self.anchors]
        while len(steps) < MAX_PATH:
            steps.append(np.where(steps[-1] < 0, -1, self._heads[steps[-1]]))
        self.paths = np.column_stack(steps)
        self.tenses, self.aspects = self._verb_forms()
        self.is_finite = self.tenses.among(_FINITE)
        self.markers = self._markers()

    def children(self, tokens: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """The first `limit` dependents of each token, and the index in `tokens` of their heads."""
        counts = self._child_counts[tokens].clip(max=limit)
        children = self._children[ragged_arange(self._child_offsets[tokens], counts)]
        return children, np.repeat(np.arange(len(tokens)), counts)

    def words_beside(self, tokens: np.ndarray, step: int) -> Strings:
        """The word `step` places after each token, or "" beyond its document's edge."""
        others = (tokens + step).clip(0, len(self._starts) - 1)
        is_inside = (others == tokens + step) & (self._starts[others] == self._starts[tokens])
        return self._words_at(np.where(is_inside, others, -1))

    def _words_at(self, tokens: np.ndarray) -> Strings:
        codes = np.where(tokens < 0, len(self.words.names), self.words.codes[tokens])
        return Strings(codes, self._words_or_blank)

    def _markers(self) -> Strings:
        tokens = np.arange(len(self._heads))
        markers = np.flatnonzero(self.tags.among(_MARKER_TAGS) & (tokens < self._heads))
        heads, first = np.unique(self._heads[markers], return_index=True)
        marker_of = np.full(len(tokens), -1)
        marker_of[heads] = markers[first]
        return self._words_at(marker_of)

    def _auxiliaries(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a token and an auxiliary of it.

        Those just before a verb are surer than the parse. A token with none takes those that it
        governs, unless it is tensed itself.
        """
        tags, is_verb = self.tags, self.tags.test(lambda tag: tag.startswith("VB"))
        is_auxiliary = tags.among(["MD", "TO"]) | (is_verb & self.words.among(_AUXILIARIES))
        opens_group = tags.among(["TO", "MD", "VBD", "VBZ"])
        is_adverb = tags.test(lambda tag: tag.startswith("RB"))
        owners, auxiliaries, verbs = [], [], np.flatnonzero(is_verb)
        for step in range(1, _AUXILIARY_REACH + 1):
            verbs = verbs[verbs - step >= self._starts[verbs]]
            before = verbs - step
            owners.append(verbs[is_auxiliary[before]])
            auxiliaries.append(before[is_auxiliary[before]])
            verbs = verbs[np.where(is_auxiliary[before], ~opens_group[before], is_adverb[before])]
        is_settled = tags.among(["VBD", "VBZ"])
        is_settled[np.concatenate(owners)] = True
        leaves = np.flatnonzero(is_auxiliary & (self._child_counts == 0) & (self._heads >= 0))
        leaves = leaves[~is_settled[self._heads[leaves]]]
        return np.concatenate([*owners, self._heads[leaves]]), np.concatenate(
            [*auxiliaries, leaves]
        )

    def _verb_forms(self) -> tuple[Strings, Strings]:
        owners, auxiliaries = self._auxiliaries()
        in_order = np.argsort(auxiliaries, kind="stable")
        helped, earliest = np.unique(owners[in_order], return_index=True)
        first = np.arange(len(self._heads))
        first[helped] = auxiliaries[in_order][earliest]
        opening = self.tags.at(first)
        tenses = self.tags.changed(lambda tag: tag[:2].lower())
        tenses = tenses.unless(
            opening.among(_TENSES), opening.changed(lambda t: _TENSES.get(t, ""))
        )
        modals = self.words.at(first).changed(lambda word: _MODALS.get(word, "modal"))
        tenses = tenses.unless(opening.among(["MD"]), modals)

        has_have, has_be = np.zeros((2, len(first)), bool)
        has_have[owners[self.words.at(auxiliaries).among(_HAVE)]] = True
        has_be[owners[self.words.at(auxiliaries).among(_BE)]] = True
        aspects = np.select(
            [~has_be, self.tags.among(["VBG"]), self.tags.among(["VBN"])],
            [_ASPECTS.index(name) for name in ("", "progressive", "passive")],
            _ASPECTS.index("copula"),
        )
        return tenses, Strings(aspects + has_have * _ASPECTS.index("perfect"), _ASPECTS)
