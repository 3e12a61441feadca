"""What `timeline` and `chronology` share: the models, and the date of writing."""

import argparse
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from ..formats import DocumentStream
from ..text import Document
from ..times._written import written_period
from . import _dating_options, _job, _options

if TYPE_CHECKING:
    from ..timeline import DocumentTimeline, Timeline

_SETTINGS = (
    *("written", "domain", "ignore_stated"),
    *("not_before", "not_after", "not_before_column", "not_after_column"),
)


def add_arguments(parser: argparse.ArgumentParser, formats: Sequence[str]) -> None:
    parser.add_argument(
        "--written", metavar="DATE", help="the date of every text: YYYY-MM-DD, YYYY-MM or YYYY"
    )
    parser.add_argument("--model", help="another timeline model or status model than the shipped")
    parser.add_argument("--dater", metavar="MODEL", help="another dater, for texts with no date")
    _dating_options.add_evidence(parser)
    _options.add_annotator(parser)
    parser.add_argument("--domain", help="the kind of text, for a model with position bins")
    _job.add_arguments(parser, formats, "table")


def read(args: argparse.Namespace) -> DocumentStream:
    if args.written is not None:
        if args.date_column:
            raise InputError("give --written or --date-column, not both")
        args.written = written_period(args.written).value
    return _dating_options.read(args, "ignore" if args.written else "optional")


def load(args: argparse.Namespace) -> "tuple[Timeline, dict[str, Any]]":
    """The models, and the identity of their job."""
    from ..timeline import Timeline

    options = _options.annotation_options(args)
    model = Timeline.from_pretrained(args.model, dater=args.dater, **options)
    # Refuses bad settings now, or `--on-error skip` would skip every document for them.
    model.status.predict([], domain=args.domain)
    if not args.written:
        model.dater.check_bounds(**_options.bounds(args))
    return model, {
        "model": model.status.fingerprint,
        "timeline": model.fingerprint,
        "annotator": model.status.annotator.fingerprint,
        "dater": None if args.written else model.dater.fingerprint,
        **{name: getattr(args, name) for name in _SETTINGS},
    }


def timelines(
    model: "Timeline", args: argparse.Namespace, chunk: list[Document]
) -> "Iterator[DocumentTimeline]":
    from .._models.inputs.dates import with_dates

    dated = with_dates(chunk, args.written, "written")
    return model.predict_stream(dated, domain=args.domain, **_dating_options.keywords(args, chunk))
