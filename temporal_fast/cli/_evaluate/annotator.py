"""Score an annotator from raw text on tags, heads, events, times and links."""

import argparse
import json

from ..._io.terminal import format_table
from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_files(parser)
    parser.add_argument("--links", metavar="FILE", help="take the links from TimeBank-Dense's file")
    parser.add_argument(
        "--split", choices=("train", "valid", "test"), help="score only this part of the corpus"
    )
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="(default: table)"
    )
    _options.add_input(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_quiet(parser)


def run(args: argparse.Namespace) -> None:
    from ..._io.progress import progress_bar
    from ...annotator import Annotator, evaluate_annotator

    documents = read_documents(
        args.files,
        dates="ignore",
        links=args.links,
        split=args.split,
        **_options.input_options(args),
    )
    annotator = Annotator.from_pretrained(
        args.model, parser=args.parser, device=args.device, precision=args.precision
    )
    with progress_bar(documents, description="evaluating", enabled=args.progress) as shown:
        scores = evaluate_annotator(annotator, shown)
    if args.format == "json":
        print(json.dumps(scores))
        return
    rows = [
        [name, *(f"{100 * row[key]:.1f}" for key in ("precision", "recall", "f1")), row["support"]]
        for name, row in scores.items()
    ]
    print(format_table(rows, ["measure", "precision", "recall", "F1", "gold"]))
