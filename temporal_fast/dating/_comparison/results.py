"""The scores of a comparison: Tables 2 and 3 of the paper, and the data of its figures."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..._io.terminal import format_table
from ...training import metrics, save_experiment
from .._members.registry import PAPER_MEMBERS, TITLES
from .._mixture.stacking import LAMBDAS
from .._year_classes import YearClasses
from .settings import ComparisonSettings

_FIGURE_MIN_TOKENS = 100
_FIGURE_BINS = 8


class SplitFacts(NamedTuple):
    """For each document of a split: its id, year, tokens, and events and times."""

    ids: list[str]
    years: np.ndarray
    tokens: np.ndarray
    mentions: np.ndarray


@dataclass
class Comparison:
    """What `compare_daters` found.

    Attributes:
        settings: What was asked for.
        classes: The years or bins among which the models chose.
        splits: The "train", "valid" and "test" documents.
        predictions: `[model][split]` is the predicted class, `[seeds, documents]`.
        sweeps: AD3's validation accuracy, `[seeds, lambdas]`.
        details: `[model]` is, for each seed, its epochs or the settings that validation chose.
        notes: The counts of masked and left-out documents, and the annotator.
    """

    settings: ComparisonSettings
    classes: YearClasses
    splits: Mapping[str, SplitFacts]
    predictions: Mapping[str, Mapping[str, np.ndarray]]
    sweeps: np.ndarray | None
    details: Mapping[str, list[Any]]
    notes: dict[str, Any]

    @property
    def lambdas(self) -> np.ndarray:
        """The weights of AC-GCN at which `sweeps` were measured."""
        return LAMBDAS.copy()

    def scores(self, model: str, split: str = "test") -> dict[str, list[float]]:
        """Each seed's accuracy by class, and mean absolute error in years."""
        years, runs = self.splits[split].years, self.predictions[model][split]
        gold, reported = self._gold(split), self.classes.years
        return {
            "accuracy": [metrics.accuracy(gold, run) for run in runs],
            "mean_error": [metrics.mean_absolute_error(years, reported[run]) for run in runs],
        }

    def mcnemar(self, first: str, second: str, split: str = "test") -> list[float]:
        """Each seed's exact two-sided p-value that two models are right equally often."""
        runs = zip(self.predictions[first][split], self.predictions[second][split], strict=True)
        return [metrics.mcnemar(self._gold(split), *pair) for pair in runs]

    def accuracy_by(self, model: str, measure: str) -> list[dict[str, float]]:
        """Validation accuracy in bins of about equal size by "tokens" or by "mentions".

        As in the paper's Figures 7 and 8, documents of up to 100 tokens are left out, unless
        there are no others.
        """
        valid = self.splits["valid"]
        is_long = valid.tokens > _FIGURE_MIN_TOKENS
        chosen = is_long if is_long.any() else ~is_long
        values = getattr(valid, measure)[chosen]
        correct = (self.predictions[model]["valid"] == self._gold("valid"))[:, chosen]
        bounds = np.quantile(values, np.arange(1, _FIGURE_BINS) / _FIGURE_BINS)
        bins = np.searchsorted(bounds, values)
        return [
            {
                "mean": float(values[inside].mean()),
                "documents": int(inside.sum()),
                "accuracy": float(correct[:, inside].mean()),
            }
            for inside in (bins == number for number in np.unique(bins))
        ]

    def table(self) -> str:
        """Test scores, as mean and standard deviation if there are several seeds."""
        models, several = self.settings.models, len(self.settings.seeds) > 1
        base = models[-1]

        def shown(values: Any, digits: int) -> str:
            mean, spread = metrics.mean_and_spread(values)
            return f"{mean:.{digits}f} ± {spread:.{digits}f}" if several else f"{mean:.{digits}f}"

        rows = []
        for model in models:
            scores = self.scores(model)
            accuracy = shown(np.multiply(scores["accuracy"], 100), 1)
            p = "" if model == base else f"{max(self.mcnemar(model, base)):.2g}"
            rows.append([TITLES[model], accuracy, shown(scores["mean_error"], 2), p])
        test = f"McNemar p against {TITLES[base]}"
        if several:
            test += ", largest"
        lines = [format_table(rows, ["model", "accuracy %", "mean error, years", test]), ""]
        if "ad3" in models:
            lambdas = ", ".join(f"{run['lambda']:.2f}" for run in self.details["ad3"])
            p = f"{max(self.mcnemar(*PAPER_MEMBERS, split='valid')):.2g}"
            lines.append(f"lambda: {lambdas}; AC-GCN against OE-GCN on valid: p = {p}")
        sizes = ", ".join(f"{len(split.ids):,} {name}" for name, split in self.splits.items())
        lines.append(f"documents: {sizes}; datelines masked: {self.notes['masked']:,}")
        if limit := self.settings.max_tokens:
            lines.append(f"left out, over {limit:,} tokens: {self.notes['too_long']:,}")
        if self.classes.width > 1:
            lines.append(f"accuracy is by bins of {self.classes.width} years")
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the settings, the splits, each predicted year and every score as JSON."""
        models, held_out = self.settings.models, ("valid", "test")
        results = {
            "scores": {m: {split: self.scores(m, split) for split in held_out} for m in models},
            "mcnemar": {f"{a} {b}": self.mcnemar(a, b) for a, b in combinations(models, 2)},
            "lambda_sweep": {"lambda": LAMBDAS, "valid_accuracy": self.sweeps},
            "accuracy_by_tokens": {m: self.accuracy_by(m, "tokens") for m in models},
            "accuracy_by_mentions": {m: self.accuracy_by(m, "mentions") for m in models},
            "details": self.details,
        }
        save_experiment(
            path,
            "dating",
            config={"settings": self.settings, "classes": self.classes, **self.notes},
            splits={name: split._asdict() for name, split in self.splits.items()},
            predictions={
                model: {split: self.classes.years[runs] for split, runs in by_split.items()}
                for model, by_split in self.predictions.items()
            },
            results=results,
            overwrite=overwrite,
        )

    def _gold(self, split: str) -> np.ndarray:
        """The true class, or -1 for a year that no class holds: every answer to that is wrong."""
        years, classes = self.splits[split].years, self.classes
        nearest = classes.index(years)
        distance = years - np.asarray(classes.starts)[nearest]
        return np.where((distance >= 0) & (distance < classes.width), nearest, -1)
