"""Score a dater on dated documents: accuracy, error, the 80% range and calibration."""

import argparse
import json

from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_files(parser)
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="of the scores"
    )
    parser.add_argument("--ablation", action="store_true", help="also score fewer members")
    parser.add_argument("--keep-datelines", action="store_true", help="do not mask datelines")
    _options.add_input(parser)
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_quiet(parser)


def run(args: argparse.Namespace) -> None:
    from ...dating import AD3, format_scores

    documents = read_documents(args.files, dates="required", **_options.input_options(args))
    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    scores = dater.evaluate(
        documents,
        mask_datelines=not args.keep_datelines,
        ablation=args.ablation,
        progress=args.progress,
    )
    print(json.dumps(scores) if args.format == "json" else format_scores(scores))
