"""All that a dater has on one item, and the answers that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ...times._periods import Period
from ...times._stated import FILE_PROPERTIES, Statement
from .._prediction import Bounds, Prediction
from .clue import Clue
from .objections import objections, still_to_come
from .stated import clues_of, file_likelihood
from .weighing import reweighed, weigh


@dataclass(frozen=True)
class Reading:
    """What the members make of an item's prose, and its clues.

    Attributes:
        modelled: The members' answer alone.
        clues: Those in the prose.
        statements: The candidates for the date that the item states, best first, if they are used.
    """

    modelled: Prediction
    bounds: Bounds
    clues: list[Clue]
    statements: Sequence[Statement] = ()

    @cached_property
    def prose(self) -> Prediction:
        """The answer without any stated date."""
        if not self.clues:
            return self.modelled
        weighed = weigh(self.modelled, self.clues, self.bounds)
        return replace(weighed, text_year=weighed.year, clues=list(self.clues))

    @cached_property
    def candidates(self) -> list[Clue]:
        return [next(iter(clues_of(statement, self.prose))) for statement in self.statements]

    @property
    def stated(self) -> Clue | None:
        """The date that the item is believed to state. File properties are too weak for that."""
        return next(iter(self.meanings), None)

    @cached_property
    def meanings(self) -> dict[Clue, float]:
        """That date in each century that it can be of, with the century's share."""
        best = next(iter(self.statements), None)
        is_believed = best and not best.ignored and best.kind != FILE_PROPERTIES
        return clues_of(best, self.prose) if best and is_believed else {}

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
        if not self.statements:
            return self.prose
        best, answer = self.candidates[0], self.prose
        if self.stated:
            answer = weigh(self.modelled, [*self.meanings, *self.clues], self.bounds, self.meanings)
        elif not best.ignored:
            answer = reweighed(answer, self.bounds, partial(file_likelihood, best.first))
        clues = sorted([*self.candidates, *self.clues], key=lambda clue: bool(clue.ignored))
        flags = [*answer.flags, "stated_conflict"] if self.conflicts else answer.flags
        return replace(answer, flags=flags, text_year=self.prose.year, clues=clues)
