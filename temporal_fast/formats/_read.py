"""The one way in: any file, folder or archive to a stream of documents."""

import dataclasses
import functools
import itertools
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from .._errors import InputError, TemporalFastWarning
from .._io.atomic import PathLike
from .._io.workers import WorkerCount, check_worker_count
from ..text import Document
from ..text._views import Chain
from ._catalogues.columns import ColumnError
from ._catalogues.delimited import read_csv
from ._catalogues.json_rows import read_json, read_jsonl
from ._catalogues.parquet import read_parquet
from ._catalogues.xlsx import read_xlsx
from ._corpora.anafora import anafora_document, choose_annotations
from ._corpora.cat import cat_document
from ._corpora.gigaword import read_gigaword
from ._corpora.neuraldater import read_neuraldater
from ._corpora.tdg import read_tdg
from ._corpus_file import MAGIC, Corpus, read_corpus, refuse_unfinished
from ._documents.conllu import read_conllu
from ._documents.docx import read_docx
from ._documents.html import read_html, read_mhtml
from ._documents.mail import read_eml, read_mbox
from ._documents.pdf import read_pdf
from ._documents.plain import read_plain
from ._documents.timeml import LinkTable, timeml_document
from ._documents.xml import parse_xml
from ._options import Options, Records
from ._sources.files import File, Stream
from ._sources.folders import list_folders
from ._sources.format_detection import detect_format
from ._sources.read_ahead import Entry, read_in_order

Sources = PathLike | Iterable[PathLike]

_READERS: dict[str, Callable[[Stream, Options], Records]] = {
    "text": read_plain,
    "html": read_html,
    "mhtml": read_mhtml,
    "eml": read_eml,
    "mbox": read_mbox,
    "pdf": read_pdf,
    "docx": read_docx,
    "jsonl": read_jsonl,
    "json": read_json,
    "csv": read_csv,
    "tsv": read_csv,
    "xlsx": read_xlsx,
    "parquet": read_parquet,
    "conllu": read_conllu,
    "tdg": read_tdg,
    "gigaword": read_gigaword,
    "neuraldater": read_neuraldater,
    "corpus": read_corpus,
}
INPUT_FORMATS = (*_READERS, "timeml", "cat", "anafora")
"""The names of the formats that can be read."""
_CATALOGUES = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet")
_MOST_FILES_WARNED_OF = 10


@dataclasses.dataclass
class DocumentStream:
    """What `read_documents` returns. Each pass over it reads the sources again."""

    sources: list[PathLike]
    options: Options
    format: str | None
    encoding: str | None
    on_error: str
    split: str | None
    links: PathLike | None
    skipped: int = 0
    """The bad records of the latest pass, so far."""
    dropped: dict[str, Counter[str]] = dataclasses.field(default_factory=dict)
    """For each file of the latest pass, how many things of each kind its reader left out."""
    workers: WorkerCount = 1

    def __iter__(self) -> Iterator[Document]:
        self.skipped, self.dropped = 0, {}
        count, blank, first_blank = 0, 0, None
        for source, record in self._records():
            is_blank = isinstance(record, Document) and not record.text.strip()
            if isinstance(record, Document) and is_blank and not self.options.allow_empty:
                record = InputError(f"{source}: the text of {record.id} is empty")
            if isinstance(record, InputError):
                if self.on_error == "stop":
                    raise record
                self.skipped += 1
                warnings.warn(f"skipped {record}", TemporalFastWarning, stacklevel=2)
            elif self.split in (None, record.metadata.get("split")):
                count += 1
                if is_blank:
                    blank, first_blank = blank + 1, first_blank or record.id
                yield record
        if blank:
            message = f"{blank:,} of {count:,} records have no text; the first is {first_blank}"
            warnings.warn(message, TemporalFastWarning, stacklevel=2)
        if self.split and not count:
            names = ", ".join(map(str, self.sources))
            raise InputError(f"{names}: no document belongs to the split {self.split!r}")

    def _link_table(self) -> LinkTable | None:
        if self.links is None:
            return None
        for files in list_folders(self.links):
            if isinstance(files, list) and not files[0].listed:
                return LinkTable.read(files[0])
        raise InputError(f"{self.links}: `links=` takes one file, such as TimebankDense.T3.txt")

    def _entries(self) -> Iterator[Entry]:
        """At least one entry for each source."""
        for number, source in enumerate(self.sources):
            refuse_unfinished(source)
            is_empty, whole = True, File(os.fspath(source))
            for files in list_folders(source, whole.losses):
                if isinstance(files, InputError):
                    is_empty = False
                    yield Entry(number, error=files)
                    continue
                for file in choose_annotations(files, whole.losses) if files[0].listed else files:
                    is_empty, file.encoding = False, self.encoding
                    yield Entry(number, file)
            self._report_losses(whole)
            if is_empty:
                yield Entry(number)

    def _records(self) -> Iterator[tuple[PathLike, Document | InputError]]:
        """Each record with its source."""
        read = functools.partial(_read_entry, self.format, self.options, self._link_table())
        with closing(read_in_order(self._entries(), read, self.workers)) as entries:
            for number, own in itertools.groupby(entries, lambda pair: pair[0].source):
                source, found = self.sources[number], False
                for entry, records in own:
                    for record in records:
                        found = True
                        yield source, record
                    if entry.file is not None:
                        self._report_losses(entry.file)
                if not found:
                    yield source, InputError(f"{File(os.fspath(source))}: holds no documents")
        if unnamed := list(self.dropped.values())[_MOST_FILES_WARNED_OF:]:
            totals: Counter[str] = sum(unnamed, Counter())
            listing = "; ".join(f"{kind}: {number:,}" for kind, number in totals.items())
            message = f"{len(unnamed):,} more files: left out {listing}"
            warnings.warn(message, TemporalFastWarning, stacklevel=3)

    def _report_losses(self, file: File) -> None:
        if file.losses:
            self.dropped[str(file)] = file.losses.counts
            if len(self.dropped) <= _MOST_FILES_WARNED_OF:
                warnings.warn(f"{file}: left out {file.losses}", TemporalFastWarning, stacklevel=4)


def named_files(stream: DocumentStream) -> Iterator[str]:
    """The files that catalogues on disk or standard input name, unopened. Pipes are not read."""
    options = dataclasses.replace(stream.options, only_paths=True, dates="ignore")
    for source in stream.sources:
        with suppress(InputError):
            listed = (f for files in list_folders(source) if isinstance(files, list) for f in files)
            for file in listed:
                if file.is_on_disk or file.path == "-":
                    file.encoding = stream.encoding
                    rows = _read_entry(stream.format, options, None, Entry(0, file))
                    yield from (row.text for row in rows if isinstance(row, Document) and row.text)


def _read_entry(
    format: str | None, options: Options, table: LinkTable | None, entry: Entry
) -> Records:
    """An entry's records. A fault that ends its file is the last of them."""
    if (file := entry.file) is None:
        yield from filter(None, [entry.error])
        return
    try:
        yield from _read_file(file, format, options, table)
    except InputError as error:
        if isinstance(error, ColumnError) and not file.listed:
            raise  # A mistake in the options is not a record to skip.
        yield error
    except MemoryError:
        yield InputError(f"{file}: out of memory while reading it")


def _read_file(
    file: File, format: str | None, options: Options, table: LinkTable | None
) -> Records:
    with file.open() as stream:
        name = format or detect_format(stream)
        has_columns = options.text_column or options.file_column
        if name == "text" and has_columns and not format and not file.listed:
            name = "csv"
        if options.only_paths and name not in _CATALOGUES:
            return
        if name == "links":
            if not file.listed:
                raise InputError(f"{file}: holds only links; pass it as `links=`")
            file.losses.add("tables of links, which `links=` reads", str(file))
        elif name in _READERS and table:
            raise InputError(f"{file}: is not TimeML, which `links=` needs")
        elif name in _READERS:
            yield from _READERS[name](stream, options)
        elif document := _xml_document(parse_xml(stream), file, name, table):
            yield document


def _xml_document(root: Any, file: File, name: str, table: LinkTable | None) -> Document | None:
    if name == "timeml" or root.tag in ("TimeML", "TempEval"):
        return timeml_document(root, file, table)
    if root.find("token") is not None:
        return cat_document(root, file)
    if root.find("annotations") is not None:
        return anafora_document(root, file)
    raise InputError(
        f"{file}:{root.sourceline}: XML with the root <{root.tag}> is not TimeML, CAT or Anafora;"
        ' for the text of a page, pass `format="html"`'
    )


def read_documents(
    sources: Sources,
    *,
    format: str | None = None,
    text_column: str | None = None,
    file_column: str | None = None,
    date_column: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    domain_column: str | None = None,
    events_column: str | None = None,
    keep_columns: Iterable[str] = (),
    dates: str = "optional",
    allow_empty: bool = True,
    encoding: str | None = None,
    on_error: str = "stop",
    split: str | None = None,
    links: PathLike | None = None,
    sheet: str | None = None,
    workers: WorkerCount = 1,
) -> DocumentStream:
    """Reads documents lazily and in order.

    What a reader leaves out of a file, such as an attachment or a link to a missing id, is
    counted in a warning and in the stream's `.dropped`.

    Args:
        sources: Files, folders, archives, paths into archives, or "-" for standard input.
        format: One of `INPUT_FORMATS`; by default each file's name and opening decide.
        text_column: A catalogue's column of texts. Usual names are found without it.
        file_column: Instead, its column of file names, relative to the catalogue.
        date_column: The column that gives `Document.year` and `Document.date`.
        id_column: The column that gives `Document.id`; without one it is the file and line.
        group_column: The column that gives `Document.group`.
        domain_column: The column that gives `Document.domain`.
        events_column: A column of JSON lists of `[start, end]` or `[start, end, status]`.
        keep_columns: Columns to copy into `Document.metadata`.
        dates: "required" if a catalogue must have a date column, "ignore" not to read one.
        allow_empty: Whether a record with no text is an empty document, or else a bad record.
        encoding: That of the text files; by default it is detected.
        on_error: "stop" raises at a bad record; "skip" warns and counts it in `.skipped`.
        split: Only this standard split, "train", "valid" or "test", of a corpus that has one.
        links: TimeBank-Dense's table. Only its stories are read, with its links for their own.
        sheet: The sheet of a workbook; by default the first with a text column.
        workers: How many processes read HTML, PDF and DOCX files, or "auto" for one a core.

    Raises:
        InputError: While iterating, with the file, the place and the cause.
    """
    choices = {
        "format": (format, (None, *INPUT_FORMATS)),
        "dates": (dates, ("optional", "required", "ignore")),
        "on_error": (on_error, ("stop", "skip")),
        "split": (split, (None, "train", "valid", "test")),
    }
    for name, (value, allowed) in choices.items():
        if value not in allowed:
            raise InputError(f"{name} is {value!r}; use one of {', '.join(filter(None, allowed))}")
    check_worker_count(workers)
    if text_column and file_column:
        raise InputError("give `text_column=` or `file_column=`, not both")
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    roles = (date_column, id_column, group_column, domain_column, events_column)
    kept = (keep_columns,) if isinstance(keep_columns, str) else tuple(keep_columns)
    options = Options(text_column, file_column, *roles, kept, dates, allow_empty, sheet)
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    return DocumentStream(paths, options, format, encoding, on_error, split, links, workers=workers)


def load_documents(sources: Sources, **options: Any) -> Sequence[Document]:
    """`read_documents`, with its keywords, for random access. Annotated corpora are mapped."""
    stream = read_documents(sources, **options)
    if stream.sources and not stream.split and all(map(_is_corpus, stream.sources)):
        corpora = [Corpus(source) for source in stream.sources]
        return corpora[0] if len(corpora) == 1 else Chain(corpora)
    documents = list(stream)
    if stream.skipped:
        warnings.warn(f"bad records skipped: {stream.skipped:,}", TemporalFastWarning, stacklevel=2)
    return documents


def _is_corpus(source: PathLike) -> bool:
    if not os.path.isfile(source) or not os.access(source, os.R_OK):
        return False
    with open(source, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC
