"""Word normalisation, so that typography never reaches a model."""

from functools import lru_cache

from ._document import Document
from ._typography import PLAIN_CHARACTERS, normal_form

_TRANSLATION = str.maketrans(PLAIN_CHARACTERS)
_TREEBANK_ESCAPES = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": '"',
    "''": '"',
    "`": "'",
}


@lru_cache(maxsize=1 << 15)
def normalize(word: str) -> str:
    """A token with plain quotes, dashes and spaces and no treebank escapes. Case is kept."""
    if not (word.isascii() and word.isprintable()):
        plain = normal_form("NFKC", word.translate(_TRANSLATION))
        word = plain.encode(errors="replace").decode()  # drops lone surrogates
    return _TREEBANK_ESCAPES.get(word) or " ".join(word.split())


def normalized_words(document: Document) -> list[str]:
    """The normalised form of each of a document's tokens."""
    text = document.text
    return [normalize(text[start:end]) for start, end in document.spans or ()]
