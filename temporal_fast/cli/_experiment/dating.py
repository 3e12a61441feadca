"""Compare the AD3 paper's networks and baselines on a dated corpus."""

import argparse
from pathlib import Path
from typing import Any

from ..._errors import AlreadyTrained
from ..._io.atomic import refuse_overwrite, writing
from ..._io.pictures import COMPARISON_PICTURES
from ...formats import load_documents
from .. import _options
from .._train.ad3 import _setting

_RECORD = "experiment.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"nargs": "+", "metavar": "FILE"}
    number: dict[str, Any] = {"type": _options.positive_int, "metavar": "N"}
    parser.add_argument(
        "--train", required=True, help="dated documents; alone, they are split 8:1:1", **files
    )
    parser.add_argument("--valid", help="held out, for early stopping and lambda", **files)
    parser.add_argument("--test", help="held out, for the scores", **files)
    _options.add_output(
        parser, help=f"folder for {_RECORD} and the figures", required=True, resume=True
    )
    study = parser.add_argument_group("comparison")
    study.add_argument(
        "--models",
        nargs="+",
        metavar="NAME",
        help="of burstysim, maxent, svm, t-gcn, s-gcn, neuraldater, attentive-neuraldater, "
        "oe-gcn, ac-gcn and ad3 (default: all)",
    )
    study.add_argument(
        "--preset",
        choices=("paper", "default"),
        default="paper",
        help="the networks as in the paper (unless given), or as in `train ad3`'s default recipe",
    )
    study.add_argument(
        "--network",
        nargs="+",
        type=_setting,
        default=[],
        metavar="NAME=VALUE",
        help="changes to the preset, such as width=64 gated=true",
    )
    study.add_argument(
        "--vectors", metavar="SOURCE", help="a GloVe or word2vec file, or a Hugging Face model"
    )
    study.add_argument("--epochs", help="most epochs of a network (default: 20)", **number)
    study.add_argument(
        "--patience", help="epochs with no gain before a stop (default: 3)", **number
    )
    study.add_argument(
        "--max-tokens", help="leave out longer documents, as the authors do at 800", **number
    )
    study.add_argument("--bin-years", help="years in a class (default: by the span)", **number)
    study.add_argument("--keep-datelines", action="store_true", help="do not mask datelines")
    _options.add_seeds(parser)
    _options.add_input(parser)
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    parser.add_argument("--cuda-graphs", action="store_true", help="replay captured GPU steps")
    _options.add_quiet(parser)


def run(args: argparse.Namespace) -> None:
    from ..._models.checkpoint import checkpoint_folder
    from ...annotator._choice import AnnotatorChoice
    from ...dating import ComparisonSettings, Recipe, compare_daters
    from ...report import plot_comparison
    from ...training import is_main_process

    recipe = Recipe(args.preset, network=dict(args.network), vectors=args.vectors)
    given = {name: getattr(args, name) for name in ("models", "epochs", "patience", "max_tokens")}
    settings = ComparisonSettings(
        network=recipe.network_config,
        seeds=args.seeds,
        bin_years=args.bin_years,
        mask_datelines=not args.keep_datelines,
        **{name: value for name, value in given.items() if value is not None},
    )
    output = Path(args.output)
    if args.resume and not args.overwrite and (output / _RECORD).is_file():
        raise AlreadyTrained(f"{output}: is finished already; `overwrite=True` runs it again")
    for name in (_RECORD, *COMPARISON_PICTURES):
        # A run that stopped between its figures and its record has only those to finish.
        refuse_overwrite(output / name, args.overwrite or (args.resume and name != _RECORD))
    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
    files = {name: getattr(args, name) for name in ("train", "valid", "test")}
    options = _options.input_options(args)
    with checkpoint_folder(output / "run", resume=args.resume, overwrite=args.overwrite) as folder:
        comparison = compare_daters(
            *(f and load_documents(f, dates="required", **options) for f in files.values()),
            settings=settings,
            annotator=lambda: AnnotatorChoice(args.annotator, args.parser).load(args.device),
            device=args.device,
            cuda_graphs=args.cuda_graphs,
            checkpoints=folder,
            progress=args.progress,
        )
        comparison.notes["files"] = files
        if is_main_process():
            plot_comparison(comparison, output, overwrite=True)
        comparison.save(output / _RECORD, overwrite=args.overwrite)
    print(comparison.table())
