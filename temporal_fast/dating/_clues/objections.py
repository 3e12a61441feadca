"""What a text's prose has against a year."""

import datetime
from collections.abc import Sequence

from ..._io.templates import percent, years
from ...times._periods import Period
from .._prediction import Bounds, Prediction
from .clue import NEW_WORD, Clue

USUAL_LIMITS = (0.05, 0.01)
"""A year is doubted if it and all before it, or it and all after it, are less likely than this."""
TIME_ZONES = datetime.timedelta(1)
_UNREADABLE = {"too_short", "not_english"}
_LEAST_SHOWN = 1e-9


def objections(
    prose: Prediction, bounds: Bounds, year: int, limits: tuple[float, float] = USUAL_LIMITS
) -> list[str]:
    """Sentences for people. `prose` is the prediction without any stated date."""
    reasons = [str(clue) for clue in _objecting_clues(prose.clues, year)]
    if not bounds.overlaps(year, year):
        return [f"{year} is outside the bounds that were given", *reasons]
    if not _can_judge(prose, bounds, year):
        return reasons
    for side, chance, limit in zip(
        ("earlier", "later"), tails(prose, bounds, year), limits, strict=True
    ):
        if chance < limit:
            share = percent(max(chance, _LEAST_SHOWN))
            span = years(*prose.interval).replace("–", " to ")
            reasons.append(f"the prose reads like {span}, and gives {share} to {year} or {side}")
    return reasons


def still_to_come(date: Period) -> list[str]:
    """The objection to a date that no time zone has reached."""
    is_ahead = date.first > datetime.date.today() + TIME_ZONES
    return [f"{date.value} has not come yet"] if is_ahead else []


def _objecting_clues(clues: Sequence[Clue], year: int) -> list[Clue]:
    """A word that is newer than the year, and the sums if none of them comes near it."""
    words = [clue for clue in clues if clue.kind == NEW_WORD and clue.first > year]
    sums = [clue for clue in clues if clue.kind != NEW_WORD]
    # "Ten years ago" is often said of nine or eleven.
    is_near = any(clue.first - 1 <= year <= clue.last + 1 for clue in sums)
    return words if is_near else [*words, *sums]


def _can_judge(prose: Prediction, bounds: Bounds, year: int) -> bool:
    """A model knows nothing of a text that it cannot read, or of odd text beyond its years."""
    flags = set(prose.flags) - {"members_disagree"}
    # Vague text drifts to the years with most training text, away from those that need bins.
    if "little_evidence" in flags and bounds.is_binned(year):
        return False
    is_known = prose.model_range[0] <= year <= prose.model_range[1] and not any(
        first <= year <= last for first, last in prose.model_gaps
    )
    return not flags & _UNREADABLE and (is_known or not flags)


def tails(prose: Prediction, bounds: Bounds, year: int) -> tuple[float, float]:
    """The probability of the year or an earlier one, and of the year or a later one.

    The nearest class stands for a year that the model does not have.
    """
    spans = (span for span in bounds.spans if span[0] <= span[1])
    nearest = min(spans, key=lambda span: max(span[0] - year, year - span[1]))
    first, last = min(nearest[0], year), max(nearest[1], year)
    chances = prose.probabilities.items()
    return sum(p for y, p in chances if y <= last), sum(p for y, p in chances if y >= first)
