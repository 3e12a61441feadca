"""Train the annotator on CoNLL-U treebanks and TimeML corpora."""

import argparse
from typing import Any

from .. import _options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, purpose in (
        ("--train", "documents with tags and heads, or with events, times and links"),
        ("--main-events", "documents in which only the main events are marked, as in TDG"),
        ("--unlabelled", "further text, for --teacher and for a new model's word vectors"),
        ("--valid", "labelled documents that choose the best epoch"),
    ):
        parser.add_argument(
            flag,
            nargs="+",
            action="extend",
            default=[],
            required=flag == "--train",
            metavar="FILE",
            help=purpose,
        )
    parser.add_argument(
        "--links", metavar="FILE", help="take the links of --train from TimeBank-Dense's file"
    )
    parser.add_argument(
        "--split", choices=("train", "valid", "test"), help="take only this part of --train"
    )
    parser.add_argument(
        "--from",
        dest="initial",
        metavar="MODEL",
        help='go on from this annotator ("annotator-2" is the default one)',
    )
    parser.add_argument(
        "--encoder",
        metavar="HUB_MODEL",
        help="fine-tune this Hugging Face encoder too, for a slow and accurate annotator",
    )
    _options.add_teacher(parser, "annotator")
    parser.add_argument(
        "--epochs", type=_options.positive_int, help="passes over the treebanks (default: 10)"
    )
    parser.add_argument(
        "--learning-rate", type=float, help="the peak rate (default: 0.004, or 0.001 with --from)"
    )
    _options.add_output(parser, help="folder for the model", required=True, resume=True)
    _options.add_input(parser)
    _options.add_device(parser)
    _options.add_seed(parser)
    _options.add_quiet(parser)


def run(args: argparse.Namespace) -> None:
    from ..._models.checkpoint import checkpoint_folder
    from ...annotator import Annotator, train_annotator
    from ...formats import read_documents

    reading = {**_options.input_options(args), "dates": "ignore"}
    corpora: dict[str, Any] = {
        name: read_documents(files, **reading)
        for name in ("main_events", "unlabelled", "valid")
        if (files := getattr(args, name))
    }
    given = {name: getattr(args, name) for name in ("epochs", "learning_rate")}
    with checkpoint_folder(args.output, resume=args.resume, overwrite=args.overwrite) as folder:
        annotator = train_annotator(
            read_documents(args.train, links=args.links, split=args.split, **reading),
            **corpora,
            initial=args.initial and Annotator.from_pretrained(args.initial, device="cpu"),
            encoder=args.encoder,
            teacher=args.teacher
            and Annotator.from_pretrained(
                args.teacher, device=args.device, precision=args.teacher_precision
            ),
            seed=args.seed,
            device=args.device,
            progress=args.progress,
            checkpoints=folder,
            resume=args.resume,
            **{name: value for name, value in given.items() if value is not None},
        )
        annotator.save_pretrained(args.output, overwrite=args.overwrite)
    print(f"saved the annotator {annotator.fingerprint} in {args.output}")
