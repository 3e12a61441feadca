"""Scores predictions against the known years."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import InputError, TemporalFastWarning
from .._io.progress import progress_bar
from .._io.terminal import format_table
from .._models.inputs.documents import documents_of
from ..formats import mask_dateline, read_documents
from ..text import Document
from ..training import metrics
from ._clues.stage import read_prose
from ._inference import predictions, score_batch
from ._mixture.ablation import FULL
from ._mixture.mixtures import probabilities
from ._prediction import Bounds, Prediction, format_range
from ._training.loader import DatedSource
from ._year_classes import YearClasses

if TYPE_CHECKING:
    from ._model import AD3

_CONFIDENCE_BANDS = 5


def evaluate(
    dater: "AD3", documents: DatedSource, mask_datelines: bool, ablation: bool, progress: bool
) -> dict[str, Any]:
    """The work of `AD3.evaluate`."""
    if isinstance(documents, str | os.PathLike):
        documents = read_documents(documents, dates="required")
    members, mixtures = dater.members, dater._mixtures
    classes, counts = members.classes, {"undated": 0, "datelines_masked": 0}
    if ablation and len(mixtures) == 1:
        message = "this model has one mixture, so there is no ablation (fine-tuning drops it)"
        warnings.warn(message, TemporalFastWarning, stacklevel=3)

    def dated() -> Iterator[Document]:
        stream = documents_of(documents, dates="required")
        for document in progress_bar(stream, "scoring", enabled=progress):
            if document.year is None:
                counts["undated"] += 1
                continue
            masked = mask_dateline(document) if mask_datelines else document
            counts["datelines_masked"] += masked is not document
            yield masked

    tally, bounds = Tally(classes), Bounds(classes)
    for batch in dater._batches(dated(), lambda document: document):
        scored = score_batch(members, dater._member_input(batch))
        modelled = predictions(members, mixtures[FULL], scored, batch, [bounds] * len(batch))
        for document, answer in zip(batch, modelled, strict=True):
            tally.add(document.year or 0, read_prose(document, answer, bounds).prose)
        for name, mixture in mixtures.items() if ablation else ():
            chances = probabilities(mixture, scored.scores, scored.measures, classes)
            tally.add_variant(name, bounds.answers(chances)[1].tolist())
    return {**tally.scores(), **counts}


class Tally:
    """Keeps the few numbers of each prediction that the scores need."""

    def __init__(self, classes: YearClasses) -> None:
        self._classes = classes
        self._rows: list[tuple[int, int, int, int, float]] = []
        self._flags: Counter[str] = Counter()
        self._variants: dict[str, list[int]] = {}

    def add(self, year: int, prediction: Prediction) -> None:
        """Counts the prediction for a document of `year`."""
        self._rows.append((year, prediction.year, *prediction.interval, prediction.confidence))
        self._flags.update(prediction.flags)

    def add_variant(self, name: str, years: Sequence[int]) -> None:
        """Counts another mixture's answers for the same documents, in the same order."""
        self._variants.setdefault(name, []).extend(years)

    def scores(self) -> dict[str, Any]:
        """Plain JSON values, with shares as fractions and errors in years."""
        if not self._rows:
            raise InputError("there are no dated documents to score")
        gold, predicted, firsts, lasts, confidence = map(np.array, zip(*self._rows, strict=True))
        _, inverse, counts = np.unique(gold, return_inverse=True, return_counts=True)
        alike = 1 / counts[inverse]
        widths = np.ptp(np.clip([firsts, lasts], *self._classes.range), axis=0) + 1

        def summary(weights: np.ndarray) -> dict[str, float]:
            return {
                "documents": int(np.count_nonzero(weights)),
                **self._closeness(gold, predicted, weights),
                "coverage": float(np.average((firsts <= gold) & (gold <= lasts), weights=weights)),
                "mean_width": float(np.average(widths, weights=weights)),
                "median_width": _median(widths, weights),
                "confidence": float(np.average(confidence, weights=weights)),
            }

        bands = np.minimum(confidence * _CONFIDENCE_BANDS, _CONFIDENCE_BANDS - 1).astype(int)
        step = 100 // _CONFIDENCE_BANDS
        return {
            **summary(np.ones(len(gold))),
            "model_range": list(self._classes.range),
            "model_gaps": [list(gap) for gap in self._classes.gaps],
            "bin_years": self._classes.width,
            "yearly_from": self._classes.yearly_from,
            "outside_range": int((~self._classes.covers(gold)).sum()),
            "flags": dict(self._flags),
            "years_alike": summary(alike),
            "by_year": {str(year): summary(1.0 * (gold == year)) for year in np.unique(gold)},
            "by_confidence": {
                f"{band * step}-{(band + 1) * step}%": summary(1.0 * (bands == band))
                for band in np.unique(bands)
            },
            "ablation": {
                name: {
                    **self._closeness(gold, np.array(years), np.ones(len(gold))),
                    "years_alike": self._closeness(gold, np.array(years), alike),
                }
                for name, years in self._variants.items()
            },
        }

    def _closeness(
        self, gold: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        bin_of = self._classes.bin_of
        return {
            "accuracy": metrics.accuracy(bin_of(gold), bin_of(predicted), weights=weights),
            "decade_accuracy": metrics.accuracy(gold // 10, predicted // 10, weights=weights),
            "mean_error": metrics.mean_absolute_error(gold, predicted, weights=weights),
            "median_error": _median(abs(gold - predicted), weights),
        }


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def format_scores(scores: Mapping[str, Any], detailed: bool = True) -> str:
    """The result of `AD3.evaluate` as tables for people."""
    yearly_from = scores.get("yearly_from")
    has_bins = scores["bin_years"] > 1
    binned = has_bins and (yearly_from is None or min(map(int, scores["by_year"])) < yearly_from)
    accuracies = {"accuracy": "accuracy"}
    if binned:
        accuracies = {"accuracy": "bin accuracy", "decade_accuracy": "decade accuracy"}
    closeness_header = [*accuracies.values(), "mean error", "median"]

    def closeness(row: Mapping[str, Any]) -> list[str]:
        errors = f"{row['mean_error']:.2f}", f"{row['median_error']:.0f}"
        return [*(f"{row[key]:.1%}" for key in accuracies), *errors]

    def sureness(row: Mapping[str, Any]) -> list[str]:
        return [f"{row['confidence']:.1%}", f"{row['coverage']:.1%}", f"{row['median_width']:.0f}"]

    def table(title: str, rows: Mapping[str, Any]) -> str:
        header = [
            title,
            "documents",
            *closeness_header,
            "confidence",
            "in 80% range",
            "median width",
        ]
        cells = [
            [name, row["documents"], *closeness(row), *sureness(row)] for name, row in rows.items()
        ]
        return format_table(cells, header).rstrip("\n")

    bins = f" in bins of {scores['bin_years']} years" if has_bins else ""
    if has_bins and yearly_from is not None:
        bins += f" before {yearly_from}"
    facts = [
        f"model range {format_range(scores['model_range'], scores.get('model_gaps', ()))}{bins}"
    ]
    facts.append(f"{scores['datelines_masked']:,} datelines masked")
    counts = {"undated": scores["undated"], "outside the range": scores["outside_range"]}
    counts |= {f"flagged {flag}": count for flag, count in sorted(scores["flags"].items())}
    facts += [f"{count:,} {what}" for what, count in counts.items() if count]
    overall = {"each document alike": scores, "each year alike": scores["years_alike"]}
    sections = [table("weighting", overall), "; ".join(facts)]
    if detailed:
        sections += [table("year", scores["by_year"]), table("band", scores["by_confidence"])]
    if scores["ablation"]:
        header = ["mixture", *closeness_header, *(f"{h}, years alike" for h in closeness_header)]
        cells = [
            [name, *closeness(row), *closeness(row["years_alike"])]
            for name, row in scores["ablation"].items()
        ]
        sections.append(format_table(cells, header).rstrip("\n"))
    return "\n\n".join(sections)
