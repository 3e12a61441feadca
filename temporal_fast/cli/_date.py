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

_COLUMNS = {
    "jsonl": ["id", "year", "probabilities", "interval", "flags", "model_range"],
    "csv": [
        "id",
        "year",
        "confidence",
        "interval_first",
        "interval_last",
        "flags",
        "model_range_first",
        "model_range_last",
        "probabilities",
    ],
    "table": ["year", "confidence", "80% range", "model range", "id", "flags"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser, "wiki-events")
    _options.add_annotator(parser)
    _options.add_bounds(parser)
    _job.add_arguments(parser, RESULT_FORMATS, "table")


def _row(p: "Prediction", format: str) -> _job.Row:
    if format == "jsonl":
        return p.to_dict()
    flags = " ".join(p.flags)
    if format == "csv":
        shares = p.to_dict()["probabilities"]
        cells = [p.id, p.year, round(p.confidence, 6), *p.interval, flags, *p.model_range, shares]
    else:
        ranges = [f"{first}-{last}" for first, last in (p.interval, p.model_range)]
        cells = [p.year, f"{p.confidence:4.0%}", *ranges, p.id, flags]
    return dict(zip(_COLUMNS[format], cells, strict=True))


def run(args: argparse.Namespace) -> None:
    from ..dating import AD3, FLAGS
    from ..training import run_job

    format, documents = _job.result_format(args), _job.read(args, dates="ignore")
    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    bounds = _options.bounds(args)
    dater.check_bounds(**bounds)
    kept = _job.kept_columns(args, _COLUMNS[format])
    render_rows = _job.renderer(format, [*_COLUMNS[format], *kept.values()])
    raised: set[str] = set()

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        for document, prediction in zip(chunk, dater.predict_stream(chunk, **bounds), strict=True):
            yield _row(prediction, format) | _job.kept_values(document, kept)

    def render(rows: list[_job.Row], first: bool) -> str:
        if format == "table":
            raised.update(flag for row in rows for flag in row["flags"].split())
        return render_rows(rows, first)

    models = {"model": dater.fingerprint, "annotator": dater.annotator_fingerprint}
    _job.run(
        run_job, args, documents, process, {**models, "format": format, **bounds}, render=render
    )
    for flag in sorted(raised) if args.progress else ():
        print(f"{flag}: {FLAGS[flag]}", file=sys.stderr)
