"""What the commands that run a model over a collection share: their options and their job."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from .. import formats
from .._errors import InputError, TemporalFastWarning
from .._io.compression import without_compression_suffix
from .._io.terminal import terminal_safe
from ..formats._corpus_file import refuse_unfinished
from ..formats._result_list import Columns
from ..text import Document
from . import _options

Row = dict[str, Any]
_RESULT_SUFFIXES = {
    "": "jsonl",
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".txt": "table",
}
# Formats whose rows are flat, as CSV's are.
_LAYOUTS = {"tsv": "csv", "parquet": "csv"}
_MODEL_OPTIONS = ("model", "annotator", "dater")


class Task(NamedTuple):
    """What a command does to documents, with its models loaded.

    Attributes:
        process: From a chunk of documents, their results. It may run in a worker process.
        identity: The fingerprints and settings that a resumed job must share.
        columns: For rows, each column's name and type, as `ResultWriter` takes them.
    """

    process: Callable[[list[Document]], Iterable[Any]]
    identity: dict[str, Any]
    columns: Columns = MappingProxyType({})


class _Reloading:
    """A task's `process`. A worker that is not forked loads the models itself, on first use."""

    def __init__(self, prepare: Callable[[], Task], task: Task | None = None) -> None:
        self._prepare, self._task = prepare, task

    def __call__(self, chunk: list[Document]) -> Iterable[Any]:
        if self._task is None:
            try:
                self._task = self._prepare()
            except Exception as error:
                # As an InputError or a lack of memory, it would be blamed on the documents.
                raise ChildProcessError(0, f"a worker cannot load the models: {error!r}") from None
        return self._task.process(chunk)

    def __reduce__(self) -> tuple[type, tuple[Callable[[], Task]]]:
        return _Reloading, (self._prepare,)


def _worker_count(text: str) -> int | str:
    return text if text == "auto" else _options.positive_int(text)


def add_arguments(parser: argparse.ArgumentParser, choices: Sequence[str], default: str) -> None:
    _options.add_files(parser)
    parser.add_argument(
        "--format", choices=choices, help=f"default: by the output's name, else {default}"
    )
    parser.add_argument(
        "--keep-empty",
        action="store_true",
        help="give a row with no text a result, instead of treating it as a bad record",
    )
    _options.add_output(parser, resume=True)
    parser.add_argument(
        "--workers",
        type=_worker_count,
        default="auto",
        metavar="N",
        help="processes that run the models, and as many that read HTML, PDF and DOCX; 1 starts "
        "none (default: auto, which is one a core for a large input on a CPU)",
    )
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_quiet(parser)
    _options.add_input(parser)


def output_suffix(output: str) -> str:
    """The suffix that names the format, which a compression suffix may follow."""
    return Path(without_compression_suffix(output)).suffix.lower()


def result_format(args: argparse.Namespace) -> str:
    if args.format or args.output in (None, "-"):
        return args.format or "table"
    suffix = output_suffix(args.output)
    if suffix not in _RESULT_SUFFIXES:
        message = f"{args.output}: writing JSON Lines; --format chooses another format"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return _RESULT_SUFFIXES.get(suffix, "jsonl")


def read(args: argparse.Namespace, dates: str) -> formats.DocumentStream:
    """The input documents, checked before any model loads or any output is touched."""
    from .._io.processes import world
    from .._jobs.inputs import refuse_input_as_output, refuse_writing_over

    if "-" in args.files and world()[1] > 1:
        raise InputError("processes cannot share standard input; name files under torchrun")
    for file in args.files:
        refuse_unfinished(file)
        in_archive = any(parent.is_file() for parent in Path(file).parents)
        if file != "-" and not in_archive and not Path(file).exists():
            raise InputError(f"{file}: no such file or folder")
    options = _options.input_options(args)
    options.update(dates=dates, allow_empty=args.keep_empty, workers=args.workers)
    documents = formats.read_documents(args.files, **options)
    output = None if args.output == "-" else args.output
    refuse_input_as_output(documents, output)
    models = [value for name, value in vars(args).items() if name.endswith(_MODEL_OPTIONS)]
    refuse_writing_over(filter(None, models), output)
    return documents


def kept_columns(args: argparse.Namespace, results: Collection[str]) -> dict[str, str]:
    """The name in the output of each pass-through column; it never hides another column."""
    shown = {name: name for name in args.keep_columns}
    for name in shown:
        if name in results:
            taken = {*results, *shown.values()}
            while shown[name] in taken:
                shown[name] = f"input_{shown[name]}"
    return shown


def kept_values(document: Document, columns: Mapping[str, str]) -> Row:
    return {shown: document.metadata.get(name) for name, shown in columns.items()}


def write_rows(
    args: argparse.Namespace,
    documents: formats.DocumentStream,
    prepare: Callable[[argparse.Namespace, str], Task],
    watch: Callable[[list[Row], str], None] | None = None,
) -> None:
    """Runs a command whose results are rows.

    Args:
        args: The command's arguments.
        documents: What `read` returned.
        prepare: A module's function that loads the models. Its second argument is the layout of
            the rows: "jsonl", "table", or "csv" for the flat rows of CSV, TSV and Parquet.
        watch: Called in this process with each chunk's rows and their layout.
    """
    from ..training import write_results

    format = result_format(args)
    layout = _LAYOUTS.get(format, format)
    task = prepare(args, layout)
    process = _Reloading(partial(prepare, args, layout), task)
    job = partial(write_results, columns=task.columns, format=format)
    if watch is not None:
        job = partial(job, watch=lambda rows: watch(rows, layout))
    _run(job, args, documents, process, task.identity)


def write_annotated(
    args: argparse.Namespace,
    documents: formats.DocumentStream,
    prepare: Callable[[argparse.Namespace], Task],
    format: str,
) -> None:
    """Runs a command whose results are documents, in one of the formats of `write_documents`."""
    from ..training import write_documents

    task = prepare(args)
    process = _Reloading(partial(prepare, args), task)
    job = partial(write_documents, format=format)
    _run(job, args, documents, process, task.identity)


def _run(
    job: Callable[..., Any],
    args: argparse.Namespace,
    documents: formats.DocumentStream,
    process: Callable[[list[Document]], Any],
    identity: dict[str, Any],
) -> None:
    """Calls `write_results` or `write_documents`, and says how it went."""
    from ..training import is_main_process

    reading = _options.input_options(args)
    reading["input_format"] = reading.pop("format")
    del reading["on_error"]  # A job that stopped at a bad record may go on by skipping it.
    output = None if args.output == "-" else args.output
    started = time.monotonic()
    summary = job(
        documents,
        process,
        output,
        identity={
            "parser": args.parser or "builtin",
            "precision": args.precision,
            **reading,
            **identity,
        },
        on_error=args.on_error,
        resume=args.resume,
        overwrite=args.overwrite,
        progress=args.progress,
        workers=args.workers,
    )
    if skipped := summary.skipped + documents.skipped:
        message = f"skipped {skipped} of {summary.written + skipped} records"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    if output and args.progress and is_main_process():
        rate = (summary.written + summary.skipped - summary.resumed) / (time.monotonic() - started)
        line = f"{output}: {summary.written:,} documents, {rate:,.1f} a second"
        print(terminal_safe(line), file=sys.stderr)
