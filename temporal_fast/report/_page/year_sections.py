"""What the page shows of years: their axis and bars, and what each member made of the text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...dating import TITLES, Prediction
from ...text._calendar import LAST_YEAR

_TICK_STEPS = (1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000)
_MOST_TICKS = 12
_LABEL_MARGIN = 4  # Percent of the axis, so that a label stays inside the chart.
# A member whose likeliest class is less than this many times its least likely has no favourite.
_FLAT = 1.05
_MOST_TIED = 10
"""Nor has one that puts more classes than this within that factor of its likeliest."""


class Bar(NamedTuple):
    """The probability of the years from `first` to `last`, and whether it is highlighted."""

    first: int
    last: int
    probability: float
    is_inside: bool

    @property
    def density(self) -> float:
        """Its height: the probability per year, since bars may be of unequal width."""
        return self.probability / (self.last - self.first + 1)


class Tick(NamedTuple):
    """A year on the axis. A narrow screen leaves out the minor ones."""

    year: int
    x: float
    is_minor: bool


@dataclass(frozen=True)
class YearAxis:
    """The years from `first` to `last`, laid out in percent, so that a chart fits any width."""

    first: int
    last: int

    def x(self, year: float) -> float:
        """Where a year begins."""
        return 100 * (year - self.first) / (self.last - self.first + 1)

    def ticks(self, centred: bool) -> list[Tick]:
        """Round years, each at its middle or else at its start."""
        span = self.last - self.first
        step = next((s for s in _TICK_STEPS if span < s * _MOST_TICKS), _TICK_STEPS[-1])
        years = range(self.first + -self.first % step, self.last + 1, step)
        is_crowded, offset = len(years) > _MOST_TICKS // 2, 0.5 if centred else 0
        return [Tick(y, self.x(y + offset), is_crowded and y // step % 2 == 1) for y in years]


class YearChart(NamedTuple):
    """The chart of a prediction.

    Attributes:
        axis: Covers the model's years, and any others that a clue points to.
        bars: The years that the bounds leave.
        best: The bar of the predicted year.
        widths: The fewest and the most years in a class of the model.
        ruled_out: The first and last year of each stretch of the axis that the bounds exclude.
    """

    axis: YearAxis
    bars: list[Bar]
    best: Bar
    widths: tuple[int, int]
    ruled_out: list[tuple[int, int]]

    @property
    def highest(self) -> float:
        return max(bar.density for bar in self.bars)

    @property
    def label_x(self) -> float:
        """Where the best bar's label is centred."""
        middle = self.axis.x((self.best.first + self.best.last + 1) / 2)
        return min(max(middle, _LABEL_MARGIN), 100 - _LABEL_MARGIN)


def year_chart(
    prediction: Prediction,
    classes: Sequence[tuple[int, int]],
    not_before: int | None,
    not_after: int | None,
) -> YearChart:
    """`classes` holds the first and last year of each of the model's classes."""
    low, high = prediction.interval
    earliest = 0 if not_before is None else not_before
    latest = LAST_YEAR if not_after is None else not_after
    bins = {}
    for year in prediction.probabilities:
        first, last = next((s for s in classes if s[0] <= year <= s[1]), (year, year))
        if any(clue.first <= year <= clue.last < LAST_YEAR for clue in prediction.clues):
            first = last = year
        if first <= latest and last >= earliest:
            bins[year] = max(first, earliest), min(last, latest)
    bars = {
        year: Bar(first, last, prediction.probabilities[year], low <= year <= high)
        for year, (first, last) in bins.items()
    }
    shown = [*prediction.model_range, *(year for bar in bars.values() for year in bar[:2])]
    axis = YearAxis(min(shown), max(shown))
    ruled_out = []
    if not_before is not None and not_before > axis.first:
        ruled_out.append((axis.first, not_before - 1))
    if not_after is not None and not_after < axis.last:
        ruled_out.append((not_after + 1, axis.last))
    widths = [last - first + 1 for first, last in classes]
    best = bars[prediction.year]
    return YearChart(axis, list(bars.values()), best, (min(widths), max(widths)), ruled_out)


class MemberView(NamedTuple):
    """A member's distribution over the model's classes. A flat one has no favourite."""

    title: str
    bars: list[Bar]
    favourite: Bar | None
    is_flat: bool


def member_views(
    members: Mapping[str, Mapping[int, float]], classes: Sequence[tuple[int, int]]
) -> list[MemberView]:
    """Nothing if the mixture has only one member."""
    if len(members) < 2:
        return []
    views = []
    for name, view in members.items():
        bars = [
            Bar(*span, share, False) for span, share in zip(classes, view.values(), strict=True)
        ]
        most = max(bar.density for bar in bars)
        is_flat = most < _FLAT * min(bar.density for bar in bars)
        is_tied = is_flat or sum(most < _FLAT * bar.density for bar in bars) > _MOST_TIED
        bars = [bar._replace(is_inside=bar.density == most and not is_tied) for bar in bars]
        favourite = next((bar for bar in bars if bar.is_inside), None)
        views.append(MemberView(TITLES.get(name, name), bars, favourite, is_flat))
    return views
