"""The record of a study: its predictions, the scores worked out from them, and their table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._io.terminal import format_table
from ...text import STATUSES
from ...training import metrics, save_experiment
from .._event_document import EventDocument, all_labels
from .._scores import Scores, score, score_by_domain

COLUMNS = (*STATUSES, "macro", "micro")
_MEASURES = ("recall", "precision", "f1")


@dataclass
class Study:
    """What a study found.

    Attributes:
        name: Which study it was.
        config: Its settings.
        results: For each row of the table, one result a seed.
        splits: For each seed, the ids of the documents in each part of each split.
        predictions: For each row, seed and test document, its id and, for each labelled event,
            `[start, end, gold, predicted]`.
    """

    name: str
    config: dict[str, Any]
    results: dict[str, list[Any]] = field(default_factory=dict)
    splits: dict[str, Any] = field(default_factory=dict)
    predictions: dict[str, list[Any]] = field(default_factory=dict)

    def record(self, row: str, passages: Sequence[EventDocument], predicted: np.ndarray) -> None:
        """Scores one seed's predictions for all events of `passages`, also domain by domain."""
        self.keep_predictions(row, passages, predicted)
        self.results.setdefault(row, []).append(score(all_labels(passages), predicted))
        if len(domains := score_by_domain(passages, predicted)) > 1:
            for domain, scores in domains.items():
                self.results.setdefault(f"{row}, on {domain}", []).append(scores)

    def keep_predictions(
        self, row: str, passages: Sequence[EventDocument], predicted: np.ndarray
    ) -> None:
        statuses, records = (STATUSES[label] for label in predicted.tolist()), []
        for document in passages:
            events = [[*event, next(statuses)] for event in document.source.events or ()]
            records.append({"id": document.name, "events": [e for e in events if e[2]]})
        self.predictions.setdefault(row, []).append(records)

    def table(self) -> str:
        """The means over seeds, for people."""
        return scores_table(self.results)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes everything as JSON, which `temporal_fast.training.load_experiment` reads."""
        save_experiment(
            path,
            self.name,
            config=self.config,
            splits=self.splits,
            predictions=self.predictions,
            results=self.results,
            overwrite=overwrite,
        )


def scores_table(rows: Mapping[str, Sequence[Scores]]) -> str:
    """Recall/precision/F1 in each cell as in the thesis, averaged over each row's runs."""
    lines = []
    for name, runs in rows.items():
        cells = [
            "/".join(f"{100 * np.mean([run[column][m] for run in runs]):.1f}" for m in _MEASURES)
            for column in COLUMNS
        ]
        macro = with_spread(100 * run["macro"]["f1"] for run in runs)
        lines.append([name, *cells, macro, str(runs[0]["micro"]["support"])])
    return format_table(lines, ["recall/precision/F1", *COLUMNS, "macro-F1", "events"])


def with_spread(values: Iterable[float]) -> str:
    """The mean, and for several values the standard deviation."""
    numbers = list(values)
    mean, spread = metrics.mean_and_spread(numbers)
    return f"{mean:.1f} ± {spread:.1f}" if len(numbers) > 1 else f"{mean:.1f}"
