"""Many predictions or checks."""

from typing import TYPE_CHECKING, TypeVar

from ._check import Check
from ._prediction import Prediction

if TYPE_CHECKING:
    import pandas

Result = TypeVar("Result", Prediction, Check)


class Results(list[Result]):
    """A list of predictions or of checks."""

    def to_frame(self) -> "pandas.DataFrame":
        """One flat row each, which saves to CSV or Parquet. Needs pandas."""
        import pandas

        return pandas.DataFrame([result.to_row() for result in self])
