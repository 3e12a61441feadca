"""The date of writing that a timeline counts from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._models.inputs.dates import known_date
from ..dating import AD3
from ..text import Document
from ..text._calendar import FIRST_YEAR, LAST_YEAR
from ..times._periods import Period
from ..times._stated import find_stated
from ..times._written import written_period

GIVEN, STATED, ESTIMATED = "given", "stated", "estimated"


class Writing(NamedTuple):
    period: Period
    source: str


def find_writings(documents: Sequence[Document], dater: Callable[[], AD3]) -> list[Writing]:
    """For each document, its known date, else the one that it states, else the dater's year."""
    known = [_known(document) for document in documents]
    undated = [one.text for one, writing in zip(documents, known, strict=True) if not writing]
    estimates = iter(dater().predict(undated) if undated else ())
    return [one or Writing(written_period(next(estimates).year), ESTIMATED) for one in known]


def _known(document: Document) -> Writing | None:
    if given := known_date(document):
        return Writing(given, GIVEN)
    stated = find_stated(document)
    if stated and FIRST_YEAR <= stated.year <= LAST_YEAR:
        return Writing(written_period(stated.value), STATED)
    return None
