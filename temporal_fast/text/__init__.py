"""Documents, vocabularies and ragged batches."""

from ._document import DCT, LINK_LABELS, STATUSES, Document, Event, Link, Time
from ._ragged import batched, offsets_of, ragged_arange, span_array, token_batches, token_ranges
from ._tokenize import MAX_TOKENS, Tokens, paragraph_starts, tokenize
from ._validate import validate
from ._vectors import load_vectors
from ._vocabulary import Vocabulary
from ._words import normalize, normalized_words

__all__ = [
    "DCT",
    "LINK_LABELS",
    "MAX_TOKENS",
    "STATUSES",
    "Document",
    "Event",
    "Link",
    "Time",
    "Tokens",
    "Vocabulary",
    "batched",
    "load_vectors",
    "normalize",
    "normalized_words",
    "offsets_of",
    "paragraph_starts",
    "ragged_arange",
    "span_array",
    "token_batches",
    "token_ranges",
    "tokenize",
    "validate",
]
