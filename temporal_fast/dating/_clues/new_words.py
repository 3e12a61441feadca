"""Terms that did not exist before some year, such as "COVID"."""

import functools
import re
import string
from collections import defaultdict
from pathlib import Path

from ...text._calendar import LAST_YEAR
from .clue import NEW_WORD, Clue

_KEPT = (string.ascii_letters + string.digits).encode()
_FOLDED = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256)).lower()


@functools.cache
def _terms() -> dict[bytes, list[tuple[int, list[bytes]]]]:
    """Each term's year and words, under the longest of those."""
    terms = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text("ascii").splitlines():
        year, _, listing = line.partition(" ")
        if not year.isdigit():
            continue
        for term in listing.split(", "):
            words = _folded(term).split()
            terms[max(words, key=len)].append((int(year), words))
    return dict(terms)


def _folded(text: str) -> bytes:
    """Lower-case letters and digits with spaces between, a byte for each character."""
    return text.encode("ascii", "replace").translate(_FOLDED)


def newest_word(text: str) -> Clue | None:
    """The text's newest term of the list, at its first place. Older ones add nothing."""
    folded, terms = _folded(text), _terms()
    present = set(folded.split())
    candidates = [term for key in terms.keys() & present for term in terms[key]]
    for year, words in sorted(candidates, reverse=True):
        if not present.issuperset(words):
            continue
        for match in re.finditer(b" {1,3}".join(words), folded):
            start, end = match.span()
            # An accented letter is folded to a space, but is no end of a word.
            if not text[max(0, start - 1) : start].isalnum() and not text[end : end + 1].isalnum():
                return Clue(NEW_WORD, text[start:end], start, end, year, LAST_YEAR)
    return None
