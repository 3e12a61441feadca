"""Jobs whose results are annotated documents."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._errors import InputError
from ..._io.atomic import atomic_file, atomic_folder, refuse_overwrite
from ..._io.processes import is_main_process
from ...formats import ResultWriter, write_conllu, write_timeml
from ...formats._corpus import decode, encode, partial_folder, write_records
from ...text import Document
from .output import COMPRESSORS
from .run import JobSummary, run_job

_TIMEML_SUFFIXES = (".tml", ".xml")


def _conllu(document: Document) -> str:
    text = io.StringIO(newline="")
    write_conllu([document], text)
    return text.getvalue()


def _timeml(document: Document) -> str:
    text = io.StringIO(newline="")
    write_timeml(document, text)
    return text.getvalue()


def _json_line(document: Document) -> str:
    row = {"id": document.id, **vars(document)}
    for layer in ("events", "times", "links"):
        row[layer] = row[layer] and [item._asdict() for item in row[layer]]
    text = io.StringIO(newline="")
    ResultWriter(text, "jsonl").write(row)
    return text.getvalue()


def _spooled(document: Document) -> str:
    return base64.b64encode(encode(document)).decode() + "\n"


def _spooled_for_timeml(document: Document) -> str:
    _timeml(document)  # One that TimeML cannot hold must fail now, while it can be skipped.
    return _spooled(document)


def _only_document(documents: Iterable[Document]) -> Iterator[Document]:
    iterator = iter(documents)
    first, second = next(iterator, None), next(iterator, None)
    if second is not None:
        raise InputError("a TimeML file holds one document; name a folder with `output=` for more")
    if first is not None:
        yield first


def _write_corpus(path: Path, records: Iterable[bytes]) -> None:
    with atomic_file(path, "wb", overwrite=True) as file:
        write_records(file, records)


def _write_timeml_folder(path: Path, records: Iterable[bytes]) -> None:
    with atomic_folder(path, overwrite=True) as folder:
        for number, record in enumerate(records, 1):
            document = decode(record)
            # The number keeps names distinct and in input order; an id may hold anything.
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", Path(document.id or "").name)[-80:]
            (folder / f"{number:07}-{name}.tml").write_bytes(_timeml(document).encode())


def _check_destination(path: Path, format: str, overwrite: bool) -> None:
    refuse_overwrite(path, overwrite)
    if format == "timeml":
        if path.exists() and not (
            path.is_dir() and all(p.suffix == ".tml" for p in path.iterdir())
        ):
            raise InputError(f"{path}: is not a folder of TimeML files, so it is not replaced")
    elif path.exists() and not path.is_file():
        raise InputError(f"{path}: is a folder or a device, and a corpus is one file")
    elif path.suffix.lower() in COMPRESSORS:
        raise InputError(f"{path}: a corpus is compressed already; leave out {path.suffix}")


def write_documents(
    documents: Iterable[Document],
    annotate: Callable[[list[Document]], Iterable[Document]],
    output: str | os.PathLike[str] | None = None,
    *,
    format: str = "corpus",
    identity: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> JobSummary:
    """Writes what `annotate` makes of the documents; `run_job` describes the other arguments.

    `format` is "corpus", "conllu", "jsonl" or "timeml". TimeML is a folder with a file for each
    document, unless `output` is `None` or ends in .tml or .xml. A corpus or a folder appears only
    when it is complete; until then the results are kept in `OUTPUT.partial`.
    """
    options = {
        **options,
        "identity": {**(identity or {}), "format": format},
        "overwrite": overwrite,
    }

    def run(source: Iterable[Document], write: Callable[[Document], str], to: Any) -> JobSummary:
        return run_job(source, lambda chunk: map(write, annotate(chunk)), to, **options)

    if format in ("conllu", "jsonl"):
        return run(documents, _conllu if format == "conllu" else _json_line, output)
    if format not in ("corpus", "timeml"):
        raise InputError(f"format is {format!r}; use one of corpus, conllu, jsonl, timeml")
    if format == "timeml" and (output is None or Path(output).suffix.lower() in _TIMEML_SUFFIXES):
        return run(_only_document(documents), _timeml, output)
    if output is None:
        raise InputError("a corpus is a binary file; name it with `output=`")
    path = Path(output)
    spool = partial_folder(path) / "records"
    if is_main_process():
        _check_destination(path, format, overwrite)

    def finish() -> None:
        _check_destination(path, format, overwrite)
        with open(spool, "rb") as lines:
            write = _write_corpus if format == "corpus" else _write_timeml_folder
            write(path, map(base64.b64decode, lines))

    options["finish"] = finish
    summary = run(documents, _spooled if format == "corpus" else _spooled_for_timeml, spool)
    if is_main_process():
        spool.unlink()
        with suppress(OSError):
            spool.parent.rmdir()
    return summary
