"""Time expressions in English text, with their TIMEX3 types and values. Needs no model."""

from ._expression import TimeExpression
from ._resolve import find_times, resolve

__all__ = ["TimeExpression", "find_times", "resolve"]
