"""Whether documents have events with a status."""

from collections.abc import Sequence

from ..._errors import InputError
from ...text import STATUSES, Document


def has_labels(document: Document) -> bool:
    # What is no Event at all passes here, and is refused by name when it is validated.
    return any(getattr(event, "status", "") is not None for event in document.events or ())


def require_labels(documents: Sequence[Document], place: str | None = None) -> None:
    """Raises an error that names `place`, or else the documents, if no event has a status."""
    if not any(map(has_labels, documents)):
        ends = dict.fromkeys(d.id or "document" for d in (*documents[:1], *documents[-1:]))
        place = place or " to ".join(ends) or "the empty corpus"
        raise InputError(f"{place}: no event has a status ({', '.join(STATUSES)})")
