"""Bounds on the year, for all the documents or for each."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

from .._errors import InputError
from .._models.inputs.per_item import is_one_value, paired
from ..formats import parse_year
from ..text import Document
from ._prediction import Bounds
from ._year_classes import YearClasses

Bound: TypeAlias = int | Iterable[object] | None


def with_bounds(
    documents: Iterable[Document], classes: YearClasses, not_before: Any, not_after: Any
) -> Iterator[tuple[Document, Bounds]]:
    """Bounds that all share are checked at once, and a row's when it comes."""
    shared = Bounds(classes, *(b if is_one_value(b) else None for b in (not_before, not_after)))
    if is_one_value(not_before) and is_one_value(not_after):
        return ((document, shared) for document in documents)
    bounds_of = cache(partial(Bounds, classes))

    def own(number: int, row: tuple[tuple[Document, object], object]) -> tuple[Document, Bounds]:
        (document, earliest), latest = row
        try:
            return document, bounds_of(parse_year(earliest), parse_year(latest))
        except InputError as error:
            raise InputError(f"{document.id or f'text {number}'}: {error}") from None

    rows = paired(paired(documents, not_before, "not_before"), not_after, "not_after")
    return (own(number, row) for number, row in enumerate(rows, 1))
