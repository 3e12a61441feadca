"""All that a dater has on one item, and the answers that follow."""

from dataclasses import dataclass, replace
from functools import cached_property

from ...times._periods import Period
from .._prediction import Bounds, Prediction
from .clue import Clue
from .objections import objections, still_to_come
from .weighing import weigh


@dataclass(frozen=True)
class Reading:
    """What the members make of an item's prose, and its clues.

    Attributes:
        modelled: The members' answer alone.
        clues: Those in the prose.
        stated: The date that the item states, if it is to be used.
    """

    modelled: Prediction
    bounds: Bounds
    clues: list[Clue]
    stated: Clue | None = None

    def with_stated(self, stated: Clue | None) -> "Reading":
        """The same with what `part_stated` found."""
        return replace(self, stated=stated)

    @cached_property
    def prose(self) -> Prediction:
        """The answer without any stated date."""
        if not self.clues:
            return self.modelled
        weighed = weigh(self.modelled, self.clues, self.bounds)
        return replace(weighed, text_year=weighed.year, clues=list(self.clues))

    @property
    def conflicts(self) -> list[str]:
        """What speaks against the stated date."""
        if self.stated is None:
            return []
        date = Period.parse(self.stated.date)
        ahead = still_to_come(date) if date else []
        return ahead + objections(self.prose, self.bounds, self.stated.first)

    @property
    def answer(self) -> Prediction:
        if self.stated is None:
            return self.prose
        clues, flags = [self.stated, *self.clues], list(self.modelled.flags)
        if self.conflicts:
            flags.append("stated_conflict")
        return replace(
            weigh(self.modelled, clues, self.bounds),
            flags=flags,
            text_year=self.prose.year,
            clues=clues,
        )
