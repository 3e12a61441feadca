"""Plots and HTML pages."""

from ._dating_plots import plot_comparison
from ._page import ExplanationPage, explain
from ._rhythm import plot_rhythms

__all__ = ["ExplanationPage", "explain", "plot_comparison", "plot_rhythms"]
