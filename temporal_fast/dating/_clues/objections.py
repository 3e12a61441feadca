"""What a text's prose has against a year."""

import datetime
from collections.abc import Sequence

from ..._io.templates import percent
from ...times._periods import Period
from .._answers import format_interval
from .._prediction import Bounds, Prediction
from .clue import NEW_WORD, Clue

USUAL_LIMITS = (0.05, 0.02)
"""A year is doubted if it and all before it, or it and all after it, are less likely than this."""
TIME_ZONES = datetime.timedelta(1)
UNREADABLE = {"too_short", "not_english"}
_LEAST_SHOWN = 1e-9
_YEARS_TO_PILE_UP = 40


def objections(
    prose: Prediction, bounds: Bounds, year: int, limits: tuple[float, float] = USUAL_LIMITS
) -> list[str]:
    """Sentences for people. `prose` is the prediction without any stated date."""
    reasons = [str(clue) for clue in _objecting_clues(prose.clues, year)]
    if not bounds.overlaps(year, year):
        return [f"{year} is outside the bounds that were given", *reasons]
    if prose.interval[0] <= year <= prose.interval[1] or not _can_object(prose, bounds, year):
        return reasons
    for direction, chance, limit in zip(
        ("earlier", "later"), tails(prose, bounds, year), limits, strict=True
    ):
        if chance < limit:
            share = f"{percent(max(chance, _LEAST_SHOWN))} to {year} or {direction}"
            span = format_interval(prose.interval, " to ")
            reasons.append(f"the prose reads like {span}, and gives {share}")
    return reasons


def is_tested(prose: Prediction, bounds: Bounds, year: int) -> bool:
    """Whether the prose says anything of this year, so that the lack of an objection counts."""
    if any(clue.kind != NEW_WORD for clue in prose.clues):
        return True
    first, last = prose.model_range
    is_open = prose.interval[0] < first and last < prose.interval[1]
    return _is_known(prose, year) and not is_open and _can_object(prose, bounds, year)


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


def _is_known(prose: Prediction, year: int) -> bool:
    first, last = prose.model_range
    return first <= year <= last and not any(a <= year <= b for a, b in prose.model_gaps)


def _can_object(prose: Prediction, bounds: Bounds, year: int) -> bool:
    """A model knows nothing of a text that it cannot read, or of odd text beyond its years."""
    flags = set(prose.flags) - {"members_disagree"}
    if flags & UNREADABLE:
        return False
    if bounds.by_density:
        flags.discard("little_evidence")
    elif "little_evidence" in flags and bounds.is_binned(year):
        return False  # Such a model's vague answers drift to the years with most training text.
    return _is_known(prose, year) or not flags


def tails(prose: Prediction, bounds: Bounds, year: int) -> tuple[float, float]:
    """The probability of the year or an earlier one, and of the year or a later one.

    The nearest class stands for a year that the model does not have. A text from far beyond it
    would pile up there, so the farther the year, the more of the probability that class must hold.
    """
    spans = (span for span in bounds.spans if span[0] <= span[1])
    nearest = min(spans, key=lambda span: max(span[0] - year, year - span[1]))
    first, last = min(nearest[0], year), max(nearest[1], year)
    power = 1 + max(nearest[0] - year, year - nearest[1], 0) / _YEARS_TO_PILE_UP
    chances = prose.probabilities.items()
    earlier = sum(chance for key, chance in chances if key <= last)
    later = sum(chance for key, chance in chances if key >= first)
    return earlier**power, later**power
