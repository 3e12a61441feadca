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
    cells = [[cell_text(value) for value in row] for row in rows]
    layout = TableLayout(cells, header)
    return "\n".join([*layout.heading, *map(layout.line, cells)])


class TableLayout:
    def __init__(self, rows: list[list[str]], header: Sequence[str]) -> None:
        names = list(map(terminal_safe, header))
        columns = [[row[i] for row in rows if i < len(row)] for i in range(len(names))]
        self._widths = [max(map(_width, [n, *c])) for n, c in zip(names, columns, strict=True)]
        self._numeric = [all(NUMBER.fullmatch(cell) for cell in c if cell) for c in columns]
        self.heading = [self.line(names), self.line(["-" * width for width in self._widths])]

    def line(self, cells: list[str]) -> str:
        padded = []
        for cell, width, numeric in zip(cells, self._widths, self._numeric, strict=False):
            padding = " " * (width - _width(cell))
            padded.append(padding + cell if numeric else cell + padding)
        return "  ".join(padded).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{terminal_safe(key)}: {cell_text(item)}" for key, item in value.items())
    return "" if value is None else terminal_safe(value)
