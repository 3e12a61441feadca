"""Every call and command line that the first release accepted is still accepted.

`names.json` and `commands.json` were recorded from that release, and are never edited.
"""

import json
from pathlib import Path

import pytest

from .surface import VARIADIC, describe, options_of

NAMES = json.loads(Path(__file__).with_name("names.json").read_text("utf-8"))
COMMANDS = json.loads(Path(__file__).with_name("commands.json").read_text("utf-8"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def breaks(released, current):
    """The ways in which a call to a function of `released` parameters could now fail or differ."""
    now = {parameter["name"]: parameter for parameter in current}
    positions = [parameter["name"] for parameter in current if parameter["kind"] in POSITIONAL]
    for index, parameter in enumerate(released):
        name = parameter["name"]
        if parameter["kind"] in VARIADIC:
            # Open keywords may give way to named ones, if all that were accepted are named.
            if not any(other["kind"] == parameter["kind"] for other in current):
                yield from (f"{n} is gone" for n in parameter.get("accepts", ()) if n not in now)
        elif name not in now:
            yield f"{name} is gone"
        elif parameter["kind"] in POSITIONAL and positions[index : index + 1] != [name]:
            yield f"{name} has moved"
        elif "default" in parameter and now[name].get("default", ...) != parameter["default"]:
            yield f"{name} has another default"
    known = {parameter["name"] for parameter in released}
    for name, parameter in now.items():
        if name not in known and "default" not in parameter and parameter["kind"] not in VARIADIC:
            yield f"{name} is new and required"


def class_breaks(released, current):
    if not set(released["bases"]) <= set(current["bases"]):
        yield "a base class is gone"
    if released["tuple_fields"] != current["tuple_fields"]:
        yield "it unpacks differently"
    for name, parameters in released["members"].items():
        if name not in current["members"]:
            yield f"{name} is gone"
        elif parameters is not None:
            yield from (
                f"{name}: {fault}" for fault in breaks(parameters, current["members"][name])
            )


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_keeps_working(name):
    released, current = NAMES[name], describe(name)
    assert list(breaks(released.get("parameters", []), current.get("parameters", []))) == []
    if "members" in released:
        assert list(class_breaks(released, current)) == []
    value = released.get("value")
    if isinstance(value, list | dict):
        # A list of choices may grow.
        assert set(value) <= set(current["value"])
    else:
        assert current.get("value") == value


@pytest.mark.parametrize("command", COMMANDS)
def test_a_released_command_keeps_its_flags(command):
    released, current = COMMANDS[command], options_of(command)
    assert released.keys() <= current.keys()
    for flag, before in released.items():
        now = current[flag]
        if flag == "--model" and before["default"] == "wiki-events":
            # These follow the library's default dater; the released one is still there by name.
            before = {**before, "default": None}
        assert (now["nargs"], now["default"]) == (before["nargs"], before["default"]), flag
        assert not now["choices"] or set(before["choices"]) <= set(now["choices"]), flag
    required = {flag for flag, now in current.items() if now["required"]}
    assert required <= {flag for flag, before in released.items() if before["required"]}


def test_each_kind_of_break_is_seen():
    def parameter(name, kind="POSITIONAL_OR_KEYWORD", **default):
        return {"name": name, "kind": kind, **default}

    released = [parameter("a"), parameter("b"), parameter("c", "KEYWORD_ONLY", default=1)]
    current = [parameter("b"), parameter("c", default=2), parameter("d")]
    assert list(breaks(released, current)) == [
        "a is gone",
        "b has moved",
        "c has another default",
        "d is new and required",
    ]
    assert list(breaks(released, [*released, parameter("d", "KEYWORD_ONLY", default=0)])) == []
