"""Prints docs/reference/api.md from the public names and their docstrings.

Usage: python scripts/api_reference.py > docs/reference/api.md
"""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

import temporal_fast

INTRODUCTION = """# API reference

Every public name, with its arguments. `help(NAME)` explains them, and the
[manual](../../README.md#manual) has examples. `scripts/api_reference.py` writes this page.
"""
LONGEST_DEFAULT = 24


def summary(value: Any) -> str:
    """The first paragraph of its own docstring, on one line."""
    return " ".join((value.__doc__ or "").strip().partition("\n\n")[0].split())


def arguments(function: Any) -> str:
    shown: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            default = repr(parameter.default)
            is_short = len(default) <= LONGEST_DEFAULT and not default.startswith("<")
            text += f"={default}" if is_short else "=..."
        if text != "self":
            shown.append(text)
    return f"({', '.join(shown)})"


def entry(name: str, text: str) -> str:
    return f"- `{name}`: {text}" if text else f"- `{name}`"


def class_entries(name: str, cls: type) -> Iterator[str]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith("temporal_fast")]
    constructed = any("__init__" in vars(base) or "__new__" in vars(base) for base in ours)
    yield entry(name + arguments(cls) if constructed else name, summary(cls))
    for member_name in sorted({key for base in ours for key in vars(base)}):
        member = getattr(cls, member_name, None)
        if member_name.startswith("_") or member_name in ("extra_repr", "reset_parameters"):
            continue
        if isinstance(member, property):
            yield "  " + entry(f".{member_name}", summary(member))
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield "  " + entry(f".{member_name}{arguments(member)}", summary(member))


def entries(name: str, value: Any) -> Iterator[str]:
    if inspect.isclass(value):
        yield from class_entries(name, value)
    elif inspect.ismodule(value):
        for function_name, function in inspect.getmembers(value, inspect.isfunction):
            if function.__module__ == value.__name__ and not function_name.startswith("_"):
                yield from entries(f"{name}.{function_name}", function)
    elif callable(value):
        yield entry(name + arguments(value), summary(value))
    else:
        yield entry(name, "A constant.")


def page() -> str:
    top = [name for name in temporal_fast.__all__ if not name.islower() or "_" in name]
    lines = [INTRODUCTION, "## temporal_fast\n"]
    lines += [entry(name, summary(getattr(temporal_fast, name))) for name in top]
    for name in sorted({module.name for module in pkgutil.iter_modules(temporal_fast.__path__)}):
        if not name.startswith("_") and name != "kernels":
            package = importlib.import_module(f"temporal_fast.{name}")
            lines += [f"\n## temporal_fast.{name}\n", summary(package) + "\n"]
            for public in package.__all__:
                lines += entries(public, getattr(package, public))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
