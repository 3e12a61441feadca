"""Rows to a Parquet file, a group at a time, under one schema."""

from collections.abc import Mapping, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from .._errors import InputError
from .._io.json import json_line

_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def _inferred_type(values: Sequence[Any]) -> type:
    given = [value for value in values if value is not None]
    for kind, accepted in ((bool, bool), (int, int), (float, int | float)):
        if given and all(isinstance(value, accepted) for value in given):
            return kind
    return str


def _utf8(value: Any) -> bytes | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json_line(value)
    return text.encode(errors="backslashreplace")


def _array(values: Sequence[Any], field: pa.Field) -> pa.Array:
    try:
        if field.type == pa.string():
            return pa.array(list(map(_utf8, values)), field.type)
        # Unlike a conversion straight to the type, a cast refuses to cut 1.5 to 1.
        return pa.array(values).cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowTypeError, NotImplementedError, OverflowError) as error:
        message = f"the column {field.name} holds {field.type}, and a value does not fit ({error})"
        raise InputError(message) from error


class ParquetRows:
    """A column whose type is not given takes it from the first group."""

    def __init__(self, stream: IO[bytes], types: Mapping[str, type]) -> None:
        for name, kind in types.items():
            if kind not in _ARROW_TYPES:
                raise InputError(f"the column {name} must be bool, int, float or str, not {kind}")
        self._stream, self._types = stream, types
        self._writer: pyarrow.parquet.ParquetWriter | None = None

    def write_group(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        columns = {name: [row[index] for row in rows] for index, name in enumerate(names)}
        if self._writer is None:
            types = {name: self._types.get(name) or _inferred_type(columns[name]) for name in names}
            schema = pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in types.items()])
            self._writer = pyarrow.parquet.ParquetWriter(self._stream, schema)
        if rows:
            arrays = [_array(columns[field.name], field) for field in self._writer.schema]
            self._writer.write_table(pa.Table.from_arrays(arrays, schema=self._writer.schema))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
