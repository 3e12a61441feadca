"""The classes that a dater chooses among: years, or bins of years."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InputError
from ..text._ragged import ragged_arange

MAX_AUTOMATIC_CLASSES = 64
_WIDTHS = (1, 2, 5, 10, 20, 50, 100, 200)
_WIDTHS_BEFORE_SINGLE_YEARS = _WIDTHS[3:]


@dataclass(frozen=True)
class YearClasses:
    """Bins of `width` years that begin at `starts`; years between two bins are a gap.

    From `yearly_from` on, if it is set, every bin is one year. The bins at the two ends are cut to
    `first` and `last`, the years really seen. With `by_density`, answers go by the probability per
    year and not per class; models stored without it keep their answers.
    """

    starts: tuple[int, ...]
    width: int
    first: int
    last: int
    yearly_from: int | None = None
    by_density: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", tuple(int(start) for start in self.starts))
        if self.width < 1 or not self.starts or np.any(np.diff(self.bins) < 1):
            raise ValueError("classes must be ascending bins that do not overlap")

    @classmethod
    def from_years(
        cls,
        years: Sequence[int] | np.ndarray,
        width: int | None = None,
        yearly_from: int | None = None,
    ) -> "YearClasses":
        """The bins that hold any of `years`; by default the narrowest that make at most 64.

        The single years from `yearly_from` do not count, and bins before them are at least decades.
        """
        seen = np.unique(np.asarray(years, dtype=np.int64))
        if len(seen) == 0:
            raise InputError("there are no dated documents to learn from")
        is_binned = seen < (np.inf if yearly_from is None else yearly_from)
        if width is None:
            widths = _WIDTHS if yearly_from is None else _WIDTHS_BEFORE_SINGLE_YEARS
            counts = {w: len(np.unique(seen[is_binned] // w)) for w in widths}
            width = next((w for w in widths if counts[w] <= MAX_AUTOMATIC_CLASSES), widths[-1])
        if width < 1:
            raise InputError(f"a bin must be at least 1 year wide, not {width}")
        starts = np.unique(np.where(is_binned, seen // width * width, seen))
        return cls(tuple(starts), width, int(seen[0]), int(seen[-1]), yearly_from)

    def extended(self, years: Sequence[int] | np.ndarray) -> "YearClasses":
        """These classes, and those of the same widths that `years` add."""
        new = YearClasses.from_years(years, self.width, self.yearly_from)
        starts = tuple(sorted({*self.starts, *new.starts}))
        first, last = min(self.first, new.first), max(self.last, new.last)
        return replace(self, starts=starts, first=first, last=last)

    def __len__(self) -> int:
        return len(self.starts)

    def bin_of(self, years: ArrayLike) -> np.ndarray:
        """Numbers the bins of all years in a row, whether they are classes or not."""
        values = np.asarray(years, dtype=np.int64)
        if self.yearly_from is None:
            return values // self.width
        last_binned = self.yearly_from - 1
        return np.minimum(values, last_binned) // self.width + np.maximum(values - last_binned, 0)

    @cached_property
    def bins(self) -> np.ndarray:
        """`bin_of` each class."""
        return self.bin_of(self.starts)

    @cached_property
    def widths(self) -> np.ndarray:
        """The number of years in each whole bin."""
        if self.yearly_from is None:
            return np.full(len(self), self.width)
        return np.clip(np.subtract(self.yearly_from, self.starts), 1, self.width)

    @property
    def log_prior(self) -> np.ndarray:
        """Added to the logits, so that without evidence every year is as likely as another."""
        return np.log(self.lasts - self.firsts + 1) if self.by_density else np.zeros(len(self))

    @property
    def range(self) -> tuple[int, int]:
        """The first and the last year covered."""
        return self.first, self.last

    @property
    def gaps(self) -> list[tuple[int, int]]:
        """The first and last year of each stretch inside the range that no class covers."""
        between = zip((self.lasts[:-1] + 1).tolist(), (self.firsts[1:] - 1).tolist(), strict=True)
        return [(first, last) for first, last in between if first <= last]

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first year of each class."""
        return np.maximum(self.starts, self.first)

    @cached_property
    def lasts(self) -> np.ndarray:
        """The last year of each class."""
        return np.minimum(self.widths + self.starts - 1, self.last)

    @cached_property
    def middles(self) -> np.ndarray:
        """The middle year of each whole bin, which stays the same when classes are added."""
        return self.widths // 2 + self.starts

    @cached_property
    def years(self) -> np.ndarray:
        """The year reported for each class: its middle, moved inside the range."""
        return np.clip(self.middles, self.first, self.last)

    def index(self, years: Sequence[int] | np.ndarray) -> np.ndarray:
        """The class of each year; the nearest one for a year in a gap or out of range."""
        values, starts = np.asarray(years, dtype=np.int64), np.asarray(self.starts)
        below = np.maximum(np.searchsorted(starts, values, side="right") - 1, 0)
        above = np.minimum(below + 1, len(starts) - 1)
        past_below = values - (starts + self.widths - 1)[below]
        return np.where(starts[above] - values < past_below, above, below)

    @cached_property
    def covered(self) -> frozenset[int]:
        """The years that are in a class."""
        return frozenset(ragged_arange(self.firsts, self.lasts - self.firsts + 1).tolist())

    def covers(self, years: Sequence[int] | np.ndarray) -> np.ndarray:
        """Whether each year is in a class."""
        nearest = self.index(years)
        return (self.firsts[nearest] <= years) & (self.lasts[nearest] >= years)

    @cached_property
    def distances(self) -> np.ndarray:
        """[C, C]: how many bins apart the classes are."""
        return np.abs(np.subtract.outer(self.bins, self.bins))

    def kernel(self, scale: float) -> np.ndarray:
        """[C, C] nearness of classes, 1 on the diagonal, falling by e every `scale` bins."""
        return np.exp(-self.distances / max(scale, 1e-3)).astype(np.float32)

    def export(self) -> dict[str, Any]:
        """The constructor's arguments, as plain JSON."""
        return {name: value for name, value in asdict(self).items() if value is not None}
