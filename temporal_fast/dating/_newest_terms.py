"""The words and names of a text that came latest to a dater's training text."""

import numpy as np

from ..text._terms import CAPITALISED, KIND_MASK, LOWER, MARKED_PAIR, look_up
from ._evidence import NewTerm
from ._members.ensemble import Members
from ._members.hashed_text import HashedText
from ._members.lexical.member import LexicalMember
from ._members.lexical.term_table import TermTable

_MOST_TERMS = 10
# A term is new if this many documents have it, and at that rate this many earlier ones would.
_LEAST_DOCUMENTS, _LEAST_MISSED = 5, 10


def newest_terms(members: Members, text: HashedText) -> list[NewTerm]:
    """The newest first; of equals, the commonest.

    A term may be absent from earlier years by chance, or because the sources that use it have no
    earlier text. Neither makes it new.
    """
    classes, tables = members.classes, _counts(members)
    if tables is None:
        return []
    by_class, by_source, sizes = tables
    keys = text.terms[0][np.isin(text.terms[0] & KIND_MASK, (LOWER, CAPITALISED, MARKED_PAIR))]
    counts = _rows(by_class, keys, len(classes))
    is_word = keys & KIND_MASK != MARKED_PAIR
    other_case = _rows(by_class, keys ^ np.uint32(LOWER ^ CAPITALISED), len(classes))
    # "Railroad" is no newer than "railroad".
    firsts = (counts + other_case * is_word[:, None] > 0).argmax(axis=1)
    totals, since = counts.sum(axis=1), sizes[:, ::-1].cumsum(axis=1)[:, ::-1]
    uses = totals[:, None] if by_source is None else _rows(by_source, keys, len(sizes))
    missed = (uses * ((since[:, :1] - since) / np.maximum(since, 1)).T[firsts]).sum(axis=1)
    new = np.flatnonzero((totals >= _LEAST_DOCUMENTS) & (missed >= _LEAST_MISSED))
    newest = new[np.lexsort((-totals[new], -firsts[new]))][:_MOST_TERMS]
    quoted = zip(text.quotes(keys[newest]), classes.firsts[firsts[newest]].tolist(), strict=True)
    return [NewTerm(*quote, year) for quote, year in quoted]


def _counts(members: Members) -> tuple[TermTable, TermTable | None, np.ndarray] | None:
    """Terms by class and perhaps by source, and the amount of text, `[sources, classes]`."""
    for member in members.neural:
        if profiles := getattr(member, "profiles", None):
            return profiles.by_class, profiles.by_source, profiles.sizes
    lexical = members.by_name.get("lexical")
    if isinstance(lexical, LexicalMember):
        return lexical.table, None, lexical.class_sizes[None]
    return None


def _rows(table: TermTable, keys: np.ndarray, columns: int) -> np.ndarray:
    rows, found = look_up(table.keys, keys)
    counts = np.zeros((len(keys), columns), np.float32)
    (counts[found],) = table.dense(rows, columns, table.counts)
    return counts
