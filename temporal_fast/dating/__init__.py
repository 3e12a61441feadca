"""Document dating: AD3, and the members that make it work on small corpora."""

from ._check import Check
from ._clues.clue import Clue
from ._clues.scoring import score_check, score_clues
from ._comparison import Comparison, ComparisonSettings, compare_daters
from ._evaluation import format_scores
from ._evidence import Evidence, NewTerm
from ._explanation import Explanation
from ._flags import FLAGS
from ._members.networks import ENCODERS, NetworkConfig
from ._members.networks.collate import collate
from ._members.networks.network import ACGCN, OEGCN
from ._members.registry import TITLES
from ._model import AD3
from ._prediction import Prediction, format_range
from ._results import Results
from ._training.recipe import Recipe

__all__ = [
    "ACGCN",
    "AD3",
    "ENCODERS",
    "FLAGS",
    "OEGCN",
    "TITLES",
    "Check",
    "Clue",
    "Comparison",
    "ComparisonSettings",
    "Evidence",
    "Explanation",
    "NetworkConfig",
    "NewTerm",
    "Prediction",
    "Recipe",
    "Results",
    "collate",
    "compare_daters",
    "format_range",
    "format_scores",
    "score_check",
    "score_clues",
]
