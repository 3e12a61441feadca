"""Jobs whose results are annotated documents."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from .._errors import InputError
from .._io.atomic import atomic_file, atomic_folder
from .._io.workers import WorkerCount
from ..formats import ResultWriter, write_conllu, write_timeml
from ..formats._corpus_file import decode, encode, write_records
from ..text import Document
from .options import JobOptions
from .output import Assembly, check_single_file
from .results import write_results
from .run import JobSummary, Render, joined, run

Annotate = Callable[[list[Document]], Iterable[Document]]

_FORMATS = ("corpus", "conllu", "jsonl", "timeml", "tsv", "parquet")
_TIMEML_SUFFIXES = (".tml", ".xml")
_LONGEST_TIMEML_NAME = 80
_TIMEML_NAME = re.compile(r"\d{7,}-[\w-]*\.tml")
_COLUMNS = {"id": str, **dict.fromkeys(vars(Document("")), str), "year": int}


def _conllu(document: Document) -> str:
    text = io.StringIO(newline="")
    write_conllu([document], text)
    return text.getvalue()


def _timeml(document: Document) -> str:
    text = io.StringIO(newline="")
    write_timeml(document, text)
    return text.getvalue()


def _row(document: Document) -> dict[str, Any]:
    row = {"id": document.id, **vars(document)}
    for layer in ("events", "times", "links"):
        if row[layer] is not None:
            row[layer] = [item._asdict() for item in row[layer]]
    if document.stated is not None:
        row["stated"] = document.stated._asdict()
    return row


def _json_line(document: Document) -> str:
    text = io.StringIO(newline="")
    ResultWriter(text, "jsonl").write(_row(document))
    return text.getvalue()


def _spooled(document: Document) -> str:
    return base64.b64encode(encode(document)).decode() + "\n"


def _spooled_for_timeml(document: Document) -> str:
    _timeml(document)  # One that TimeML cannot hold must fail now, while it can be skipped.
    return _spooled(document)


def _converted(
    annotate: Annotate, convert: Callable[[Document], Any], chunk: list[Document]
) -> Iterator[Any]:
    return map(convert, annotate(chunk))


def _only_document(documents: Iterable[Document]) -> Iterator[Document]:
    iterator = iter(documents)
    first, second = next(iterator, None), next(iterator, None)
    if second is not None:
        raise InputError("a TimeML file holds one document; name a folder with `output=` for more")
    if first is not None:
        yield first


def _write_corpus(path: Path, lines: IO[bytes]) -> None:
    with atomic_file(path, "wb", overwrite=True) as file:
        write_records(file, map(base64.b64decode, lines))


def _write_timeml_folder(path: Path, lines: IO[bytes]) -> None:
    with atomic_folder(path, overwrite=True) as folder:
        for number, line in enumerate(lines, 1):
            document = decode(base64.b64decode(line))
            # The number keeps names distinct and in input order; an id may hold anything.
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", Path(document.id or "").name)
            file = folder / f"{number:07}-{name[-_LONGEST_TIMEML_NAME:]}.tml"
            file.write_bytes(_timeml(document).encode())


def _check_timeml_folder(path: Path) -> None:
    if path.exists() and not (path.is_dir() and all(map(_TIMEML_NAME.fullmatch, os.listdir(path)))):
        raise InputError(f"{path}: is not a folder of TimeML files from a job, so it is kept")


def write_documents(
    documents: Iterable[Document],
    annotate: Annotate,
    output: str | os.PathLike[str] | None = None,
    *,
    format: str = "corpus",
    identity: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    on_error: str = "stop",
    resume: bool = False,
    progress: bool = True,
    render: Render = joined,
    finish: Callable[[], None] | None = None,
    workers: WorkerCount = 1,
) -> JobSummary:
    """Writes what `annotate` makes of the documents; `run_job` describes the other arguments.

    `format` is "corpus", "conllu", "jsonl", "timeml", "tsv" or "parquet". The last two have a row
    for each document, with its layers as JSON. TimeML is a folder with a file for each document,
    unless `output` is `None` or ends in .tml or .xml. A corpus, a folder or Parquet appears only
    when it is complete; until then the results are kept in `OUTPUT.partial`.
    """
    if format not in _FORMATS:
        raise InputError(f"format is {format!r}; use one of {', '.join(_FORMATS)}")
    identity = {**(identity or {}), "format": format}
    options = JobOptions(identity, on_error, resume, overwrite, progress, workers)
    if format in ("tsv", "parquet"):
        if render is not joined:
            raise InputError(f"`render=` does not apply to the format {format}")
        rows = partial(_converted, annotate, _row)
        return write_results(
            documents, rows, output, columns=_COLUMNS, format=format, finish=finish, **vars(options)
        )
    assembly = None
    if format == "conllu":
        convert = _conllu
    elif format == "jsonl":
        convert = _json_line
    elif format == "corpus":
        if output is None:
            raise InputError("a corpus is a binary file; name it with `output=`")
        convert = _spooled
        assembly = Assembly(partial(check_single_file, kind="a corpus"), _write_corpus)
    elif output is None or Path(output).suffix.lower() in _TIMEML_SUFFIXES:
        convert, documents = _timeml, _only_document(documents)
    else:
        convert = _spooled_for_timeml
        assembly = Assembly(_check_timeml_folder, _write_timeml_folder)
    process = partial(_converted, annotate, convert)
    return run(documents, process, output, options, render, assembly, finish)
