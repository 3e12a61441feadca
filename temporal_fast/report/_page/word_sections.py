"""What the page shows of words: attention, the lexical member's terms, and event status."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._io.templates import percent
from ...dating import Explanation
from ...status import EventPrediction
from ...text import STATUSES
from .marks import Mark, Piece, phrase, pieces

SHADES = 8
_TOP_WORDS = 5
_CONTRAST = 0.7  # Below 1, so that one heavy word leaves the next ones visible.
_LEAST_FULL_SHADE = 1.3  # Times an even share; small differences stay faint.
_TERMS_EACH_WAY = 10


class WordAttention(NamedTuple):
    """Figure 5 of the AD3 paper.

    Attributes:
        pieces: The text, with its content words shaded.
        full: The multiple of an even share that gets the darkest shade.
        leaders: The content words with most attention; none where it is nearly even.
        unshown: The fraction of attention that went to function words and punctuation.
    """

    pieces: list[Piece]
    full: float
    leaders: list[str]
    unshown: float


def _content_words(tokens: Sequence[str]) -> np.ndarray:
    from spacy.lang.en.stop_words import STOP_WORDS

    return np.array(
        [sum(map(str.isalnum, token)) > 1 and token.lower() not in STOP_WORDS for token in tokens]
    )


def word_attention(explanation: Explanation) -> WordAttention | None:
    """Nothing for a model without word attention."""
    weights, document = explanation.word_attention, explanation.document
    if weights is None or not document.spans:
        return None
    # In AC-GCN a token's state sums up its context, so weight on "of" points a reader at nothing.
    # The era network reads each term alone, and "whilst" tells it as much as any noun.
    tokens = document.tokens
    is_content = (
        np.ones(len(tokens), bool) if "era" in explanation.members else _content_words(tokens)
    )
    ratios = np.where(is_content, weights * len(weights), 0)
    # Shading from zero would colour every word alike where attention is spread out.
    full = max(float(ratios.max()), _LEAST_FULL_SHADE)
    shades = np.rint(SHADES * ((ratios - 1).clip(0) / (full - 1)) ** _CONTRAST).astype(int)
    marks = [
        Mark(*document.spans[t], f"shade{shades[t]}", f"{ratios[t]:,.2f}× an even share")
        for t in np.flatnonzero(shades)
    ]
    leaders = []
    if full > _LEAST_FULL_SHADE:
        heaviest = dict.fromkeys(tokens[t] for t in np.argsort(-ratios, kind="stable") if shades[t])
        leaders = [phrase(word) for word in list(heaviest)[:_TOP_WORDS]]
    unshown = float(weights[~is_content].sum())
    return WordAttention(pieces(document.text, marks), full, leaders, unshown)


class Term(NamedTuple):
    """A term's weight, and the size of that as a fraction of the largest."""

    text: str
    weight: float
    size: float


def lexical_evidence(explanation: Explanation) -> dict[str, list[Term]] | None:
    """The terms that did most "for" and "against" the answer; nothing without a lexical member."""
    if "lexical" not in explanation.members:
        return None
    text, evidence = explanation.document.text, explanation.evidence
    largest = max((abs(term.weight) for term in evidence), default=0)

    def side(sign: int) -> list[Term]:
        chosen = [term for term in evidence if sign * term.weight > 0][:_TERMS_EACH_WAY]
        return [
            Term(phrase(text[term.start : term.end]), term.weight, abs(term.weight) / largest)
            for term in chosen
        ]

    return {"for": side(1), "against": side(-1)}


class EventStatuses(NamedTuple):
    """Figure 2 of Hill's thesis. `counts` is `None` if no status model was used."""

    pieces: list[Piece]
    counts: Counter[str] | None


def event_statuses(text: str, events: Sequence[EventPrediction] | None) -> EventStatuses:
    if events is None:
        return EventStatuses(pieces(text, []), None)
    marks = [
        Mark(
            event.start,
            event.end,
            event.status.lower(),
            ", ".join(f"{status} {percent(event.probabilities[status])}" for status in STATUSES),
        )
        for event in events
    ]
    return EventStatuses(pieces(text, marks), Counter(event.status for event in events))
