"""What the tags and the dependency trees of some documents say about each token.

Tense and aspect are worked out here from words and tags; no corpus's own are read.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from ...text._ragged import children_by_head, offsets_of, ragged_arange
from .._event_document import EventDocument
from .._grammar.verb_groups import Strings, find_auxiliaries
from .._grammar.words import BE, HAVE

MAX_PATH = 8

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

    def _verb_forms(self) -> tuple[Strings, Strings]:
        owners, auxiliaries = find_auxiliaries(self.words, self.tags, self._heads, self._starts)
        helped, earliest = np.unique(owners, return_index=True)
        first = np.arange(len(self._heads))
        first[helped] = auxiliaries[earliest]
        opening = self.tags.at(first)
        tenses = self.tags.changed(lambda tag: tag[:2].lower())
        tenses = tenses.unless(
            opening.among(_TENSES), opening.changed(lambda t: _TENSES.get(t, ""))
        )
        modals = self.words.at(first).changed(lambda word: _MODALS.get(word, "modal"))
        tenses = tenses.unless(opening.among(["MD"]), modals)

        has_have, has_be = np.zeros((2, len(first)), bool)
        has_have[owners[self.words.at(auxiliaries).among(HAVE)]] = True
        has_be[owners[self.words.at(auxiliaries).among(BE)]] = True
        aspects = np.select(
            [~has_be, self.tags.among(["VBG"]), self.tags.among(["VBN"])],
            [_ASPECTS.index(name) for name in ("", "progressive", "passive")],
            _ASPECTS.index("copula"),
        )
        return tenses, Strings(aspects + has_have * _ASPECTS.index("perfect"), _ASPECTS)
