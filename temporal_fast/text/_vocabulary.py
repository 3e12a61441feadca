"""Words to integers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np


class Vocabulary:
    """Numbers distinct words from 1; 0 stands for any other word.

    `len` counts the unknown word, so it is the height of an embedding table. To save one, store
    `words` and pass it back to the constructor.
    """

    UNKNOWN = 0

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = list(dict.fromkeys(words))
        self._ids = {word: index for index, word in enumerate(self.words, 1)}

    @classmethod
    def build(
        cls, texts: Iterable[Iterable[str]], min_count: int = 1, max_size: int | None = None
    ) -> "Vocabulary":
        """The words of `texts`, most frequent first and then in alphabetical order."""
        counts: Counter[str] = Counter()
        for words in texts:
            counts.update(words)
        kept = sorted(word for word, count in counts.items() if count >= min_count)
        kept.sort(key=counts.__getitem__, reverse=True)
        return cls(kept[:max_size])

    def encode(self, words: Iterable[str]) -> np.ndarray:
        """The int64 id of each word."""
        return np.fromiter(map(self._ids.get, words, repeat(self.UNKNOWN)), np.int64)

    def __getitem__(self, word: str) -> int:
        return self._ids.get(word, self.UNKNOWN)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words) + 1
