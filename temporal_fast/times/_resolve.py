"""From a text and its date of writing to the value of each expression."""

from collections.abc import Callable

from .._errors import InputError
from ._context import FUTURE, PAST
from ._expression import TimeExpression
from ._written import Written, written_period


def find_times(
    text: str,
    written: Written | None = None,
    *,
    status_at: Callable[[int, int], str | None] | None = None,
) -> list[TimeExpression]:
    """The dates, times, durations and sets in a text, in order.

    Args:
        text: Raw English text.
        written: When it was written: a day, a month such as "2013-03", or a year. What depends on
            more than is given has no value.
        status_at: Given an expression's start and end, the status of its event, if known. A bare
            weekday or month is past for "BEFORE" and future for "AFTER"; otherwise the nearest
            verb's tense decides.

    Raises:
        InputError: `written` is not a date.
    """
    from ._scan import TimeScan  # Dating a text needs none of its rules, which are slow to load.

    if not isinstance(text, str):
        raise InputError(f"expected a text, not {type(text).__name__}")
    period = None if written is None else written_period(written)
    return TimeScan(text).resolve(period, status_at=status_at)


def resolve(
    phrase: str, written: Written | None = None, *, status: str | None = None
) -> str | None:
    """The TIMEX3 value of one expression, such as "ten years ago"; `None` if it has none.

    `status`, "BEFORE" or "AFTER", puts a bare weekday or month in the past or the future.
    """
    if status not in (None, PAST, "OVERLAP", FUTURE):
        raise InputError(f"unknown status {status!r}; choose {PAST}, OVERLAP or {FUTURE}")
    # Out of a sentence, "May" and "1066" need a word to show that they are times.
    times = find_times(phrase, written, status_at=lambda start, end: status) or find_times(
        f"in {phrase}", written, status_at=lambda start, end: status
    )
    return times[0].value if len(times) == 1 else None
