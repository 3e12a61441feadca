"""A status model's answer for one event, and for one text."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..text import STATUSES
from ._event_document import EventDocument


@dataclass(frozen=True)
class EventPrediction:
    """The event at `start:end` of a text, its likeliest status, and the probability of each."""

    start: int
    end: int
    text: str
    status: str
    probabilities: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "probabilities": dict(self.probabilities)}

    def _repr_html_(self) -> str:
        return EventPredictions([self])._repr_html_()


class EventPredictions(list[EventPrediction]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        if not self:
            return "<p>No events</p>"
        header = "".join(
            f"<th>{name}</th>" for name in ("start", "end", "text", "status", *STATUSES)
        )
        rows = "".join(map(_row, self))
        return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"


def predictions_of(document: EventDocument, probabilities: np.ndarray) -> EventPredictions:
    text = document.source.text
    columns = document.spans.tolist(), probabilities.argmax(1).tolist(), probabilities.tolist()
    return EventPredictions(
        EventPrediction(
            start, end, text[start:end], STATUSES[best], dict(zip(STATUSES, row, strict=True))
        )
        for (start, end), best, row in zip(*columns, strict=True)
    )


def _row(event: EventPrediction) -> str:
    shares = [f"{event.probabilities[status]:.0%}" for status in STATUSES]
    cells = [event.start, event.end, html.escape(event.text), f"<b>{event.status}</b>", *shares]
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
