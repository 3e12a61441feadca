"""Estimate the year in which each document was written."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..formats import RESULT_FORMATS
from ..text import Document
from . import _job, _options

if TYPE_CHECKING:
    from ..dating import Prediction

_COLUMNS: dict[str, dict[str, type]] = {
    "jsonl": dict.fromkeys(
        ["id", "year", "probabilities", "interval", "flags", "model_range", "model_gaps"], str
    ),
    "csv": {
        "id": str,
        "year": int,
        "confidence": float,
        "interval_first": int,
        "interval_last": int,
        "flags": str,
        "model_range_first": int,
        "model_range_last": int,
        "probabilities": str,
    },
    "table": dict.fromkeys(["year", "confidence", "80% range", "model range", "id", "flags"], str),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser, "wiki-events")
    _options.add_annotator(parser)
    _options.add_bounds(parser)
    _job.add_arguments(parser, RESULT_FORMATS, "table")


def _row(p: "Prediction", layout: str) -> _job.Row:
    from ..dating import format_range

    if layout == "jsonl":
        return p.to_dict()
    flags = " ".join(p.flags)
    if layout == "csv":
        shares = p.to_dict()["probabilities"]
        cells = [p.id, p.year, round(p.confidence, 6), *p.interval, flags, *p.model_range, shares]
    else:
        ranges = ["{}-{}".format(*p.interval), format_range(p.model_range, p.model_gaps)]
        cells = [p.year, f"{p.confidence:4.0%}", *ranges, p.id, flags]
    return dict(zip(_COLUMNS[layout], cells, strict=True))


def _prepare(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..dating import AD3

    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    bounds = _options.bounds(args)
    dater.check_bounds(**bounds)
    kept = _job.kept_columns(args, _COLUMNS[layout])

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        for document, prediction in zip(chunk, dater.predict_stream(chunk, **bounds), strict=True):
            yield _row(prediction, layout) | _job.kept_values(document, kept)

    models = {"model": dater.fingerprint, "annotator": dater.annotator_fingerprint}
    columns = {**_COLUMNS[layout], **dict.fromkeys(kept.values(), str)}
    return _job.Task(process, {**models, **bounds}, columns)


def run(args: argparse.Namespace) -> None:
    from ..dating import FLAGS

    raised: set[str] = set()

    def note_flags(rows: list[_job.Row], layout: str) -> None:
        if layout == "table":
            raised.update(flag for row in rows for flag in row["flags"].split())

    _job.write_rows(args, _job.read(args, dates="ignore"), _prepare, watch=note_flags)
    if args.progress:
        for flag in sorted(raised):
            print(f"{flag}: {FLAGS[flag]}", file=sys.stderr)
