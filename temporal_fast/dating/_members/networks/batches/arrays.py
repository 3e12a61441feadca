"""Each document as integer arrays, built once and kept on disk when there are many."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple, TypeVar

import numpy as np

from ....._errors import InputError
from .....annotator import Annotation
from .....text import LINK_LABELS, Document, normalized_words, offsets_of, token_ranges, validate
from .....text._ragged import span_array

Annotated = TypeVar("Annotated", bound=Document | Annotation)

LAYERS = ("heads", "links")
"""What the networks read. They need no tags."""
_SPILL_BYTES = 32 << 20
_LINK_TYPES = {label: index for index, label in enumerate(LINK_LABELS)}


class RaggedRows:
    """Some int32 rows for each document. Past a limit they move to a mapped temporary file."""

    def __init__(self, columns: int) -> None:
        self.rows = np.zeros((0, columns), np.int32)
        self.offsets = offsets_of([])
        self._lengths: list[int] = []
        self._pending = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, rows: np.ndarray) -> None:
        self._lengths.append(len(rows))
        self._pending += rows.astype(np.int32).tobytes()
        if len(self._pending) >= _SPILL_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(self._pending)
            self._pending.clear()

    def finish(self) -> None:
        """Makes what was appended readable."""
        if self._file is None:
            flat = np.frombuffer(self._pending, np.int32)
        else:
            with self._file as file:
                file.write(self._pending)
                file.flush()
                flat = np.asarray(np.memmap(file, np.int32, "r+"))
        self.rows = flat.reshape(-1, self.rows.shape[1])
        self.offsets = offsets_of(self._lengths)
        self._lengths, self._pending, self._file = [], bytearray(), None

    def __getitem__(self, index: int) -> np.ndarray:
        return self.rows[self.offsets[index] : self.offsets[index + 1]]

    def take(self, indices: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The int64 columns of these documents, end to end, and each one's number of rows."""
        starts, ends = self.offsets[indices], self.offsets[1:][indices]
        parts = [self.rows[start:end] for start, end in zip(starts, ends, strict=True)]
        return np.concatenate(parts).T.astype(np.int64, order="C"), ends - starts


class DocumentRows(NamedTuple):
    """One document's part of `DocumentArrays`."""

    words: np.ndarray
    heads: np.ndarray
    mentions: np.ndarray
    links: np.ndarray


class DocumentArrays:
    """What the networks read of annotated documents. Every index counts within its document.

    Attributes:
        tokens: For each token its word, its head, and how often the document has that word.
        mentions: For each event and then each time, its first token and the one after its last.
        links: For each link its source node, target node and label.
    """

    def __init__(self, documents: Iterable[DocumentRows]) -> None:
        self.tokens, self.mentions, self.links = RaggedRows(3), RaggedRows(2), RaggedRows(3)
        for words, heads, mentions, links in documents:
            _, distinct, repeats = np.unique(words, return_inverse=True, return_counts=True)
            self.tokens.append(np.stack([words, heads, repeats[distinct]], axis=1))
            self.mentions.append(mentions)
            self.links.append(links)
        for rows in (self.tokens, self.mentions, self.links):
            rows.finish()
        self.lengths = np.diff(self.tokens.offsets)

    @classmethod
    def of(
        cls, documents: Iterable[Annotated], number_words: Callable[[Annotated], np.ndarray]
    ) -> "DocumentArrays":
        """The arrays of annotated documents, whose tokens get their ids from `number_words`."""
        return cls(_rows_of(document, number_words) for document in documents)

    def __len__(self) -> int:
        return len(self.lengths)

    def rows(self, index: int) -> DocumentRows:
        tokens = self.tokens[index]
        return DocumentRows(tokens[:, 0], tokens[:, 1], self.mentions[index], self.links[index])

    def digest(self) -> str:
        """A hash that differs whenever the networks would read something else."""
        digest = hashlib.sha256()
        for rows in (self.tokens, self.mentions, self.links):
            digest.update(rows.offsets.data)
            digest.update(rows.rows.ravel().data)
        return digest.hexdigest()


def lexicon_words(document: Document | Annotation) -> Iterator[str]:
    """A document's tokens as a dater's lexicon spells them."""
    words = document.words if isinstance(document, Annotation) else normalized_words(document)
    return map(str.lower, words)


def annotation_rows(annotation: Annotation, words: np.ndarray) -> DocumentRows:
    """The rows of an annotation with `LAYERS`, whose tokens have the ids `words`."""
    assert annotation.heads is not None and annotation.links is not None
    mentions = np.concatenate([span_array(annotation.events), span_array(annotation.times)])
    ranges = token_ranges(annotation.spans, mentions)
    return DocumentRows(words, annotation.heads, ranges, annotation.links)


def _rows_of(document: Annotated, number_words: Callable[[Annotated], np.ndarray]) -> DocumentRows:
    if isinstance(document, Annotation):
        return annotation_rows(document, number_words(document))
    if not isinstance(document, Document):
        raise InputError(f"expected an annotated Document, not {type(document).__name__}")
    if not document.is_annotated:
        raise InputError(f"{document.id or 'a document'}: annotate it before dating it")
    words = number_words(document)
    heads = np.array(document.heads, np.int64)
    mentions = np.concatenate([span_array(document.events), span_array(document.times)])
    links = np.array(
        [(link[0], link[1], _LINK_TYPES.get(link[2], -1)) for link in document.links or ()]
    ).reshape(-1, 3)
    # An index out of range would point into the batch's next document. The full check, which
    # names the fault, costs as much as the network, so it runs only when this one fails.
    if (
        len(heads) != len(words)
        or heads.max(initial=-1) >= len(words)
        or links.min(initial=0) < 0
        or links[:, :2].max(initial=0) > len(mentions)
    ):
        validate(document)
    return DocumentRows(words, heads, token_ranges(document.spans, mentions), links)
