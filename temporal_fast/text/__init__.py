"""Documents, vocabularies and ragged batches."""

from ._document import DCT, LINK_LABELS, STATUSES, Document, Event, Link, Time
from ._ragged import batched as batched
from ._ragged import offsets_of, token_batches, token_ranges
from ._ragged import ragged_arange as ragged_arange
from ._ragged import span_array as span_array
from ._tokenize import MAX_TOKENS, Tokens, tokenize
from ._tokenize import paragraph_starts as paragraph_starts
from ._validate import validate
from ._vectors import load_vectors
from ._vocabulary import Vocabulary
from ._words import normalize, normalized_words

# Names imported above but not listed here are for the other subpackages only.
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
    "load_vectors",
    "normalize",
    "normalized_words",
    "offsets_of",
    "token_batches",
    "token_ranges",
    "tokenize",
    "validate",
]
