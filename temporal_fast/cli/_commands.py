"""The commands, and their parsers.

A command is a module with `add_arguments(parser)` and `run(args)`; its docstring is its help. Only
the chosen one is imported, and it imports torch inside `run`, so that help is quick.
"""

import argparse
import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from .. import __version__
from .._errors import InputError

COMMANDS = {
    "date": "estimate the year in which each document was written",
    "check": "test whether each document's claimed date is plausible",
    "status": "say whether each event is before, during or after the time of writing",
    "timeline": "put each event on the calendar, with its status and factuality",
    "chronology": "merge the dated events of many documents into one sorted list",
    "annotate": "find tokens, tags, heads, events, times and links",
    "explain": "write an HTML page that shows why a document got its date",
    "train": "train a model on your own documents",
    "evaluate": "score a model on labelled documents",
    "experiment": "run a study from one of the two papers",
    "info": "show versions, the instruction set and the backend of each op",
}
SUBCOMMANDS = {
    "train": {
        "ad3": "train a dater on dated documents",
        "annotator": "train an annotator on treebanks and temporal corpora",
        "status": "train a model of event status",
        "timeline": "train the model that dates events by their context",
    },
    "experiment": {
        "check": "measure how often check rejects true years and moved ones",
        "clues": "measure how often each kind of clue is right",
        "dating": "compare the AD3 paper's networks with its baselines",
        "rhythm": "measure where in a document each event status falls",
        "status": "compare models of event status",
        "timeline": "score the dates, order, statuses and actors of events",
    },
}
_SUBCOMMAND_TITLES = {"train": "MODEL", "experiment": "STUDY"}
_EVALUATED_KINDS = ("ad3", "annotator", "status")
_DEFAULT_KIND = "ad3"


class UsageError(Exception):
    """A command line that cannot be parsed."""


class Command(NamedTuple):
    """A parsed command line, and every flag that its command takes."""

    module: ModuleType
    args: argparse.Namespace
    flags: frozenset[str]


class _Parser(argparse.ArgumentParser):
    has_subcommands = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(*arguments, **{"allow_abbrev": False, **options})

    def add_subparsers(self, **options: Any) -> Any:
        self.has_subcommands = True
        return super().add_subparsers(**options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse(words: Sequence[str]) -> Command:
    """The command that a command line asks for."""
    depth = 2 if words and words[0] in SUBCOMMANDS else 1
    names, words = list(words[:depth]), words[depth:]
    _name_parser().parse_args(names)
    parser = _Parser(" ".join(["temporal-fast", *names]))
    if names == ["evaluate"]:
        names.append(_evaluated_kind(parser, words))
    module = importlib.import_module("._" + ".".join(names), __package__)
    parser.description = module.__doc__
    module.add_arguments(parser)
    # argparse lets options stand between file names only without subcommands and without "--".
    if parser.has_subcommands or "--" in words:
        args = parser.parse_args(words)
    else:
        args = parser.parse_intermixed_args(words)
    return Command(module, args, frozenset(parser._option_string_actions))


def _name_parser() -> _Parser:
    """Checks the words that name a command, and lists the commands in its help."""
    parser = _Parser("temporal-fast", description="Date documents and the events in them.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in SUBCOMMANDS:
            members = command.add_subparsers(metavar=_SUBCOMMAND_TITLES[name], required=True)
            for member, summary in SUBCOMMANDS[name].items():
                members.add_parser(member, help=summary)
    return parser


def _evaluated_kind(parser: _Parser, words: Sequence[str]) -> str:
    """The kind of the model that `--model` names, on which the other options depend."""
    chooser = _Parser(parser.prog, add_help=False)
    for target in (chooser, parser):
        target.add_argument(
            "--model",
            help="a shipped name, a folder or a Hugging Face id (default: the shipped dater); "
            "the other options depend on its kind, so give it with --help to see them",
        )
    model = chooser.parse_known_args(words)[0].model
    if model is None:
        return _DEFAULT_KIND
    from .._models.folder import model_kind

    kind = model_kind(model)
    if kind not in _EVALUATED_KINDS:
        raise InputError(f"{model}: models of kind {kind!r} cannot be evaluated")
    return kind
