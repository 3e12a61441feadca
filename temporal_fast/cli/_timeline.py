"""Put each event on the calendar, with its status, factuality, actor and clause.

The date of writing is --written, else the row's date, else the date that the item states, else
the dater's estimate. TimeML goes to a folder, a file for each document, unless the output ends in
.tml or .xml.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..formats import RESULT_FORMATS
from ..text import Document
from . import _job, _timeline_options

if TYPE_CHECKING:
    from ..timeline import DocumentTimeline

_TABLE = ("document", "sentence", "event", "status", "factuality", "time", "date", "written")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _timeline_options.add_arguments(parser, (*RESULT_FORMATS, "timeml"))


def _rows(timeline: "DocumentTimeline", document: Document, layout: str) -> Iterator[_job.Row]:
    shared = timeline._written_cells()
    if layout == "table":
        years = dict.fromkeys(day[:4] for day in timeline.written_range)
        notes = [timeline.written_source, *(["-".join(years)] if len(years) > 1 else [])]
        shared = {"written": f"{timeline.written} ({', '.join(notes + timeline.written_flags)})"}
    if not timeline.events:  # Every document has a row, so that a join loses none.
        event = "(no events)" if layout == "table" else None
        yield {"document": document.id, "event": event, **shared}
    for row in timeline.rows():
        if layout == "table" and row["date_source"] == "context":
            row["time"] = "(context)"
        yield row | shared


def _prepare_rows(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..timeline import COLUMNS

    model, identity = _timeline_options.load(args)
    columns = dict.fromkeys(_TABLE, str) if layout == "table" else COLUMNS
    kept = _job.kept_columns(args, list(columns))

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        timelines = _timeline_options.timelines(model, args, chunk)
        for document, timeline in zip(chunk, timelines, strict=True):
            for row in _rows(timeline, document, layout):
                yield {name: row.get(name) for name in columns} | _job.kept_values(document, kept)

    return _job.Task(process, identity, {**columns, **dict.fromkeys(kept.values(), str)})


def _prepare_documents(args: argparse.Namespace) -> _job.Task:
    model, identity = _timeline_options.load(args)

    def process(chunk: list[Document]) -> Iterator[Document]:
        for timeline in _timeline_options.timelines(model, args, chunk):
            yield replace(timeline.document, date=timeline.written, year=int(timeline.written[:4]))

    return _job.Task(process, identity)


def run(args: argparse.Namespace) -> None:
    documents = _timeline_options.read(args)
    is_named_so = args.output and _job.output_suffix(args.output) in (".tml", ".xml")
    if args.format == "timeml" or (is_named_so and not args.format):
        _job.write_annotated(args, documents, _prepare_documents, "timeml")
    else:
        _job.write_rows(args, documents, _prepare_rows)
