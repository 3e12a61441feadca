"""Why a document got its date."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from ..text import Document
from ._clues.reading import Reading
from ._evidence import Evidence, NewTerm
from ._members.ensemble import Members
from ._members.protocol import MemberInput
from ._mixture.mixtures import Mixture
from ._newest_terms import newest_terms
from ._prediction import Prediction


@dataclass(frozen=True)
class Explanation:
    """A prediction with what led to it. A part that the model has no member for is empty.

    Attributes:
        prediction: The answer.
        document: The annotated document.
        word_attention: The era network's or AC-GCN's weight on each token (the paper's Figure 5),
            or `None`.
        link_attention: OE-GCN's weight on each link and on its inverse (Figure 6), or `None`.
        evidence: The lexical member's terms, the weightiest first, whether for or against.
        members: Each member's part of the mixture, as a distribution over the model's classes.
        newest_terms: The text's words and names that came latest to the training text.
        conflicts: What speaks against the date that the item states, as sentences.
    """

    prediction: Prediction
    document: Document = field(repr=False)
    word_attention: np.ndarray | None = field(repr=False)
    link_attention: np.ndarray | None = field(repr=False)
    evidence: list[Evidence] = field(repr=False)
    members: dict[str, dict[int, float]] = field(repr=False)
    newest_terms: list[NewTerm] = field(default_factory=list, repr=False)
    conflicts: list[str] = field(default_factory=list, repr=False)

    def _repr_html_(self) -> str:
        return self.prediction._repr_html_()


def explain(
    members: Members, mixture: Mixture, batch: MemberInput, reading: Reading
) -> Explanation:
    """Takes apart the answer for the one annotated document of `batch`."""
    (document,), classes = batch.documents, members.classes
    scores, measures = members.scores(batch)[0], members.measures(batch.texts)[0]
    effects = mixture.sensitivity(measures, classes)
    logits = scores if effects is None else (effects * scores).sum(axis=1)
    (predicted,) = classes.index([reading.modelled.year])
    findings, views = [], {}
    for name, member in members.by_name.items():
        columns = members.columns(name)
        effect = None if effects is None else effects[predicted][:, columns]
        findings.append(member.findings(batch, effect))
        chances = scipy.special.softmax(
            logits[:, columns].sum(axis=1, dtype=np.float64) + classes.log_prior
        )
        views[name] = dict(zip(reading.modelled.probabilities, chances.tolist(), strict=True))
    return Explanation(
        reading.answer,
        document,
        next((f.word_attention for f in findings if f.word_attention is not None), None),
        next((f.link_attention for f in findings if f.link_attention is not None), None),
        [evidence for found in findings for evidence in found.evidence],
        views,
        newest_terms(members, batch.texts[0]),
        reading.conflicts,
    )
