"""The classes that a dater chooses among: years, or equal bins of years."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._errors import InputError

MAX_AUTOMATIC_CLASSES = 64
_WIDTHS = (1, 2, 5, 10, 20, 50, 100, 200)


@dataclass(frozen=True)
class YearClasses:
    """Bins of `width` years that begin at `starts`; years between two bins are a gap.

    The bins at the two ends are cut to `first` and `last`, the years really seen.
    """

    starts: tuple[int, ...]
    width: int
    first: int
    last: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", tuple(int(start) for start in self.starts))
        if self.width < 1 or not self.starts or np.any(np.diff(self.starts) < self.width):
            raise ValueError("classes must be ascending bins that do not overlap")

    @classmethod
    def from_years(
        cls, years: Sequence[int] | np.ndarray, width: int | None = None
    ) -> "YearClasses":
        """The bins that hold any of `years`; by default the narrowest that make at most 64."""
        seen = np.unique(np.asarray(years, dtype=np.int64))
        if len(seen) == 0:
            raise InputError("there are no dated documents to learn from")
        if width is None:
            fitting = (w for w in _WIDTHS if len(np.unique(seen // w)) <= MAX_AUTOMATIC_CLASSES)
            width = next(fitting, _WIDTHS[-1])
        if width < 1:
            raise InputError(f"a bin must be at least 1 year wide, not {width}")
        return cls(tuple(np.unique(seen // width) * width), width, int(seen[0]), int(seen[-1]))

    def extended(self, years: Sequence[int] | np.ndarray) -> "YearClasses":
        """These classes, and those of the same width that `years` add."""
        new = YearClasses.from_years(years, self.width)
        starts = tuple(sorted({*self.starts, *new.starts}))
        return YearClasses(starts, self.width, min(self.first, new.first), max(self.last, new.last))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def range(self) -> tuple[int, int]:
        """The first and the last year covered."""
        return self.first, self.last

    @property
    def firsts(self) -> np.ndarray:
        """The first year of each class."""
        return np.maximum(self.starts, self.first)

    @property
    def lasts(self) -> np.ndarray:
        """The last year of each class."""
        return np.minimum(np.add(self.starts, self.width - 1), self.last)

    @property
    def middles(self) -> np.ndarray:
        """The middle year of each whole bin, which stays the same when classes are added."""
        return np.add(self.starts, self.width // 2)

    @property
    def years(self) -> np.ndarray:
        """The year reported for each class: its middle, moved inside the range."""
        return np.clip(self.middles, self.first, self.last)

    def index(self, years: Sequence[int] | np.ndarray) -> np.ndarray:
        """The class of each year; the nearest one for a year in a gap or out of range."""
        values, starts = np.asarray(years, dtype=np.int64), np.asarray(self.starts)
        below = np.maximum(np.searchsorted(starts, values, side="right") - 1, 0)
        above = np.minimum(below + 1, len(starts) - 1)
        past_below = values - (starts[below] + self.width - 1)
        return np.where(starts[above] - values < past_below, above, below)

    def kernel(self, scale: float) -> np.ndarray:
        """[C, C] nearness of classes, 1 on the diagonal, falling by e every `scale` bins."""
        distance = np.abs(np.subtract.outer(self.starts, self.starts)) / self.width
        return np.exp(-distance / max(scale, 1e-3)).astype(np.float32)
