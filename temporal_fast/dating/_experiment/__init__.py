"""The comparison of the AD3 paper: its baselines, its tables and its figures."""

from ._comparison import Comparison
from ._run import compare_daters
from ._settings import ComparisonSettings

__all__ = ["Comparison", "ComparisonSettings", "compare_daters"]
