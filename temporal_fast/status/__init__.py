"""Whether an event is before, during or after the time of writing."""

from ._classifiers.rhythm_network import RhythmClassifier, Windows, collate
from ._config import StatusConfig
from ._model import EventStatus
from ._prediction import EventPrediction
from ._rhythm import Rhythm
from ._studies.experiments import Experiments
from ._studies.study import Study

__all__ = [
    "EventPrediction",
    "EventStatus",
    "Experiments",
    "Rhythm",
    "RhythmClassifier",
    "StatusConfig",
    "Study",
    "Windows",
    "collate",
]
