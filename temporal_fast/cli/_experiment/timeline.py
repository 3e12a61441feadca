"""Score one of the timeline's tasks on a labelled corpus."""

import argparse
import json

from ..._io.terminal import format_table
from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    tasks = ("times", "dates", "days", "order", "factuality", "status", "actors", "merging")
    parser.add_argument("task", choices=tasks)
    _options.add_files(parser)
    parser.add_argument("--links", metavar="FILE", help="a table of links, such as MATRES's")
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="(default: table)"
    )
    _options.add_model(parser)
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_input(parser)


def run(args: argparse.Namespace) -> None:
    from ...timeline import Timeline

    reading = _options.input_options(args)
    documents = list(read_documents(args.files, dates="optional", links=args.links, **reading))
    model = Timeline.from_pretrained(args.model, **_options.annotation_options(args))
    scores = model.evaluate(documents, args.task)
    if args.format == "json":
        print(json.dumps(scores))
        return
    rows = [
        [name, *(value if key == "support" else f"{100 * value:.1f}" for key, value in row.items())]
        for name, row in scores.items()
    ]
    print(format_table(rows, [args.task, *next(iter(scores.values()))]))
