"""A job's input, in chunks whose bounds depend only on the input.

So a job that is resumed, or shared among processes, gives each model call the same documents as an
unbroken one.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .._errors import InputError, is_out_of_memory
from .._io.progress import progress_bar
from ..text import Document
from .inputs import ChangeWatch

# Chunks start small, so that the first results come soon, and grow to fill a batch.
_FIRST_CHUNK = 16
_MAX_CHUNK = 1024
_MAX_CHUNK_CHARACTERS = 250_000


@dataclass(frozen=True)
class Position:
    """How many documents a job has read and skipped, and a digest of those read.

    A progress record of version 1 has `text_digest` instead, which covers only ids and texts.
    """

    read: int = 0
    skipped: int = 0
    digest: str = ""
    text_digest: str = ""


@dataclass
class Chunk:
    """Documents, the input's state after them, and the fault that ended the input, if one did."""

    documents: list[Document]
    characters_before: int
    read: int
    digest: str
    error: str | None


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _contents(document: Document) -> bytes:
    # Unset fields are left out, so that a release with one more field resumes this one's jobs.
    fields = {name: value for name, value in vars(document).items() if value is not None}
    return json.dumps(fields, default=_as_json, skipkeys=True).encode()


class JobInput:
    """The documents, with a count and a digest of every field of all that have been read."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._watch = ChangeWatch(documents)
        self._documents = iter(documents)
        self._hash = hashlib.sha256()
        self._characters = 0
        self._last_id: str | None = None
        self.read = 0
        self.shortest_passed_over: Document | None = None

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def _take(self, count: int) -> Iterator[Document]:
        for document in islice(self._documents, count):
            self._hash.update(_contents(document))
            self.read += 1
            self._characters += len(document.text)
            self._last_id = document.id
            yield document

    def pass_over(self, position: Position, progress: bool) -> bool:
        """Reads up to `position`, and returns whether the same documents led there before."""
        texts = hashlib.sha256()
        done = self._take(position.read)
        for document in progress_bar(done, "resuming", total=position.read, enabled=progress):
            shortest = self.shortest_passed_over
            if shortest is None or len(document.text) < len(shortest.text):
                self.shortest_passed_over = document
            if position.text_digest:
                texts.update(f"{document.id}\0{document.text}\0".encode(errors="replace"))
        return position.digest == self.digest or position.text_digest == texts.hexdigest()

    def chunks(self) -> Iterator[Chunk]:
        error = None
        while error is None:
            documents: list[Document] = []
            start, digest = self._characters, self.digest
            try:
                for document in self._take(min(max(self.read, _FIRST_CHUNK), _MAX_CHUNK)):
                    if documents and len(document.text) >= _MAX_CHUNK_CHARACTERS:
                        # It goes alone, so that running out of memory on it costs one attempt.
                        yield Chunk(documents, start, self.read - 1, digest, None)
                        documents, start = [], self._characters - len(document.text)
                    documents.append(document)
                    digest = self.digest
                    if self._characters - start >= _MAX_CHUNK_CHARACTERS:
                        break
            except InputError as fault:
                error = str(fault)
            except Exception as fault:
                if not is_out_of_memory(fault):
                    raise
                error = f"out of memory while reading document {self.read + 1:,}"
                if self._last_id is not None:
                    error += f", the one after {self._last_id}"
            # A change explains any fault in reading, and also an early end.
            if change := self._watch.fault(now=error is not None or not documents):
                documents, error = [], change
            if not documents and error is None:
                return
            yield Chunk(documents, start, self.read, self.digest, error)
