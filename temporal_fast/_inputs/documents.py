"""Documents from whatever a caller passes to a model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..formats import as_documents
from ..text import Document
from .stanza_documents import from_stanza, is_stanza_document


def is_single(texts: object) -> bool:
    """Whether this is one text or document, and not a collection of them."""
    return isinstance(texts, str | Document) or is_stanza_document(texts)


def documents_of(items: Any, dates: str = "ignore") -> Iterator[Document]:
    """As `formats.as_documents`, which this extends to stanza's documents."""
    if is_single(items):
        items = [items]
    is_table = isinstance(items, Mapping) or hasattr(items, "itertuples")
    if isinstance(items, Iterable) and not is_table and not isinstance(items, bytes):
        items = (from_stanza(item) if is_stanza_document(item) else item for item in items)
    return as_documents(items, dates=dates)
