"""Plots and HTML pages."""

from ._page.page import ExplanationPage, explain
from ._plots.comparison import plot_comparison
from ._plots.rhythms import plot_rhythms

__all__ = ["ExplanationPage", "explain", "plot_comparison", "plot_rhythms"]
