"""Documents, vocabularies and ragged batches."""

from ._document import (
    DCT,
    INVERSE_LABEL,
    LINK_LABELS,
    STATUSES,
    Document,
    Event,
    Link,
    StatedDate,
    Time,
)
from ._ragged import offsets_of, token_batches, token_ranges
from ._tokenize import MAX_TOKENS, Tokens, tokenize
from ._validate import validate
from ._vectors import load_vectors
from ._vocabulary import Vocabulary
from ._words import normalize, normalized_words

__all__ = [
    "DCT",
    "INVERSE_LABEL",
    "LINK_LABELS",
    "MAX_TOKENS",
    "STATUSES",
    "Document",
    "Event",
    "Link",
    "StatedDate",
    "Time",
    "Tokens",
    "Vocabulary",
    "load_vectors",
    "normalize",
    "normalized_words",
    "offsets_of",
    "token_batches",
    "token_ranges",
    "tokenize",
    "validate",
]
