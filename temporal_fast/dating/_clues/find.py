"""An item's clues, and the item as its prose is read."""

from ...text import Document
from ...times._stated import Statement, find_statements
from ...times._stated.masking import mask_dateline
from .arithmetic import arithmetic_clues
from .clue import Clue
from .new_words import newest_word


def prose_clues(text: str) -> list[Clue]:
    word = newest_word(text)
    return [*arithmetic_clues(text), *([word] if word else [])]


def part_stated(document: Document) -> tuple[list[Statement], Document]:
    """The candidates for an item's own date, and the item without them; with none, unchanged."""
    statements = find_statements(document)
    return statements, mask_dateline(document) if statements else document
