"""What `date` and `check` share: the dater, stated dates, and bounds that may come from columns."""

import argparse
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from ..formats import RESULT_FORMATS, DocumentStream
from ..text import Document
from . import _job, _options

if TYPE_CHECKING:
    from ..dating import AD3

_BOUNDS = ("not_before", "not_after")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser)
    _options.add_annotator(parser)
    add_evidence(parser)
    _job.add_arguments(parser, RESULT_FORMATS, "table")


def add_evidence(parser: argparse.ArgumentParser) -> None:
    """The options that `keywords` collects."""
    _options.add_bounds(parser)
    for side, word in (("before", "earliest"), ("after", "latest")):
        help = f"the column that holds each row's {word} possible year"
        parser.add_argument(f"--not-{side}-column", metavar="NAME", help=help)
    _options.add_ignore_stated(parser)


def _bound_columns(args: argparse.Namespace) -> dict[str, str]:
    columns = {name: getattr(args, f"{name}_column") for name in _BOUNDS}
    return {name: column for name, column in columns.items() if column}


def read(args: argparse.Namespace, dates: str) -> DocumentStream:
    """The documents, whose metadata also holds their bounds."""
    columns = _bound_columns(args)
    for name in columns:
        if getattr(args, name) is not None:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"give {flag} or {flag}-column, not both")
    kept = [*args.keep_columns, *columns.values()]
    return _job.read(argparse.Namespace(**{**vars(args), "keep_columns": kept}), dates)


def load(args: argparse.Namespace) -> "tuple[AD3, dict[str, Any]]":
    """The dater, and the identity of its job."""
    from ..dating import AD3

    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    dater.check_bounds(**_options.bounds(args))
    identity = {"model": dater.fingerprint, "annotator": dater.annotator_fingerprint}
    # Only those that are set, so that a job which an earlier release began can go on.
    columns = _bound_columns(args)
    newer: dict[str, object] = {f"{name}_column": column for name, column in columns.items()}
    newer |= {"ignore_stated": True} if args.ignore_stated else {}
    return dater, {**identity, **_options.bounds(args), **newer}


def keywords(args: argparse.Namespace, chunk: list[Document]) -> dict[str, Any]:
    """Those of `predict` and `check` for some documents."""
    options = {**_options.bounds(args), "ignore_stated": args.ignore_stated}
    for name, column in _bound_columns(args).items():
        options[name] = [document.metadata.get(column) for document in chunk]
    return options
