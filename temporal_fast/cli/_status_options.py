"""The options that training, evaluation and the studies of status models share."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from .._models.inputs.labels import require_labels
from ..formats import read_documents
from ..text import Document
from . import _options

if TYPE_CHECKING:
    from ..annotator import Annotator
    from ..status import StatusConfig


def _bins(text: str) -> tuple[str, int]:
    domain, _, count = text.rpartition("=")
    if not domain:
        raise argparse.ArgumentTypeError(f"expected DOMAIN=COUNT, such as blog=20, not {text!r}")
    return domain, _options.positive_int(count)


def add_corpus(parser: _options.Parser, flag: str | None = None) -> None:
    """The files, positional unless `flag` names an option, and `--domain`."""
    shared: dict[str, Any] = {"metavar": "FILE", "help": "files, folders or archives of documents"}
    if flag:
        parser.add_argument(flag, dest="files", nargs="+", action="extend", default=[], **shared)
    else:
        parser.add_argument("files", nargs="*", default=[], **shared)
    add_domain(parser, "--domain", "also read FILE, as documents of this domain; may be repeated")
    _options.add_input(parser)


def add_domain(parser: _options.Parser, flag: str, help: str) -> None:
    names = ("NAME", "FILE")
    parser.add_argument(flag, nargs=2, action="append", default=[], metavar=names, help=help)


def add_annotation(parser: _options.Parser) -> None:
    _options.add_annotator(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_quiet(parser)


def add_settings(parser: _options.Parser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument(
        "--extra",
        nargs="+",
        action="extend",
        default=[],
        metavar="CORPUS",
        help="other corpora to learn from, one a path; in studies, only the joint model does",
    )
    group.add_argument(
        "--bins",
        type=_bins,
        action="append",
        default=[],
        metavar="DOMAIN=COUNT",
        help="a domain's position bins, beside news=15 and forum=30; may be repeated",
    )
    group.add_argument(
        "--vectors",
        metavar="SOURCE",
        help="for the thesis's models: a GloVe or word2vec file, or a Hugging Face model",
    )
    group.add_argument("--epochs", type=_options.positive_int, help="the most passes over the data")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="Adam's learning rate")


def read(
    args: argparse.Namespace,
    files: Sequence[str],
    domains: Sequence[Sequence[str]] = (),
    labelled: bool = True,
) -> list[Document]:
    """The documents of `files`, and of each `(domain, file)`. An error names the files."""
    if not files and not domains:
        raise InputError("no documents are named; give files, or --domain NAME FILE")
    options = {**_options.input_options(args), "dates": "ignore"}
    documents = list(read_documents(files, **options)) if files else []
    for domain, path in domains:
        documents += [replace(own, domain=domain) for own in read_documents(path, **options)]
    if labelled:
        require_labels(documents, ", ".join([*files, *(path for _, path in domains)]))
    return documents


def extra(args: argparse.Namespace) -> list[list[Document]]:
    return [read(args, [path]) for path in args.extra]


def config(args: argparse.Namespace) -> "StatusConfig":
    from ..status import StatusConfig

    given = {name: getattr(args, name) for name in ("epochs", "learning_rate", "vectors")}
    return StatusConfig(bins=dict(args.bins), **given)


def annotator(args: argparse.Namespace) -> "Annotator":
    from ..annotator._choice import AnnotatorChoice

    return AnnotatorChoice(args.annotator, args.parser).load(args.device)
