"""Splits texts into words."""

import re

import numpy as np

from ._compiled import Texts, compiled
from ._ragged import offsets_of, span_array

# A single line end is only a space, so that hard-wrapped text reads the same.
_TOKEN = re.compile(
    r"[^\W_]+(?:[\u00ad\u200b-\u200f\u2060\u0300-\u036f]+[^\W_]*)*"
    r"|[.!?…]|\n[^\S\n]*\n|\r[^\S\r\n]*\r(?!\n)"
)


@compiled
def split_words(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """The `[n, 2]` spans of all words, stops and paragraph breaks, and each text's offsets."""
    found = [[match.span() for match in _TOKEN.finditer(text)] for text in texts.strings]
    return span_array(span for spans in found for span in spans), offsets_of([*map(len, found)])
