"""The options that training, evaluation and the studies of status models share."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from ..formats import read_documents
from ..text import Document
from . import _options

if TYPE_CHECKING:
    from ..annotator import Annotator
    from ..status import StatusConfig

MODELS = ("joint", "normal", "enriched", "cnn", "linear")


def _bins(text: str) -> tuple[str, int]:
    domain, _, count = text.rpartition("=")
    if not domain:
        raise argparse.ArgumentTypeError(f"expected DOMAIN=COUNT, such as blog=20, not {text!r}")
    return domain, _options.positive_int(count)


def add_corpus(parser: _options.Parser, *flags: str) -> None:
    """The files, positional unless `flags` names an option, and `--domain`."""
    description = "files, folders or archives of documents"
    parser.add_argument(
        *flags or ["files"],
        **({"dest": "files", "action": "extend"} if flags else {}),  # type: ignore[arg-type]
        nargs="+" if flags else "*",
        default=[],
        metavar="FILE",
        help=description,
    )
    parser.add_argument(
        "--domain",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="also read FILE, as documents of this domain; may be repeated",
    )
    _options.add_input(parser)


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
        help="other corpora to learn from, one a path, whose conventions may differ",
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
        "--vectors", metavar="FILE", help="GloVe or word2vec, for the thesis's models"
    )
    group.add_argument("--epochs", type=_options.positive_int, help="the most passes over the data")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="Adam's step size")


def read(args: argparse.Namespace, files: Sequence[str], **more: Any) -> list[Document]:
    return list(read_documents(files, dates="ignore", **_options.input_options(args), **more))


def corpus(args: argparse.Namespace) -> list[Document]:
    """The documents that the options of `add_corpus` name."""
    if not args.files and not args.domain:
        raise InputError("no documents are named; give files, or --domain NAME FILE")
    documents = read(args, args.files) if args.files else []
    for domain, path in args.domain:
        documents += [replace(document, domain=domain) for document in read(args, [path])]
    return documents


def sources(args: argparse.Namespace) -> list[str]:
    return [*args.files, *(path for _, path in args.domain)]


def labelled(documents: list[Document], files: Sequence[str]) -> list[Document]:
    """`documents`, or an error that names their files if no event has a status."""
    from ..status._passage import require_labels

    require_labels(documents, ", ".join(files))
    return documents


def extra(args: argparse.Namespace) -> list[list[Document]]:
    return [labelled(read(args, [path]), [path]) for path in args.extra]


def config(args: argparse.Namespace) -> "StatusConfig":
    from ..status import StatusConfig

    given = {name: getattr(args, name) for name in ("epochs", "learning_rate", "vectors")}
    return StatusConfig(bins=dict(args.bins), **given)


def annotator(args: argparse.Namespace) -> "Annotator":
    from ..annotator import Annotator

    return Annotator.from_pretrained(args.annotator, parser=args.parser, device=args.device)
