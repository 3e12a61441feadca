"""Events on the calendar: their dates, statuses, factuality and order, and chronologies of them."""

from ._chronology.entries import Chronology, ChronologyEntry
from ._model import Timeline
from ._result import COLUMNS, DocumentTimeline, TimelineEvent

__all__ = [
    "COLUMNS",
    "Chronology",
    "ChronologyEntry",
    "DocumentTimeline",
    "Timeline",
    "TimelineEvent",
]
