"""The calendar member: years mentioned, relative to the candidate year, and weekday-date pairs.

No weight belongs to a topic or to a particular year, so what it learns carries over to other kinds
of text and to years added later.
"""

import datetime
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from ..._logit import fit_logit
from ..._year_classes import YearClasses
from ..hashed_text import HashedText, spread_sample
from ..protocol import Channel, MemberTask, Part, StoredParts
from ..text_member import TextMember
from .mentions import NUM_CONTEXTS, Mentions

# Bands of (candidate - mentioned), in classes, by their lower ends.
_BANDS = np.array([-20, -10, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 10, 20, 40])
_NUM_BANDS = len(_BANDS) + 1
# A year's roles: its context, its tense, and then its rank among the text's years.
_LATEST, _LATEST_PAST, _LATEST_IN_RANGE, _SECOND_LATEST = range(NUM_CONTEXTS + 3, NUM_CONTEXTS + 7)
_ANNIVERSARY = (_SECOND_LATEST + 1) * _NUM_BANDS
_WEEKDAY = _ANNIVERSARY + 1
_NUM_WEIGHTS = _WEEKDAY + 1
_MAX_DOCUMENTS = 20_000
_PENALTY = 2.0
# The log odds with which the weights start, before any document is seen.
_SAME_YEAR_ODDS, _ANNIVERSARY_ODDS, _WEEKDAY_ODDS = 1.5, 2.0, 3.5
_ODDS_PER_CLASS_TOO_EARLY, _LEAST_ODDS = 0.75, -2.0


class CalendarMember(TextMember):
    """A log-linear model over the candidate classes."""

    name = "calendar"
    channels = (Channel(name, log_odds=True),)

    def __init__(self, classes: YearClasses, weights: np.ndarray) -> None:
        self.classes, self.weights = classes, weights.astype(np.float32).reshape(_NUM_WEIGHTS)

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "CalendarMember | None" = None
    ) -> "CalendarMember":
        """Fits the weights, held near those of `start` or else near common sense."""
        texts, labels, classes = task.texts, task.labels, task.classes
        prior = _common_sense() if start is None else start.weights.astype(np.float64)
        rows, columns, values = [], [], []
        sample, size = spread_sample(len(texts), _MAX_DOCUMENTS), len(classes)
        for place, text in enumerate(texts.subset(sample)):
            for column, value in _features(text.mentions, classes):
                rows.append(place * size + np.arange(size))
                columns.append(column)
                values.append(value)
        if not rows:
            return cls(classes, prior)
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        design = sparse.csr_matrix(entries, shape=(len(sample) * size, _NUM_WEIGHTS))
        # Without the classes' shares, the weights would learn which years are common.
        shares = np.log(np.bincount(labels, minlength=size) + 1e-3)
        weights = fit_logit(design, labels[sample], prior, _PENALTY, offsets=shares)
        return cls(classes, weights.astype(np.float16))

    def score_texts(self, texts: Sequence[HashedText]) -> np.ndarray:
        """Log odds, all zero for a text that mentions no date."""
        totals = np.zeros((len(texts), len(self.classes)), np.float32)
        for total, text in zip(totals, texts, strict=True):
            for columns, values in _features(text.mentions, self.classes):
                total += self.weights[columns] * values
        return totals[..., None]

    def export(self) -> dict[str, Part]:
        return {self.name: ({}, {"weights": self.weights})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "CalendarMember":
        _, arrays = stored.arrays(name)
        return cls(stored.classes, arrays["weights"])


def _common_sense() -> np.ndarray:
    """A text is seldom older than the past years that it names, and often just as old."""
    weights, lower_ends = np.zeros(_NUM_WEIGHTS), np.array([2 * _BANDS[0], *_BANDS])
    too_early = np.maximum(lower_ends * _ODDS_PER_CLASS_TOO_EARLY, _LEAST_ODDS)
    later = _SAME_YEAR_ODDS / (1 + np.abs(lower_ends))
    weights[_LATEST_PAST * _NUM_BANDS :][:_NUM_BANDS] = np.where(lower_ends < 0, too_early, later)
    weights[[_ANNIVERSARY, _WEEKDAY]] = _ANNIVERSARY_ODDS, _WEEKDAY_ODDS
    return weights


def _features(mentions: Mentions, classes: YearClasses) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of [C] arrays: the weight that each class reads, and its multiplier."""
    size, bins = len(classes), classes.bins
    years = sorted({mention.year for mention in mentions.years})
    for role, year, value in _roles(mentions, years, classes):
        bands = _BANDS.searchsorted(bins - classes.bin_of(year), side="right")
        yield role * _NUM_BANDS + bands, np.full(size, value)
    if years and mentions.elapsed:
        reached = classes.bin_of(np.add.outer(years, list(mentions.elapsed)))
        yield np.full(size, _ANNIVERSARY), np.isin(bins, reached).astype(np.float64)
    if mentions.weekdays:
        fits = [_weekday_fit(*date, classes) for date in sorted(mentions.weekdays)]
        yield np.full(size, _WEEKDAY), np.mean(fits, axis=0)


def _roles(
    mentions: Mentions, years: list[int], classes: YearClasses
) -> Iterator[tuple[int, int, float]]:
    roles = {(m.context, m.year) for m in mentions.years}
    roles |= {(NUM_CONTEXTS + m.tense, m.year) for m in mentions.years}
    for role, year in sorted(roles):
        yield role, year, len(years) ** -0.5
    for role, candidates in (
        (_LATEST, years),
        (_LATEST_PAST, mentions.past_years),
        (_LATEST_IN_RANGE, [year for year in years if classes.first <= year <= classes.last]),
        (_SECOND_LATEST, years[:-1]),
    ):
        if candidates:
            yield role, max(candidates), 1.0


@lru_cache(maxsize=4096)
def _weekday_fit(weekday: int, month: int, day: int, classes: YearClasses) -> np.ndarray:
    """For each class, the share of its years in which that date fell on that weekday."""

    def fits(year: int) -> bool:
        try:
            return datetime.date(year, month, day).weekday() == weekday
        except ValueError:
            return False

    bins = zip(classes.firsts, classes.lasts, strict=True)
    return np.array([np.mean([*map(fits, range(first, last + 1))]) for first, last in bins])
