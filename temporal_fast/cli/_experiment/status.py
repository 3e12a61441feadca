"""Run a study of event status from Hill's thesis, or the joint model's ablation."""

import argparse

from ..._models.status_models import MODELS, THESIS_MODELS
from .. import _options, _status_options

_STUDIES = {
    "domains": "Tables 3 and 4: training on all domains together, and on each alone",
    "cross-validation": "Table 5: folds of whole documents, stratified by domain",
    "transfer": "Table 6: how much of a new domain an Enriched model needs",
    "ablation": "the joint model in cross-validation, without each of its parts in turn",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    studies = parser.add_subparsers(dest="study", metavar="STUDY", required=True)
    for name, summary in _STUDIES.items():
        study = studies.add_parser(name, help=summary, description=summary)
        _status_options.add_corpus(study)
        _status_options.add_settings(study)
        _status_options.add_annotation(study)
        _options.add_seeds(study)
        _options.add_output(study, help="a JSON file for the settings, splits and predictions")
        if name in ("domains", "cross-validation"):
            study.add_argument(
                "--models",
                nargs="+",
                choices=MODELS,
                default=list(THESIS_MODELS),
                help=f"(default: {' '.join(THESIS_MODELS)})",
            )
        if name in ("cross-validation", "ablation"):
            study.add_argument(
                "--folds", type=_options.positive_int, default=5, help="(default: 5)"
            )
        if name == "transfer":
            study.add_argument(
                "--growth",
                type=float,
                default=1.5,
                help="each try takes this many times as many documents; 1 tries every number "
                "(default: 1.5)",
            )


def run(args: argparse.Namespace) -> None:
    from ..._io.atomic import refuse_overwrite
    from ..._jobs.inputs import refuse_writing_over
    from ...status import Experiments

    shared = _status_options
    if args.output:
        inputs = [*args.files, *args.extra, *(path for _, path in args.domain)]
        refuse_writing_over(inputs, args.output)
        refuse_overwrite(args.output, args.overwrite)
    experiments = Experiments(
        shared.read(args, args.files, args.domain),
        shared.config(args),
        extra=shared.extra(args),
        seeds=args.seeds,
        annotator=shared.annotator(args),
        device=args.device,
        progress=args.progress,
    )
    options = {name: getattr(args, name) for name in ("models", "folds", "growth") if name in args}
    study = getattr(experiments, args.study.replace("-", "_"))(**options)
    print(study.table())
    if args.output:
        study.config["files"] = {"corpus": args.files, "domains": args.domain, "extra": args.extra}
        study.save(args.output, overwrite=args.overwrite)
