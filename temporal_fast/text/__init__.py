"""Documents, vocabularies and ragged batches."""

from ._document import DCT, LINK_LABELS, STATUSES, Document, Event, Link, Time

__all__ = ["DCT", "LINK_LABELS", "STATUSES", "Document", "Event", "Link", "Time"]
