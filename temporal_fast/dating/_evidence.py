"""What a member can point to in a text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    """A word or pair of words, at its first place in the text, that moved the lexical member.

    `weight` is what it added to the log odds of the predicted year against the average year.
    """

    start: int
    end: int
    text: str
    weight: float


class NewTerm(NamedTuple):
    """A word or name, at its first place in the text, that no training text before `year` has."""

    start: int
    end: int
    text: str
    year: int


class Findings(NamedTuple):
    """One member's part of an `Explanation`."""

    word_attention: np.ndarray | None = None
    link_attention: np.ndarray | None = None
    evidence: Sequence[Evidence] = ()
