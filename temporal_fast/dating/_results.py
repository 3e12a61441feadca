"""Many predictions or checks."""

from collections.abc import Iterable
from typing import TypeVar

from ..formats._result_list import ResultList
from ._check import Check
from ._prediction import Prediction

Result = TypeVar("Result", bound=Prediction | Check)


class Results(ResultList[Result]):
    """A list of predictions or of checks, which `to_arrow` and `to_frame` make into a table.

    Args:
        results: The predictions or checks.
        kind: `Prediction` or `Check`, which gives an empty list its columns.
    """

    def __init__(self, results: Iterable[Result] = (), kind: type[Result] | None = None) -> None:
        super().__init__(results)
        self.columns = (kind or (type(self[0]) if self else Prediction)).COLUMNS
