"""Put each event on the calendar, with its status, its factuality and its time phrase.

The date of writing is --written, else the row's date, else the date that the item states, else
the dater's estimate. TimeML goes to a folder, a file for each document, unless the output ends in
.tml or .xml.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from ..formats import RESULT_FORMATS
from ..text import Document
from ..times._written import written_period
from . import _job, _options

if TYPE_CHECKING:
    from ..timeline import DocumentTimeline, Timeline

_TABLE = ("document", "sentence", "event", "status", "factuality", "time", "date", "written")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--written", metavar="DATE", help="the date of every text: YYYY-MM-DD, YYYY-MM or YYYY"
    )
    parser.add_argument("--model", help="another model of event status than the shipped")
    parser.add_argument("--dater", metavar="MODEL", help="another dater, for texts with no date")
    _options.add_annotator(parser)
    parser.add_argument("--domain", help="the kind of text, for a model with position bins")
    _job.add_arguments(parser, (*RESULT_FORMATS, "timeml"), "table")


def _load(args: argparse.Namespace) -> "tuple[Timeline, dict[str, Any]]":
    """The models, and the identity of their job."""
    from ..timeline import Timeline

    options = _options.annotation_options(args)
    model = Timeline.from_pretrained(args.model, dater=args.dater, **options)
    # Refuses an unknown domain now, or `--on-error skip` would skip every document for it.
    model.status.predict([], domain=args.domain)
    return model, {
        "model": model.status.fingerprint,
        "annotator": model.status.annotator.fingerprint,
        "dater": None if args.written else model.dater.fingerprint,
        "written": args.written,
        "domain": args.domain,
    }


def _rows(timeline: "DocumentTimeline", layout: str) -> Iterator[_job.Row]:
    shared = {"written": timeline.written, "written_source": timeline.written_source}
    if layout == "table":
        shared = {"written": f"{timeline.written} ({timeline.written_source})"}
    if not timeline.events:  # Every document has a row, so that a join loses none.
        event = "(no events)" if layout == "table" else None
        yield {"document": timeline.document.id, "event": event, **shared}
    for row in timeline.rows():
        yield row | shared


def _prepare_rows(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..timeline import COLUMNS

    model, identity = _load(args)
    columns = dict.fromkeys(_TABLE, str) if layout == "table" else COLUMNS
    kept = _job.kept_columns(args, list(columns))

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        for timeline in model.predict(chunk, args.written, domain=args.domain):
            for row in _rows(timeline, layout):
                cells = {name: row.get(name) for name in columns}
                yield cells | _job.kept_values(timeline.document, kept)

    return _job.Task(process, identity, {**columns, **dict.fromkeys(kept.values(), str)})


def _prepare_documents(args: argparse.Namespace) -> _job.Task:
    model, identity = _load(args)

    def process(chunk: list[Document]) -> Iterator[Document]:
        for timeline in model.predict(chunk, args.written, domain=args.domain):
            yield replace(timeline.document, date=timeline.written, year=int(timeline.written[:4]))

    return _job.Task(process, identity)


def run(args: argparse.Namespace) -> None:
    if args.written is not None:
        if args.date_column:
            raise InputError("give --written or --date-column, not both")
        args.written = written_period(args.written).value
    documents = _job.read(args, dates="ignore" if args.written else "optional")
    is_named_so = args.output and _job.output_suffix(args.output) in (".tml", ".xml")
    if args.format == "timeml" or (is_named_so and not args.format):
        _job.write_annotated(args, documents, _prepare_documents, "timeml")
    else:
        _job.write_rows(args, documents, _prepare_rows)
