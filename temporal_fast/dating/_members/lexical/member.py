"""The lexical member: words and word pairs, through a linear model and through their counts.

The two parts err differently. The linear model discounts terms that travel together; the counts
know that a term seen in two years was current between them. Only pairs of a term and a class that
occur in training have a weight, which keeps the model small and costs no accuracy.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._year_classes import YearClasses
from ..hashed_text import KIND_MASK, Reading, Readings, look_up
from ..packing import pack_signed, unpack_signed
from .term_table import TermTable
from .term_weights import fit_terms, term_scales, term_vector

_FAMILIES = ("words", "names", "pairs", "name-pairs")
_FAMILY_OF_KIND = np.array([0, 1, 1, 2, 3, 3])
_FREQUENCY_BANDS = np.array([1, 8, 100])  # upper ends, in documents
# Counts are spread over this many neighbouring classes, and then given this pseudo-count.
_SPREADS = ((0.0, 0.1), (1.0, 0.5), (3.0, 0.5))
_NUM_BANDS = len(_FREQUENCY_BANDS) + 1
_NUM_GROUPS = len(_FAMILIES) * _NUM_BANDS
_SATURATION = 2000  # Terms beyond this many add no confidence: a book is still one witness.


class LexicalMember:
    """Scores a text by the terms that it shares with the training documents of each class."""

    name = "lexical"
    channels = (
        "lexical.linear",
        *(
            f"lexical.counts.{family}.{band}.{spread:g}"
            for family in _FAMILIES
            for band in range(_NUM_BANDS)
            for spread, _ in _SPREADS
        ),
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
        cls,
        readings: Readings,
        labels: np.ndarray,
        classes: YearClasses,
        start: "LexicalMember | None" = None,
    ) -> "LexicalMember":
        """Counts the terms and fits their weights; both add to those of `start`."""
        table, weights, class_sizes = fit_terms(readings, labels, classes, start)
        step = float(np.sqrt(np.square(weights).sum() / max(len(weights), 1))) / 6 or 1.0
        return cls(classes, table, np.rint(weights / step).astype(np.int32), step, class_sizes)

    def scores(self, reading: Reading) -> np.ndarray:
        """[C, channels]: the linear model's score, then the count evidence of each kind of term."""
        _, linear, evidence, groups = self._parts(reading)
        grouped = (groups == np.arange(_NUM_GROUPS)[:, None]).astype(np.float32) @ evidence
        by_class = grouped.reshape(-1, len(self.classes)).T
        return np.column_stack([linear.sum(0), by_class])

    def contributions(
        self, reading: Reading, sensitivity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The known terms, and each one's part of `(scores * sensitivity).sum()`."""
        keys, linear, evidence, groups = self._parts(reading)
        by_group = sensitivity[:, 1:].T.reshape(_NUM_GROUPS, -1)
        return keys, linear @ sensitivity[:, 0] + (evidence * by_group[groups]).sum(1)

    def _parts(self, reading: Reading) -> tuple[np.ndarray, ...]:
        """Per known term: key, linear scores [C], count evidence [spreads * C] and group."""
        keys, occurrences = reading.terms
        rows, found = look_up(self.table.keys, keys)
        keys = keys[found]
        counts, levels = self.table.dense(rows, len(self.classes), self.table.counts, self.levels)
        scales = term_scales(keys, counts, self._shares, int(self.class_sizes.sum()))
        linear = levels * (term_vector(occurrences[found], scales) * self.step)[:, None]
        evidence = np.log(counts @ self._spreading + 1)
        evidence *= min(len(keys), _SATURATION) ** 0.5 / max(len(keys), 1)
        bands = _FREQUENCY_BANDS.searchsorted(counts.sum(1))
        return keys, linear, evidence, _FAMILY_OF_KIND[keys & KIND_MASK] * _NUM_BANDS + bands

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays to save."""
        config = {"step": self.step, "class_sizes": self.class_sizes.tolist()}
        return config, {**self.table.export(), "levels": pack_signed(self.levels)}

    @classmethod
    def restore(
        cls, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], classes: YearClasses
    ) -> "LexicalMember":
        """The member that `export` described."""
        table, levels = TermTable.restore(arrays, len(classes)), unpack_signed(arrays["levels"])
        return cls(classes, table, levels, config["step"], np.array(config["class_sizes"]))
