"""Jobs whose results are rows."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from .._errors import InputError
from .._io.atomic import PathLike, atomic_file
from .._io.compression import open_decompressed
from .._io.terminal import Table
from .._io.workers import WorkerCount
from ..formats import RESULT_FORMATS, ResultWriter
from ..formats._result_list import Columns
from ..text import Document
from .options import JobOptions
from .output import Assembly, check_single_file
from .run import JobSummary, Render, run

Row = Mapping[str, Any]


def _text(rows: list[Row], format: str, columns: list[str], header: bool) -> str:
    text = io.StringIO(newline="")
    with ResultWriter(text, format, columns, header=header) as writer:
        for row in rows:
            writer.write(row)
    return text.getvalue()


def _table_renderer(columns: list[str], output: PathLike | None) -> Render:
    on_screen = Table(columns)

    def render(rows: list[Row], first: bool) -> str:
        # In a file, widths that depended on earlier chunks would differ after resuming.
        table = on_screen if output is None else Table(columns)
        lines = table.lines([[row.get(name) for name in columns] for row in rows], heading=first)
        return "".join(f"{line}\n" for line in lines)

    return render


def _csv_renderer(columns: list[str], output: PathLike | None) -> Render:
    written: list[str] = []

    def render(rows: list[Row], first: bool) -> str:
        if not written:
            written.extend(columns if first or output is None else _columns_begun(output, columns))
        return _text(rows, "csv", written, first)

    return render


def _columns_begun(output: PathLike, columns: list[str]) -> list[str]:
    """The columns of a resumed CSV file, which an earlier release may have begun with fewer."""
    with open_decompressed(output) as file:
        header = next(csv.reader(io.TextIOWrapper(file, "utf-8", newline="")))
    by_heading = {next(csv.reader([_text([], "csv", [name], True)]))[0]: name for name in columns}
    if not set(header) <= by_heading.keys():
        raise InputError(f"{output}: cannot resume, because it has other columns")
    return [by_heading[heading] for heading in header]


def _renderer(format: str, columns: list[str], output: PathLike | None) -> Render:
    if format == "table":
        return _table_renderer(columns, output)
    if format == "csv":
        return _csv_renderer(columns, output)
    text_format = "jsonl" if format == "parquet" else format
    return lambda rows, first: _text(rows, text_format, columns, first)


def _write_parquet(columns: Columns, path: Path, lines: IO[bytes]) -> None:
    with (
        atomic_file(path, "wb", overwrite=True) as file,
        ResultWriter(file, "parquet", columns) as writer,
    ):
        for line in lines:
            writer.write(json.loads(line))


def write_results(
    documents: Iterable[Document],
    process: Callable[[list[Document]], Iterable[Row]],
    output: str | os.PathLike[str] | None = None,
    *,
    columns: Columns,
    format: str = "jsonl",
    watch: Callable[[list[Row]], None] | None = None,
    identity: Mapping[str, Any] | None = None,
    on_error: str = "stop",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    finish: Callable[[], None] | None = None,
    workers: WorkerCount = 1,
) -> JobSummary:
    """Writes the rows that `process` makes of the documents; `run_job` has the other arguments.

    Args:
        columns: Each column's name and type, as `ResultWriter` takes them.
        format: One of `RESULT_FORMATS`. A Parquet file appears only when it is complete; until
            then the rows are kept in `OUTPUT.partial`.
        watch: Called in this process with each chunk's rows, in input order.
    """
    if format not in RESULT_FORMATS:
        raise InputError(f"format is {format!r}; use one of {', '.join(RESULT_FORMATS)}")
    assembly = None
    if format == "parquet":
        if output is None:
            raise InputError("Parquet is a binary file; name it with `output=`")
        check = partial(check_single_file, kind="Parquet")
        assembly = Assembly(check, partial(_write_parquet, columns))
    render_rows = _renderer(format, list(columns), output)

    def render(rows: list[Row], first: bool) -> str:
        if watch:
            watch(rows)
        return render_rows(rows, first)

    identity = {**(identity or {}), "format": format}
    options = JobOptions(identity, on_error, resume, overwrite, progress, workers)
    return run(documents, process, output, options, render, assembly, finish)
