"""The neural daters of the AD3 paper, and the arrays and batches that they read."""

from .batches.arrays import DocumentArrays
from .config import ENCODERS, MIXED_ARCHIVE_CONFIG, PAPER_CONFIG, NetworkConfig
from .lexicon import Lexicon
from .network import NETWORKS
from .training_data import TrainingData

__all__ = [
    "ENCODERS",
    "MIXED_ARCHIVE_CONFIG",
    "NETWORKS",
    "PAPER_CONFIG",
    "DocumentArrays",
    "Lexicon",
    "NetworkConfig",
    "TrainingData",
]
