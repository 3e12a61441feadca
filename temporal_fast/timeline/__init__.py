"""Events on the calendar: their dates, statuses, factuality and order, told as one story."""

from ._model import Timeline
from ._result import COLUMNS, DocumentTimeline, TimelineEvent

__all__ = ["COLUMNS", "DocumentTimeline", "Timeline", "TimelineEvent"]
