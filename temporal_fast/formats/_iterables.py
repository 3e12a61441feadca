"""Documents from whatever a Python caller has."""

import dataclasses
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._errors import InputError, TemporalFastWarning
from ..text import Document
from ._catalogues.columns import choose_columns, date_cell
from ._catalogues.dates import is_missing, parse_date, set_date
from ._catalogues.json_rows import is_columns, rows_of_columns
from ._catalogues.parquet import arrow_value
from ._catalogues.rows import row_record
from ._options import Options, quoted
from ._read import read_documents
from ._sources.files import File

Items = str | Document | os.PathLike[str] | Iterable[object]
"""One text, document or file, or any number of them or of rows."""

_END = object()


def as_documents(
    items: Items, years: Iterable[object] | None = None, *, dates: str = "optional"
) -> Iterator[Document]:
    """Makes a document of each string, `Document` or row, lazily and in order.

    A missing cell (`None`, NaN, `pandas.NA`) becomes an empty document, so that results line up
    with the input. A `pathlib.Path` stands for the documents that `read_documents` finds there.

    Args:
        items: Any iterable, such as a list, a generator, a pandas column, a whole data frame or
            a dictionary of lists.
        years: A date for each document, in any form that `parse_year` takes.
        dates: "ignore" not to read the date column of rows and files.
    """
    documents = _documents(items, Options(dates="ignore" if years is not None else dates))
    if years is None:
        yield from documents
        return
    pairs: Iterable[Any] = itertools.zip_longest(documents, years, fillvalue=_END)
    for index, (document, year) in enumerate(pairs):
        if document is _END or year is _END:
            raise InputError(f"there are only {index} {'years' if year is _END else 'texts'}")
        dated = dataclasses.replace(document)
        try:
            cell = arrow_value(year, "years") if hasattr(year, "as_py") else year
            set_date(dated, parse_date(date_cell(cell)))
        except InputError as error:
            raise InputError(f"item {index}: {error}") from None
        yield dated


def _documents(items: Any, options: Options) -> Iterator[Document]:
    if isinstance(items, Mapping) and is_columns(items):
        items = rows_of_columns(items)
    elif isinstance(items, str | bytes | Document | os.PathLike | Mapping):
        items = [items]
    elif hasattr(items, "itertuples"):
        names, rows = list(map(str, items.columns)), items.itertuples(index=False, name=None)
        items = (dict(zip(names, row, strict=True)) for row in rows)
    elif not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise InputError(f"expected a text or an iterable of texts, not {type(items).__name__}")
    for index, item in enumerate(items):
        place = f"item {index}"
        if hasattr(item, "as_py"):  # A cell of an Arrow column.
            item = item.as_py()
        if isinstance(item, Document):
            if not isinstance(item.text, str) and not is_missing(item.text):
                raise InputError(f"{place}: its text is {type(item.text).__name__}, not str")
            yield item if isinstance(item.text, str) else dataclasses.replace(item, text="")
        elif isinstance(item, str):
            yield Document(str(item))
        elif isinstance(item, os.PathLike):
            yield from read_documents(item, dates=options.dates)
        elif isinstance(item, Mapping):
            row = {str(name): cell for name, cell in item.items()}
            columns = choose_columns(tuple(row), options, sparse=True)
            record = row_record(row, columns, options, place, here := File("-"))
            if isinstance(record, InputError):
                raise record
            if here.losses:
                warnings.warn(f"{place}: left out {here.losses}", TemporalFastWarning, stacklevel=2)
            yield record
        elif is_missing(item):
            yield Document("")
        else:
            found = f"the {type(item).__name__} {quoted(item)}"
            raise InputError(f"{place}: expected a text, found {found}")
