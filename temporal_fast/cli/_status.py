"""Say whether each event is before, during or after the time of writing."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..formats import RESULT_FORMATS
from ..text import STATUSES, Document
from . import _job, _options

if TYPE_CHECKING:
    from ..status import EventPrediction

_EVENT_COLUMNS: dict[str, type] = {"start": int, "end": int, "text": str, "status": str}
_COLUMNS: dict[str, dict[str, type]] = {
    "jsonl": {"id": str, "events": str},
    "csv": {"id": str, **_EVENT_COLUMNS, **{f"p_{status.lower()}": float for status in STATUSES}},
    "table": {"id": str, **_EVENT_COLUMNS, "confidence": str},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser)
    _options.add_annotator(parser)
    parser.add_argument("--domain", help="the kind of text, for a model with position bins")
    _job.add_arguments(parser, RESULT_FORMATS, "table")


def _rows(events: "list[EventPrediction]", layout: str) -> Iterator[_job.Row]:
    if layout == "jsonl":
        yield {"events": [event.to_dict() for event in events]}
        return
    if not events:  # Every document has a row, so that a join loses none.
        yield {"text": "(no events)"} if layout == "table" else {}
    for event in events:
        row = {name: getattr(event, name) for name in _EVENT_COLUMNS}
        if layout == "table":
            yield {**row, "confidence": f"{event.probabilities[event.status]:4.0%}"}
        else:
            yield row | {f"p_{s.lower()}": round(event.probabilities[s], 6) for s in STATUSES}


def _prepare(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..status import EventStatus

    model = EventStatus.from_pretrained(args.model, **_options.annotation_options(args))
    # Refuses an unknown domain now, or `--on-error skip` would skip every document for it.
    model.predict([], domain=args.domain)
    kept = _job.kept_columns(args, list(_COLUMNS[layout]))

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        for document, events in zip(chunk, model.predict(chunk, domain=args.domain), strict=True):
            for row in _rows(events, layout):
                yield {"id": document.id, **row, **_job.kept_values(document, kept)}

    models = {"model": model.fingerprint, "annotator": model.annotator.fingerprint}
    columns = {**_COLUMNS[layout], **dict.fromkeys(kept.values(), str)}
    return _job.Task(process, {**models, "domain": args.domain}, columns)


def run(args: argparse.Namespace) -> None:
    _job.write_rows(args, _job.read(args, dates="ignore"), _prepare)
