"""An argument that is one value for all the items, or one value each."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ..._errors import InputError

Item = TypeVar("Item")
_END = object()


def is_one_value(values: object) -> bool:
    return isinstance(values, str | bytes) or not isinstance(values, Iterable)


def paired(items: Iterable[Item], values: Any, name: str) -> Iterator[tuple[Item, Any]]:
    """Each item with its value, lazily. `name` is the argument's."""
    if is_one_value(values):
        yield from zip(items, itertools.repeat(values))
        return
    pairs: Iterable[Any] = itertools.zip_longest(items, values, fillvalue=_END)
    for item, value in pairs:
        if item is _END or value is _END:
            raise InputError(f"{name} has {'more' if item is _END else 'fewer'} values than texts")
        yield item, value.as_py() if hasattr(value, "as_py") else value
