"""The label of a date in a table: at the head of its column, or in an earlier cell."""

import re

from .._grammar import Match, date_parts, find_dates
from .labels import OTHER, is_label_alone, rank_of_label
from .layout import COLUMN_GAP, Line, Page, without_times
from .statement import Rank

_VERSION = re.compile(r"\W*v?\d\d?(?:\.\d\d?)+[a-z]?\W*")
_FIGURES = re.compile(r"(?:[\s,|]+-?\d[\d.]*){2,}\s*")
_END_OF_LABEL = re.compile(r"(?i:(?<=date))\s(?=[A-Z])")
_MOST_COLUMNS = 3
"""A Word table has each cell on a line of its own. Rows of up to this many dates are matched up."""


def rank_in_table(page: Page, date: Match, line: Line, *, is_bare: bool) -> int | None:
    """`is_bare` says that the date has no words before it in its cell or the one before."""
    before, after = page.text[line.start : date.start()], page.text[date.end() : line.end]
    above = page.lines_above(line.start)
    if any(_VERSION.fullmatch(cell) for cell in (before, *above[:1])) and is_bare:
        return Rank.REVISED
    if is_bare and _FIGURES.fullmatch(without_times(after) if ":" in after else after):
        return OTHER  # a row of measurements
    if not above:
        return None
    heads, row = _cells(above[0]), page.text[line.start : line.end]
    if len(heads) > 1 and len(heads) == len(_cells(row)):
        return _rank(heads[len(_cells(before + "x")) - 1])
    if not is_bare:
        return None
    heads = [head for cell in heads for head in _END_OF_LABEL.split(cell)]
    if len(heads) > 1 and len(heads) == len(find_dates(row)):
        return _rank(heads[len(find_dates(before))])
    earlier = _count_of_dates(above)
    count = earlier + 1 + _count_of_dates(page.lines_after(line.end))
    labels = above[earlier : earlier + count][::-1]
    if len(labels) == count > 1 and all(rank_of_label(label) is not None for label in labels):
        return rank_of_label(labels[earlier])
    return _rank(heads[-1])


def _cells(line: str) -> list[str]:
    return [cell for cell in COLUMN_GAP.split(line) if cell.strip()]


def _rank(head: str) -> int | None:
    return rank_of_label(head) if is_label_alone(head) else None


def _count_of_dates(lines: list[str]) -> int:
    """How many of the first lines are only a date."""
    for count, line in enumerate(lines[: _MOST_COLUMNS - 1]):
        dates = [date for date in find_dates(line) if date_parts(date).day]
        if not dates or not re.fullmatch(r"(?i)\W*(?:on\W+)?(?:the )?", line[: dates[0].start()]):
            return count
    return min(len(lines), _MOST_COLUMNS - 1)
