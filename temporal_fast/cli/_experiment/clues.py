"""Count the clues in dated documents, and how often each kind is right."""

import argparse

from ..._io.terminal import format_table
from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_files(parser)
    _options.add_input(parser)


def run(args: argparse.Namespace) -> None:
    from ...dating import score_clues

    documents = read_documents(args.files, dates="required", **_options.input_options(args))
    rows = [[kind, *counts.values()] for kind, counts in score_clues(documents).items()]
    print(format_table(rows, ["kind", "found", "right", "within a year"]))
