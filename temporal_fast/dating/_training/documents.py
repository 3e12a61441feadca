"""Dated documents to train on, and their annotation."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..._io.processes import wait_for_processes
from ..._io.progress import progress_bar
from ...annotator import Annotator
from ...formats import Corpus, write_corpus
from ...text import Document
from ...training import write_documents
from .._members.networks.training_data import stories_for_folds

_IN_MEMORY_DOCUMENTS = 2000


class DatedDocuments(Sequence[Document]):
    """Documents that all have a year.

    Attributes:
        years: The year of each.
        groups: The group of each, or `None`.
        domains: The domain of each, or `None`; in a mixed archive, its source.
        annotator: The fingerprint of the annotator behind them, if any.
        parser: The source of their tokens, tags and heads, if predicted.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self.groups: list[str | None] = []
        self.domains: list[str | None] = []
        self.annotator: str | None = None
        self.parser: str | None = None
        self.is_annotated = True
        years, digest = [], hashlib.sha256()
        for document in documents:
            years.append(document.year)
            self.groups.append(document.group)
            self.domains.append(document.domain)
            self.annotator = self.annotator or document.annotator
            self.parser = self.parser or document.parser
            self.is_annotated &= document.is_annotated
            tokens = len(document.spans or ())
            digest.update(repr((document.text, document.year, document.group, tokens)).encode())
        self.years, self._digest = np.array(years, np.int64), digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._documents)

    def __getitem__(self, index: Any) -> Any:
        return self._documents[index]

    @cached_property
    def stories(self) -> np.ndarray:
        """The story of each document, which no fold divides."""
        return stories_for_folds(self)

    def annotated(
        self, annotator: Annotator, folder: str | os.PathLike[str] | None, progress: bool
    ) -> "DatedDocuments":
        """These documents with every layer. The work is kept in `folder`, and resumes there."""
        documents: Sequence[Document]
        if folder is not None:
            path = Path(folder, f"{self._digest}-{annotator.fingerprint}-{annotator.parser}.tfc")
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_documents(self, annotator.stream, path, resume=True, progress=progress)
                wait_for_processes()
            return DatedDocuments(Corpus(path))
        stream = annotator.stream(progress_bar(self, "annotating", enabled=progress))
        if len(self) <= _IN_MEMORY_DOCUMENTS:
            documents = list(stream)
        else:
            # A mapped file outlives its name.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                write_corpus(Path(scratch, "annotated.tfc"), stream)
                documents = Corpus(Path(scratch, "annotated.tfc"))
        return DatedDocuments(documents)
