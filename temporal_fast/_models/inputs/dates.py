"""Dates of writing that a caller gives beside the texts."""

from dataclasses import replace

from ..._errors import InputError
from ...formats._catalogues.dates import parse_date
from ...text import Document
from ...times._periods import Period
from ...times._written import written_period
from .per_item import paired


def with_dates(documents: list[Document], dates: object, name: str) -> list[Document]:
    """The documents with one date, or one each, as their own. An empty cell changes nothing."""
    return [
        _with_date(document, date, "text" if len(documents) == 1 else f"text {number}")
        for number, (document, date) in enumerate(paired(documents, dates, name), 1)
    ]


def known_date(document: Document) -> Period | None:
    """A document's own `date`, else its `year`."""
    date = document.date or document.year
    return None if date is None else _period(date, document.id or "document")


def _with_date(document: Document, date: object, name: str) -> Document:
    if _is_empty(date):
        return document
    period = _period(date, document.id or name)
    return replace(document, date=period.value, year=period.first.year)


def _period(date: object, name: str) -> Period:
    try:
        return written_period(date)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _is_empty(cell: object) -> bool:
    try:
        return parse_date(cell) is None
    except InputError:
        return False
