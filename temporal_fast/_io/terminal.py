"""Text for a terminal: escapes and tables."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Control codes, line and direction marks, and surrogates, which no encoding can write.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?%?")


def terminal_safe(text: object) -> str:
    """The text on one line, with anything that a terminal would obey written as an escape."""
    return UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def format_table(rows: Iterable[Sequence[Any]], header: Sequence[str]) -> str:
    """Rows as aligned text under a header, with no final line end. Numbers align to the right."""
    return "\n".join(Table(header).lines(rows, heading=True))


class Table:
    """A table that is written a few rows at a time. Its columns can widen, but never narrow."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = list(map(terminal_safe, header))
        self._widths = [_width(name) + 2 for name in self._header]
        self._is_numeric: dict[int, bool] = {}

    def lines(self, rows: Iterable[Sequence[Any]], heading: bool) -> list[str]:
        """A line for each row, after the two of the heading if that is asked for."""
        if not self._header:
            return []
        cells = [[_cell_text(value).strip() for value in row[: len(self._header)]] for row in rows]
        for row in cells:
            for column, cell in enumerate(row):
                self._widths[column] = max(self._widths[column], _width(cell))
                if cell and self._is_numeric.get(column, True):
                    self._is_numeric[column] = bool(NUMBER.fullmatch(cell))
        rule = ["-" * width for width in self._widths]
        return [self._line(row) for row in ([self._header, rule] if heading else []) + cells]

    def _line(self, cells: Sequence[str]) -> str:
        padded = []
        for column, cell in enumerate(cells):
            space = " " * (self._widths[column] - _width(cell))
            padded.append(space + cell if self._is_numeric.get(column) else cell + space)
        return "  ".join(padded).rstrip()


def _width(text: str) -> int:
    """How many columns of a terminal the text fills."""
    shown = [one for one in text if unicodedata.category(one) not in ("Mn", "Me", "Cf")]
    return len(shown) + sum(unicodedata.east_asian_width(one) in ("W", "F") for one in shown)


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell_text, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{terminal_safe(key)}: {_cell_text(item)}" for key, item in value.items())
    return "" if value is None else terminal_safe(value)
