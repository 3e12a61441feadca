"""The neural daters of the AD3 paper, and the arrays and batches that they read."""

from ._arrays import DocumentArrays
from ._config import ENCODERS, NETWORKS, PAPER_CONFIG, NetworkConfig
from ._dater import Attention, NetworkDater
from ._lexicon import Lexicon
from ._training_data import TrainingData

__all__ = [
    "ENCODERS",
    "NETWORKS",
    "PAPER_CONFIG",
    "Attention",
    "DocumentArrays",
    "Lexicon",
    "NetworkConfig",
    "NetworkDater",
    "TrainingData",
]
