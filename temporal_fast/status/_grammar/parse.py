"""One document's tags and tree, with the questions that the rules ask of them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ...annotator import Annotation
from ...text import Event, Time
from ...text._ragged import children_by_head, token_ranges
from .verb_groups import Strings, find_auxiliaries
from .words import HAVE

ROOT = -1
_HIGHEST_CLIMB = 12
_TENSE_OF_MODAL = {
    **dict.fromkeys(("will", "'ll", "wo", "shall"), "will"),
    **dict.fromkeys(("would", "'d"), "would"),
}
_TENSE_OF_TAG = {"VBD": "past", "VBZ": "present", "VBP": "present", "TO": "to", "MD": "modal"}
_NOMINAL_TAGS = ("NN", "PRP", "WP", "WDT", "DT", "CD", "EX")


class Form(NamedTuple):
    """The grammar of a verb group.

    Attributes:
        tense: "past", "present", "will", "would", "modal", "to", or "" if nothing marks one.
        helpers: Its auxiliaries, modal and "to", in order.
        first: The token that opens it.
    """

    tense: str
    helpers: tuple[str, ...]
    is_perfect: bool
    is_finite: bool
    first: int


def _compact(numbers: np.ndarray) -> Sequence[int]:
    """As quick to index as a list, without an object for each number."""
    return array("q", numbers.astype(np.int64).tobytes())


class Parse:
    """Tokens are numbers. The tree is Universal Dependencies' without labels, and has mistakes."""

    def __init__(self, annotation: Annotation) -> None:
        if annotation.tags is None or annotation.heads is None:
            raise InputError(f"{annotation.source.id or 'document'}: needs tags and heads")
        words = Strings.of(annotation.words).changed(str.lower)
        self.coded_words, self.coded_tags = words, Strings.of(annotation.tags)
        self.words = np.array(words.names, object)[words.codes].tolist()
        self.tags, self.spans, heads = annotation.tags, annotation.spans, annotation.heads
        self.heads = _compact(heads)
        tokens = np.arange(len(self.words))
        self._sentence_starts = [*annotation.sentence_starts.tolist(), len(tokens)]
        self.sentences = _compact(annotation.sentence_starts.searchsorted(tokens, side="right") - 1)
        self._children, self._child_offsets = map(_compact, children_by_head(heads))
        is_marker = self.coded_tags.among(("IN", "WRB")) | words.among(["following"])
        # Backwards, so that the first of several is kept.
        markers = np.flatnonzero(is_marker & (tokens < heads))[::-1].tolist()
        self._markers = {self.heads[token]: self.words[token] for token in markers}
        is_joiner = self.coded_tags.among(["CC"]) & (tokens < heads)
        joined = heads[is_joiner]
        self._conjuncts = set(joined[(heads[joined] > ROOT) & (heads[joined] < joined)].tolist())
        self._helpers: dict[int, list[int]] = {}
        pairs = find_auxiliaries(words, self.coded_tags, heads, np.zeros_like(tokens))
        for owner, helper in zip(*(part.tolist() for part in pairs), strict=True):
            self._helpers.setdefault(owner, []).append(helper)
        self._forms: dict[int, Form] = {}

    def ranges(self, spans: Iterable[Event | Time] | np.ndarray | None) -> list[range]:
        """The tokens of each character span."""
        return [range(*ends) for ends in token_ranges(self.spans, spans).tolist()]

    def head_of(self, tokens: range) -> int:
        return next((token for token in tokens if self.heads[token] not in tokens), tokens[0])

    def sentence_of(self, token: int) -> range:
        number = self.sentences[token]
        return range(*self._sentence_starts[number : number + 2])

    def word(self, token: int | None) -> str:
        """A token in lower case; empty for none, or beyond the text."""
        return self.words[token] if token is not None and 0 <= token < len(self.words) else ""

    def tag(self, token: int) -> str:
        return self.tags[token] if 0 <= token < len(self.tags) else ""

    def is_verb(self, token: int) -> bool:
        return self.tag(token).startswith("VB")

    def is_noun(self, token: int) -> bool:
        return self.tag(token).startswith("NN")

    def children(self, token: int) -> Sequence[int]:
        return self._children[self._child_offsets[token] : self._child_offsets[token + 1]]

    def child_words(self, token: int) -> set[str]:
        return {self.words[child] for child in self.children(token)}

    def words_before(self, token: int) -> set[str]:
        """The words of its dependents to the left."""
        return {self.words[child] for child in self.children(token) if child < token}

    def ancestors(self, token: int) -> Iterator[int]:
        for _ in range(_HIGHEST_CLIMB):  # A caller's heads may form a cycle.
            token = self.heads[token]
            if token == ROOT:
                return
            yield token

    def marker(self, token: int) -> str:
        """The preposition or conjunction that introduces a phrase or a clause."""
        return self._markers.get(token, "")

    def arguments(self, token: int) -> list[int]:
        """Its subject and objects: the noun phrases that no preposition introduces."""
        return [
            child
            for child in self.children(token)
            if self.tags[child].startswith(_NOMINAL_TAGS) and not self.marker(child)
        ]

    def has_subject(self, token: int) -> bool:
        return any(argument < token for argument in self.arguments(token))

    def is_conjunct(self, token: int) -> bool:
        """Whether "and" or "or" joins it to its head."""
        return token in self._conjuncts

    def shares_helpers(self, token: int) -> bool:
        """As "ratify" does in "did not sign or ratify"."""
        if token not in self._conjuncts or token in self._helpers:
            return False
        return self.tags[token] == self.tags[self.heads[token]] and not self.has_subject(token)

    def form(self, token: int) -> Form:
        form = self._forms.get(token)
        if form is None:
            lender = token
            while self.shares_helpers(lender):
                lender = self.heads[lender]
            helpers = self._helpers.get(lender, ())
            first = helpers[0] if helpers else lender
            tense = _TENSE_OF_TAG.get(self.tags[first], "")
            if tense == "modal":
                tense = _TENSE_OF_MODAL.get(self.words[first], tense)
            words = tuple([self.words[helper] for helper in helpers])
            is_perfect, is_finite = not HAVE.isdisjoint(words), tense not in ("", "to")
            form = self._forms[token] = Form(tense, words, is_perfect, is_finite, first)
        return form
