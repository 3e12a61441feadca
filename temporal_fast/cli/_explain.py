"""Write one self-contained HTML page that shows why a document got its date."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from .._errors import InputError
from .._io.atomic import refuse_overwrite
from .._io.terminal import terminal_safe
from ..text import Document
from . import _job, _options

_IDS_SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs=1, metavar="FILE", help="a file, folder or archive; - is standard input"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--id", help="of several documents, the first with this id")
    which.add_argument(
        "--number",
        type=_options.positive_int,
        metavar="N",
        help="of several documents, the Nth, counting from 1",
    )
    _options.add_output(
        parser, help="the page (default: NAME.explain.html, or standard output if redirected)"
    )
    _options.add_model(parser)
    parser.add_argument("--status-model", metavar="MODEL", help="another model of event status")
    parser.add_argument("--domain", help="the kind of text, for a status model with position bins")
    _options.add_annotator(parser)
    _options.add_bounds(parser)
    _options.add_ignore_stated(parser)
    _options.add_parser(parser)
    _options.add_device(parser)
    _options.add_precision(parser)
    _options.add_quiet(parser)
    _options.add_input(parser)
    parser.set_defaults(keep_empty=False, workers=1)  # An empty text has nothing to explain.


def _pick(documents: Iterable[Document], args: argparse.Namespace) -> Document:
    """The document that the options name, or else the only one. Reads no further than it must."""
    first: list[Document] = []
    source, count, unnamed = args.files[0], 0, args.id is None and args.number is None
    for count, document in enumerate(documents, 1):
        if count == args.number or (args.id is not None and document.id == args.id):
            return document
        if count <= _IDS_SHOWN:
            first.append(document)
        elif unnamed:
            break
    if not first:
        raise InputError(f"{source}: holds no document")
    if unnamed and count == 1:
        return first[0]
    if args.number is not None:
        raise InputError(f"{source}: has no document number {args.number}; the last is {count}")
    ids = ", ".join(str(document.id) for document in first)
    if count > _IDS_SHOWN:
        ids += ", ..."
    fault = "holds several documents" if unnamed else f"has no document with the id {args.id!r}"
    raise InputError(f"{source}: {fault}; pick one with --number N or --id ID (ids: {ids})")


def _destination(args: argparse.Namespace) -> str:
    """A terminal gets a file's name in place of a screenful of HTML."""
    if args.output is not None or not sys.stdout.isatty():
        return args.output or "-"
    name = "stdin" if args.files[0] == "-" else Path(args.files[0]).resolve().stem
    return f"{name}.explain.html"


def run(args: argparse.Namespace) -> None:
    from .._jobs.inputs import sparing_named_files
    from ..dating import AD3
    from ..report import explain

    documents, output = _job.read(args, dates="ignore"), _destination(args)
    if output != "-":
        refuse_overwrite(output, args.overwrite)
    with sparing_named_files(documents, None if output == "-" else output):
        document = _pick(documents, args)
    dater = AD3.from_pretrained(args.model, **_options.annotation_options(args))
    options = {**_options.bounds(args), "ignore_stated": args.ignore_stated}
    page = explain(document, dater, args.status_model, domain=args.domain, **options)
    if output == "-":
        # ASCII is valid UTF-8 whatever the stream's own encoding is.
        sys.stdout.write(page.html.encode("ascii", "xmlcharrefreplace").decode())
        return
    page.save(output, overwrite=args.overwrite)
    if args.progress:
        print(terminal_safe(f"wrote {output}"), file=sys.stderr)
