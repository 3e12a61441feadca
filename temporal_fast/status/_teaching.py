"""Unlabelled text with a teacher's probabilities for each event."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Protocol

import numpy as np

from .._errors import InputError
from .._io.progress import progress_bar
from .._models.inputs.documents import documents_of
from ..annotator import Annotator
from ..text import STATUSES, Document, Event
from ._event_document import EventDocument, stream_documents
from ._prediction import EventPrediction


class StatusTeacher(Protocol):
    def predict_stream(
        self, items: Iterable[object]
    ) -> Iterator[tuple[Document, list[EventPrediction]]]: ...


def model_labelled(
    teacher: StatusTeacher | Annotator,
    texts: Iterable[object],
    annotator: Annotator,
    states: bool,
    progress: bool,
) -> list[EventDocument]:
    """The student's `annotator` finds the events, so that they are those it will be asked about."""
    bare = (Document(document.text) for document in documents_of(texts))
    found = (one for one in stream_documents(bare, annotator, states) if len(one.anchors))
    documents, copies = tee(found)
    questions = (
        Document(one.source.text, events=list(map(Event, *one.spans.T.tolist()))) for one in copies
    )
    answers = progress_bar(_answers(teacher, questions), "the teacher labels", enabled=progress)
    labelled = []
    for probabilities, document in zip(answers, documents, strict=True):
        document.probabilities = probabilities
        labelled.append(document)
    if not labelled:
        raise InputError("a teacher needs unlabelled text with events to label")
    return labelled


def _answers(
    teacher: StatusTeacher | Annotator, documents: Iterable[Document]
) -> Iterator[np.ndarray]:
    if isinstance(teacher, Annotator):
        for _, encoding in teacher.stream_encoded(documents):
            yield encoding.dct_scores.exp().numpy()
        return
    for _, events in teacher.predict_stream(documents):
        rows = [[event.probabilities[status] for status in STATUSES] for event in events]
        yield np.array(rows, np.float32)
