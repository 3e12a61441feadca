"""The one way from what a caller has to the sets that daters are trained and scored on."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, cast

import numpy as np

from ..._errors import InputError
from ..._io.progress import report
from ..._models.inputs.documents import documents_of
from ...annotator import Annotator
from ...formats import load_documents, mask_datelines, split_documents
from ...text import Document
from ...text._splitting import dated_only, warn_of_duplicates
from ...text._views import View
from ...training import is_main_process
from .documents import DatedDocuments
from .sources import MAX_DOCUMENTS, balanced_sample

DatedSource: TypeAlias = str | os.PathLike[str] | Iterable[Document | Mapping[str, object]]
"""A file or folder, documents with a `year`, or rows (a data frame too) with a text and a date."""

SPLITS = ("train", "valid", "test")
HELD_OUT_FRACTION = 0.1


def labelled_documents(source: DatedSource, source_column: str | None = None) -> Sequence[Document]:
    """A file's or folder's dated documents, or those of a collection.

    With `source_column`, the domain of each is its source, if it names one.
    """
    if isinstance(source, str | os.PathLike):
        return load_documents(source, dates="required", domain_column=source_column)
    if source_column is not None:
        return _with_sources(source, source_column)
    if isinstance(source, Sequence) and (not len(source) or isinstance(source[0], Document)):
        return cast("Sequence[Document]", source)
    return list(documents_of(source, dates="required"))


def _with_sources(source: Any, column: str) -> list[Document]:
    if isinstance(source, Mapping) or hasattr(source, "itertuples"):
        if column not in source:
            raise InputError(f"there is no column {column!r} to name the sources")
        names = list(source[column])
    else:
        source = list(source)
        names = [_source_of(item, column) for item in source]
    documents = documents_of(source, dates="required")
    return [
        replace(document, domain=None if _is_missing(name) else str(name))
        for document, name in zip(documents, names, strict=True)
    ]


def _is_missing(cell: object) -> bool:
    return cell is None or str(cell) in ("nan", "<NA>")


def _source_of(item: object, column: str) -> object:
    if isinstance(item, Document):
        return item.metadata.get(column, item.domain)
    return item.get(column) if isinstance(item, Mapping) else None


@dataclass
class Loader:
    """Splits, masks and annotates dated documents, and says and records what it found.

    Attributes:
        annotator: Called if any document lacks a layer; `None` if no member reads the layers.
        mask: Whether to mask datelines.
        folder: Where to keep the annotation, so that a run can resume or use several processes.
        progress: Whether to report on standard error.
        record: For each set that was prepared, its numbers of documents and masked datelines.
    """

    annotator: Callable[[], Annotator] | None
    mask: bool
    folder: str | os.PathLike[str] | None
    progress: bool
    record: dict[str, Any] = field(default_factory=dict)

    def balance(self, documents: Sequence[Document]) -> Sequence[Document]:
        """The dated documents of a mixed archive; a sample, if they are too many."""
        documents = dated_only(documents)
        for document in documents:
            if not document.domain:
                raise InputError(f"{document.id or 'a training document'}: names no source")
        if len(documents) <= MAX_DOCUMENTS:
            return documents
        names, years = np.array([(d.domain, d.year) for d in documents]).T
        rows = balanced_sample(names, years, MAX_DOCUMENTS)
        self.record["left_out"] = left_out = len(documents) - len(rows)
        self.say(f"left out: {left_out:,} documents of the largest sources' fullest years")
        return View(documents, rows.tolist())

    def split(
        self,
        train: DatedSource,
        held_out: Sequence[DatedSource | None],
        seed: int,
        fraction: float = HELD_OUT_FRACTION,
    ) -> list[Sequence[Document]]:
        """The training set, then the validation set, and the test set if `held_out` has two.

        Unless the held-out sets are given, they come from `train`: by `metadata["split"]` if every
        document has one and no wanted set would be empty, or else by `fraction` of stories.
        """
        parts = [labelled_documents(part) for part in (train, *held_out) if part is not None]
        wanted = 1 + len(held_out)
        if len(parts) == wanted:
            warn_of_duplicates(*parts)
            return parts
        recorded = _recorded_split(parts[0])
        if recorded and all(recorded[:wanted]):
            if left_out := sum(map(len, recorded[wanted:])):
                self.say(f"left out: the {left_out:,} documents of the file's own test split")
            return recorded[:wanted]
        test = fraction if wanted == len(SPLITS) else 0
        return list(split_documents(parts[0], fraction, test, seed=seed))[:wanted]

    def prepare(self, name: str, documents: Sequence[Document]) -> DatedDocuments:
        """Leaves out undated documents, masks datelines, and annotates what is not annotated."""
        masked = 0
        if len(documents):
            documents = dated_only(documents)
        if self.mask:
            documents, masked = mask_datelines(documents)
        dated = DatedDocuments(documents)
        if self.annotator is not None and not dated.is_annotated:
            dated = dated.annotated(self.annotator(), self.folder, self.progress)
        self.record[name] = {"documents": len(dated), "datelines_masked": masked}
        masking = f"{masked:,} datelines masked" if self.mask else "datelines kept"
        self.say(f"{name}: {len(dated):,} documents, {masking}")
        return dated

    def say(self, line: str) -> None:
        if self.progress and is_main_process():
            report(line)


def _recorded_split(documents: Sequence[Document]) -> list[Sequence[Document]]:
    """The documents of each of `SPLITS`; nothing, if any document does not name its own."""
    members: dict[str, list[int]] = {name: [] for name in SPLITS}
    for index, document in enumerate(documents):
        if document.metadata.get("split") not in SPLITS:
            return []
        members[document.metadata["split"]].append(index)
    return [View(documents, indices) for indices in members.values()]
