"""The lexical member: words and word pairs, through a linear model and through their counts.

The two parts err differently. The linear model discounts terms that travel together; the counts
know that a term seen in two years was current between them. Only pairs of a term and a class that
occur in training have a weight, which keeps the model small and costs no accuracy.
"""

import numpy as np

from ..._evidence import Evidence, Findings, NewTerm
from ..._year_classes import YearClasses
from ..hashed_text import CAPITALISED, KIND_MASK, LOWER, MARKED_PAIR, HashedText, look_up
from ..packing import pack_signed, unpack_signed
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from ..text_member import TextMember
from .term_table import TermTable
from .term_weights import FittedTerms, fit_terms, term_scales, term_vector

_FAMILIES = ("words", "names", "pairs", "name-pairs")
_FAMILY_OF_KIND = np.array([0, 1, 1, 2, 3, 3])
_FREQUENCY_BANDS = np.array([1, 8, 100])  # upper ends, in documents
# Counts are spread over this many neighbouring classes, and then given this pseudo-count.
_SPREADS = ((0.0, 0.1), (1.0, 0.5), (3.0, 0.5))
_NUM_BANDS = len(_FREQUENCY_BANDS) + 1
_NUM_GROUPS = len(_FAMILIES) * _NUM_BANDS
# Count evidence grows as the root of the number of terms, up to this many. The terms of a long
# text are not independent, and it would otherwise get a certain answer.
_SATURATION = 2000
_LEVELS_PER_DEVIATION = 6  # Weights are saved as multiples of this fraction of their usual size.
# A term in fewer documents may be absent from earlier years by chance.
_DOCUMENTS_OF_A_NEW_TERM = 5
_NEWEST_TERMS = 10


class LexicalMember(TextMember):
    """Scores a text by the terms that it shares with the training documents of each class."""

    name = "lexical"
    channels = (
        Channel("lexical.linear"),
        *[Channel("lexical.counts", smoothed=True)] * (_NUM_GROUPS * len(_SPREADS)),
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
        kernels = [classes.kernel(spread) for spread, _ in _SPREADS]
        expected = [self._shares @ kernel for kernel in kernels]
        self._spreading = np.concatenate(
            [
                kernel * mass.mean() / (mass * pseudo_count)
                for kernel, mass, (_, pseudo_count) in zip(kernels, expected, _SPREADS, strict=True)
            ],
            axis=1,
        )
        self._spreading[self._spreading < 1e-12] = 0  # Denormal numbers are slow.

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

    def score_text(self, text: HashedText) -> np.ndarray:
        """[C, channels]: the linear model's score, then the count evidence of each kind of term."""
        _, linear, evidence, groups = self._parts(text)
        grouped = (groups == np.arange(_NUM_GROUPS)[:, None]).astype(np.float32) @ evidence
        by_class = grouped.reshape(-1, len(self.classes)).T
        return np.column_stack([linear.sum(0), by_class])

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        (text,) = batch.texts
        evidence = [] if sensitivity is None else self._evidence(text, sensitivity)
        return Findings(evidence=evidence, newest_terms=self.newest_terms(text))

    def _evidence(self, text: HashedText, sensitivity: np.ndarray) -> list[Evidence]:
        """The known terms with their parts of `(scores * sensitivity).sum()`, weightiest first."""
        keys, linear, evidence, groups = self._parts(text)
        by_group = sensitivity[:, 1:].T.reshape(_NUM_GROUPS, -1)
        weights = linear @ sensitivity[:, 0] + (evidence * by_group[groups]).sum(1)
        quoted = zip(text.quotes(keys), weights.tolist(), strict=True)
        found = [Evidence(*quote, weight) for quote, weight in quoted]
        return sorted(found, key=lambda item: -abs(item.weight))

    def newest_terms(self, text: HashedText) -> list[NewTerm]:
        """The words and names that came latest to the training text; of equals, the commonest."""
        keys = text.terms[0]
        keys = keys[np.isin(keys & KIND_MASK, (LOWER, CAPITALISED, MARKED_PAIR))]
        rows, found = look_up(self.table.keys, keys)
        (counts,) = self.table.dense(rows, len(self.classes), self.table.counts)
        firsts, totals = (counts > 0).argmax(axis=1), counts.sum(axis=1)
        new = np.flatnonzero((firsts > 0) & (totals >= _DOCUMENTS_OF_A_NEW_TERM))
        newest = new[np.lexsort((-totals[new], -firsts[new]))][:_NEWEST_TERMS]
        years = self.classes.firsts[firsts[newest]].tolist()
        quoted = zip(text.quotes(keys[found][newest]), years, strict=True)
        return [NewTerm(*quote, year) for quote, year in quoted]

    def _parts(self, text: HashedText) -> tuple[np.ndarray, ...]:
        """Per known term: key, linear scores [C], count evidence [spreads * C] and group."""
        keys, occurrences = text.terms
        rows, found = look_up(self.table.keys, keys)
        keys = keys[found]
        counts, levels = self.table.dense(rows, len(self.classes), self.table.counts, self.levels)
        scales = term_scales(keys, counts, self._shares, int(self.class_sizes.sum()))
        linear = levels * (term_vector(occurrences[found], scales) * self.step)[:, None]
        evidence = np.log(counts @ self._spreading + 1)
        evidence *= min(len(keys), _SATURATION) ** 0.5 / max(len(keys), 1)
        bands = _FREQUENCY_BANDS.searchsorted(counts.sum(1))
        return keys, linear, evidence, _FAMILY_OF_KIND[keys & KIND_MASK] * _NUM_BANDS + bands

    def export(self) -> dict[str, Part]:
        config = {"step": self.step, "class_sizes": self.class_sizes.tolist()}
        return {self.name: (config, {**self.table.export(), "levels": pack_signed(self.levels)})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "LexicalMember":
        config, arrays = stored.arrays(name)
        classes = stored.classes
        table, levels = TermTable.restore(arrays, len(classes)), unpack_signed(arrays["levels"])
        return cls(classes, table, levels, config["step"], np.array(config["class_sizes"]))
