"""Rows as Arrow tables, which `to_arrow` returns and Parquet files store."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin, get_type_hints

import pyarrow as pa

from .._errors import InputError
from .._io.json import json_line
from ._result_list import Columns

_SCALAR_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def _arrow_type(name: str, kind: Any) -> pa.DataType:
    if kind in _SCALAR_TYPES:
        return _SCALAR_TYPES[kind]
    if get_origin(kind) is list:
        return pa.list_(_arrow_type(name, get_args(kind)[0]))
    if type(None) in get_args(kind):  # Every Arrow field may be null.
        return _arrow_type(name, get_args(kind)[0])
    if hasattr(kind, "_fields"):
        return pa.struct(arrow_schema(get_type_hints(kind)))
    raise InputError(f"the column {name} must be bool, int, float or str, not {kind}")


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema([(name, _arrow_type(name, kind)) for name, kind in columns.items()])


def inferred_type(values: Sequence[Any]) -> type:
    given = [_plain(value) for value in values if value is not None]
    for kind, accepted in ((bool, bool), (int, int), (float, int | float)):
        if given and all(isinstance(value, accepted) for value in given):
            return kind
    return str


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _cell(value: Any, kind: pa.DataType) -> Any:
    if (value := _plain(value)) is None:
        return None
    if pa.types.is_string(kind):
        text = value if isinstance(value, str) else json_line(value)
        return text.encode(errors="backslashreplace")
    if pa.types.is_list(kind):
        return [_cell(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        items = [value[field.name] for field in kind] if isinstance(value, Mapping) else value
        return tuple(_cell(item, field.type) for item, field in zip(items, kind, strict=True))
    return value


def _array(values: Sequence[Any], field: pa.Field) -> pa.Array:
    cells = [_cell(value, field.type) for value in values]
    try:
        if pa.types.is_primitive(field.type):
            # Unlike a conversion straight to the type, a cast refuses to cut 1.5 to 1.
            return pa.array(cells).cast(field.type)
        return pa.array(cells, field.type)
    except (pa.ArrowInvalid, pa.ArrowTypeError, NotImplementedError, OverflowError) as error:
        message = f"the column {field.name} holds {field.type}, and a value does not fit ({error})"
        raise InputError(message) from error


def arrow_table(rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """A missing value is null, and a list or a dictionary in a column of strings is JSON."""
    arrays = [_array([row.get(field.name) for row in rows], field) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)
