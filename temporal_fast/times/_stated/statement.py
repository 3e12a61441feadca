"""A date that an item may be giving as its own, and how it ranks among the others."""

from enum import IntEnum
from typing import NamedTuple

from .._grammar import DateParts

MAIL_HEADER, LETTER_HEADING, DATELINE = "mail header", "letter heading", "dateline"
OPENING_SENTENCE, DIARY_ENTRY, TODAY = "opening sentence", "diary entry", "today"
PAGE_METADATA, FILE_PROPERTIES = "page metadata", "file properties"
IN_TITLE = "it is part of a title"
PLACEHOLDERS = frozenset(
    {"1970-01-01", "1969-12-31", "1980-01-01", "1979-12-31", "1900-01-01", "1899-12-30"}
    | {"1899-12-31", "1904-01-01", "1601-01-01", "1753-01-01", "2099-12-31"}
)
"""The days from which clocks count, which programs write when they have no date."""


class Rank(IntEnum):
    """How strongly a date's label, place and origin say that it is the item's own."""

    HEADER = 100
    """A mail's header, or what the caller says that the item states."""
    ISSUED = 90
    """Such as "Published" or "Date of judgment"."""
    DATED = 85
    LETTER = 84
    WIRE = 80
    PAGE = 75
    LINE = 70
    """A line of its own near the top."""
    SENTENCE = 65
    """Such as "Minutes of a meeting held on ...", or a diary's first entry."""
    TITLE = 62
    REVISED = 60
    CITED = 55
    """Such as "Order dated", which is often said of another document."""
    CLOSING = 50
    TODAY = 45
    FILE = -100


class Statement(NamedTuple):
    """An item's word for when it was written, which may be wrong.

    Attributes:
        kind: Where it stands, such as "mail header" or "dateline", or a `StatedDate`'s source.
        start: Where its words start in the text; `None` for a file's metadata.
        end: Where they end.
        text: The item's words.
        ignored: Why it is not the item's date, if it is not.
    """

    parts: DateParts
    kind: str
    rank: int
    start: int | None = None
    end: int | None = None
    text: str = ""
    ignored: str | None = None

    @property
    def value(self) -> str:
        """Such as "2017-03-14", "2017-03" or "2017"; "XX17-03-14" if it lacks its century."""
        return self.parts.value

    @property
    def year(self) -> int:
        return self.parts.year or 0
