"""The comparison of the AD3 paper: its baselines, its tables and its figures."""

from .results import Comparison
from .run import compare_daters
from .settings import ComparisonSettings

__all__ = ["Comparison", "ComparisonSettings", "compare_daters"]
