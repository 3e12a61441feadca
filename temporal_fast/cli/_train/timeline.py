"""Train the model that dates events by their context, on corpora that link events to times."""

import argparse
from pathlib import Path
from typing import Any

from ...formats import read_documents
from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
    parser.add_argument("--train", required=True, help="documents with links", **files)
    parser.add_argument("--valid", help="documents that choose the epoch", **files)
    parser.add_argument("--status", metavar="MODEL", help="another status model than the shipped")
    _options.add_input(parser)
    _options.add_device(parser)
    _options.add_quiet(parser)
    _options.add_seed(parser)
    _options.add_output(parser, help="folder for the model", required=True)


def run(args: argparse.Namespace) -> None:
    from ..._models.folder import check_model_destination
    from ...status import EventStatus
    from ...timeline import Timeline

    check_model_destination(Path(args.output), args.overwrite)
    reading = {**_options.input_options(args), "dates": "optional"}
    model = Timeline.train_on(
        read_documents(args.train, **reading),
        read_documents(args.valid, **reading) if args.valid else None,
        status=EventStatus.from_pretrained(args.status, device=args.device),
        seed=args.seed,
        progress=args.progress,
    )
    model.save_pretrained(args.output, overwrite=args.overwrite, copy_status=bool(args.status))
