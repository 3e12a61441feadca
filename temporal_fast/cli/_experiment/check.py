"""Measure how often `check` rejects the true years of dated documents, and years that are moved."""

import argparse

from ..._io.terminal import format_table
from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_files(parser)
    _options.add_model(parser)
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_input(parser)


def run(args: argparse.Namespace) -> None:
    from ...dating import AD3, score_check

    documents = read_documents(args.files, dates="required", **_options.input_options(args))
    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    rows = [
        [f"moved by {shift:+}" if shift else "the true year", f"{share:.1%}"]
        for shift, share in score_check(dater, documents).items()
    ]
    print(format_table(rows, ["claim", "rejected"]))
