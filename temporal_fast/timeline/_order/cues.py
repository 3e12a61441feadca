"""The evidence that one event starts before another nearby, as log-odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...status._grammar.parse import Parse
from ...status._grammar.words import AUXILIARIES, BE, BEGINNING, REPORTING, words
from ...text import LINK_LABELS

_WEAK, _FAIR, _STRONG = 0.5, 1.5, 3.0
_FURTHEST = 30
"""Events further apart in the text than this many are not compared, even in one sentence."""
_STARTS_FIRST = [LINK_LABELS.index(label) for label in ("BEFORE", "INCLUDES")]
_STARTS_LAST = [LINK_LABELS.index(label) for label in ("AFTER", "IS_INCLUDED")]
_CLAUSE_COMES_FIRST = {
    **dict.fromkeys(("after", "since", "following", "once"), _STRONG),
    **dict.fromkeys(("because", "when", "while", "as", "by", "for", "if", "during"), _FAIR),
    **dict.fromkeys(("before", "until", "till"), -_STRONG),
}
_LATER = words("then later subsequently afterwards afterward eventually finally")
_EARLIER = words("earlier previously already originally initially formerly once")
_TOGETHER = words("simultaneously")


class Pairs(NamedTuple):
    """Events `first[i]` and `second[i]`, in the text's order.

    Attributes:
        odds: The log-odds that the first starts before the second.
        together: Whether the words say that they start at once, and their statuses allow it.
    """

    first: np.ndarray
    second: np.ndarray
    odds: np.ndarray
    together: np.ndarray


def weigh_pairs(
    parse: Parse,
    anchors: Sequence[int],
    probabilities: np.ndarray,
    days_away: np.ndarray,
    link_scores: np.ndarray,
) -> Pairs:
    """Weighs the events of each sentence against one another and those of the sentence before.

    Args:
        parse: The document.
        anchors: The token that heads each event, ascending.
        probabilities: Of each event's statuses.
        days_away: How long after the date of writing each event's date is; 0 if it has none.
        link_scores: As `Annotation` has them.
    """
    count = len(anchors)
    sentences = np.array([parse.sentences[anchor] for anchor in anchors], np.int64)
    near_before = np.arange(count) - sentences.searchsorted(sentences - 1)
    second, back = np.nonzero(near_before[:, None] > np.arange(_FURTHEST))
    first = second - back - 1

    lateness = np.array([_lateness(parse, anchor) for anchor in anchors], np.float64)
    lateness += _STRONG * probabilities[:, 2]
    lateness += _WEAK * np.sign(days_away) * np.log10(1 + abs(days_away))
    odds = _WEAK + lateness[second] - lateness[first]

    network = np.logaddexp.reduce(link_scores[..., _STARTS_LAST], axis=2)
    network -= np.logaddexp.reduce(link_scores[..., _STARTS_FIRST], axis=2)
    is_scored = back < network.shape[1]
    odds[is_scored] += network[second[is_scored], back[is_scored]]

    together = np.zeros(len(odds), bool)
    for pair in np.flatnonzero(sentences[first] == sentences[second]):
        one, other = anchors[first[pair]], anchors[second[pair]]
        by_tree = _comes_first(parse, one, other) - _comes_first(parse, other, one)
        odds[pair] += _by_word_between(parse, one, other) or by_tree
        together[pair] = (
            one == other or _start_together(parse, one, other) or _start_together(parse, other, one)
        )
    statuses = probabilities.argmax(axis=1)
    return Pairs(first, second, odds, together & (statuses[first] == statuses[second]))


def _lateness(parse: Parse, token: int) -> float:
    """How late an event tends to be among its neighbours, by its own words."""
    form, beside = parse.form(token), parse.child_words(token)
    lateness = _FAIR * (bool(beside & _LATER) - bool(beside & _EARLIER))
    if form.is_perfect and form.tense in ("past", "present"):
        return lateness - _FAIR
    # News reports what was said about an event, which comes after it.
    if parse.words[token] in REPORTING and form.is_finite:
        return lateness + _FAIR
    if form.tense in ("will", "would", "modal"):
        return lateness + _FAIR
    return lateness


def _by_word_between(parse: Parse, one: int, other: int) -> float:
    """In "left after the band finished" the word decides, whatever the tree says."""
    between = range(one + 1, other)
    if any(parse.tags[token] in (",", "CC") for token in between):
        return 0.0
    for token in between:
        strength = _CLAUSE_COMES_FIRST.get(parse.words[token], 0.0)
        if abs(strength) == _STRONG:
            verbs = (t for t in between if parse.is_verb(t) and parse.words[t] not in AUXILIARIES)
            return -2 * strength if next(verbs, None) is None else 0.0
    return 0.0


def _comes_first(parse: Parse, token: int, other: int) -> float:
    """The log-odds that an event starts before another which stands above it in the tree."""
    path = [token]
    for above in parse.ancestors(token):
        if above == other:
            break
        path.append(above)
    else:
        return 0.0
    clause = path[-1]
    form, marker = parse.form(clause), parse.marker(clause)
    if parse.is_conjunct(clause):
        return -_FAIR if clause == token else 0.0
    if marker in _CLAUSE_COMES_FIRST and (parse.is_verb(clause) or clause == token):
        return _CLAUSE_COMES_FIRST[marker]
    if form.tense == "to" and not form.is_perfect:
        return -_FAIR
    is_told = parse.words[other] in REPORTING and parse.form(token).tense in ("past", "present")
    return _FAIR if is_told else 0.0


def _start_together(parse: Parse, token: int, other: int) -> bool:
    """As in "the trial began", "began to rain" and "just as it rang"."""
    if parse.heads[token] != other:
        return False
    if parse.child_words(token) & _TOGETHER or {"just", "as"} <= parse.words_before(token):
        return True
    if parse.words[other] not in BEGINNING or parse.marker(token) or parse.is_conjunct(token):
        return False
    form = parse.form(token)
    return parse.is_noun(token) or (
        token - other <= 2 and BE.isdisjoint(form.helpers) and not form.is_finite
    )
