"""Finding the module for a command line and building its parser.

A command is a module with `add_arguments(parser)` and `run(args)`; its docstring is its help.
`_train_NAME` and `_experiment_NAME` are found by their file names, and `_evaluate_KIND` by the
kind of the model. They import torch only inside `run`, so that help is quick.
"""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from .. import __version__
from .._errors import InputError

_COMMANDS = {
    "date": "estimate the year in which each document was written",
    "status": "say whether each event is before, during or after the time of writing",
    "annotate": "find tokens, tags, heads, events, times and links",
    "explain": "write an HTML page that shows why a document got its date",
    "train": "train a model on your own documents",
    "evaluate": "score a model on labelled documents",
    "experiment": "run a study from one of the two papers",
    "info": "show versions, the instruction set and the backend of each op",
}
_FAMILIES = {"train": "MODEL", "experiment": "STUDY"}
_DEFAULT_KIND = "ad3"


class UsageError(Exception):
    """A command line that cannot be parsed."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(*arguments, **{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _members(family: str) -> list[str]:
    folder = Path(__file__).with_name(f"_{family}")
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules([str(folder)]))


def _module(*words: str) -> ModuleType:
    return importlib.import_module("._" + ".".join(words).replace("-", "_"), __package__)


def _choose(parser: _Parser, title: str, choices: dict[str, str], words: Sequence[str]) -> NoReturn:
    """Shows help, or says that the first of `words` is not among `choices`."""
    commands = parser.add_subparsers(metavar=title, required=True)
    for name, summary in choices.items():
        commands.add_parser(name, help=summary.replace("%", "%%"))
    if words and words[0].startswith("-"):
        if words[0] in ("-h", "--help", "--version"):
            parser.parse_args(words[:1])
    elif words:
        parser.error(f"{words[0]!r} is not one of {', '.join(choices)}")
    parser.error(f"expected one of {', '.join(choices)}")


def _evaluation(parser: _Parser, words: Sequence[str]) -> ModuleType:
    """The module that scores the kind of model that `--model` names."""
    chooser = _Parser(parser.prog, add_help=False)
    for target in (chooser, parser):
        target.add_argument(
            "--model",
            help="a shipped name, a folder or a Hugging Face id (default: the shipped dater); "
            "the other options depend on its kind, so give it with --help to see them",
        )
    model, kind = chooser.parse_known_args(words)[0].model, _DEFAULT_KIND
    if model is not None:
        from .._io.model_folder import model_kind

        kind = model_kind(model)
    if kind not in _members("evaluate"):
        raise InputError(f"{model}: models of kind {kind!r} cannot be evaluated")
    return _module("evaluate", kind)


def parse(words: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    """The module that a command line asks for, and its arguments."""
    if not words or words[0] not in _COMMANDS:
        parser = _Parser("temporal-fast", description="Date documents and the events in them.")
        parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
        _choose(parser, "COMMAND", _COMMANDS, words)
    command, *rest = words
    parser = _Parser(f"temporal-fast {command}")
    if command in _FAMILIES:
        if not rest or rest[0] not in _members(command):
            docs = {name: _module(command, name).__doc__ or "" for name in _members(command)}
            summaries = {name: doc.partition("\n")[0] for name, doc in docs.items()}
            _choose(parser, _FAMILIES[command], summaries, rest)
        parser.prog += f" {rest[0]}"
        module = _module(command, rest.pop(0))
    else:
        module = _evaluation(parser, rest) if command == "evaluate" else _module(command)
    parser.description = module.__doc__
    module.add_arguments(parser)
    # Options may stand between file names, which argparse allows only without subcommands.
    nested = any(action.nargs == argparse.PARSER for action in parser._actions)
    plain = nested or "--" in rest
    return module, parser.parse_args(rest) if plain else parser.parse_intermixed_args(rest)
