"""Merge the dated events of many documents into one sorted list, with every source kept.

The date of writing is found as for timeline. An output that ends in .html is one page, whose
entries link to their highlighted sources.
"""

import argparse
import io
import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, TYPE_CHECKING

from .._io.json import json_line
from ..formats import RESULT_FORMATS, ResultWriter
from ..text import Document
from . import _job, _timeline_options

if TYPE_CHECKING:
    from ..timeline._chronology.entries import Selection

_TABLE = ("date", "earliest", "latest", "status", "factuality", "actor", "clause", "sources")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _timeline_options.add_arguments(parser, (*RESULT_FORMATS, "html"))
    group = parser.add_argument_group("entries")
    for name, side in (("since", "later"), ("until", "earlier")):
        help = f"keep those that can fall in this day, month or year, or {side}"
        group.add_argument(f"--{name}", metavar="DATE", help=help)
    group.add_argument(
        "--factuality",
        action="append",
        choices=("certain", "possible", "negated"),
        help="keep those of this factuality; may be repeated",
    )
    group.add_argument(
        "--words",
        action="append",
        metavar="WORDS",
        help="keep those with this word or phrase in an actor or a clause; may be repeated",
    )
    group.add_argument("--title", default="Chronology", help="the heading of the HTML page")


def _format(args: argparse.Namespace) -> str:
    is_page = args.output and _job.output_suffix(args.output) in (".html", ".htm")
    return "html" if is_page and not args.format else _job.result_format(args)


def _prepare(args: argparse.Namespace) -> _job.Task:
    """The job's result is a line of JSON for each document, with its mentions of events."""
    from ..timeline._chronology.mentions import mentions_of

    model, identity = _timeline_options.load(args)
    keeps_text = args.format == "html"

    def process(chunk: list[Document]) -> Iterator[str]:
        for timeline in _timeline_options.timelines(model, args, chunk):
            found = mentions_of(timeline, args.keep_columns)
            yield json_line((found if keeps_text else found._replace(text=""))._asdict()) + "\n"

    return _job.Task(process, {**identity, "format": args.format})


def _rendered(
    args: argparse.Namespace, selection: "Selection", lines: Iterable[str] | IO[bytes]
) -> bytes | str:
    from ..timeline._chronology.entries import build_chronology
    from ..timeline._chronology.mentions import MentionedDocument

    documents = [MentionedDocument.from_json(json.loads(line)) for line in lines]
    entries = build_chronology(documents, selection)
    if args.format == "html":
        return entries.to_html(args.title) + "\n"
    columns = dict.fromkeys(_TABLE, str) if args.format == "table" else entries.columns
    kept = _job.kept_columns(args, columns)
    stream = io.BytesIO() if args.format == "parquet" else io.StringIO(newline="")
    with ResultWriter(stream, args.format, columns | dict.fromkeys(kept.values(), str)) as writer:
        for entry in entries:
            row, quoted = entry.to_row(), documents[entry._mentions[0][0]]
            row |= {shown: quoted.columns[name] for name, shown in kept.items()}
            writer.write(_for_table(row) if args.format == "table" else row)
    return stream.getvalue()


def _for_table(row: _job.Row) -> _job.Row:
    one_line = {name: " ".join((row[name] or "").split()) for name in ("actor", "clause")}
    sources = ["{document}:{start}-{end}".format(**source) for source in row["sources"]]
    return row | one_line | {"sources": sources}


def run(args: argparse.Namespace) -> None:
    from .._jobs.summaries import write_summary
    from ..timeline._chronology.entries import Selection

    selection = Selection.of(args.since, args.until, args.factuality, args.words)
    args.format = _format(args)
    documents, task = _timeline_options.read(args), _prepare(args)
    job = partial(
        write_summary,
        summarise=partial(_rendered, args, selection),
        binary="Parquet" if args.format == "parquet" else None,
    )
    _job._run(job, args, documents, _job._Reloading(partial(_prepare, args), task), task.identity)
