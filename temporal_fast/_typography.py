"""What typography means in a text: characters with a plain form, and paragraph breaks."""

import re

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


def paragraph_starts(text: str, spans: np.ndarray) -> np.ndarray:
    """The indices of the first token and of each token that follows a blank line."""
    # Each replacement keeps the length, so that positions still index `text`.
    lines = text.replace("\r\r\n", "  \n").replace("\r\n", " \n").replace("\r", "\n")
    breaks = [0, *(match.start() for match in _BLANK_LINE.finditer(lines))]
    starts = np.unique(np.searchsorted(spans[:, 0], breaks))
    return starts[starts < len(spans)]
