"""Part of a sequence of documents, without a copy of them in memory."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import overload

from ._document import Document


class LazyDocuments(Sequence[Document]):
    """A sequence that makes each document when it is asked for. Its slices are lazy too."""

    def _get(self, index: int) -> Document:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int) -> Document: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Document]: ...
    def __getitem__(self, index: int | slice) -> Document | Sequence[Document]:
        chosen = range(len(self))[index]
        return View(self, chosen) if isinstance(chosen, range) else self._get(chosen)

    def __iter__(self) -> Iterator[Document]:
        return map(self._get, range(len(self)))


class View(LazyDocuments):
    """The documents at `indices`, each passed through `change`."""

    def __init__(
        self,
        documents: Sequence[Document],
        indices: Sequence[int] | None = None,
        change: Callable[[Document], Document] | None = None,
    ) -> None:
        self._documents, self._change = documents, change
        self._indices = range(len(documents)) if indices is None else indices

    def __len__(self) -> int:
        return len(self._indices)

    def _get(self, index: int) -> Document:
        document = self._documents[self._indices[index]]
        return self._change(document) if self._change else document


class Chain(LazyDocuments):
    """Several sequences as one."""

    def __init__(self, parts: Sequence[Sequence[Document]]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def _get(self, index: int) -> Document:
        part = bisect.bisect_right(self._starts, index) - 1
        return self._parts[part][index - self._starts[part]]
