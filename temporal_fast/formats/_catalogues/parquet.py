"""Catalogues in Parquet."""

import json
import re
from typing import Any

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import Stream
from .rows import row_record, table_columns

_ROWS_IN_A_BATCH = 64


def read_parquet(stream: Stream, options: Options) -> Records:
    import pyarrow
    import pyarrow.parquet

    file = stream.file
    try:
        with (
            stream.seekable_file() as source,
            # In nanoseconds, Spark's timestamps before 1677 would wrap round to other years.
            pyarrow.parquet.ParquetFile(
                source, buffer_size=2**20, coerce_int96_timestamp_unit="ms"
            ) as table,
        ):
            columns = table_columns(table.schema_arrow.names, options, file)
            periods = {n: _frequency(table.schema_arrow.field(n)) for n in columns.used}
            batches = table.iter_batches(_ROWS_IN_A_BATCH, columns=columns.used, use_threads=False)
            rows = (row for b in batches for row in zip(*map(b.column, periods), strict=True))
            for number, row in enumerate(rows, 1):
                place = f"{file}:{number}"
                try:
                    named = zip(periods, row, strict=True)
                    cells = {name: arrow_value(cell, name, periods[name]) for name, cell in named}
                except InputError as error:
                    yield InputError(f"{place}: {error}")
                else:
                    yield row_record(cells, columns, options, place, file)
    except pyarrow.ArrowException as error:
        message = f"{file}: is not a readable Parquet file: it is truncated or damaged"
        raise InputError(message) from error


def _frequency(field: Any) -> str | None:
    """pandas stores a period as a count of days, weeks or the like, which could pass for a year."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.period":
        return None
    return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]


def arrow_value(cell: Any, name: str, frequency: str | None = None) -> object:
    """The Python value of a cell of the Arrow column `name`."""
    import pyarrow

    try:
        if cell.is_valid and (frequency := frequency or getattr(cell.type, "freq", None)):
            import pandas

            # Before pandas 2.2, a year was "A".
            return pandas.Period(ordinal=cell.as_py(), freq=re.sub("^A-", "Y-", frequency))
        if pyarrow.types.is_timestamp(cell.type) and cell.type.unit == "ns" and cell.is_valid:
            # Python's own times stop at microseconds.
            cell = pyarrow.scalar(cell.value // 1000, pyarrow.timestamp("us", cell.type.tz))
        return cell.as_py()
    except ImportError:
        raise InputError(f"{quoted(name)} holds pandas periods; install pandas") from None
    except OverflowError:
        raise InputError(f"the date in {quoted(name)} is outside the years 1 to 9999") from None
    except ValueError as error:
        raise InputError(f"the cell of {quoted(name)} is not a valid {cell.type}") from error
