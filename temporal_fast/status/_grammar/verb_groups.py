"""Which auxiliaries belong to which word. Stored status models depend on this reading."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from .words import AUXILIARIES

_REACH = 5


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


def find_auxiliaries(
    words: Strings, tags: Strings, heads: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a token and an auxiliary, modal or "to" of it, ordered by the latter.

    Those just before a verb are surer than the parse. A token with none takes those that it
    governs, unless it is tensed itself. `starts` holds the first token of each token's document.
    """
    is_verb = tags.test(lambda tag: tag.startswith("VB"))
    is_auxiliary = tags.among(["MD", "TO"]) | (is_verb & words.among(AUXILIARIES))
    opens_group = tags.among(["TO", "MD", "VBD", "VBZ"])
    goes_on = np.where(is_auxiliary, ~opens_group, tags.test(lambda tag: tag.startswith("RB")))
    owners, auxiliaries, verbs = [], [], np.flatnonzero(is_verb)
    for step in range(1, _REACH + 1):
        verbs = verbs[verbs - step >= starts[verbs]]
        owners.append(verbs[is_auxiliary[verbs - step]])
        auxiliaries.append(owners[-1] - step)
        verbs = verbs[goes_on[verbs - step]]
    is_settled = tags.among(["VBD", "VBZ"])
    is_settled[np.concatenate(owners)] = True
    is_auxiliary[heads[heads >= 0]] = False
    leaves = np.flatnonzero(is_auxiliary & (heads >= 0) & ~is_settled[heads])
    found = np.concatenate([*auxiliaries, leaves])
    in_order = np.argsort(found, kind="stable")
    return np.concatenate([*owners, heads[leaves]])[in_order], found[in_order]
