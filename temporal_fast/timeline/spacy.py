"""The spaCy component "temporal_fast_timeline". spaCy finds it once this package is installed."""

import multiprocessing
import os

import torch
from spacy.language import Language
from spacy.tokens import Doc

from ..times._written import written_period
from ._model import Timeline


class TimelineComponent:
    """Reads `doc._.written`, and sets `doc._.timeline` and the span groups "events" and "times".

    An event's label is its status and its id its factuality. A time's are its type and its value.
    """

    def __init__(self, timeline: Timeline, written: str | int | None) -> None:
        self.timeline, self.written = timeline, written
        self._process_id = os.getpid()

    def __reduce__(self) -> tuple[type, tuple[Timeline, str | int | None]]:
        return TimelineComponent, (self.timeline, self.written)

    def __call__(self, doc: Doc) -> Doc:
        # Under `n_process`, the processes fill the cores, and a fork hangs in its parent's pool.
        if os.getpid() != self._process_id or multiprocessing.parent_process():
            torch.set_num_threads(1)
        written = self.written if doc._.written is None else doc._.written
        result = self.timeline.predict(doc, written)
        groups = {
            "events": [(e.start, e.end, e.status, e.factuality) for e in result.events],
            "times": [(t.start, t.end, t.type, t.value or "") for t in result.times],
        }
        for name, marks in groups.items():
            spans = (
                doc.char_span(start, end, label, alignment_mode="expand", span_id=detail)
                for start, end, label, detail in marks
            )
            doc.spans[name] = [span for span in spans if span is not None]
        # Plain values, so that `to_bytes`, `DocBin` and several processes can carry them.
        doc._.timeline = result.to_dict()
        return doc


@Language.factory(
    "temporal_fast_timeline", default_config={"model": None, "written": None, "device": None}
)
def make_component(
    nlp: Language, name: str, model: str | None, written: str | int | None, device: str | None
) -> TimelineComponent:
    if written is not None:
        written = written_period(written).value
    for extension in ("written", "timeline"):
        if not Doc.has_extension(extension):
            Doc.set_extension(extension, default=None)
    return TimelineComponent(Timeline.from_pretrained(model, device=device), written)
