"""Figures 3, 4, 7 and 8 of the AD3 paper, from a comparison of daters."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..._io.atomic import atomic_file
from ..._io.pictures import COMPARISON_PICTURES
from ...dating import TITLES, Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"ad3": "#222222", "ac-gcn": "#0072b2", "oe-gcn": "#e69f00"}


def plot_comparison(
    comparison: Comparison, folder: str | os.PathLike[str] | None = None, *, overwrite: bool = False
) -> dict[str, "Figure"]:
    """The figures by file name, saved in `folder` if given. The lambda sweep needs AD3."""
    from matplotlib.figure import Figure

    drawings: list[Callable[[Axes, Comparison], None] | None] = [
        None if comparison.sweeps is None else _lambda_sweep,
        _mean_errors,
        partial(_accuracy_by, measure="tokens", label="tokens in the document"),
        partial(_accuracy_by, measure="mentions", label="events and times in the document"),
    ]
    figures = {}
    for name, draw in zip(COMPARISON_PICTURES, drawings, strict=True):
        if draw is None:
            continue
        figures[name] = figure = Figure(figsize=(5.2, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, comparison)
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
            with atomic_file(Path(folder, name), "wb", overwrite=overwrite) as file:
                figure.savefig(file, format="png", dpi=100)
    return figures


def _lambda_sweep(axes: "Axes", comparison: Comparison) -> None:
    assert comparison.sweeps is not None
    for sweep, run in zip(100 * comparison.sweeps, comparison.details["ad3"], strict=True):
        axes.plot(comparison.lambdas, sweep, color=_COLOURS["ad3"], linewidth=1.2)
        axes.plot(run["lambda"], sweep.max(), "o", color=_COLOURS["ac-gcn"])
    axes.set(xlabel="λ (0 is OE-GCN alone, 1 is AC-GCN alone)", ylabel="validation accuracy, %")


def _mean_errors(axes: "Axes", comparison: Comparison) -> None:
    models = comparison.settings.models
    errors = [np.mean(comparison.scores(model)["mean_error"]) for model in models]
    colours = [_COLOURS.get(model, "#aaaaaa") for model in models]
    bars = axes.barh([TITLES[model] for model in models], errors, color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("mean absolute error on test, years")


def _accuracy_by(axes: "Axes", comparison: Comparison, measure: str, label: str) -> None:
    models = comparison.settings.models
    for model in [model for model in _COLOURS if model in models] or models:
        bins = comparison.accuracy_by(model, measure)
        accuracy = np.array([row["accuracy"] for row in bins])
        error = np.sqrt(accuracy * (1 - accuracy) / [row["documents"] for row in bins])
        means = [row["mean"] for row in bins]
        title, colour = TITLES[model], _COLOURS.get(model)
        axes.errorbar(means, 100 * accuracy, 100 * error, fmt=".-", label=title, color=colour)
    axes.set(xlabel=label, ylabel="validation accuracy, % ± standard error")
    axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
