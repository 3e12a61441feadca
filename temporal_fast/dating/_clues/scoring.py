"""How often clues and checks are right, on documents whose dates are known."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._errors import InputError
from ...text import Document
from ...text._ragged import batched
from ...times._stated.masking import mask_dateline
from ...times._written import written_period
from .._check import judge
from .find import find_clues

if TYPE_CHECKING:
    from .._model import AD3

_SHIFTS = (0, -1, -2, -5, -10, 5, -100, 100)
_BATCH_DOCUMENTS = 1024


def score_clues(documents: Iterable[Document]) -> dict[str, dict[str, int]]:
    """For each kind of clue, how many were `found`, how many were `right`, and `within_a_year`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    dated = (document for document in documents if document.year is not None)
    for batch in batched(dated, lambda document: 1, _BATCH_DOCUMENTS):
        for statements, prose, clues in find_clues(batch):
            whole = [one for one in statements if not one.ignored and not one.parts.lacks_century]
            spans = [(one.kind, one.year, one.year) for one in whole]
            for kind, first, last in spans + [(one.kind, one.first, one.last) for one in clues]:
                error = max(first - (prose.year or 0), (prose.year or 0) - last, 0)
                counts[kind].update(found=1, right=int(error == 0), within_a_year=int(error <= 1))
    return {kind: dict(own) for kind, own in sorted(counts.items())}


def score_check(dater: "AD3", documents: Iterable[Document]) -> dict[int, float]:
    """The share of claims that `check` rejects, by how many years they are from the true one.

    Stated dates are masked, so that the prose alone decides.
    """
    rejected, total = dict.fromkeys(_SHIFTS, 0), 0
    dated = (mask_dateline(document) for document in documents if document.year is not None)
    for batch in batched(dated, lambda document: 1, _BATCH_DOCUMENTS):
        total += len(batch)
        for document, reading in zip(batch, dater._readings(batch, None, None, True), strict=True):
            for shift in _SHIFTS:
                claim = written_period((document.year or 0) + shift)
                rejected[shift] += not judge(reading, claim).plausible
    if not total:
        raise InputError("there are no dated documents to score")
    return {shift: count / total for shift, count in rejected.items()}
