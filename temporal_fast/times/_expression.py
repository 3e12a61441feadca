"""A time expression with its meaning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimeExpression:
    """The words at `start:end` of a text, and the time that they name.

    Attributes:
        type: TIMEX3's "DATE", "TIME", "DURATION" or "SET".
        value: TIMEX3's value, such as "2017-03-14", "2017-W11", "2017-03-14T09:30", "P3Y" or
            "PRESENT_REF"; `None` if the text and the date of writing do not fix it.
    """

    start: int
    end: int
    text: str
    type: str
    value: str | None
