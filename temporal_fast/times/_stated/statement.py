"""What is found when an item states its date."""

from typing import NamedTuple


class Statement(NamedTuple):
    """An item's own word for when it was written, which may be wrong.

    Attributes:
        value: "2017-03-14", or "2017-03" or "2017" where the item says no more.
        kind: "mail header", "dateline", "letter heading", "today", or a `StatedDate`'s source.
        text: The item's words.
        start: Where they start in the text; `None` for a file's metadata.
        end: Where they end.
    """

    value: str
    kind: str
    text: str
    start: int | None = None
    end: int | None = None

    @property
    def year(self) -> int:
        return int(self.value[:4])


def quote(value: str, kind: str, text: str, start: int, end: int) -> Statement:
    """The statement at `text[start:end]`, without the spaces around it."""
    words = text[start:end]
    start += len(words) - len(words.lstrip())
    words = words.strip()
    return Statement(value, kind, words, start, start + len(words))
