"""What the network sees of a word: its form's id, and hashes of its affixes and shape."""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch

from ...text import Vocabulary
from .segments import SegmentedText

AFFIXES = 8
_CACHED_WORDS = 1 << 16
_ENTRY = struct.Struct(f"{1 + AFFIXES}q")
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


class WordFeatures(dict[str, bytes]):
    """Maps a word to its form's id and its hashes, as packed int64. It fills as it is asked."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        form, start = form_of(word), word[:_SHAPE_LENGTH]
        shape = start.translate(_CLASSES) if start.isascii() else "".join(map(_letter_class, start))
        # The first two characters keep their digits, which tell a year from other numbers.
        prefixes = (word[:1], word[:2].lower(), form[:3])
        parts = (_LONG_RUN.sub("", shape), *prefixes, form[-1:], form[-2:], form[-3:], form[-4:])
        hashes = map(crc32, map(str.encode, parts), _SLOTS)
        entry = self[word] = _ENTRY.pack(self.vocabulary[form], *hashes)
        return entry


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


def token_batch(words: Sequence[str], offsets: np.ndarray, features: WordFeatures) -> TokenBatch:
    """Looks up each distinct word once."""
    row_of: dict[str, int] = defaultdict(count().__next__)
    rows = np.fromiter(map(row_of.__getitem__, words), np.int64, len(words))
    packed = bytearray().join(map(features.__getitem__, row_of))
    entries = np.frombuffer(packed, np.int64).reshape(-1, 1 + AFFIXES)
    return TokenBatch(*map(torch.from_numpy, (entries[:, 0], entries[:, 1:], rows, offsets)))
