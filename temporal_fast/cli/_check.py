"""Judge the date that a catalogue claims for each document: consistent, contradicted or untested.

The exit status is 0 whatever the verdicts are.
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..text import Document
from . import _dating_options, _job

if TYPE_CHECKING:
    from ..dating import Check

_TABLE = ("id", "claimed", "verdict", "estimate", "flags", "reasons")
_JSON = (
    *("id", "claimed", "verdict", "plausible", "reasons"),
    *("year", "date", "text_year", "interval", "flags", "clues"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _dating_options.add_arguments(parser)


def _row(check: "Check", layout: str) -> _job.Row:
    if layout != "table":
        return check.to_dict() if layout == "jsonl" else check.to_row()
    row = check.to_row()
    row |= {"claimed": row["claimed"] or "(undated)", "estimate": row["date"] or row["year"]}
    return {name: row[name] for name in _TABLE}


def _prepare(args: argparse.Namespace, layout: str) -> _job.Task:
    from ..dating import Check

    dater, identity = _dating_options.load(args)
    names = {"table": _TABLE, "jsonl": _JSON}
    columns = dict.fromkeys(names[layout], str) if layout in names else Check.COLUMNS
    kept = _job.kept_columns(args, columns)

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        checks = dater.check(chunk, **_dating_options.keywords(args, chunk))
        for document, check in zip(chunk, checks, strict=True):
            yield _row(check, layout) | _job.kept_values(document, kept)

    return _job.Task(process, identity, {**columns, **dict.fromkeys(kept.values(), str)})


def run(args: argparse.Namespace) -> None:
    _job.write_rows(args, _dating_options.read(args, dates="required"), _prepare)
