"""Train a model of event status on documents whose events are labelled."""

import argparse
from dataclasses import replace

from ..._learning.status_models import JOINT, MODELS
from .. import _options, _status_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _status_options.add_corpus(parser, "--train")
    parser.add_argument(
        "--valid",
        nargs="+",
        default=[],
        metavar="FILE",
        help="documents that choose the best epoch (default: one training story in seven, "
        "or none for the joint and linear models)",
    )
    _status_options.add_domain(parser, "--valid-domain", "as --domain, for validation")
    parser.add_argument(
        "--model",
        choices=MODELS,
        default=JOINT,
        help="the joint document model (the default), one of the thesis's, or the linear baseline",
    )
    _status_options.add_settings(parser)
    parser.add_argument(
        "--neutral",
        action="store_true",
        help="joint: label by what all corpora share, not by the conventions of --train",
    )
    _status_options.add_annotation(parser)
    _options.add_seed(parser)
    _options.add_output(parser, help="folder for the model", required=True, resume=True)
    parser.add_argument("--half", action="store_true", help="store the weights in float16")


def run(args: argparse.Namespace) -> None:
    from ..._io.checkpoint import checkpoint_folder
    from ...status import EventStatus

    shared = _status_options
    config = replace(shared.config(args), model=args.model, neutral=args.neutral)
    valid = args.valid, args.valid_domain
    with checkpoint_folder(args.output, resume=args.resume, overwrite=args.overwrite) as folder:
        model = EventStatus.train_on(
            shared.read(args, args.files, args.domain),
            shared.read(args, *valid) if any(valid) else None,
            config,
            extra=shared.extra(args),
            annotator=shared.annotator(args),
            seed=args.seed,
            device=args.device,
            progress=args.progress,
            checkpoints=folder,
            resume=args.resume,
        )
        model.save_pretrained(args.output, half=args.half, overwrite=args.overwrite)
