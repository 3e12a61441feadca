"""Running a model over any number of documents, in flat memory, on one process or many.

Documents are taken in chunks whose bounds depend only on the input. So a job that is resumed, or
shared among processes, gives each model call the same documents as an unbroken one.
"""

import hashlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import closing
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..._errors import InputError, TemporalFastWarning
from ..._io.processes import from_main_process, gather_on_main_process, join_processes, world
from ..._io.progress import progress_bar
from ...text import Document
from .output import Position, StreamOutput, open_output

Process = Callable[[list[Document]], Iterable[Any]]
Render = Callable[[list[Any], bool], str]

# Chunks start small, so that the first results come soon, and grow to fill a GPU.
_FIRST_CHUNK = 16
_MAX_CHUNK = 1024
_MAX_CHUNK_CHARACTERS = 1_000_000


class JobSummary(NamedTuple):
    """How many documents have results, how many were skipped, and how many an earlier run read."""

    written: int
    skipped: int
    resumed: int


@dataclass
class _Chunk:
    documents: list[Document]
    read: int
    digest: str
    error: str | None


@dataclass
class _Outcome:
    results: list[Any] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    error: str | None = None


class _Input:
    """The documents in chunks, with a count and a digest of all that have been read."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self.documents = iter(documents)
        self.read = 0
        self.hash = hashlib.sha256()

    def __iter__(self) -> Iterator[Document]:
        for document in self.documents:
            self.read += 1
            self.hash.update(f"{document.id}\0{document.text}\0".encode(errors="replace"))
            yield document

    def pass_over(self, position: Position, progress: bool) -> bool:
        """Reads up to `position`, and returns whether the same documents led there before."""
        done = islice(self, position.read)
        for _ in progress_bar(done, "resuming", total=position.read, enabled=progress):
            pass
        return self.hash.hexdigest() == position.digest

    def chunks(self) -> Iterator[_Chunk]:
        error = None
        while error is None:
            documents, characters = [], 0
            try:
                for document in islice(self, min(max(self.read, _FIRST_CHUNK), _MAX_CHUNK)):
                    documents.append(document)
                    characters += len(document.text)
                    if characters >= _MAX_CHUNK_CHARACTERS:
                        break
            except InputError as fault:
                error = str(fault)
            if not documents and error is None:
                return
            yield _Chunk(documents, self.read, self.hash.hexdigest(), error)


def _results(documents: list[Document], process: Process) -> Iterator[list[Any] | InputError]:
    """The results in order, with its error in place of each document that cannot be processed."""
    try:
        yield list(process(documents)) if documents else []
    except InputError as error:
        if len(documents) > 1:
            middle = len(documents) // 2
            yield from _results(documents[:middle], process)
            yield from _results(documents[middle:], process)
        else:
            name = documents[0].id
            is_named = name is None or f"{name}:" in str(error)
            yield error if is_named else InputError(f"{name}: {error}")


def _process_chunk(chunk: _Chunk, process: Process, skip: bool) -> _Outcome:
    outcome = _Outcome(error=chunk.error)
    for result in _results(chunk.documents, process):
        if isinstance(result, list):
            outcome.results += result
        elif skip:
            outcome.skipped.append(str(result))
        else:
            outcome.error = str(result)
            break
    return outcome


def _write_round(
    output: StreamOutput, chunks: list[_Chunk], reports: list[dict[str, Any]], render: Render
) -> str | None:
    """Writes each process's results, in input order, up to the first error, which it returns."""
    if len({report["digest"] for report in reports}) > 1:
        return "the processes read different documents; give each the same input"
    for chunk, report in zip(chunks, reports, strict=False):
        outcome, position = _Outcome(**report["outcome"]), output.position
        for reason in outcome.skipped:
            warnings.warn(f"skipped {reason}", TemporalFastWarning, stacklevel=3)
        if outcome.results or outcome.error is None:
            output.write(render(outcome.results, position.read == 0))
        if outcome.error is not None:
            return outcome.error
        output.reach(Position(chunk.read, position.skipped + len(outcome.skipped), chunk.digest))
    return None


def run_job(
    documents: Iterable[Document],
    process: Process,
    output: str | os.PathLike[str] | None = None,
    *,
    render: Render = lambda results, first: "".join(results),
    identity: Mapping[str, Any] | None = None,
    on_error: str = "stop",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    finish: Callable[[], None] | None = None,
) -> JobSummary:
    """Writes what `process` makes of the documents, in input order.

    Under `torchrun` every process reads the input, each document is processed by one of them, and
    the main process writes all results.

    Args:
        documents: Read once, lazily.
        process: From a list of documents, their results: strings, or any JSON for `render`.
        output: A file, compressed if it ends in .gz, .xz or .bz2; `None` for standard output.
        render: From a chunk's results and whether it is the first chunk, the text to write.
        identity: Plain JSON settings that a resumed job must share, such as a model's fingerprint.
        on_error: "stop" or "skip", for a document that makes `process` raise an `InputError`.
            Either way, the results before it are written whole.
        resume: Whether to go on with an existing `output`.
        overwrite: Whether to replace an existing `output` that is not resumed.
        progress: Whether to show a bar with the rate on standard error.
        finish: Called in the main process once `output` is complete. If it fails, resuming calls
            it again without repeating the job.
    """
    if on_error not in ("stop", "skip"):
        raise InputError(f"on_error must be stop or skip, not {on_error!r}")
    join_processes()
    rank, processes = world()
    path = None if output is None else Path(output)
    sink = open_output(path, identity or {}, resume, overwrite) if rank == 0 else StreamOutput()
    with closing(sink):
        start = Position(**from_main_process(asdict(sink.position)))
        source = _Input(documents)
        if start.read and not source.pass_over(start, progress):
            raise InputError(f"{output}: cannot resume, because the input has changed")
        # A bar would be torn by results that go to the same terminal.
        shown = progress and not (output is None and sys.stdout.isatty())
        total = len(documents) if isinstance(documents, Sized) else None
        with progress_bar(total=total, initial=start.read, enabled=shown) as bar:
            pending = source.chunks()
            while True:
                chunks = list(islice(pending, processes))
                outcome = _Outcome()
                if rank < len(chunks):
                    outcome = _process_chunk(chunks[rank], process, on_error == "skip")
                report = {"digest": source.hash.hexdigest(), "outcome": vars(outcome)}
                reports = gather_on_main_process(report)
                error = _write_round(sink, chunks, reports, render) if rank == 0 else None
                if (error := from_main_process(error)) is not None:
                    raise InputError(error)
                if not chunks:
                    break
                bar.update(sum(len(chunk.documents) for chunk in chunks))
        if rank == 0:
            if not source.read:
                sink.write(render([], True))
            sink.finish(finish)
    skipped = from_main_process(sink.position.skipped)
    return JobSummary(source.read - skipped, skipped, start.read)
