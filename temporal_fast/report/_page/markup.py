"""The pieces of HTML that the page's parts share. Users' text enters only through this module."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._io.terminal import terminal_safe

_LINE_END = re.compile("\r\n|[\r\v\f\x85]")
# HTML or UTF-8 cannot hold these.
_UNWRITABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST_PHRASE = 60


class Mark(NamedTuple):
    """A stretch of the text, with its CSS classes and its tooltip."""

    start: int
    end: int
    classes: str
    tooltip: str


def escape(text: str) -> str:
    """Text that a browser shows as it is, in an element or in a quoted attribute."""
    return html.escape(_UNWRITABLE.sub("\ufffd", _LINE_END.sub("\n", text)))


def phrase(text: str, start: int, end: int) -> str:
    """A stretch of the text as a short label on one line, escaped."""
    stop = min(end, start + _LONGEST_PHRASE)
    return escape(terminal_safe(" ".join(text[start:stop].split()))) + "…" * (stop < end)


def marked_text(text: str, marks: Iterable[Mark]) -> str:
    """The whole text with its marks. Where marks overlap, the one that starts last shows."""
    waiting = sorted(marks, key=lambda mark: (mark.start, -mark.end), reverse=True)
    borders = sorted({len(text), *(place for mark in waiting for place in mark[:2])} - {0})
    started: list[Mark] = []
    pieces, start = [], 0
    for end in borders:
        while waiting and waiting[-1].start <= start:
            started.append(waiting.pop())
        while started and started[-1].end <= start:
            started.pop()
        # A border inside CRLF must not make two line ends of it.
        piece = escape(text[start : end - text.startswith("\r\n", end - 1)])
        if started:
            mark = started[-1]
            piece = f'<mark class="{mark.classes}" title="{escape(mark.tooltip)}">{piece}</mark>'
        pieces.append(piece)
        start = end
    return f'<div class="text" dir="auto" tabindex="0">{"".join(pieces)}</div>'


def section(name: str, title: str, note: str, *parts: str) -> str:
    """A titled card. All of its arguments are HTML."""
    return (
        f'<section id="{name}"><h2>{title}</h2><p class="note">{note}</p>{"".join(parts)}</section>'
    )


def percent(share: float) -> str:
    """A share to about two digits, never rounded to none or to all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def years(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
