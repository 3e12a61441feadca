"""What typography means in a text: characters with a plain form, and paragraph breaks."""

import functools
import itertools
import re
import unicodedata
from typing import Literal

import numpy as np

PLAIN_CHARACTERS = {
    **dict.fromkeys("‘’‚‛′‹›´ʼ", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("—―", "--"),
    "…": "...",
    # NUL, DOS's end of file, soft hyphen, zero-width and direction marks, and byte order mark.
    **dict.fromkeys("\x00\x1a\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
}
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\u2029")
_MOST_STACKED_MARKS = 30
"""More combining marks in a row than any language uses, by Unicode's stream-safe text format."""
_MANY_NOT_ASCII = re.compile(rf"[^\0-\x7f][^\0-\x7f]{{{_MOST_STACKED_MARKS}}}")
_HALFWIDTH_SOUND_MARKS = "\uff9e\uff9f"


@functools.cache
def combining_marks() -> str:
    """The characters that attach to the one before, to go inside the brackets of a pattern."""
    characters = map(chr, range(0x300, 0x1F000))
    runs = itertools.groupby(characters, lambda c: unicodedata.category(c).startswith("M"))
    marks = (list(run) for is_mark, run in runs if is_mark)
    return "".join(f"{run[0]}-{run[-1]}" for run in marks) + _HALFWIDTH_SOUND_MARKS


def normal_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    """`unicodedata.normalize` in linear time. Its sorting of stacked marks is quadratic."""
    if text.isascii() or not _MANY_NOT_ASCII.search(text):
        return unicodedata.normalize(form, text)
    pieces = re.split(rf"([{combining_marks()}]{{{_MOST_STACKED_MARKS}}})", text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def paragraph_starts(text: str, spans: np.ndarray) -> np.ndarray:
    """The indices of the first token and of each token that follows a blank line."""
    # Each replacement keeps the length, so that positions still index `text`.
    lines = text.replace("\r\r\n", "  \n").replace("\r\n", " \n").replace("\r", "\n")
    breaks = [0, *(match.start() for match in _BLANK_LINE.finditer(lines))]
    starts = np.unique(np.searchsorted(spans[:, 0], breaks))
    return starts[starts < len(spans)]
