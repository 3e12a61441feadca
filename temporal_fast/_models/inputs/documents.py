"""Documents from whatever a caller passes to a model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ...formats._iterables import as_documents
from ...text import Document
from .spacy_documents import from_spacy, is_spacy_document
from .stanza_documents import from_stanza, is_stanza_document

if TYPE_CHECKING:
    import stanza
    from spacy.tokens import Doc

Text: TypeAlias = "str | Document | Doc"
"""One text. A `stanza.Document` is one too, though stanza publishes no types."""
Parser: TypeAlias = "str | stanza.Pipeline | None"


def is_single(texts: object) -> bool:
    """Whether this is one text or document, and not a collection of them."""
    return (
        isinstance(texts, str | Document) or is_stanza_document(texts) or is_spacy_document(texts)
    )


def documents_of(items: Any, dates: str = "ignore") -> Iterator[Document]:
    """As `formats.as_documents`, which this extends to the documents of stanza and spaCy."""
    if is_single(items):
        items = [items]
    is_table = isinstance(items, Mapping) or hasattr(items, "itertuples")
    if isinstance(items, Iterable) and not is_table and not isinstance(items, bytes):
        items = map(_converted, items)
    return as_documents(items, dates=dates)


def _converted(item: object) -> object:
    if is_stanza_document(item):
        return from_stanza(item)
    return from_spacy(item) if is_spacy_document(item) else item
