"""The clues' part in dating a batch: before the members read it, and after."""

from collections.abc import Callable, Sequence

from ...text import Document
from .._prediction import Bounds, Prediction
from .find import part_stated, prose_clues
from .reading import Reading


def prose_of(item: Document) -> Document:
    """The item as the members read it."""
    return part_stated(item)[1]


def read_with_clues(
    items: Sequence[Document],
    bounds: Sequence[Bounds],
    ignore_stated: bool,
    date_prose: Callable[[list[Document]], list[Prediction]],
) -> list[Reading]:
    """Hides each item's stated date, has `date_prose` date the rest, and adds the clues."""
    stated, prose = zip(*map(part_stated, items), strict=True)
    return [
        Reading(modelled, own, prose_clues(document.text), () if ignore_stated else date)
        for modelled, own, document, date in zip(
            date_prose(list(prose)), bounds, prose, stated, strict=True
        )
    ]


def read_prose(document: Document, modelled: Prediction, bounds: Bounds) -> Reading:
    """The reading of a document that is taken as it is, with no search for a stated date."""
    return Reading(modelled, bounds, prose_clues(document.text))
