"""Many results of one type, as a list that converts to a table with fixed columns."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    import pandas
    import pyarrow

Columns: TypeAlias = Mapping[str, Any]
"""Each column's type: `bool`, `int`, `float`, `str`, a `NamedTuple` of those, or a `list[...]`."""
Result = TypeVar("Result")


class Tabular:
    """Gives `to_arrow` and `to_frame` to a result that declares `columns` and yields `rows`."""

    columns: Columns

    def rows(self) -> Iterable[Mapping[str, Any]]:
        """The flat rows, each with a value for every column."""
        raise NotImplementedError

    def to_arrow(self) -> "pyarrow.Table":
        """The rows as an Arrow table, whose schema is the same whatever they hold."""
        from ._arrow import arrow_schema, arrow_table

        return arrow_table(list(self.rows()), arrow_schema(self.columns))

    def to_frame(self) -> "pandas.DataFrame":
        """The rows as a data frame. Needs pandas."""
        return self.to_arrow().to_pandas()


class ResultList(list[Result], Tabular):
    """A list of results that each have `to_row`, or are `Tabular` and have several rows."""

    def rows(self) -> Iterator[Mapping[str, Any]]:
        result: Any
        for result in self:
            yield from result.rows() if isinstance(result, Tabular) else [result.to_row()]
