"""Plot how event statuses change along one document or a corpus (Hill's Figures 3 to 5).

There is one panel a domain. The files' own labels are plotted; if they have none, a model's.
"""

import argparse

from .. import _options, _status_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _status_options.add_corpus(parser)
    parser.add_argument(
        "--bins", type=_options.positive_int, help="parts of a document (default: 15; forum 30)"
    )
    parser.add_argument("--id", help="plot only the document with this id")
    parser.add_argument(
        "--predict", action="store_true", help="plot a model's labels even if the files have some"
    )
    _options.add_model(parser)
    _status_options.add_annotation(parser)
    _options.add_precision(parser)
    _options.add_output(parser, help="a .png, .svg or .pdf file", required=True)


def run(args: argparse.Namespace) -> None:
    from ..._errors import InputError
    from ..._io.atomic import refuse_overwrite
    from ..._io.pictures import picture_kind
    from ..._models.inputs.labels import has_labels
    from ...report import plot_rhythms
    from ...status import EventStatus, Rhythm

    shared = _status_options
    picture_kind(args.output)
    refuse_overwrite(args.output, args.overwrite)
    documents = shared.read(args, args.files, args.domain, labelled=False)
    documents = [document for document in documents if args.id in (None, document.id)]
    if args.id is not None and not documents:
        raise InputError(f"no document has the id {args.id!r}")
    predict = args.predict or not any(map(has_labels, documents))
    if predict:
        model = EventStatus.from_pretrained(args.model, **_options.annotation_options(args))
        documents = list(model.label(documents))
    rhythms = Rhythm.by_domain(documents, args.bins)
    if predict:
        rhythms = {f"{name} (predicted)": rhythm for name, rhythm in rhythms.items()}
    plot_rhythms(rhythms, args.output, overwrite=args.overwrite)
