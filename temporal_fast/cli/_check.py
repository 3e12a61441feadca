"""Test whether the date that a catalogue claims for each document is plausible, and say why not.

The exit status is 0 whatever the verdicts are.
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..text import Document
from . import _dating_options, _job

if TYPE_CHECKING:
    from ..dating import Check

_VERDICT = {"id": str, "claimed": str, "plausible": bool, "reasons": str}
_YEARS = {"year": int, "date": str, "text_year": int}
_COLUMNS: dict[str, dict[str, type]] = {
    "jsonl": {**_VERDICT, **_YEARS, "interval": str, "flags": str, "clues": str},
    "csv": {**_VERDICT, **_YEARS, "interval_first": int, "interval_last": int, "flags": str},
    "table": dict.fromkeys(["id", "claimed", "plausible", "estimate", "flags", "reasons"], str),
}
_VERDICT_WORDS = {True: "yes", False: "no", None: "(undated)"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _dating_options.add_arguments(parser)


def _row(check: "Check", layout: str) -> _job.Row:
    row = check.to_dict() if layout == "jsonl" else check.to_row()
    if layout == "table":
        row |= {
            "plausible": _VERDICT_WORDS[check.plausible],
            "estimate": row["date"] or row["year"],
        }
    return {name: row[name] for name in _COLUMNS[layout]}


def _prepare(args: argparse.Namespace, layout: str) -> _job.Task:
    dater, identity = _dating_options.load(args)
    kept = _job.kept_columns(args, _COLUMNS[layout])

    def process(chunk: list[Document]) -> Iterator[_job.Row]:
        checks = dater.check(chunk, **_dating_options.keywords(args, chunk))
        for document, check in zip(chunk, checks, strict=True):
            yield _row(check, layout) | _job.kept_values(document, kept)

    return _job.Task(process, identity, {**_COLUMNS[layout], **dict.fromkeys(kept.values(), str)})


def run(args: argparse.Namespace) -> None:
    _job.write_rows(args, _dating_options.read(args, dates="required"), _prepare)
