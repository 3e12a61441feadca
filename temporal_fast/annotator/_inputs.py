"""Documents from whatever a caller passes to a model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._errors import InputError
from ..formats import as_documents
from ..text import Document
from ._stanza import from_stanza, is_stanza_document


def is_single(texts: object) -> bool:
    """Whether this is one text or document, and not a collection of them."""
    return isinstance(texts, str | Document) or is_stanza_document(texts)


def documents_of(items: Any, dates: str = "ignore") -> Iterator[Document]:
    """As `formats.as_documents`, which this extends to stanza's documents."""
    if is_single(items) or isinstance(items, bytes | os.PathLike | Mapping):
        items = [items]
    if not isinstance(items, Iterable):
        raise InputError(f"expected a text or an iterable of texts, not {type(items).__name__}")
    if not hasattr(items, "itertuples"):  # iterating a data frame would give its column names
        items = (from_stanza(item) if is_stanza_document(item) else item for item in items)
    return as_documents(items, dates=dates)
