"""From what a caller has to dated, masked and annotated documents to train on."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._collections.splitting import dated_only
from ..._inputs.documents import documents_of
from ..._io.processes import wait_for_processes
from ..._io.progress import progress_bar
from ...annotator import Annotator
from ...formats import Corpus, load_documents, mask_datelines, write_corpus
from ...text import Document
from ...training import write_documents

_IN_MEMORY_DOCUMENTS = 2000


def labelled_documents(source: Any) -> Sequence[Document]:
    """A file's or folder's dated documents, or those of a collection."""
    if isinstance(source, str | os.PathLike):
        return load_documents(source, dates="required")
    if isinstance(source, Sequence) and (not len(source) or isinstance(source[0], Document)):
        return source
    return list(documents_of(source, dates="required"))


class DatedDocuments(Sequence[Document]):
    """Documents that all have a year.

    Attributes:
        years: The year of each.
        groups: The group of each, or `None`.
        masked: How many had a dateline that was masked.
        undated: How many others were left out for lack of a year.
        annotator: The fingerprint of the annotator behind them, if any.
        parser: The source of their tokens, tags and heads, if predicted.
    """

    def __init__(self, documents: Sequence[Document], masked: int = 0, undated: int = 0) -> None:
        self._documents, self.masked, self.undated = documents, masked, undated
        self.groups: list[str | None] = []
        self.annotator: str | None = None
        self.parser: str | None = None
        self.is_annotated = True
        years, digest = [], hashlib.sha256()
        for document in documents:
            years.append(document.year)
            self.groups.append(document.group)
            self.annotator = self.annotator or document.annotator
            self.parser = self.parser or document.parser
            self.is_annotated &= document.is_annotated
            digest.update(repr((document.text, document.year, document.group)).encode())
        self.years, self._digest = np.array(years, np.int64), digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._documents)

    def __getitem__(self, index: Any) -> Any:
        return self._documents[index]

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
            return DatedDocuments(Corpus(path), self.masked, self.undated)
        stream = annotator.stream(progress_bar(self, "annotating", enabled=progress))
        if len(self) <= _IN_MEMORY_DOCUMENTS:
            documents = list(stream)
        else:
            # A mapped file outlives its name.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                write_corpus(Path(scratch, "annotated.tfc"), stream)
                documents = Corpus(Path(scratch, "annotated.tfc"))
        return DatedDocuments(documents, self.masked, self.undated)


def prepare(
    documents: Sequence[Document],
    annotator: Annotator | Callable[[], Annotator] | None = None,
    *,
    mask: bool = True,
    annotate: bool = True,
    folder: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> DatedDocuments:
    """Leaves out the undated documents, masks datelines, and annotates what is not annotated.

    Args:
        documents: Any sequence, such as a memory-mapped corpus.
        annotator: An annotator, or a function to call if one is needed; the shipped one by default.
        mask: Whether to mask datelines.
        annotate: Whether the result must be annotated.
        folder: Where to keep the annotation, so that a run can resume or use several processes.
        progress: Whether to show a bar.
    """
    dated, masked = dated_only(documents) if len(documents) else documents, 0
    if mask:
        dated, masked = mask_datelines(dated)
    prepared = DatedDocuments(dated, masked, len(documents) - len(dated))
    if prepared.is_annotated or not annotate:
        return prepared
    if not isinstance(annotator, Annotator):
        annotator = (annotator or Annotator.from_pretrained)()
    return prepared.annotated(annotator, folder, progress)
