"""The clues' part in dating a batch: before the members read it, and after."""

from collections.abc import Callable, Sequence

from ...text import Document
from .._prediction import Bounds, Prediction
from .find import find_clues, prose_clues
from .reading import Reading


def prose_of(item: Document) -> Document:
    """The item as the members read it."""
    return find_clues([item])[0].prose


def read_with_clues(
    items: Sequence[Document],
    bounds: Sequence[Bounds],
    ignore_stated: bool,
    date_prose: Callable[[list[Document]], list[Prediction]],
) -> list[Reading]:
    """Hides each item's stated date, has `date_prose` date the rest, and adds the clues."""
    findings = find_clues(items)
    predictions = date_prose([found.prose for found in findings])
    return [
        Reading(modelled, own, found.clues, () if ignore_stated else found.statements)
        for modelled, own, found in zip(predictions, bounds, findings, strict=True)
    ]


def read_prose(document: Document, modelled: Prediction, bounds: Bounds) -> Reading:
    """The reading of a document that is taken as it is, with no search for a stated date."""
    return Reading(modelled, bounds, prose_clues(document.text))
