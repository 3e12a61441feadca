"""The public timeline model."""

import datetime
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias, cast, overload

import torch

from .._errors import InputError
from .._io.progress import progress_bar
from .._models.folder import model_kind
from .._models.inputs.dates import with_dates
from .._models.inputs.documents import Parser, Text, documents_of, is_single
from .._models.inputs.events import Spans, with_events
from .._models.inputs.per_item import paired
from .._models.model_format import ModelFormat, SavedModel
from .._models.seeding import seeded
from .._models.settings import standard_settings
from ..annotator import LAYERS
from ..annotator._choice import AnnotatorSource
from ..dating import AD3, Prediction
from ..formats import parse_year, read_documents
from ..status import EventStatus
from ..status._event_document import Source
from ..text import Document, Time, validate
from ..text._ragged import batched
from ..times._scan import TimeScan
from ..training import TrainingOptions
from ._assembly import assemble
from ._chronology.entries import Chronology, Selection, build_chronology
from ._chronology.mentions import mentions_of
from ._context.network import ContextNetwork
from ._context.training import Example, examples, train_network
from ._result import DocumentTimeline, Timelines
from ._scoring import TASKS, Scores
from ._story import Story
from ._written import BoundedDocument, WrittenDate, written_dates

FORMAT = ModelFormat("timeline")
DEFAULT_MODEL = "timeline"
Written: TypeAlias = str | int | datetime.date | None
Bound: TypeAlias = int | Iterable[object] | None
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
        """Loads the shipped models, a saved timeline model, or the shipped with a status model.

        The arguments but `dater` are those of `EventStatus.from_pretrained`.
        """
        is_status = source is not None and model_kind(source) != FORMAT.kind
        saved = FORMAT.load(DEFAULT_MODEL if is_status or source is None else source)
        status = EventStatus.from_pretrained(
            source if is_status else saved.parts.get("status"),
            device=device,
            annotator=annotator,
            parser=parser,
            precision=precision,
        )
        model = cls(status, dater, precision)
        model._context = _network_of(saved)
        return model

    @classmethod
    @standard_settings()
    def train_on(
        cls,
        train: Source,
        valid: Source | None = None,
        *,
        status: EventStatus | None = None,
        seed: int = 0,
        progress: bool = True,
    ) -> "Timeline":
        """Learns which dates events take from their context.

        Args:
            train: Documents whose links include events in times, or a path to such a corpus.
            valid: Such documents that choose the epoch; without them, the last is kept.
            status: The status model, whose annotator's states are read; by default, the shipped.
            seed: Fixes the initial weights, the order of batches and dropout.
            progress: Whether to report on standard error.
        """
        model = cls(status or EventStatus.from_pretrained())
        if not model.status.config.reads_encoder:
            raise InputError("a timeline learns from the states that a joint status model reads")
        model._context = train_network(
            model._examples(train, progress),
            [] if valid is None else model._examples(valid, progress),
            model.status.annotator.fingerprint,
            TrainingOptions(seed=seed, progress=progress),
        )
        return model

    def save_pretrained(
        self, folder: str | os.PathLike[str], *, overwrite: bool = False, copy_status: bool = True
    ) -> None:
        """Writes a folder of JSON and safetensors, with a copy of the status model in `status/`.

        Without `copy_status` it opens with the shipped status model. The dater is never saved.
        """
        parts = {"status": self.status.save_pretrained} if copy_status else {}
        contents = self._context.config, self._context.state_dict()
        FORMAT.save(folder, *contents, parts=parts, half=True, overwrite=overwrite)

    @property
    def fingerprint(self) -> str:
        """A short name for the weights that date events by their context."""
        return FORMAT.fingerprint(self._context.config, self._context.state_dict())

    @property
    def precision(self) -> str:
        """The number format that the status model predicts in."""
        return self.status.precision

    @property
    def dater(self) -> AD3:
        """The model that estimates the year of a text with no date."""
        if not isinstance(self._dater, AD3):
            device, precision = self.status.annotator.device, self._dater_precision
            self._dater = AD3.from_pretrained(self._dater, device=device, precision=precision)
            if self._dater._choice.fingerprint == self.status.annotator.fingerprint:
                self._dater._annotator = self.status.annotator
        return self._dater

    @cached_property
    def _context(self) -> ContextNetwork:
        return _network_of(FORMAT.load(DEFAULT_MODEL))

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        text: Text,
        written: Written = None,
        events: Spans | None = None,
        *,
        domain: str | None = None,
        not_before: int | None = None,
        not_after: int | None = None,
        ignore_stated: bool = False,
    ) -> DocumentTimeline: ...

    @overload
    def predict(
        self,
        text: Iterable[object],
        written: Written | Iterable[Written] = None,
        events: Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Timelines: ...

    def predict(
        self,
        text: "Text | Iterable[object]",
        written: Written | Iterable[Written] = None,
        events: Spans | Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> DocumentTimeline | Timelines:
        """The timeline of a text, or of a document of ours, stanza's or spaCy's; many give a list.

        Args:
            text: A text or document, or any iterable of them, such as a pandas column.
            written: The date of writing: a day, a month such as "2013-03", or a year. For many
                texts, one date or one each. By default it is a document's own `date` or `year`,
                else the date that the item states, else the dater's estimate.
            events: The `(start, end)` of each event, to skip detection; for many texts, one such
                list (or `None`) a text. Results follow their order.
            domain: As for `EventStatus.predict`.
            not_before: The earliest year in which a text with no given date can have been written;
                for many texts, one year or one each.
            not_after: The latest.
            ignore_stated: Whether to estimate the year even of an item that states its date.

        Raises:
            InputError: A date of writing is no date. The message names its document.
        """
        texts, dates, spans = (
            ([text], [written], [events]) if is_single(text) else (text, written, events)
        )
        documents = list(documents_of(texts, "optional" if written is None else "ignore"))
        dated = with_dates(with_events(documents, cast(Iterable, spans)), dates, "written")
        timelines = Timelines(
            self.predict_stream(
                dated,
                domain=domain,
                not_before=not_before,
                not_after=not_after,
                ignore_stated=ignore_stated,
            )
        )
        return timelines[0] if is_single(text) else timelines

    def predict_stream(
        self,
        texts: Iterable[object],
        *,
        domain: str | None = None,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Iterator[DocumentTimeline]:
        """As `predict`, yielding the results in order and holding one batch at a time."""
        stories = self._stories(texts, domain, not_before, not_after, ignore_stated)
        return map(self._timeline, stories)

    def chronology(
        self,
        texts: "Text | Iterable[object]",
        written: Written | Iterable[Written] = None,
        *,
        since: Written = None,
        until: Written = None,
        factuality: str | Iterable[str] | None = None,
        words: str | Iterable[str] | None = None,
        domain: str | None = None,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Chronology:
        """The dated events of many texts, sorted, with the mentions of one event merged.

        Bare reporting verbs are left out. The arguments not listed are those of `predict`.

        Args:
            since: Keep the entries that can fall in this day, month or year, or later.
            until: Keep those that can fall in it or earlier.
            factuality: Keep those that are "certain", "possible" or "negated"; one or several.
            words: Keep those with any of these words or phrases in an actor or a clause.
        """
        selection = Selection.of(since, until, factuality, words)
        items = [texts] if is_single(texts) else texts
        documents = list(documents_of(items, "optional" if written is None else "ignore"))
        timelines = self.predict_stream(
            with_dates(documents, written, "written"),
            domain=domain,
            not_before=not_before,
            not_after=not_after,
            ignore_stated=ignore_stated,
        )
        return build_chronology(map(mentions_of, timelines), selection)

    def evaluate(self, documents: Iterable[Document], task: str) -> Scores:
        """Scores one task on the documents that have its labels.

        The tasks are "times", "dates", "days", "order", "factuality", "status", "actors" and
        "merging". The result has rows by name, such as a baseline's, each with figures by name.
        """
        if task not in TASKS:
            raise InputError(f"unknown task {task!r}; choose among {', '.join(TASKS)}")
        return TASKS[task](self, documents)

    def _predict_at(
        self, text: Text, prediction: Prediction, domain: str | None
    ) -> DocumentTimeline:
        """The timeline that counts from a dater's answer, whatever date a document has."""
        (story,) = self._read(
            list(documents_of([text])), [WrittenDate.predicted(prediction)], domain
        )
        return self._timeline(story)

    def _timeline(self, story: Story) -> DocumentTimeline:
        context = self._context.predict(story, self.status.annotator.fingerprint)
        story.annotation.states_of = None  # They are the largest part of a long document.
        return assemble(story, context)

    def _stories(
        self,
        texts: Iterable[object],
        domain: str | None = None,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Iterator[Story]:
        budget = _BATCH_CHARACTERS.get(self.status.annotator.device.type, _BATCH_CHARACTERS["cpu"])
        rows = paired(documents_of(texts, "optional"), not_before, "not_before")
        items = (_bounded(*row, last) for row, last in paired(rows, not_after, "not_after"))
        for batch in batched(items, lambda one: len(one.document.text), budget, _BATCH_DOCUMENTS):
            dates = written_dates(batch, ignore_stated, lambda: self.dater)
            yield from self._read([item.document for item in batch], dates, domain)

    def _read(
        self, documents: Sequence[Document], dates: Sequence[WrittenDate], domain: str | None
    ) -> Iterator[Story]:
        scans = [TimeScan(document.text) for document in documents]
        timed = (
            replace(document, times=[Time(*span) for span in scan.spans], links=None)
            for document, scan in zip(documents, scans, strict=True)
        )
        results = self.status._modelled(timed, domain, LAYERS, scores=True, rules=True)
        for (document, modelled), scan, date in zip(results, scans, dates, strict=True):
            yield Story(document, modelled, scan, date)

    def _examples(self, corpus: Source, progress: bool) -> list[Example]:
        if isinstance(corpus, str | os.PathLike):
            corpus = read_documents(corpus, dates="optional")
        linked = [document for document in corpus if document.links]
        bare = (Document(one.text, id=one.id, date=one.date, year=one.year) for one in linked)
        stories = progress_bar(
            self._stories(bare), "annotating", total=len(linked), enabled=progress
        )
        return list(examples(zip(linked, stories, strict=True), self.status.annotator.state_size))


def _network_of(saved: SavedModel) -> ContextNetwork:
    with saved.reading(), seeded(), standard_settings():
        network = ContextNetwork(**saved.config)
        network.load_state_dict(saved.tensors)
    return network.eval()


def _bounded(document: Document, not_before: object, not_after: object) -> BoundedDocument:
    validate(document)
    try:
        return BoundedDocument(document, parse_year(not_before), parse_year(not_after))
    except InputError as error:
        raise InputError(f"{document.id or 'document'}: {error}") from None
