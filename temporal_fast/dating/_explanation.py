"""Why a document got its date."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..text import Document
from ._members.ensemble import Members
from ._members.hashed_text import Reading, look_up
from ._members.lexical.member import LexicalMember
from ._mixture.mixtures import Mixture, ProductMixture, softmax
from ._prediction import Prediction


class Evidence(NamedTuple):
    """A word or pair of words, at its first place in the text, that moved the lexical member.

    `weight` is what it added to the log odds of the predicted year against the average year.
    """

    start: int
    end: int
    text: str
    weight: float


@dataclass(frozen=True)
class Explanation:
    """A prediction with what led to it. A part that the model has no member for is empty.

    Attributes:
        prediction: The answer.
        document: The annotated document.
        word_attention: AC-GCN's weight on each token (the paper's Figure 5), or `None`.
        link_attention: OE-GCN's weight on each link and on its inverse (Figure 6), or `None`.
        evidence: The lexical member's terms, the weightiest first, whether for or against.
        members: Each member's share of the mixture as a distribution over years.
    """

    prediction: Prediction
    document: Document = field(repr=False)
    word_attention: np.ndarray | None = field(repr=False)
    link_attention: np.ndarray | None = field(repr=False)
    evidence: list[Evidence] = field(repr=False)
    members: dict[str, dict[int, float]] = field(repr=False)

    def _repr_html_(self) -> str:
        return self.prediction._repr_html_()


def explain(
    members: Members, mixture: Mixture, document: Document, prediction: Prediction
) -> Explanation:
    """Takes apart the `prediction` for an annotated document."""
    reading, classes = Reading(document.text), members.classes
    scores, measures = members.scores([reading], [document])[0], members.measures([reading])[0]
    attentions = [network.attention(document) for network in members.networks.values()]
    words = next((a.words for a in attentions if a.words is not None), None)
    links = next((a.links for a in attentions if a.links is not None), None)
    evidence: list[Evidence] = []
    logits = scores
    if isinstance(mixture, ProductMixture):
        effects = np.stack([mixture.sensitivity(measures, classes, c) for c in range(len(classes))])
        logits = (effects * scores).sum(1)
        lexical = members.text.get("lexical")
        if isinstance(lexical, LexicalMember):
            effect = effects[classes.index([prediction.year])[0]]
            evidence = _evidence(lexical, reading, effect[:, members.columns("lexical")])
    years, views = list(prediction.probabilities), {}
    for name in members.names:
        chances = softmax(logits[:, members.columns(name)].sum(1, dtype=np.float64))
        views[name] = dict(zip(years, chances.tolist(), strict=True))
    return Explanation(prediction, document, words, links, evidence, views)


def _evidence(member: LexicalMember, reading: Reading, effect: np.ndarray) -> list[Evidence]:
    keys, weights = member.contributions(reading, effect)
    occurring, spans = reading.term_spans()
    distinct, firsts = np.unique(occurring, return_index=True)
    places = spans[firsts[look_up(distinct, keys)[0]]].tolist()
    found = [
        Evidence(start, end, " ".join(reading.text[start:end].split()), weight)
        for (start, end), weight in zip(places, weights.tolist(), strict=True)
    ]
    return sorted(found, key=lambda item: -abs(item.weight))
