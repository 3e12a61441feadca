"""Document dating: AD3, and the members that make it work on small corpora."""

from ._comparison import Comparison, ComparisonSettings, compare_daters
from ._evaluation import format_scores
from ._explanation import Evidence, Explanation
from ._flags import FLAGS
from ._members.networks import ENCODERS, NetworkConfig
from ._model import AD3
from ._prediction import Prediction
from ._training.recipe import Recipe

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
