"""The calendar member: years mentioned, relative to the candidate year, and weekday-date pairs.

No weight belongs to a topic or to a particular year, so what it learns carries over to other kinds
of text and to years added later.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import scipy

from ....text import offsets_of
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
_WEEKDAY_OF_DAY_ZERO = 3  # NumPy counts from Thursday, 1 January 1970.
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
        sample, size = spread_sample(len(texts), _MAX_DOCUMENTS), len(classes)
        rows, columns, values = _features([text.mentions for text in texts.subset(sample)], classes)
        if not len(rows):
            return cls(classes, prior)
        shape = len(sample) * size, _NUM_WEIGHTS
        design = scipy.sparse.csr_matrix((values, (rows, columns)), shape)
        # Without the classes' shares, the weights would learn which years are common.
        shares = np.log(np.bincount(labels, minlength=size) + 1e-3)
        weights = fit_logit(design, labels[sample], prior, _PENALTY, offsets=shares)
        return cls(classes, weights.astype(np.float16))

    def score_texts(self, texts: Sequence[HashedText]) -> np.ndarray:
        """Log odds, all zero for a text that mentions no date."""
        rows, columns, values = _features([text.mentions for text in texts], self.classes)
        totals = np.bincount(rows, self.weights[columns] * values, len(texts) * len(self.classes))
        return totals.astype(np.float32).reshape(len(texts), -1, 1)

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


def _features(texts: Sequence[Mentions], classes: YearClasses) -> tuple[np.ndarray, ...]:
    """The rows, columns and values of a sparse `[texts * classes, weights]` design."""
    size, bins = len(classes), classes.bins
    named, others, fits = [], [], []
    for text, mentions in enumerate(texts):
        years = sorted({mention.year for mention in mentions.years})
        named += [(text, *role) for role in _roles(mentions, years, classes)]
        if years and mentions.elapsed:
            reached = classes.bin_of(np.add.outer(years, list(mentions.elapsed)))
            others.append((text, _ANNIVERSARY))
            fits.append(np.isin(bins, reached))
        if mentions.weekdays:
            dates = sorted(mentions.weekdays)
            others.append((text, _WEEKDAY))
            fits.append(np.mean([_weekday_fit(*date, classes) for date in dates], axis=0))
    owners, roles, named_years, shares = np.reshape(named, (-1, 4)).T
    distinct, places = np.unique(classes.bin_of(named_years), return_inverse=True)
    bands = _BANDS.searchsorted(bins - distinct[:, None], side="right")[places]
    other_owners, other_columns = np.array(others, np.int64).reshape(-1, 2).T
    rows = np.append(owners, other_owners).astype(np.int64)[:, None] * size + np.arange(size)
    columns = roles.astype(np.int64)[:, None] * _NUM_BANDS + bands
    values = np.append(shares.repeat(size), fits)
    return rows.ravel(), np.append(columns, other_columns.repeat(size)), values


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
    years = np.arange(classes.first, classes.last + 1)
    months = (12 * (years - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    is_that_weekday = (days.astype(np.int64) + _WEEKDAY_OF_DAY_ZERO) % 7 == weekday
    fits = offsets_of(is_that_weekday & (days.astype("datetime64[M]") == months))
    starts, ends = classes.firsts - classes.first, classes.lasts + 1 - classes.first
    return (fits[ends] - fits[starts]) / (ends - starts)
