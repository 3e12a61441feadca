"""The date of writing that a timeline counts from."""

import datetime
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from .._models.inputs.dates import known_date
from ..dating import AD3, Prediction
from ..text import Document
from ..text._calendar import FIRST_YEAR, LAST_YEAR
from ..times._periods import Period
from ..times._stated import find_stated
from ..times._written import written_period

GIVEN, STATED, ESTIMATED = "given", "stated", "estimated"
_SURE = 0.8
"""The probability that an estimated year needs before anything is counted from it."""


class Days(Protocol):
    """A stretch of the calendar."""

    @property
    def first(self) -> datetime.date: ...

    @property
    def last(self) -> datetime.date: ...


class WrittenDate(NamedTuple):
    """When a text was written, and how well that is known.

    Attributes:
        period: The date to count from; `None` for an estimate of which the dater is not sure.
        first: The first day that it may be.
        last: The last.
        flags: The dater's reasons for doubt.
    """

    value: str
    source: str
    period: Period | None
    first: datetime.date
    last: datetime.date
    flags: tuple[str, ...] = ()

    @classmethod
    def known(cls, period: Period, source: str, flags: Sequence[str] = ()) -> "WrittenDate":
        return cls(period.value, source, period, period.first, period.last, tuple(flags))

    @classmethod
    def predicted(cls, prediction: Prediction) -> "WrittenDate":
        if prediction.date:
            return cls.known(written_period(prediction.date), STATED, prediction.flags)
        year, (first, last) = written_period(prediction.year), prediction.interval
        is_sure = first == last and prediction.confidence >= _SURE and not prediction.flags
        days = datetime.date(first, 1, 1), datetime.date(last, 12, 31)
        return cls(year.value, ESTIMATED, year if is_sure else None, *days, tuple(prediction.flags))


class BoundedDocument(NamedTuple):
    """A document, and what its caller knows of its year."""

    document: Document
    not_before: int | None = None
    not_after: int | None = None


def written_dates(
    items: Sequence[BoundedDocument], ignore_stated: bool, dater: Callable[[], AD3]
) -> list[WrittenDate]:
    """For each document, its known date, else the one that it states, else the dater's year."""
    known = [_known(item, ignore_stated) for item in items]
    predictions: Sequence[Prediction] = ()
    if undated := [item for item, date in zip(items, known, strict=True) if not date]:
        documents, not_before, not_after = map(list, zip(*undated, strict=True))
        predictions = dater().predict(
            documents, not_before=not_before, not_after=not_after, ignore_stated=ignore_stated
        )
    estimates = map(WrittenDate.predicted, predictions)
    return [date or next(estimates) for date in known]


def _known(item: BoundedDocument, ignore_stated: bool) -> WrittenDate | None:
    if given := known_date(item.document):
        return WrittenDate.known(given, GIVEN)
    stated = None if ignore_stated else find_stated(item.document)
    if stated and (item.not_before or FIRST_YEAR) <= stated.year <= (item.not_after or LAST_YEAR):
        return WrittenDate.known(written_period(stated.value), STATED)
    return None
