"""A dater's answer for one document."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._errors import InputError
from .._io.json import json_line
from .._io.templates import render_template
from ..formats._result_list import Columns
from ..text import Document
from ..text._calendar import FIRST_YEAR, LAST_YEAR
from ..text._ragged import ragged_arange
from ._answers import best_by_density, format_interval, shortest_ranges
from ._clues.clue import Clue
from ._flags import FLAGS
from ._year_classes import YearClasses


@dataclass(frozen=True)
class Prediction:
    """When a document was probably written.

    Attributes:
        year: The most probable year; a bin's middle stands for the bin. A model of both bins and
            single years goes by the probability per year: its peak if clear, else its middle.
        probabilities: The probability of each class, and of any other year that a clue gives.
        interval: The first and last year of the shortest range around `year` that holds 80%.
            If the text may be from outside the model's years, an end is open: 1000 or 2199.
        flags: Reasons for doubt, which `temporal_fast.dating.FLAGS` explains.
        model_range: The first and last year that the model knows; only a clue gives another.
        id: The document's own.
        metadata: The document's own.
        model_gaps: The stretches inside `model_range` that the model never answers with.
        date: "2017-03-14" or "2017-03" where the item states that much.
        text_year: The year without any stated date.
        clues: The stated date first, if there is one, and then the clues in the prose.
    """

    year: int
    probabilities: dict[int, float] = field(repr=False)
    interval: tuple[int, int]
    flags: list[str]
    model_range: tuple[int, int]
    id: str | None = field(default=None, repr=False)
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    model_gaps: list[tuple[int, int]] = field(default_factory=list, repr=False)
    date: str | None = None
    text_year: int | None = None
    clues: list[Clue] = field(default_factory=list)

    COLUMNS: ClassVar[Columns] = {
        "id": str,
        "year": int,
        "confidence": float,
        "interval_first": int,
        "interval_last": int,
        "flags": str,
        "model_range_first": int,
        "model_range_last": int,
        "probabilities": str,
        "date": str,
        "text_year": int,
        "clues": str,
    }
    """The name and type of each value of `to_row`."""

    @property
    def confidence(self) -> float:
        """The probability of `year`."""
        return self.probabilities[self.year]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, with probabilities to 8 decimal places."""
        return {
            "id": self.id,
            "year": self.year,
            "probabilities": self._shares(),
            "interval": list(self.interval),
            "flags": list(self.flags),
            "model_range": list(self.model_range),
            "model_gaps": [list(gap) for gap in self.model_gaps],
            "date": self.date,
            "text_year": self.text_year,
            "clues": [asdict(clue) for clue in self.clues],
        }

    def to_row(self) -> dict[str, Any]:
        """Flat values for a table, with the probabilities as JSON."""
        return {
            "id": self.id,
            "year": self.year,
            "confidence": round(self.confidence, 6),
            **dict(zip(("interval_first", "interval_last"), self.interval, strict=True)),
            "flags": " ".join(self.flags),
            **dict(zip(("model_range_first", "model_range_last"), self.model_range, strict=True)),
            "probabilities": json_line(self._shares()),
            "date": self.date,
            "text_year": self.text_year,
            "clues": "; ".join(map(str, self.clues)),
        }

    def _shares(self) -> dict[str, float]:
        return {str(year): round(chance, 8) for year, chance in self.probabilities.items()}

    def _repr_html_(self) -> str:
        model_range = format_range(self.model_range, self.model_gaps, "–")
        values = {"prediction": self, "model_range": model_range, "flag_texts": FLAGS}
        values["interval"] = format_interval(self.interval, "–")
        return str(render_template(__package__, "prediction.html.j2", **values))


def format_range(years: Sequence[int], gaps: Iterable[Sequence[int]], dash: str = "-") -> str:
    """A model's range without its gaps, such as "1790-1849, 1860-1899, 1950"."""
    ends = [years[0], *(year for first, last in gaps for year in (first - 1, last + 1)), years[1]]
    spans = zip(ends[::2], ends[1::2], strict=True)
    return ", ".join(
        f"{first}{dash}{last}" if first < last else f"{first}" for first, last in spans
    )


class Bounds:
    """A model's classes, cut to the years that the user knows to be possible.

    Attributes:
        spans: The first and last year that is left of each class; the wrong way round if none is.
        widest: The range that is open wherever the user has set no bound.
    """

    def __init__(
        self, classes: YearClasses, not_before: int | None = None, not_after: int | None = None
    ) -> None:
        for name, bound in (("not_before", not_before), ("not_after", not_after)):
            if bound is not None and not isinstance(bound, numbers.Integral):
                raise InputError(f"{name} must be a year, as a whole number, not {bound!r}")
        if not_before is not None and not_after is not None and not_before > not_after:
            raise InputError(f"no year is both not before {not_before} and not after {not_after}")
        low, high = classes.first - 1, classes.last + 1
        firsts = np.maximum(
            classes.firsts, low if not_before is None else _clip(not_before, low, high)
        )
        lasts = np.minimum(
            classes.lasts, high if not_after is None else _clip(not_after, low, high)
        )
        self._shares = np.maximum(lasts - firsts + 1, 0) / (classes.lasts - classes.firsts + 1)
        if not self._shares.any():
            given = {"not before": not_before, "not after": not_after}
            known = [f"{words} {year}" for words, year in given.items() if year is not None]
            raise InputError(
                f"the model knows no year that is {' and '.join(known)}; "
                f"its range is {format_range(classes.range, classes.gaps, ' to ')}"
            )
        self._classes, self._gaps, self._limits = classes, classes.gaps, (not_before, not_after)
        self.spans = list(zip(firsts.tolist(), lasts.tolist(), strict=True))
        self._range, self._firsts, self._lasts = classes.range, firsts, lasts
        self.years = np.where(
            self._shares > 0, np.clip(classes.years, firsts, lasts), classes.years
        )
        self.by_density, self._widths = bool(classes.by_density), np.maximum(lasts - firsts + 1, 1)
        self.widest = (
            FIRST_YEAR if not_before is None else int(not_before),
            LAST_YEAR if not_after is None else int(not_after),
        )

    @cached_property
    def each_year(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's years that are left, and the class of each."""
        lengths = np.maximum(self._lasts - self._firsts + 1, 0)
        return ragged_arange(self._firsts, lengths), np.repeat(np.arange(len(lengths)), lengths)

    def overlaps(self, first: int, last: int) -> bool:
        """Whether the user allows any of these years, be they the model's or not."""
        earliest, latest = self._limits
        return (earliest is None or last >= earliest) and (latest is None or first <= latest)

    def is_binned(self, year: int) -> bool:
        """Whether the model tells this year from its neighbours only as part of a bin."""
        return bool(self._classes.widths[self._classes.index([year])[0]] > 1)

    def answers(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From unbounded probabilities: the bounded ones, the years and the ends of the ranges."""
        chances = (chances + 1e-300) * self._shares
        chances /= chances.sum(axis=1, keepdims=True)
        if not self.by_density:
            best = chances.argmax(axis=1)
            ranges = shortest_ranges(chances, best, self._firsts, self._lasts)
            return chances, self.years[best], ranges
        years, owners = self.each_year
        density = (chances / self._widths)[:, owners]
        best = best_by_density(density, years, np.flatnonzero(self.years[owners] == years))
        return chances, years[best], shortest_ranges(density, best, years, years)

    def predictions(
        self, chances: np.ndarray, flags: Sequence[list[str]], documents: Sequence[Document]
    ) -> list[Prediction]:
        """The answers for documents whose classes have these unbounded probabilities."""
        chances, answers, ranges = self.answers(chances)
        keys = self.years.tolist()
        rows = answers.tolist(), chances.tolist(), ranges.tolist(), flags, documents
        return [
            Prediction(
                year,
                dict(zip(keys, shares, strict=True)),
                (first, last),
                raised,
                self._range,
                document.id,
                document.metadata,
                list(self._gaps),
                text_year=year,
            )
            for year, shares, (first, last), raised, document in zip(*rows, strict=True)
        ]


def _clip(year: int, low: int, high: int) -> int:
    return min(max(int(year), low), high)
