"""Score a status model: recall, precision and F1 by status, macro and micro, and by domain."""

import argparse
import json

from .. import _options, _status_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _status_options.add_corpus(parser)
    _status_options.add_annotation(parser)
    _options.add_precision(parser)
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="(default: table)"
    )


def run(args: argparse.Namespace) -> None:
    from ...status import EventStatus, Study

    documents = _status_options.read(args, args.files, args.domain)
    model = EventStatus.from_pretrained(args.model, **_options.annotation_options(args))
    scores = model.evaluate(documents, progress=args.progress)
    if args.format == "json":
        print(json.dumps(scores))
        return
    rows = {"overall": [scores["overall"]]}
    if len(scores["domains"]) > 1:
        rows |= {f"on {domain}": [own] for domain, own in scores["domains"].items()}
    print(Study("evaluation", {}, rows).table())
