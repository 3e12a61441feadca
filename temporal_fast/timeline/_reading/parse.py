"""One document's tags and tree, with the questions that the rules ask of them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ...annotator import Annotation
from ...text import Event, Time
from ...text._ragged import children_by_head, token_ranges
from .words import AUXILIARIES, HAVE

ROOT = -1
_MOST_HELPERS = 6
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
    """

    tense: str
    helpers: tuple[str, ...]

    @property
    def is_perfect(self) -> bool:
        return not HAVE.isdisjoint(self.helpers)

    @property
    def is_finite(self) -> bool:
        return self.tense not in ("", "to")


def _compact(numbers: np.ndarray) -> Sequence[int]:
    """As quick to index as a list, without an object for each number."""
    return array("q", numbers.astype(np.int64).tobytes())


class Parse:
    """Tokens are numbers. The tree is Universal Dependencies' without labels, and has mistakes."""

    def __init__(self, annotation: Annotation) -> None:
        if annotation.tags is None or annotation.heads is None:
            raise InputError(f"{annotation.source.id or 'document'}: needs tags and heads")
        lowered = {word: word.lower() for word in set(annotation.words)}
        self.words = [lowered[word] for word in annotation.words]
        self.tags = annotation.tags
        self.heads = _compact(annotation.heads)
        self.spans = annotation.spans
        tokens = np.arange(len(self.words))
        self._sentence_starts = [*annotation.sentence_starts.tolist(), len(tokens)]
        self.sentences = _compact(annotation.sentence_starts.searchsorted(tokens, side="right") - 1)
        self._children, self._child_offsets = map(_compact, children_by_head(annotation.heads))
        self._markers = {
            self.heads[token]: self.words[token]
            for token in reversed(range(len(tokens)))  # so that the first of several is kept
            if token < self.heads[token]
            and (self.tags[token] in ("IN", "WRB") or self.words[token] == "following")
        }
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
        is_joined = any(c < token and self.tags[c] == "CC" for c in self.children(token))
        return is_joined and ROOT < self.heads[token] < token

    def shares_helpers(self, token: int) -> bool:
        """As "ratify" does in "did not sign or ratify"."""
        head = self.heads[token]
        is_alike = self.is_conjunct(token) and self.tags[token] == self.tags[head]
        return is_alike and not self._helpers(token) and not self.has_subject(token)

    def form(self, token: int) -> Form:
        if token not in self._forms:
            lender = next(
                (one for one in (token, *self.ancestors(token)) if not self.shares_helpers(one)),
                token,
            )
            helpers = self._helpers(lender)
            first = helpers[0] if helpers else lender
            tense = _TENSE_OF_TAG.get(self.tags[first], "")
            if tense == "modal":
                tense = _TENSE_OF_MODAL.get(self.words[first], tense)
            self._forms[token] = Form(tense, tuple(self.words[helper] for helper in helpers))
        return self._forms[token]

    def _is_helper(self, token: int) -> bool:
        is_auxiliary = self.is_verb(token) and self.words[token] in AUXILIARIES
        return is_auxiliary or self.tags[token] in ("MD", "TO")

    def _helpers(self, token: int) -> list[int]:
        """Those just before a verb are surer than the tree, which serves for the others."""
        if self.tags[token] in ("VBD", "VBZ") and self.word(token - 1) not in HAVE:
            return []
        found: list[int] = []
        if self.is_verb(token):
            earliest = max(token - _MOST_HELPERS, self.sentence_of(token).start)
            for before in range(token - 1, earliest - 1, -1):
                if self._is_helper(before):
                    found.insert(0, before)
                elif not self.tags[before].startswith("RB"):
                    break
        leaves = (child for child in self.children(token) if not self.children(child))
        return found or [leaf for leaf in leaves if leaf < token and self._is_helper(leaf)]
