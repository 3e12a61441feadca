"""JSON for configurations and results that hold arrays, dataclasses and paths."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from typing import Any

from .terminal import UNSAFE


def _convert(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be saved as JSON")


def dumps(value: Any, indent: int | None = None) -> str:
    """`value` as JSON text."""
    separators = None if indent else (",", ":")
    return json.dumps(value, default=_convert, indent=indent, separators=separators)


def plain(value: Any) -> Any:
    """`value` as it comes back from a JSON file."""
    return json.loads(dumps(value))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_line(value: Any) -> str:
    """A result as strict JSON, with null for NaN, on one line that is safe for a terminal."""
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:
        written = json.dumps(_finite(value), ensure_ascii=False)
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)
