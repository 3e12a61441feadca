"""The daters without a network. Unlike the networks, they hold their features in memory."""

from .baseline import Baseline
from .bursty import BurstySimDater
from .maxent import MaxEnt
from .svm import TfidfSvm

BASELINES: dict[str, type[Baseline]] = {
    kind.name: kind for kind in (BurstySimDater, MaxEnt, TfidfSvm)
}

__all__ = ["BASELINES", "Baseline"]
