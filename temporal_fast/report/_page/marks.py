"""Stretches of a text: as short labels, and as marks on the whole."""

from collections.abc import Iterable
from typing import NamedTuple

from ..._io.terminal import terminal_safe

_LONGEST_PHRASE = 60


class Mark(NamedTuple):
    """A stretch of the text, with its CSS classes and its tooltip."""

    start: int
    end: int
    classes: str
    tooltip: str


class Piece(NamedTuple):
    """A stretch of the text that is under one mark throughout, or under none."""

    text: str
    mark: Mark | None


def phrase(text: str, longest: int = _LONGEST_PHRASE) -> str:
    """The text as a short label on one line."""
    label = terminal_safe(" ".join(text[:longest].split()))
    return f"{label}…" if len(text) > longest else label


def pieces(text: str, marks: Iterable[Mark]) -> list[Piece]:
    """The whole text, cut at its marks. Where marks overlap, the one that starts last shows."""
    waiting = sorted(marks, key=lambda mark: (mark.start, -mark.end), reverse=True)
    borders = sorted({len(text), *(place for mark in waiting for place in mark[:2])} - {0})
    started: list[Mark] = []
    found, start = [], 0
    for end in borders:
        while waiting and waiting[-1].start <= start:
            started.append(waiting.pop())
        while started and started[-1].end <= start:
            started.pop()
        # A border inside CRLF must not make two line ends of it.
        stop = end - 1 if text.startswith("\r\n", end - 1) else end
        found.append(Piece(text[start:stop], started[-1] if started else None))
        start = end
    return found
