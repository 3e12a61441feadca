"""The page's verdict, its distribution over years, and what each member made of the text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...dating import FLAGS, Prediction
from ...dating._comparison.settings import TITLES
from ...dating._year_classes import YearClasses
from .markup import escape, percent, section, years

_TOP, _BASE = 24, 150
_TICK_STEPS = (1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000)
_MOST_TICKS = 12
_HATCH = (
    '<pattern id="hatch" width="7" height="7" patternUnits="userSpaceOnUse" '
    'patternTransform="rotate(45)"><line x1="3" x2="3" y2="7"/></pattern>'
)
_MEMBERS = {"lexical": "Lexical", "passages": "Passages", "calendar": "Calendar", **TITLES}
# A member whose likeliest class is less than this many times its least likely has no favourite.
_FLAT = 1.05


class Bin(NamedTuple):
    """One of the model's classes: the year that stands for it, and the years that it holds."""

    year: int
    first: int
    last: int


@dataclass(frozen=True)
class YearAxis:
    """A model's range of years, laid out in percent, so that a chart fits any width."""

    classes: YearClasses
    not_before: int | None = None
    not_after: int | None = None

    @property
    def possible(self) -> tuple[int, int]:
        """The first and last year that both the model and the user allow."""
        first, last = self.classes.range
        return (
            first if self.not_before is None else max(first, int(self.not_before)),
            last if self.not_after is None else min(last, int(self.not_after)),
        )

    def bins(self, prediction: Prediction) -> list[Bin]:
        """The classes that the bounds leave, cut to the bounds."""
        low, high = self.possible
        ends = zip(self.classes.firsts.tolist(), self.classes.lasts.tolist(), strict=True)
        return [
            Bin(year, max(first, low), min(last, high))
            for year, (first, last) in zip(prediction.probabilities, ends, strict=True)
            if first <= high and last >= low
        ]

    def x(self, year: float) -> float:
        """Where a year begins."""
        first, last = self.classes.range
        return 100 * (year - first) / (last - first + 1)

    def span(self, first: int, last: int, gap: float = 0.0) -> str:
        """The attributes of a rectangle over these years, less the share `gap` of its width."""
        width = self.x(last + 1) - self.x(first)
        return f'x="{self.x(first) + width * gap / 2:.3f}%" width="{width * (1 - gap):.3f}%"'


def verdict(prediction: Prediction, axis: YearAxis) -> str:
    """The answer, its reasons for doubt and the chart of every year's probability."""
    bins = axis.bins(prediction)
    best = next(b for b in bins if b.year == prediction.year)
    facts = {
        "80% range": years(*prediction.interval),
        f"Probability of {years(best.first, best.last)}": percent(prediction.confidence),
        "The model’s range": years(*prediction.model_range),
    }
    for name, bound in (("not before", axis.not_before), ("not after", axis.not_after)):
        if bound is not None:
            facts[f"You said {name}"] = str(bound)
    rows = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in facts.items())
    flags = "".join(
        f"<li>{escape(FLAGS.get(flag, ''))} <code>{escape(flag)}</code></li>"
        for flag in prediction.flags
    )
    lead = "With doubts, perhaps written" if flags else "Most likely written"
    return (
        f'<section id="verdict"><div><p class="note">{lead} '
        f"{'in' if best.first == best.last else 'around'}</p>"
        f'<p class="year">{prediction.year}</p><dl>{rows}</dl></div>'
        f"<figure>{_chart(prediction, axis, bins, best)}</figure>"
        + (f'<ul class="flags" aria-label="Reasons for doubt">{flags}</ul>' if flags else "")
        + "</section>"
    )


def _chart(prediction: Prediction, axis: YearAxis, bins: list[Bin], best: Bin) -> str:
    (first, last), (low, high) = axis.classes.range, axis.possible
    shapes = [
        f'<rect class="ruled-out" {axis.span(start, end)} y="{_TOP}" height="{_BASE - _TOP}">'
        f"<title>{years(start, end)}: ruled out by you</title></rect>"
        for start, end in ((first, low - 1), (high + 1, last))
        if start <= end
    ]
    keys = ['<span class="key inside">80% range</span><span class="key outside">other years</span>']
    keys += ['<span class="key ruled-out">ruled out by you</span>'] * bool(shapes)
    for year, start, end in bins:
        chance = prediction.probabilities[year]
        height = max((_BASE - _TOP) * chance / prediction.confidence, 1)
        kind = "inside" if prediction.interval[0] <= year <= prediction.interval[1] else "outside"
        # The clear rectangle gives a low bar's tooltip something to hover over.
        shapes.append(
            f"<g><title>{years(start, end)}: {percent(chance)}</title>"
            f'<rect class="clear" {axis.span(start, end)} y="{_TOP}" height="{_BASE - _TOP}"/>'
            f'<rect class="{kind}" {axis.span(start, end, 0.14)} y="{_BASE - height:.1f}" '
            f'height="{height:.1f}"/></g>'
        )
    label = percent(prediction.confidence)
    peak = min(max(axis.x((best.first + best.last + 1) / 2), 4), 96)
    shapes += [
        f'<rect class="inside" {axis.span(*prediction.interval)} y="{_BASE + 3}" height="3"/>',
        f'<text class="peak" x="{peak:.3f}%" y="{_TOP - 7}">{label}</text>',
        *_ticks(axis),
    ]
    unit = "year" if axis.classes.width == 1 else f"{axis.classes.width} years"
    summary = f"Probability of each {unit}"
    return (
        f'<svg width="100%" height="{_BASE + 30}" role="img" aria-label="{summary}; the 80% range '
        f'is {years(*prediction.interval)}">{_HATCH}{"".join(shapes)}</svg>'
        f'<figcaption class="legend"><span>{summary}</span>{"".join(keys)}</figcaption>'
    )


def _ticks(axis: YearAxis) -> Iterator[str]:
    first, last = axis.classes.range
    step = next((s for s in _TICK_STEPS if last - first < s * _MOST_TICKS), _TICK_STEPS[-1])
    ticks = range(first + -first % step, last + 1, step)
    for year in ticks:
        x = f"{axis.x(year + 0.5 * (axis.classes.width == 1)):.3f}%"
        minor = " minor" * (year // step % 2 == 1 and len(ticks) > _MOST_TICKS // 2)
        yield f'<line x1="{x}" x2="{x}" y1="{_BASE + 7}" y2="{_BASE + 12}"/>'
        yield f'<text class="tick{minor}" x="{x}" y="{_BASE + 26}">{year}</text>'


def members(views: Mapping[str, Mapping[int, float]], axis: YearAxis) -> str:
    """A strip of years for each member of the mixture; nothing if there is only one."""
    if len(views) < 2:
        return ""
    ends = list(zip(axis.classes.firsts.tolist(), axis.classes.lasts.tolist(), strict=True))
    rows = []
    for name, view in views.items():
        chances = list(view.values())
        most = max(chances)
        bars = "".join(
            f'<rect class="{"inside" if chance == most else "outside"}" {axis.span(*end, 0.14)} '
            f'y="{100 - (height := max(100 * chance / most, 4)):.0f}%" height="{height:.0f}%">'
            f"<title>{years(*end)}: {percent(chance)}</title></rect>"
            for chance, end in zip(chances, ends, strict=True)
        )
        chart = f'<svg width="100%" height="22" aria-hidden="true">{bars}</svg>'
        favourite = years(*ends[chances.index(most)])
        if most < _FLAT * min(chances):
            chart, favourite = '<span class="note">no preference</span>', ""
        title = escape(_MEMBERS.get(name, name))
        rows.append(f'<tr><th scope="row">{title}</th><td>{chart}</td><td>{favourite}</td></tr>')
    note = f"Each member’s own view of {years(*axis.classes.range)}, and its favourite."
    return section("members", "Members of the mixture", note, f"<table>{''.join(rows)}</table>")
