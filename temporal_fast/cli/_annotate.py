"""Find tokens, tags, heads, events, times and links.

The corpus format is what training and prediction read without annotating again. TimeML goes to a
folder, a file for each document, unless the output ends in .tml or .xml.
"""

import argparse

from . import _job, _options

_SUFFIXES = {
    ".conllu": "conllu",
    ".jsonl": "jsonl",
    ".tml": "timeml",
    ".xml": "timeml",
    ".tsv": "tsv",
    ".parquet": "parquet",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser)
    formats = ("corpus", "conllu", "timeml", "jsonl", "tsv", "parquet")
    _job.add_arguments(parser, formats, "corpus for a file and conllu for standard output")


def _prepare(args: argparse.Namespace) -> _job.Task:
    from ..annotator import Annotator

    annotator = Annotator.from_pretrained(
        args.model, parser=args.parser or "builtin", device=args.device, precision=args.precision
    )
    return _job.Task(annotator.stream, {"annotator": annotator.fingerprint})


def run(args: argparse.Namespace) -> None:
    format = args.format or "conllu"
    if not args.format and args.output not in (None, "-"):
        format = _SUFFIXES.get(_job.output_suffix(args.output), "corpus")
    _job.write_annotated(args, _job.read(args, dates="optional"), _prepare, format)
