"""Train a document dater, or fine-tune one, on raw text or annotated corpora."""

import argparse
import json
from typing import Any

from ..._errors import InputError
from ...formats import load_documents, split_documents
from .. import _options


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        message = f"expected NAME=VALUE, such as width=128 or gated=true, not {text!r}"
        raise argparse.ArgumentTypeError(message)
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"nargs": "+", "metavar": "FILE"}
    parser.add_argument("--train", required=True, help="dated documents", **files)
    parser.add_argument("--valid", help="the same, held out (default: a tenth of --train)", **files)
    parser.add_argument(
        "--tune", help="dated documents of another kind, only to weigh the members for it", **files
    )
    parser.add_argument(
        "--test-share",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="hold this fraction of --train out of everything, and score the model on it",
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--fine-tune", metavar="MODEL", help="add --train to what this model knows")
    start.add_argument(
        "--refit", metavar="MODEL", help="train only this model's text members, afresh, on --train"
    )
    _options.add_output(parser, help="folder for the model", required=True, resume=True)
    recipe = parser.add_argument_group("recipe")
    recipe.add_argument("--preset", choices=("default", "paper"), help="members and settings")
    recipe.add_argument(
        "--members",
        nargs="+",
        metavar="NAME",
        help="lexical, passages, calendar, ac-gcn, oe-gcn (the default is these five), "
        "neuraldater, attentive-neuraldater, s-gcn, t-gcn, maxent, burstysim, svm",
    )
    number: dict[str, Any] = {"type": _options.positive_int, "metavar": "N"}
    recipe.add_argument("--bin-years", help="years in a class (default: by the span)", **number)
    recipe.add_argument(
        "--yearly-from", type=int, metavar="YEAR", help="single years from here, bins before"
    )
    recipe.add_argument(
        "--source-column",
        metavar="NAME",
        help="the column that names each document's source, to train on a mixed archive",
    )
    recipe.add_argument("--epochs", help="most epochs of a network (default: by size)", **number)
    recipe.add_argument(
        "--patience", help="epochs without gain before a stop (default: 3)", **number
    )
    recipe.add_argument(
        "--vectors", metavar="SOURCE", help="a GloVe or word2vec file, or a Hugging Face model"
    )
    recipe.add_argument(
        "--network",
        nargs="+",
        type=_setting,
        metavar="NAME=VALUE",
        help="settings of the networks, such as width=128 gated=true",
    )
    recipe.add_argument("--keep-datelines", action="store_true", help="do not mask datelines")
    _options.add_input(parser)
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    parser.add_argument("--cuda-graphs", action="store_true", help="replay captured GPU steps")
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="processes that build batches ahead (default: a few beside a GPU, else none)",
    )
    _options.add_seed(parser)
    _options.add_quiet(parser)


def run(args: argparse.Namespace) -> None:
    from ..._models.checkpoint import checkpoint_folder
    from ...dating import AD3, format_range, format_scores

    if args.fine_tune and args.tune:
        raise InputError("--tune applies to a new model, not with --fine-tune")
    if args.refit and (args.valid or args.tune or args.test_share):
        raise InputError("--refit keeps the model's mixture, and reads only --train")
    if args.source_column and args.domain_column:
        raise InputError("--source-column takes the place of --domain-column; give one")
    names = (
        *("preset", "members", "bin_years", "yearly_from", "source_column", "epochs", "patience"),
        *("vectors", "device", "seed", "workers"),
    )
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    options.update(network=args.network and dict(args.network), progress=args.progress)
    options.update(mask_datelines=not args.keep_datelines, resume=args.resume)
    options.update(cuda_graphs=args.cuda_graphs)
    sources = {"annotator": args.annotator, "parser": args.parser}
    with checkpoint_folder(args.output, resume=args.resume, overwrite=args.overwrite) as folder:
        reading = {"dates": "required", **_options.input_options(args)}
        tune = args.tune and load_documents(args.tune, **reading)
        reading["domain_column"] = args.source_column or args.domain_column
        train = load_documents(args.train, **reading)
        valid = args.valid and load_documents(args.valid, **reading)
        test = None
        if args.test_share:
            train, _, test = split_documents(train, valid=0, test=args.test_share, seed=args.seed)
        if args.fine_tune:
            start = AD3.from_pretrained(args.fine_tune, device=args.device, **sources)
            dater = start.fine_tune(train, valid, checkpoints=folder, **options)
        elif args.refit:
            dater = AD3.from_pretrained(args.refit, device=args.device).refit(train, **options)
        else:
            dater = AD3.train_on(train, valid, tune=tune, checkpoints=folder, **sources, **options)
        dater.save_pretrained(args.output, overwrite=args.overwrite)
    years = format_range(dater.year_range, dater.year_gaps, " to ")
    print(f"Saved a dater for {years} in {args.output}")
    if test:
        scores = dater.evaluate(
            test, mask_datelines=not args.keep_datelines, progress=args.progress
        )
        print(f"\nOn the held-out test documents:\n{format_scores(scores, detailed=False)}")
