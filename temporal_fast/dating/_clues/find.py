"""An item's clues, and the item as its prose is read."""

from ...formats import mask_dateline
from ...text import Document
from ...times._stated import find_stated
from .arithmetic import arithmetic_clues
from .clue import Clue
from .new_words import newest_word


def prose_clues(text: str) -> list[Clue]:
    word = newest_word(text)
    return [*arithmetic_clues(text), *([word] if word else [])]


def part_stated(document: Document) -> tuple[Clue | None, Document]:
    """The date that an item states, and the item without it. One that states none is unchanged."""
    stated = find_stated(document)
    if stated is None:
        return None, document
    year = stated.year
    clue = Clue(stated.kind, stated.text, stated.start, stated.end, year, year, stated.value)
    return clue, mask_dateline(document)
