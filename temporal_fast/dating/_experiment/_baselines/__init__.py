"""The daters without a network. Unlike the networks, they hold their features in memory."""

from ._baseline import Baseline
from ._bursty import BurstySimDater
from ._maxent import MaxEnt
from ._svm import TfidfSvm

BASELINES: dict[str, type[Baseline]] = {
    kind.name: kind for kind in (BurstySimDater, MaxEnt, TfidfSvm)
}

__all__ = ["BASELINES", "Baseline"]
