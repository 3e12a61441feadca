"""Estimate the year in which each document was written."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..text import Document
from . import _dating_options, _job

if TYPE_CHECKING:
    from ..dating import Prediction

_COLUMNS: dict[str, dict[str, type]] = {
    "jsonl": dict.fromkeys(
        [
            "id",
            "year",
            "probabilities",
            "interval",
            "flags",
            "model_range",
            "model_gaps",
            "date",
            "text_year",
            "clues",
        ],
        str,
    ),
    "table": dict.fromkeys(
        ["year", "confidence", "80% range", "model range", "id", "flags", "clues"], str
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _dating_options.add_arguments(parser)


def _row(p: "Prediction", layout: str) -> _job.Row:
    from ..dating import format_range
    from ..dating._answers import format_interval

    if layout != "table":
        return p.to_dict() if layout == "jsonl" else p.to_row()
    ranges = [format_interval(p.interval), format_range(p.model_range, p.model_gaps)]
    flags, clues = " ".join(p.flags), "; ".join(map(str, p.clues))
    cells = [p.year, f"{p.confidence:4.0%}", *ranges, p.id, flags, clues]
    return dict(zip(_COLUMNS[layout], cells, strict=True))


def _prepare(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..dating import Prediction

    dater, identity = _dating_options.load(args)
    columns = Prediction.COLUMNS if layout == "csv" else _COLUMNS[layout]
    kept = _job.kept_columns(args, columns)

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        predictions = dater.predict_stream(chunk, **_dating_options.keywords(args, chunk))
        for document, prediction in zip(chunk, predictions, strict=True):
            yield _row(prediction, layout) | _job.kept_values(document, kept)

    return _job.Task(process, identity, {**columns, **dict.fromkeys(kept.values(), str)})


def run(args: argparse.Namespace) -> None:
    from ..dating import FLAGS

    raised: set[str] = set()

    def note_flags(rows: list[_job.Row], layout: str) -> None:
        if layout == "table":
            raised.update(flag for row in rows for flag in row["flags"].split())

    _job.write_rows(args, _dating_options.read(args, dates="ignore"), _prepare, watch=note_flags)
    if args.progress:
        for flag in sorted(raised):
            print(f"{flag}: {FLAGS[flag]}", file=sys.stderr)
