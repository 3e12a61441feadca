"""What `date`, `status` and `annotate` share: their options and their call to the job runner."""

import argparse
import io
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import formats
from .._errors import InputError, TemporalFastWarning
from .._io.terminal import format_table, terminal_safe
from ..formats._corpus import refuse_unfinished
from ..text import Document
from . import _options

Row = dict[str, Any]
_RESULT_SUFFIXES = {"": "jsonl", ".jsonl": "jsonl", ".csv": "csv", ".txt": "table"}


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
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_quiet(parser)
    _options.add_input(parser)


def output_suffix(output: str) -> str:
    """The suffix that names the format, which a compression suffix may follow."""
    path = Path(output.lower())
    return Path(path.stem).suffix if path.suffix in (".gz", ".xz", ".bz2") else path.suffix


def result_format(args: argparse.Namespace) -> str:
    if args.format or args.output in (None, "-"):
        return args.format or "table"
    suffix = output_suffix(args.output)
    if suffix not in _RESULT_SUFFIXES:
        message = f"{args.output}: writing JSON Lines; --format chooses another format"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return _RESULT_SUFFIXES.get(suffix, "jsonl")


def read(args: argparse.Namespace, dates: str) -> Any:
    """The input documents, checked before any model loads or any output is touched."""
    from .._io.processes import world

    if "-" in args.files and world()[1] > 1:
        raise InputError("processes cannot share standard input; name files under torchrun")
    for file in args.files:
        refuse_unfinished(file)
        in_archive = any(parent.is_file() for parent in Path(file).parents)
        if file != "-" and not in_archive and not Path(file).exists():
            raise InputError(f"{file}: no such file or folder")
        if args.output not in (None, "-") and Path(args.output).resolve().is_relative_to(
            Path(file).resolve()
        ):
            raise InputError(f"{args.output}: is part of the input {file}; write somewhere else")
    options = _options.input_options(args)
    return formats.read_documents(args.files, dates=dates, allow_empty=args.keep_empty, **options)


def kept_columns(args: argparse.Namespace, results: Sequence[str]) -> dict[str, str]:
    """The name in the output of each pass-through column; it never hides a result."""
    return {name: f"input_{name}" if name in results else name for name in args.keep_columns}


def kept_values(document: Document, columns: Mapping[str, str]) -> Row:
    return {shown: document.metadata.get(name) for name, shown in columns.items()}


def renderer(format: str, columns: Sequence[str]) -> Callable[[list[Row], bool], str]:
    """Turns a chunk's rows into text, with the header if it is the first chunk."""

    def render(rows: list[Row], first: bool) -> str:
        if format == "table":
            table = format_table([[row.get(c) for c in columns] for row in rows], columns)
            lines = table.splitlines()
            return "".join(f"{line}\n" for line in lines[0 if first else len(lines) - len(rows) :])
        text = io.StringIO(newline="")
        with formats.ResultWriter(text, format, columns=columns, header=first) as writer:
            for row in rows:
                writer.write(row)
        return text.getvalue()

    return render


def run(
    job: Callable[..., Any],
    args: argparse.Namespace,
    documents: Any,
    process: Callable[[list[Document]], Any],
    identity: dict[str, Any],
    **options: Any,
) -> None:
    """Calls `run_job` or `write_documents`, and says how it went."""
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
        identity={"parser": args.parser or "builtin", **reading, **identity},
        on_error=args.on_error,
        resume=args.resume,
        overwrite=args.overwrite,
        progress=args.progress,
        **options,
    )
    if skipped := summary.skipped + documents.skipped:
        message = f"skipped {skipped} of {summary.written + skipped} records"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    if output and args.progress and is_main_process():
        rate = (summary.written + summary.skipped - summary.resumed) / (time.monotonic() - started)
        line = f"{output}: {summary.written:,} documents, {rate:,.1f} a second"
        print(terminal_safe(line), file=sys.stderr)
