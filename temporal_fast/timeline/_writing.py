"""The date of writing that a timeline counts from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._calendar import FIRST_YEAR, LAST_YEAR
from .._calendar.periods import Period
from .._calendar.written import written_period
from .._errors import InputError
from .._stated import find_stated
from ..dating import AD3
from ..formats import parse_date
from ..text import Document

GIVEN, STATED, ESTIMATED = "given", "stated", "estimated"


class Writing(NamedTuple):
    period: Period
    source: str


def with_written(document: Document, written: object, name: str) -> Document:
    """The document with the caller's date as its own. An empty cell gives it none."""
    try:
        date = written_period(written).value
    except InputError as error:
        if _is_empty(written):
            return document
        raise InputError(f"{document.id or name}: {error}") from None
    return replace(document, date=date, year=int(date[:4]))


def _is_empty(cell: object) -> bool:
    try:
        return parse_date(cell) is None
    except InputError:
        return False


def find_writings(documents: Sequence[Document], dater: Callable[[], AD3]) -> list[Writing]:
    """For each document, its known date, else the one that it states, else the dater's year."""
    known = [_known(document) for document in documents]
    undated = [one.text for one, writing in zip(documents, known, strict=True) if not writing]
    estimates = iter(dater().predict(undated) if undated else ())
    return [one or Writing(written_period(next(estimates).year), ESTIMATED) for one in known]


def _known(document: Document) -> Writing | None:
    if (given := document.date or document.year) is not None:
        try:
            return Writing(written_period(given), GIVEN)
        except InputError as error:
            raise InputError(f"{document.id or 'document'}: {error}") from None
    stated = find_stated(document)
    if stated and FIRST_YEAR <= stated.year <= LAST_YEAR:
        return Writing(written_period(stated.value), STATED)
    return None
