"""The lexical member: words and word pairs, through a linear model and through their counts.

The two parts err differently. The linear model discounts terms that travel together; the counts
know that a term seen in two years was current between them. Only pairs of a term and a class that
occur in training have a weight, which keeps the model small and costs no accuracy.
"""

from collections.abc import Sequence

import numpy as np

from ....text._terms import KEY
from ..._evidence import Evidence, Findings
from ..._year_classes import YearClasses
from ..hashed_text import HashedText, known_terms_of
from ..packing import pack_signed, unpack_signed
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from ..text_member import TextMember
from .scoring import NUM_GROUPS, SPREADS, count_factors, lexical_scores, term_parts
from .term_table import TermTable
from .term_weights import FittedTerms, fit_terms

_LEVELS_PER_DEVIATION = 6  # Weights are saved as multiples of this fraction of their usual size.


class LexicalMember(TextMember):
    """Scores a text by the terms that it shares with the training documents of each class."""

    name = "lexical"
    channels = (
        Channel("lexical.linear"),
        *[Channel("lexical.counts", smoothed=True)] * (NUM_GROUPS * len(SPREADS)),
    )

    def __init__(
        self,
        classes: YearClasses,
        table: TermTable,
        levels: np.ndarray,
        step: float,
        class_sizes: np.ndarray,
    ) -> None:
        """The linear weight of each of the table's entries is its level times `step`."""
        if len(levels) != len(table.counts) or len(class_sizes) != len(classes):
            raise ValueError("the lexical weights do not fit their table")
        self.classes, self.table, self.class_sizes = classes, table, class_sizes
        self.levels, self.step = levels, step
        totals = np.bincount(table.columns, table.counts, len(classes)) + 1
        self._shares = (totals / totals.sum()).astype(np.float32)
        bins, documents = classes.bins, int(class_sizes.sum())
        factors = count_factors(bins, self._shares)
        self._model = table.arrays, levels, bins, self._shares, factors, documents, step

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "LexicalMember | None" = None
    ) -> "LexicalMember":
        earlier = None
        if start is not None:
            weights = start.levels * start.step
            earlier = FittedTerms(start.classes, start.table, weights, start.class_sizes)
        classes, table, weights, class_sizes = fit_terms(task, earlier)
        deviation = float(np.sqrt(np.square(weights).sum() / max(len(weights), 1)))
        step = deviation / _LEVELS_PER_DEVIATION or 1.0
        return cls(classes, table, np.rint(weights / step).astype(np.int32), step, class_sizes)

    def score_texts(self, texts: Sequence[HashedText]) -> np.ndarray:
        """The linear model's score, then the count evidence of each kind of term."""
        known = known_terms_of(self.table.keys, texts)
        return lexical_scores(known.terms, known.offsets, *self._model)

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        (text,) = batch.texts
        evidence = [] if sensitivity is None else self._evidence(text, sensitivity)
        return Findings(evidence=evidence)

    def _evidence(self, text: HashedText, sensitivity: np.ndarray) -> list[Evidence]:
        """The known terms with their parts of `(scores * sensitivity).sum()`, weightiest first."""
        terms = known_terms_of(self.table.keys, [text]).terms
        linear, evidence, groups = term_parts(terms, *self._model)
        by_group = sensitivity[:, 1:].T.reshape(NUM_GROUPS, -1)
        weights = linear @ sensitivity[:, 0] + (evidence * by_group[groups]).sum(1)
        quoted = zip(text.quotes(terms[:, KEY]), weights.tolist(), strict=True)
        found = [Evidence(*quote, weight) for quote, weight in quoted]
        return sorted(found, key=lambda item: -abs(item.weight))

    def export(self) -> dict[str, Part]:
        config = {"step": self.step, "class_sizes": self.class_sizes.tolist()}
        return {self.name: (config, {**self.table.export(), "levels": pack_signed(self.levels)})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "LexicalMember":
        config, arrays = stored.arrays(name)
        classes = stored.classes
        table, levels = TermTable.restore(arrays, len(classes)), unpack_signed(arrays["levels"])
        return cls(classes, table, levels, config["step"], np.array(config["class_sizes"]))
