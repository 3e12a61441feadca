"""A document's timeline, and its events."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import IO, Any

import numpy as np

from .._errors import InputError
from ..formats import write_timeml
from ..formats._result_list import ResultList, Tabular
from ..text import STATUSES, Document
from ..times import TimeExpression
from ._drawing import draw
from ._links import linked_document, order_events
from ._order.order import EventOrder
from ._story import Story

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
    **dict.fromkeys(("date_source", "earliest", "latest", "actor", "clause"), str),
    **dict.fromkeys(("written_earliest", "written_latest", "written_flags"), str),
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
        date: The calendar period in which it happens or starts, as TIMEX3 writes it, if known.
        date_source: "phrase" for a date from `time`, "context" for one from the text around it.
        earliest: The first day on which it can fall, or `None` for an open end.
        latest: The last such day.
        actor: The words of its subject, which in a passive is the one acted on.
        clause: The words that state it, as the text has them.
    """

    start: int
    end: int
    text: str
    sentence: int
    status: str
    probabilities: dict[str, float] = field(repr=False, hash=False)
    factuality: str
    time: TimeExpression | None
    date: str | None
    date_source: str | None
    earliest: str | None
    latest: str | None
    actor: str | None
    clause: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class DocumentTimeline(Tabular):
    """The events and times of one text. A notebook shows it as a drawing.

    Attributes:
        written: The date of writing that was used: "2013-03-22", "2013-03" or "2013".
        written_source: "given" by the caller, "stated" by the item, or "estimated" by the dater.
        written_range: The first and last day that it may be: for an estimate, the dater's range.
        written_flags: The dater's reasons for doubt, which `temporal_fast.dating.FLAGS` explains.
        times: The time expressions, in text order.
        events: The events, in text order or as they were given.
    """

    written: str
    written_source: str
    written_range: tuple[str, str]
    written_flags: list[str]
    times: list[TimeExpression]
    events: list[TimelineEvent]
    _story: Story = field(repr=False)

    columns = COLUMNS

    @cached_property
    def document(self) -> Document:
        """The annotated document, with these statuses and values, and links that agree."""
        places = np.argsort(self._in_text).tolist()
        return linked_document(self._story, lambda a, b: self._order(places[a], places[b]))

    @cached_property
    def _in_text(self) -> np.ndarray:
        return np.argsort(self._story.anchors, kind="stable")

    @cached_property
    def _order(self) -> EventOrder:
        return order_events(self._story, self._in_text)

    @cached_property
    def _numbers(self) -> dict[TimelineEvent, int]:
        return {self.events[event]: number for number, event in enumerate(self._in_text)}

    @property
    def _source(self) -> Document:
        return self._story.annotation.source

    def order(self, a: TimelineEvent, b: TimelineEvent) -> str:
        """Whether `a` starts "BEFORE", "AFTER" or "SIMULTANEOUS" with `b`; "VAGUE" if unknown."""
        for event in (a, b):
            if not isinstance(event, TimelineEvent) or event not in self._numbers:
                raise InputError(f"{event!r} is not one of this timeline's events")
        return self._order(self._numbers[a], self._numbers[b])

    def chronological(self) -> list[TimelineEvent]:
        """The events from first to last. Where `order` is "VAGUE", their places mean nothing."""
        return [self.events[event] for event in self._in_text[self._order.sequence()]]

    def rows(self) -> Iterator[dict[str, Any]]:
        """One flat row per event."""
        shared = {"document": self._source.id, **self._written_cells()}
        for event in self.events:
            cells = {**vars(event), **shared, "event": event.text}
            cells["time"] = event.time.text if event.time else None
            cells |= {f"p_{name.lower()}": round(p, 6) for name, p in event.probabilities.items()}
            yield {name: cells[name] for name in COLUMNS}

    def _written_cells(self) -> dict[str, str]:
        return {
            "written": self.written,
            "written_source": self.written_source,
            "written_earliest": self.written_range[0],
            "written_latest": self.written_range[1],
            "written_flags": " ".join(self.written_flags),
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "id": self._source.id,
            "written": self.written,
            "written_source": self.written_source,
            "written_range": list(self.written_range),
            "written_flags": list(self.written_flags),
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


class Timelines(ResultList[DocumentTimeline]):
    """A list of timelines, whose events make one table."""

    columns = COLUMNS
