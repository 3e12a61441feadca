"""Scores of a timeline model on labelled documents, from their raw text and known dates.

Each function returns rows by name, and each row its figures by name. Shares are fractions.
"""

from .events import score_actors, score_dates, score_days, score_merging
from .relations import score_factuality, score_order, score_statuses, score_times
from .running import Scores

TASKS = {
    "times": score_times,
    "dates": score_dates,
    "days": score_days,
    "order": score_order,
    "factuality": score_factuality,
    "status": score_statuses,
    "actors": score_actors,
    "merging": score_merging,
}

__all__ = ["TASKS", "Scores"]
