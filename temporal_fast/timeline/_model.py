"""The public timeline model."""

import datetime
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, cast, overload

import numpy as np
import torch

from .._errors import InputError
from .._models.inputs.dates import with_dates
from .._models.inputs.documents import Parser, Text, documents_of, is_single
from .._models.inputs.events import Spans, with_events
from ..annotator import Annotation
from ..annotator._choice import AnnotatorSource
from ..dating import AD3
from ..status import EventStatus
from ..text import STATUSES, Document, Event, Time, validate
from ..text._ragged import batched
from ..times import TimeExpression, find_times
from ._assembly import assemble
from ._reading.missed_events import with_missed_events
from ._reading.parse import Parse
from ._result import DocumentTimeline
from ._scoring import TASKS, Scores
from ._writing import find_writings

Written: TypeAlias = str | int | datetime.date | None
ModelSource: TypeAlias = str | os.PathLike[str] | None
_BATCH_CHARACTERS = {"cpu": 1 << 17, "cuda": 1 << 21}
_BATCH_DOCUMENTS = 1024


class Timeline:
    """Puts the events of a text on the calendar, and in order.

    Args:
        status: The status model, whose annotator also finds the events.
        dater: Estimates the year of a text that has no date. Given as a name or a folder, or left
            to the default, it is loaded only when such a text comes.
        precision: That of a dater which is loaded so.
    """

    def __init__(
        self, status: EventStatus, dater: AD3 | ModelSource = None, precision: str = "auto"
    ) -> None:
        self.status, self._dater, self._dater_precision = status, dater, precision

    @classmethod
    def from_pretrained(
        cls,
        source: ModelSource = None,
        *,
        dater: AD3 | ModelSource = None,
        device: str | torch.device | None = None,
        annotator: AnnotatorSource = None,
        parser: Parser = None,
        precision: str = "auto",
    ) -> "Timeline":
        """Loads the shipped models. The arguments but `dater` are those of `EventStatus`'s."""
        status = EventStatus.from_pretrained(
            source, device=device, annotator=annotator, parser=parser, precision=precision
        )
        return cls(status, dater, precision)

    @property
    def precision(self) -> str:
        """The number format that the status model predicts in."""
        return self.status.precision

    @property
    def dater(self) -> AD3:
        if not isinstance(self._dater, AD3):
            device, precision = self.status.annotator.device, self._dater_precision
            self._dater = AD3.from_pretrained(self._dater, device=device, precision=precision)
        return self._dater

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        text: Text,
        written: Written = None,
        events: Spans | None = None,
        *,
        domain: str | None = None,
    ) -> DocumentTimeline: ...

    @overload
    def predict(
        self,
        text: Iterable[object],
        written: Written | Iterable[Written] = None,
        events: Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
    ) -> list[DocumentTimeline]: ...

    def predict(
        self,
        text: "Text | Iterable[object]",
        written: Written | Iterable[Written] = None,
        events: Spans | Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
    ) -> DocumentTimeline | list[DocumentTimeline]:
        """The timeline of a text, or of a document of ours, stanza's or spaCy's; many give a list.

        Args:
            text: A text or document, or any iterable of them, such as a pandas column.
            written: The date of writing: a day, a month such as "2013-03", or a year. For many
                texts, one date or one each. By default it is a document's own `date` or `year`,
                else the date that the item states, else the dater's estimate.
            events: The `(start, end)` of each event, to skip detection; for many texts, one such
                list (or `None`) a text. Results follow their order.
            domain: As for `EventStatus.predict`.

        Raises:
            InputError: A date of writing is no date. The message names its document.
        """
        if is_single(text):
            date, spans = cast(Written, written), cast("Spans | None", events)
            return self.predict([text], [date], [spans], domain=domain)[0]
        documents = list(documents_of(text, "optional" if written is None else "ignore"))
        dated = with_dates(with_events(documents, events), written, "written")
        return list(self.predict_stream(dated, domain=domain))

    def predict_stream(
        self, texts: Iterable[object], *, domain: str | None = None
    ) -> Iterator[DocumentTimeline]:
        """As `predict`, yielding the results in order and holding one batch at a time."""
        budget = _BATCH_CHARACTERS.get(self.status.annotator.device.type, _BATCH_CHARACTERS["cpu"])
        documents = documents_of(texts, "optional")
        for batch in batched(documents, lambda one: len(one.text), budget, _BATCH_DOCUMENTS):
            yield from self._predict(batch, domain)

    def evaluate(self, documents: Iterable[Document], task: str) -> Scores:
        """Scores "times", "order", "factuality" or "status" on the documents that have such labels.

        The result has rows by name, such as a baseline's, and each row has its figures by name.
        """
        if task not in TASKS:
            raise InputError(f"unknown task {task!r}; choose among {', '.join(TASKS)}")
        return TASKS[task](self, documents)

    def _predict(self, documents: list[Document], domain: str | None) -> Iterator[DocumentTimeline]:
        for document in documents:
            validate(document)
        writings = find_writings(documents, lambda: self.dater)
        times = [
            find_times(document.text, writing.period.value)
            for document, writing in zip(documents, writings, strict=True)
        ]
        results = self._with_statuses(self._with_mentions(documents, times), domain)
        for (annotation, modelled), own, writing in zip(results, times, writings, strict=True):
            yield assemble(annotation, modelled, own, writing)

    def _with_statuses(
        self, documents: list[Document], domain: str | None
    ) -> list[tuple[Annotation, np.ndarray]]:
        """Each document's layers, and the model's probabilities `[events, STATUSES]`.

        No rule reads the network's states, which are the largest part of a long document.
        """
        results = []
        for annotation, predictions in self.status.predict_arrays(documents, domain=domain):
            rows = [[one.probabilities[status] for status in STATUSES] for one in predictions]
            modelled = np.array(rows).reshape(-1, len(STATUSES))
            results.append((replace(annotation, states_of=None), modelled))
        return results

    def _with_mentions(
        self, documents: Sequence[Document], times: Sequence[list[TimeExpression]]
    ) -> list[Document]:
        """The documents with these times, with events where they had none, and with no links."""
        timed = [
            replace(document, times=[Time(time.start, time.end) for time in own], links=None)
            for document, own in zip(documents, times, strict=True)
        ]
        bare = [number for number, document in enumerate(timed) if document.events is None]
        annotations = self.status.annotator.stream_arrays(
            [timed[number] for number in bare], layers=("tags", "heads", "events")
        )
        for number, annotation in zip(bare, annotations, strict=True):
            document = timed[number] = annotation.to_document()
            found: list[Event] = document.events or []
            document.events = with_missed_events(Parse(annotation), found, document.times or [])
        return timed
