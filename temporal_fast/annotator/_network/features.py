"""What the network sees of a word: its form's id, and hashes of its affixes and shape."""

import re
import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch

from ...text import Vocabulary
from .segments import SegmentedText

AFFIXES = 8
_HASHES = struct.Struct(f"{AFFIXES}q")
_SLOTS = [crc32(str(slot).encode()) for slot in range(AFFIXES)]
_SHAPE_LENGTH = 24
_DIGITS = str.maketrans("123456789", "000000000")
_LONG_RUN = re.compile(r"(.)\1*(?=\1{4})")  # what a run has beyond four characters
# Spacing tells an opening quote from a closing one and a hyphen from a dash. Only the space before
# a mark counts, since a wrapped line may end in a hyphen.
_SPACED_MARKS = frozenset("\"'-")


class TokenBatch(NamedTuple):
    """Segments end to end. Token `t` is the distinct word `rows[t]`."""

    forms: torch.Tensor
    affixes: torch.Tensor
    rows: torch.Tensor
    offsets: torch.Tensor


@lru_cache(maxsize=1 << 15)
def form_of(word: str) -> str:
    """The spelling under which a word is looked up: lower case, with every digit as 0."""
    return word.lower().translate(_DIGITS)


def _letter_class(letter: str) -> str:
    if letter.isupper():
        return "X"
    if letter.isalpha():
        return "x"
    return "0" if letter.isdigit() else letter


_CLASSES = str.maketrans({chr(code): _letter_class(chr(code)) for code in range(128)})


@lru_cache(maxsize=1 << 15)
def _affix_hashes(word: str) -> bytes:
    form = form_of(word)
    start = word[:_SHAPE_LENGTH]
    classes = start.translate(_CLASSES) if start.isascii() else "".join(map(_letter_class, start))
    shape = _LONG_RUN.sub("", classes)
    # The first two characters keep their digits, which tell a year from other numbers.
    prefixes = (word[:1], word[:2].lower(), form[:3])
    parts = (shape, *prefixes, form[-1:], form[-2:], form[-3:], form[-4:])
    return _HASHES.pack(*map(crc32, map(str.encode, parts), _SLOTS))


def spaced_words(text: SegmentedText) -> list[str]:
    """The words, with `<` before each quote or hyphen that touches the previous token."""
    words = text.words.copy()
    marks = np.fromiter(compress(count(), map(_SPACED_MARKS.__contains__, words)), np.int64)
    starts = text.spans[marks, 0]
    touches = starts == text.spans[marks - 1, 1]
    for mark, start, touching in zip(marks.tolist(), starts.tolist(), touches, strict=True):
        if touching or text.text.startswith("''", start):
            words[mark] = "<" + words[mark]
    return words


def token_batch(words: Sequence[str], offsets: np.ndarray, vocabulary: Vocabulary) -> TokenBatch:
    """Looks up each distinct word once."""
    row_of = dict(zip(dict.fromkeys(words), count()))
    hashes = np.frombuffer(bytearray().join(map(_affix_hashes, row_of)), np.int64)
    return TokenBatch(
        torch.from_numpy(vocabulary.encode(map(form_of, row_of))),
        torch.from_numpy(hashes.reshape(-1, AFFIXES)),
        torch.from_numpy(np.fromiter(map(row_of.__getitem__, words), np.int64, len(words))),
        torch.from_numpy(offsets),
    )
