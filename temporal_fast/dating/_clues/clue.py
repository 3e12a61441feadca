"""A clue, and how far each kind is trusted."""

from dataclasses import dataclass

from ...text._calendar import LAST_YEAR

RELATIVE_YEAR, YEARS_AGO, ANNIVERSARY = "relative year", "years ago", "anniversary"
NEW_WORD = "new word"
RELIABILITY = {
    # (right + 1) / (found + 2) by `experiment clues`, and at most 0.999.
    "today": 0.96,
    RELATIVE_YEAR: 0.96,
    YEARS_AGO: 0.95,
    ANNIVERSARY: 0.78,
    NEW_WORD: 0.999,
    # Judged, since the dated corpora are cleaned of these.
    "dateline": 0.97,
    "mail header": 0.99,
    "letter heading": 0.97,
    "opening sentence": 0.95,
    "diary entry": 0.95,
    "page metadata": 0.97,
    "file properties": 0.7,
}
OTHER_STATED_RELIABILITY = 0.95
"""For a `StatedDate` whose source is the caller's own."""


@dataclass(frozen=True)
class Clue:
    """Words or metadata which say that a text was written from `first` to `last`.

    Attributes:
        kind: "relative year", "years ago", "anniversary", "new word", or where a date is stated,
            such as "dateline" or "mail header".
        text: The item's own words.
        start: Where they start in the text; `None` for a file's metadata.
        end: Where they end.
        first: The earliest year.
        last: The latest. A new word sets none, and has 2199.
        date: For a stated date, its value: "2017-03-14", "2017-03" or "2017".
        ignored: For a stated date that is not taken for the date of writing, the reason.
    """

    kind: str
    text: str
    start: int | None
    end: int | None
    first: int
    last: int
    date: str | None = None
    ignored: str | None = None

    @property
    def reliability(self) -> float:
        """How often a clue of this kind is right; 0 for one that is ignored."""
        return 0.0 if self.ignored else RELIABILITY.get(self.kind, OTHER_STATED_RELIABILITY)

    @property
    def meaning(self) -> str:
        """Such as "2017-03-14", "2018", "2017 to 2019" or "2020 or later"."""
        if self.last == LAST_YEAR > self.first:
            return f"{self.first} or later"
        span = f"{self.first} to {self.last}" if self.first < self.last else str(self.first)
        return self.date or span

    def __str__(self) -> str:
        quoted = f'"{" ".join(self.text.split())}" ({self.kind})'
        if self.ignored:
            return f"{quoted} is ignored: {self.ignored}"
        if self.kind == "file properties":
            return f"{quoted} suggests about {self.first}"
        return f"{quoted} means {self.meaning}"
