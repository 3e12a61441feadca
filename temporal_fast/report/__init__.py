"""Plots and HTML pages."""

from ._dating_plots import plot_comparison
from ._rhythm import plot_rhythms

__all__ = ["plot_comparison", "plot_rhythms"]
