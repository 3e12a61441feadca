"""Plots of temporal rhythms (Figures 3 to 5 of Hill's thesis)."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..._errors import InputError
from ..._io.atomic import atomic_file
from ..._io.pictures import STATUS_COLOURS, picture_kind
from ...status import Rhythm
from ...text import STATUSES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The thesis's blue, orange and green, in shades that colour-blind readers can tell apart.
_MOST_COUNTS_SHOWN = 30


def plot_rhythms(
    rhythms: Mapping[str, Rhythm],
    path: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> "Figure":
    """Draws a titled panel for each rhythm, and saves a PNG, SVG or PDF if given a `path`."""
    from matplotlib.figure import Figure

    kind = None if path is None else picture_kind(path)
    if not rhythms:
        raise InputError("there is no rhythm to plot")
    figure = Figure(figsize=(8, 0.6 + 2.5 * len(rhythms)), layout="constrained")
    panels = figure.subplots(len(rhythms), squeeze=False)[:, 0]
    for axes, (title, rhythm) in zip(panels, rhythms.items(), strict=True):
        _draw(axes, title, rhythm)
    panels[-1].set_xlabel("position in the document (above each bar: its number of events)")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    if path is not None:
        with atomic_file(path, "wb", overwrite=overwrite) as file:
            figure.savefig(file, format=kind, dpi=110)
    return figure


def _draw(axes: "Axes", title: str, rhythm: Rhythm) -> None:
    bins, totals = len(rhythm.counts), rhythm.counts.sum(1)
    middles, bottom = (np.arange(bins) + 0.5) / bins, np.zeros(bins)
    for status, shares in zip(STATUSES, rhythm.shares.T, strict=True):
        axes.bar(middles, shares, 0.92 / bins, bottom, color=STATUS_COLOURS[status], label=status)
        bottom = bottom + shares
    if bins <= _MOST_COUNTS_SHOWN:
        for middle, total in zip(middles, totals, strict=True):
            axes.text(middle, 1.015, f"{total:,}", ha="center", size=7, color="dimgray")
    documents = f" in {rhythm.documents:,} documents" if rhythm.documents > 1 else ""
    # A document's name is the user's text, and never a formula.
    title = f"{title}: {totals.sum():,} events{documents}"
    axes.set_title(title, loc="left", size=10, pad=14, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="fraction of events")
    axes.spines[["top", "right"]].set_visible(False)
