"""Catalogues in JSON Lines and JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .columns import ColumnError, choose_columns, fold, names_content, names_label
from .json_values import json_error, json_values
from .rows import row_record, table_columns

_MOST_KEYS_REMEMBERED = 1000
_LISTS_OF_RECORDS = {"items", "results", "records", "documents", "docs", "rows", "data", "articles"}
_LAYERS = {"events", "times", "links"}

Rows = Iterator[tuple[str, Any]]
"""Each row's place and content; the content of a row that cannot be parsed is its error."""


def read_jsonl(stream: Stream, options: Options) -> Records:
    def rows() -> Rows:
        for number, line in enumerate(stream.lines(), 1):
            if line.strip():
                place = f"{stream.file}:{number}"
                try:
                    yield place, json.loads(line, strict=False)
                except (ValueError, RecursionError) as error:
                    yield place, json_error(place, error)

    return _objects(rows(), stream.file, options)


def read_json(stream: Stream, options: Options) -> Records:
    return _objects(json_values(stream), stream.file, options)


def _objects(rows: Rows, file: File, options: Options) -> Records:
    """Documents from JSON values, whose keys may differ from one to the next."""
    any_read = False
    keys: dict[str, None] = {}
    for place, row in _unwrapped(rows, options, file):
        if isinstance(row, str | None):
            row = {options.text_column or options.file_column or "text": row}
        if isinstance(row, InputError):
            yield row
        elif not isinstance(row, dict):
            yield InputError(f"{place}: expected an object with a text, found {quoted(row)}")
        elif not row:
            file.losses.add("empty objects", place)
        else:
            if len(keys) < _MOST_KEYS_REMEMBERED:
                keys.update(dict.fromkeys(row))
            try:
                columns = choose_columns(tuple(row), options, sparse=True)
            except ColumnError as error:
                yield InputError(f"{place}: {error}")
            else:
                any_read = True
                yield row_record(row, columns, options, place, file)
    if any_read:
        # Any one record may lack a key, but a key that none has is a mistake in the options.
        table_columns(list({fold(key): key for key in keys}.values()), options, file)


def _unwrapped(rows: Rows, options: Options, file: File) -> Rows:
    """Opens the wrappers that exports put round their records."""
    for place, row in rows:
        inner: Iterable[Any] | None = None
        if isinstance(row, dict) and row:
            values = list(row.values())
            if all(isinstance(value, dict) for value in values):
                if names_content(list(row), options):  # One object a column, as pandas writes.
                    keys = dict.fromkeys(key for cells in values for key in cells)
                    inner = ({n: cells.get(key) for n, cells in row.items()} for key in keys)
                elif names_content(list(values[0]), options):
                    inner = ({"id": key, **value} for key, value in row.items())
            elif is_columns(row) and names_label(list(row)):
                # One record may hold lists of paragraphs and tags, but never one of ids or dates.
                inner = rows_of_columns(row)
            else:
                inner = _wrapped_records(row, options, place, file)
        if inner is None:
            yield place, row
        else:
            yield from ((f"{place}#{number}", item) for number, item in enumerate(inner, 1))


def _wrapped_records(
    row: dict[str, Any], options: Options, place: str, file: File
) -> list[Any] | None:
    """The records in an object's lists, unless the object is itself one and they are its parts."""
    lists = {
        key: items
        for key, items in row.items()
        if isinstance(items, list) and key not in _LAYERS
        if any(isinstance(item, dict) and names_content(list(item), options) for item in items[:9])
    }
    records = [item for items in lists.values() for item in items]
    if not records or not names_content(list(row), options):
        return records or None
    if _LISTS_OF_RECORDS.isdisjoint(map(fold, lists)):
        file.losses.add("texts inside a record", f"{quoted(min(lists))} at {place}", len(records))
        return None
    file.losses.add("texts of wrappers", place)
    return records


def is_columns(table: Mapping[Any, Any]) -> bool:
    """Whether the values are all lists of one length."""
    lists = table.values()
    return all(isinstance(cells, list) for cells in lists) and len(set(map(len, lists))) == 1


def rows_of_columns(table: Mapping[Any, Any]) -> Iterator[dict[Any, Any]]:
    return (dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True))
