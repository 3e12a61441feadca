"""The options that several commands share."""

import argparse
from typing import Any

from ..formats import INPUT_FORMATS

Parser = argparse.ArgumentParser

_COLUMNS = {
    "text_column": "holds the text",
    "file_column": "names text files, relative to the catalogue",
    "id_column": "identifies a row in results",
    "date_column": "holds the known date",
    "group_column": "groups rows that must not straddle a split",
    "domain_column": "holds the kind of text, such as news or forum",
    "events_column": "holds event spans as JSON, such as [[0, 4], [9, 15]]",
}


def _int_from(least: int, text: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
    return int(text)


def positive_int(text: str) -> int:
    return _int_from(1, text)


def _seed(text: str) -> int:
    return _int_from(0, text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_files(parser: Parser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="files, folders or archives; - is standard input"
    )


def add_input(parser: Parser) -> None:
    """The options of `read_documents`; `input_options` collects them."""
    group = parser.add_argument_group("input")
    group.add_argument(
        "--input-format",
        choices=INPUT_FORMATS,
        metavar="FORMAT",
        help=f"one of {', '.join(INPUT_FORMATS)} (default: by name and content)",
    )
    group.add_argument("--encoding", help="the files' encoding (default: detected)")
    group.add_argument(
        "--sheet",
        metavar="NAME",
        help="the sheet of an XLSX workbook (default: the first with a text column)",
    )
    for name, role in _COLUMNS.items():
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, metavar="NAME", help=f"the column that {role}")
    group.add_argument(
        "--keep-columns",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="columns to pass through to the results",
    )
    group.add_argument(
        "--on-error",
        choices=("stop", "skip"),
        default="stop",
        help="at a bad record, stop (the default) or report it and go on",
    )


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `read_documents` and `load_documents`, all but `dates`, `split` and `links`."""
    return {
        "format": args.input_format,
        "encoding": args.encoding,
        "sheet": args.sheet,
        **{name: getattr(args, name) for name in _COLUMNS},
        "keep_columns": tuple(dict.fromkeys(args.keep_columns)),
        "on_error": args.on_error,
    }


def add_model(parser: Parser, default: str | None = None) -> None:
    parser.add_argument(
        "--model",
        default=default,
        help=f"a shipped name, a folder or a Hugging Face id (default: {default or 'shipped'})",
    )


def add_annotator(parser: Parser) -> None:
    parser.add_argument("--annotator", metavar="MODEL", help="another annotator than the shipped")


def add_device(parser: Parser) -> None:
    parser.add_argument(
        "--device", help="cpu, cuda, cuda:N or mps (default: a GPU if there is one)"
    )


def add_precision(parser: Parser) -> None:
    parser.add_argument(
        "--precision",
        default="auto",
        help="float32, bfloat16, int8 on a CPU or float16 on a GPU (default: auto, which is the "
        "fastest for a shipped model)",
    )


def add_teacher(parser: Parser, kinds: str) -> None:
    parser.add_argument(
        "--teacher", metavar="MODEL", help=f"also learn the answers of this {kinds} on --unlabelled"
    )
    parser.add_argument(
        "--teacher-precision",
        default="auto",
        metavar="PRECISION",
        help="the number format that the teacher runs in, such as int8 (default: auto)",
    )


def add_parser(parser: Parser) -> None:
    """`args.parser` is `None` unless the user chose one."""
    parser.add_argument(
        "--parser",
        choices=("builtin", "stanza"),
        help="what finds tokens, tags and heads (default: builtin)",
    )


def annotation_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for the `from_pretrained` of a model that reads annotated text."""
    return {name: getattr(args, name) for name in ("annotator", "parser", "device", "precision")}


def add_bounds(parser: Parser) -> None:
    parser.add_argument("--not-before", type=int, metavar="YEAR", help="the earliest possible year")
    parser.add_argument("--not-after", type=int, metavar="YEAR", help="the latest possible year")


def add_ignore_stated(parser: Parser) -> None:
    parser.add_argument(
        "--ignore-stated",
        action="store_true",
        help="go by the prose alone, and not by a dateline, a header or a file's metadata",
    )


def bounds(args: argparse.Namespace) -> dict[str, Any]:
    return {"not_before": args.not_before, "not_after": args.not_after}


def add_seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=_seed, default=0, help="fixes all randomness (default: 0)")


def add_seeds(parser: Parser) -> None:
    parser.add_argument(
        "--seeds",
        type=_seed,
        nargs="+",
        default=[0],
        metavar="SEED",
        help="run once with each of these seeds, such as 0 1 2 (default: 0)",
    )


def add_output(
    parser: Parser,
    help: str = "where to write (default: standard output)",
    required: bool = False,
    resume: bool = False,
) -> None:
    parser.add_argument("-o", "--output", required=required, metavar="PATH", help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    if resume:
        parser.add_argument("--resume", action="store_true", help="go on with an interrupted run")


def add_quiet(parser: Parser) -> None:
    parser.add_argument(
        "-q", "--quiet", dest="progress", action="store_false", help="show no progress"
    )
