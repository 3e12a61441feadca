"""Catalogues in Parquet."""

from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
from .._options import Options, Records, quoted
from .._sources.files import Stream, first_line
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
            batches = table.iter_batches(_ROWS_IN_A_BATCH, columns=columns.used, use_threads=False)
            rows = (row for batch in batches for row in _rows(batch))
            for number, row in enumerate(rows, 1):
                place = f"{file}:{number}"
                try:
                    cells = {name: arrow_value(cell, name) for name, cell in row.items()}
                except InputError as error:
                    yield InputError(f"{place}: {error}")
                else:
                    yield row_record(cells, columns, options, place, file)
    except pyarrow.ArrowException as error:
        raise InputError(f"{file}: is not a readable Parquet file: {first_line(error)}") from None


def _rows(batch: Any) -> Iterator[dict[str, Any]]:
    for cells in zip(*batch.columns, strict=True):
        yield dict(zip(batch.schema.names, cells, strict=True))


def arrow_value(cell: Any, name: str) -> Any:
    """The Python value of a cell of the Arrow column `name`."""
    import pyarrow

    try:
        if pyarrow.types.is_timestamp(cell.type) and cell.type.unit == "ns" and cell.is_valid:
            # Python's own times stop at microseconds.
            cell = pyarrow.scalar(cell.value // 1000, pyarrow.timestamp("us", cell.type.tz))
        return cell.as_py()
    except OverflowError:
        raise InputError(f"the date in {quoted(name)} is outside the years 1 to 9999") from None
    except ValueError as error:
        raise InputError(f"cannot read the cell of {quoted(name)}: {first_line(error)}") from None
