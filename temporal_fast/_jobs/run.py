"""Running a model over any number of documents, in flat memory, on one process or many."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .._errors import InputError, TemporalFastWarning
from .._io.atomic import PathLike
from .._io.processes import from_main_process, gather_on_main_process, join_processes, world
from .._io.progress import progress_bar
from .._io.workers import WorkerCount
from ..text import Document
from .chunks import Chunk, JobInput, Position
from .inputs import refuse_input_as_output, sparing_named_files
from .options import JobOptions
from .outcomes import Outcome, Process, process_documents
from .output import Assembly, StreamOutput, open_output
from .workers import outcomes_in_order

Render = Callable[[list[Any], bool], str]


class JobSummary(NamedTuple):
    """How many documents have results, how many were skipped, and how many an earlier run read."""

    written: int
    skipped: int
    resumed: int


def joined(results: list[str], first: bool) -> str:
    return "".join(results)


class _Writer(NamedTuple):
    output: StreamOutput
    render: Render
    bar: tqdm

    def write(self, chunk: Chunk, outcome: Outcome) -> str | None:
        """Writes a chunk's results up to its first error, which it returns."""
        position = self.output.position
        error = chunk.error if outcome.error is None else outcome.error
        for reason in outcome.skipped:
            warnings.warn(f"skipped {reason}", TemporalFastWarning, stacklevel=2)
        if outcome.results or error is None:
            self.output.write(self.render(outcome.results, position.read == 0))
        if error is None:
            skipped = position.skipped + len(outcome.skipped)
            self.output.reach(Position(chunk.read, skipped, chunk.digest))
            self.bar.update(len(chunk.documents))
        return error


def _run_here(source: JobInput, process: Process, writer: _Writer, options: JobOptions) -> None:
    with closing(outcomes_in_order(source, process, options)) as outcomes:
        for chunk, outcome in outcomes:
            if (error := writer.write(chunk, outcome)) is not None:
                raise InputError(error)


def _write_round(
    writer: _Writer, chunks: list[Chunk], reports: list[tuple[str, Outcome]]
) -> str | None:
    if len({digest for digest, _ in reports}) > 1:
        return "the processes read different documents; give each the same input"
    for chunk, (_, outcome) in zip(chunks, reports, strict=False):
        if (error := writer.write(chunk, outcome)) is not None:
            return error
    return None


def _run_launched(source: JobInput, process: Process, writer: _Writer, options: JobOptions) -> None:
    """Under `torchrun`: in each round every process takes one chunk, and the main one writes."""
    rank, processes = world()
    pending = source.chunks()
    while True:
        chunks = list(islice(pending, processes))
        own = chunks[rank].documents if rank < len(chunks) else []
        outcome = process_documents(own, process, options.skips)
        reports = gather_on_main_process((source.digest, outcome))
        error = from_main_process(_write_round(writer, chunks, reports) if rank == 0 else None)
        if error is not None:
            raise InputError(error)
        if not chunks:
            return


def run(
    documents: Iterable[Document],
    process: Process,
    output: PathLike | None,
    options: JobOptions,
    render: Render = joined,
    assembly: Assembly | None = None,
    finish: Callable[[], None] | None = None,
) -> JobSummary:
    rank, processes = world()
    if processes > 1 and options.workers not in (1, "auto"):
        raise InputError("torchrun starts the processes itself; leave out `workers=`")
    join_processes()
    path = None if output is None else Path(output)
    with ExitStack() as stack:
        sink = StreamOutput()
        if rank == 0:
            refuse_input_as_output(documents, path)
            sink = stack.enter_context(open_output(path, options, assembly))
            if options.overwrite:
                stack.enter_context(sparing_named_files(documents, path))
        start = from_main_process(sink.position)
        source = JobInput(documents)
        if start.read and not source.pass_over(start, options.progress):
            raise InputError(f"{output}: cannot resume, because the input has changed")
        # A bar would be torn by results that go to the same terminal.
        shown = options.progress and not (output is None and sys.stdout.isatty())
        total = len(documents) if isinstance(documents, Sized) else None
        with progress_bar(total=total, initial=start.read, enabled=shown) as bar:
            run_chunks = _run_launched if processes > 1 else _run_here
            run_chunks(source, process, _Writer(sink, render, bar), options)
        if rank == 0:
            if not source.read:
                sink.write(render([], True))
            sink.finish(finish)
    skipped = from_main_process(sink.position.skipped)
    return JobSummary(source.read - skipped, skipped, start.read)


def run_job(
    documents: Iterable[Document],
    process: Process,
    output: str | os.PathLike[str] | None = None,
    *,
    render: Render = joined,
    identity: Mapping[str, Any] | None = None,
    on_error: str = "stop",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    finish: Callable[[], None] | None = None,
    workers: WorkerCount = 1,
) -> JobSummary:
    """Writes what `process` makes of the documents, in input order.

    Under `torchrun` every process reads the input, each document is processed by one of them, and
    the main process writes all results.

    Args:
        documents: Read once, lazily.
        process: From a list of documents, their results: strings, or anything for `render`.
        output: A file, compressed if it ends in .gz, .xz or .bz2; `None` for standard output.
        render: From a chunk's results and whether it is the first chunk, the text to write.
        identity: Plain JSON settings that a resumed job must share, such as a model's fingerprint.
        on_error: "stop" or "skip", for a document that makes `process` raise an `InputError` or
            run out of memory. Either way, the results before it are written whole.
        resume: Whether to go on with an existing `output`. A finished one is checked again.
        overwrite: Whether to replace an existing `output` that is not resumed.
        progress: Whether to show a bar with the rate on standard error.
        finish: Called in the main process once `output` is complete. If it fails, resuming calls
            it again without repeating the job.
        workers: How many processes run `process`, or "auto" for one a core. With more than one,
            its side effects stay in the workers; with a GPU or outside Linux it is also pickled.
    """
    options = JobOptions(identity or {}, on_error, resume, overwrite, progress, workers)
    return run(documents, process, output, options, render, finish=finish)
