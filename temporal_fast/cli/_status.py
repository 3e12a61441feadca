"""Say whether each event is before, during or after the time of writing."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..formats import RESULT_FORMATS
from ..text import STATUSES, Document
from . import _job, _options

if TYPE_CHECKING:
    from ..status import EventPrediction

_EVENT_COLUMNS = ["start", "end", "text", "status"]
_COLUMNS = {
    "jsonl": ["id", "events"],
    "csv": ["id", *_EVENT_COLUMNS, *(f"p_{status.lower()}" for status in STATUSES)],
    "table": ["id", *_EVENT_COLUMNS, "confidence"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser)
    _options.add_annotator(parser)
    parser.add_argument("--domain", help="the kind of text, for a model with position bins")
    _job.add_arguments(parser, RESULT_FORMATS, "table")


def _rows(events: "list[EventPrediction]", format: str) -> Iterator[_job.Row]:
    if format == "jsonl":
        yield {"events": [event.to_dict() for event in events]}
        return
    if not events:  # Every document has a row, so that a join loses none.
        yield {"text": "(no events)"} if format == "table" else {}
    for event in events:
        row = {name: getattr(event, name) for name in _EVENT_COLUMNS}
        if format == "table":
            yield {**row, "confidence": f"{event.probabilities[event.status]:4.0%}"}
        else:
            yield row | {f"p_{s.lower()}": round(event.probabilities[s], 6) for s in STATUSES}


def run(args: argparse.Namespace) -> None:
    from ..status import EventStatus
    from ..training import run_job

    format, documents = _job.result_format(args), _job.read(args, dates="ignore")
    model = EventStatus.from_pretrained(args.model, **_options.annotation_options(args))
    model.predict([], domain=args.domain)  # An unknown domain is no document's fault.
    kept = _job.kept_columns(args, _COLUMNS[format])

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        for document, events in model.predict_stream(chunk, domain=args.domain):
            for row in _rows(events, format):
                yield {"id": document.id, **row, **_job.kept_values(document, kept)}

    models = {"model": model.fingerprint, "annotator": model.annotator.fingerprint}
    identity = {**models, "format": format, "domain": args.domain}
    render = _job.renderer(format, [*_COLUMNS[format], *kept.values()])
    _job.run(run_job, args, documents, process, identity, render=render)
