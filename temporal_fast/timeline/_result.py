"""A document's timeline, and its events."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from .._errors import InputError
from ..formats import write_timeml
from ..text import STATUSES, Document
from ..times import TimeExpression
from ._drawing import draw
from ._order.order import Order

if TYPE_CHECKING:
    import pandas

COLUMNS: dict[str, type] = {
    "document": str,
    "sentence": int,
    "event": str,
    "status": str,
    "factuality": str,
    "time": str,
    "date": str,
    "start": int,
    "end": int,
    **{f"p_{status.lower()}": float for status in STATUSES},
    "written": str,
    "written_source": str,
}
"""The name and type of each column of `DocumentTimeline.rows`."""


@dataclass(frozen=True)
class TimelineEvent:
    """The event at `start:end` of a text.

    Attributes:
        sentence: The number of its sentence, from 0.
        status: "BEFORE", "OVERLAP" or "AFTER" the time of writing: the likeliest.
        probabilities: The probability of each status.
        factuality: "certain", "possible" or "negated".
        time: The expression that says when it happens, if any.
    """

    start: int
    end: int
    text: str
    sentence: int
    status: str
    probabilities: dict[str, float] = field(repr=False, hash=False)
    factuality: str
    time: TimeExpression | None

    @property
    def date(self) -> str | None:
        """The TIMEX3 value of `time`."""
        return self.time.value if self.time else None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "date": self.date}


@dataclass(frozen=True, eq=False)
class DocumentTimeline:
    """The events and times of one text. A notebook shows it as a drawing.

    Attributes:
        written: The date of writing that was used: "2013-03-22", "2013-03" or "2013".
        written_source: "given" by the caller, "stated" by the item, or "estimated" by the dater.
        times: The time expressions, in text order.
        events: The events, in text order or as they were given.
        document: The annotated document, with these statuses and values, and links that agree.
    """

    written: str
    written_source: str
    times: list[TimeExpression]
    events: list[TimelineEvent]
    document: Document = field(repr=False)
    _order: Order = field(repr=False)
    _in_text_order: list[TimelineEvent] = field(repr=False)

    @cached_property
    def _numbers(self) -> dict[TimelineEvent, int]:
        return {event: number for number, event in enumerate(self._in_text_order)}

    def order(self, a: TimelineEvent, b: TimelineEvent) -> str:
        """Whether `a` starts "BEFORE", "AFTER" or "SIMULTANEOUS" with `b`; "VAGUE" if unknown."""
        for event in (a, b):
            if not isinstance(event, TimelineEvent) or event not in self._numbers:
                raise InputError(f"{event!r} is not one of this timeline's events")
        return self._order(self._numbers[a], self._numbers[b])

    def chronological(self) -> list[TimelineEvent]:
        """The events from first to last. Where `order` is "VAGUE", their places mean nothing."""
        return [self._in_text_order[number] for number in self._order.sequence()]

    def rows(self) -> Iterator[dict[str, Any]]:
        """One flat row an event."""
        for event in self.events:
            time = event.time.text if event.time else None
            cells = (
                *(self.document.id, event.sentence, event.text, event.status, event.factuality),
                *(time, event.date, event.start, event.end),
                *(round(event.probabilities[status], 6) for status in STATUSES),
                *(self.written, self.written_source),
            )
            yield dict(zip(COLUMNS, cells, strict=True))

    def to_frame(self) -> "pandas.DataFrame":
        """`rows` as a data frame. Needs pandas."""
        import pandas

        # With no events, the numbers would be objects, and so would those of a concatenation.
        numbers = {name: kind for name, kind in COLUMNS.items() if kind is not str}
        return pandas.DataFrame(list(self.rows()), columns=list(COLUMNS)).astype(numbers)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "id": self.document.id,
            "written": self.written,
            "written_source": self.written_source,
            "times": [asdict(time) for time in self.times],
            "events": [event.to_dict() for event in self.events],
        }

    def write_timeml(self, stream: IO[str]) -> None:
        """Writes TimeML with the times' values and the date of writing."""
        write_timeml(self.document, stream, written=self.written)

    def to_html(self) -> str:
        """The drawing, as a fragment of HTML that needs no script and no other file."""
        return draw(self)

    def _repr_html_(self) -> str:
        return str(self.to_html())
