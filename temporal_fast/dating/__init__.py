"""Document dating: AD3, and the members that make it work on small corpora."""

from ._evaluation import format_scores
from ._experiment import Comparison, ComparisonSettings, compare_daters
from ._explanation import Evidence, Explanation
from ._model import AD3
from ._networks import ENCODERS, NetworkConfig
from ._prediction import Prediction
from ._recipe import Recipe
from ._style import FLAGS

__all__ = [
    "AD3",
    "ENCODERS",
    "FLAGS",
    "Comparison",
    "ComparisonSettings",
    "Evidence",
    "Explanation",
    "NetworkConfig",
    "Prediction",
    "Recipe",
    "compare_daters",
    "format_scores",
]
