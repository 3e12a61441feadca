"""Train a model of event status on documents whose events are labelled."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from ..._models.status_models import JOINT, MODELS
from .. import _options, _status_options

if TYPE_CHECKING:
    from ...annotator import Annotator
    from ...status import EventStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _status_options.add_corpus(parser, "--train")
    parser.add_argument(
        "--valid",
        nargs="+",
        default=[],
        metavar="FILE",
        help="documents that choose the best epoch and calibrate the probabilities (default: one "
        "training story in seven, or none for the joint and linear models)",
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
    parser.add_argument(
        "--rules",
        action="store_true",
        help="let rules of grammar add events and overrule the model, as in the shipped one",
    )
    parser.add_argument(
        "--encoder",
        metavar="HUB_MODEL",
        help="fine-tune this Hugging Face encoder, for a slow and accurate model",
    )
    _options.add_teacher(parser, "status model or annotator")
    parser.add_argument(
        "--unlabelled",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="text for --teacher",
    )
    parser.add_argument(
        "--without",
        nargs="+",
        action="extend",
        default=[],
        metavar="PART",
        help="joint: parts to leave out, of encoder, path, grammar, words and document",
    )
    _status_options.add_annotation(parser)
    _options.add_seed(parser)
    _options.add_output(parser, help="folder for the model", required=True, resume=True)
    parser.add_argument("--half", action="store_true", help="store the weights in float16")


def _teacher(args: argparse.Namespace) -> "Annotator | EventStatus":
    from ..._models.folder import read_manifest
    from ..._models.location import resolve_model
    from ...annotator import Annotator
    from ...status import EventStatus

    folder = resolve_model(args.teacher)
    kind = Annotator if read_manifest(folder)["kind"] == "annotator" else EventStatus
    return kind.from_pretrained(folder, device=args.device, precision=args.teacher_precision)


def run(args: argparse.Namespace) -> None:
    from ..._models.checkpoint import checkpoint_folder
    from ...status import EventStatus

    shared = _status_options
    config = replace(
        shared.config(args),
        model=args.model,
        neutral=args.neutral,
        rules=args.rules,
        encoder=args.encoder,
        without=args.without,
    )
    valid = args.valid, args.valid_domain
    with checkpoint_folder(args.output, resume=args.resume, overwrite=args.overwrite) as folder:
        model = EventStatus.train_on(
            shared.read(args, args.files, args.domain),
            shared.read(args, *valid) if any(valid) else None,
            config,
            extra=shared.extra(args),
            teacher=_teacher(args) if args.teacher else None,
            unlabelled=shared.read(args, args.unlabelled, labelled=False)
            if args.unlabelled
            else (),
            annotator=shared.annotator(args),
            seed=args.seed,
            device=args.device,
            progress=args.progress,
            checkpoints=folder,
            resume=args.resume,
        )
        model.save_pretrained(args.output, half=args.half, overwrite=args.overwrite)
