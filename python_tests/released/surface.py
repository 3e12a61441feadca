"""Describes the public names, signatures and flags of the installed package as plain JSON."""

import argparse
import contextlib
import importlib
import inspect
import json
from unittest import mock

VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
SPECIAL_METHODS = ("__call__", "__len__", "__iter__", "__getitem__", "__enter__", "__exit__")


def plain(value):
    """A value as JSON; one that JSON cannot hold is described by its type."""

    def other(item):
        return sorted(item) if isinstance(item, set | frozenset) else f"<{type(item).__name__}>"

    return json.loads(json.dumps(value, default=other))


def parameters(function):
    described = []
    for parameter in inspect.signature(function).parameters.values():
        entry = {"name": parameter.name, "kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            entry["default"] = plain(parameter.default)
        described.append(entry)
    return described


def is_ours(value):
    return getattr(value, "__module__", "").startswith("temporal_fast")


def describe_class(cls):
    own = [base for base in cls.__mro__ if is_ours(base)]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    members = {}
    for name in sorted(names):
        if not name.startswith("_") or name in SPECIAL_METHODS:
            member = getattr(cls, name, None)
            members[name] = parameters(member) if callable(member) else None
    constructed = any("__init__" in vars(base) or "__new__" in vars(base) for base in own)
    return {
        "parameters": parameters(cls) if constructed else [],
        "members": members,
        "bases": [base.__name__ for base in cls.__mro__[1:] if not is_ours(base)],
        "tuple_fields": list(getattr(cls, "_fields", ())),
    }


def describe(dotted_name):
    module, _, name = dotted_name.rpartition(".")
    value = importlib.import_module("temporal_fast")
    for part in [*module.split(".")[1:], name]:
        if not hasattr(value, part):
            importlib.import_module(f"{value.__name__}.{part}")
        value = getattr(value, part)
    if inspect.ismodule(value):
        return {}
    if inspect.isclass(value):
        return describe_class(value)
    return {"parameters": parameters(value)} if callable(value) else {"value": plain(value)}


def options_of(command):
    """The arguments of a command such as "train ad3", from the parser that prints its help."""
    from temporal_fast.cli import main

    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        contextlib.suppress(SystemExit),
    ):
        main([*command.split(), "--help"])
    described = {}
    for action in print_help.call_args.args[0]._actions:
        if action.nargs == argparse.PARSER:
            continue
        entry = {
            "nargs": action.nargs,
            "required": action.required,
            "default": plain(action.default),
            "choices": list(action.choices or ()),
        }
        for name in action.option_strings or ["positional"]:
            described[name] = entry
    return described
