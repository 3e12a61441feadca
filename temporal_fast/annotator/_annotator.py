"""The public annotator."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, cast, overload

import numpy as np
import torch

from .._errors import InputError
from .._models.inputs.documents import Parser, Text, documents_of, is_single
from .._models.precision import Precision
from .._models.settings import standard_settings
from ..text import Document, validate
from ..text._ragged import batched
from ..training import choose_device
from ._annotation import (
    LAYERS,
    Annotation,
    Encoding,
    EventFinder,
    chosen_layers,
    missing_layers,
)
from ._forward_pass import ForwardPass, Keep, Predictor
from ._network.relations import RELATIONS
from ._network.segments import SegmentedText, segment_text
from ._stanza import StanzaParser
from ._storage import FORMAT, contents, restore

DEFAULT_MODEL = "annotator-2"
"""The name of the shipped annotator that loads by default."""
BUILTIN, STANZA = "builtin", "stanza"
_CPU_BATCH_TOKENS = 4096
_GPU_BATCH_TOKENS = 65_536
_BATCH_DOCUMENTS = 1024


class Annotator:
    """Finds tokens, sentences, tags, heads, events, times and temporal links in English text.

    Layers that a `Document` already has are kept, and the input is never changed. The annotator
    reads nothing but the text: no date, id or metadata.

    Attributes:
        parser: "builtin" or "stanza": the source of tokens, tags and heads.
        fingerprint: A short name for the weights, which annotated documents and models record.
        state_size: The width of `Encoding.states`.
        batch_tokens: How many tokens go through the network at once.
    """

    def __init__(
        self,
        predictor: Predictor,
        parser: Parser = BUILTIN,
        device: str | torch.device | None = None,
        fingerprint: str | None = None,
    ) -> None:
        """Use `from_pretrained` or `train_on`."""
        self._predictor = predictor
        self.device = choose_device(device)
        predictor.precision.check(self.device)
        self.fingerprint = fingerprint or FORMAT.fingerprint(*contents(predictor))
        self.state_size = predictor.network.state_size
        self.batch_tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        if isinstance(parser, str) and parser not in (BUILTIN, STANZA):
            raise InputError(f"unknown parser {parser!r}; choose {BUILTIN} or {STANZA}")
        self.parser = BUILTIN if parser in (None, BUILTIN) else STANZA
        self._stanza = None
        if self.parser == STANZA:
            self._stanza = StanzaParser(None if parser == STANZA else parser, self.device)
        with standard_settings():
            predictor.network.to(self.device).eval()

    @classmethod
    @standard_settings()
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        parser: Parser = BUILTIN,
        device: str | torch.device | None = None,
        precision: str = "auto",
    ) -> "Annotator":
        """Loads a shipped annotator, or one from a folder or a Hugging Face id.

        Args:
            source: The model; "annotator-2" by default.
            parser: "builtin", "stanza" for stanza's English models, or your own `stanza.Pipeline`.
            device: Where to run; a GPU if there is one, by default.
            precision: "auto", "float32", "bfloat16", "int8" on a CPU, or "float16" on a GPU.
        """
        saved = FORMAT.load(source or DEFAULT_MODEL)
        predictor = restore(saved)
        predictor.precision = Precision(precision, saved.lowered_on)
        return cls(predictor, parser, device, saved.fingerprint)

    @property
    def precision(self) -> str:
        """The number format that the network runs in."""
        return self._predictor.precision.on(self.device)

    def save_pretrained(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the model as JSON and safetensors, whole or not at all."""
        FORMAT.save(
            folder,
            *contents(self._predictor),
            half=True,
            overwrite=overwrite,
            lowered_on=self._predictor.precision.lowered_on,
            fingerprint=self.fingerprint,
        )

    @classmethod
    def train_on(
        cls, train: Iterable[Document], valid: Iterable[Document] = (), **options: Any
    ) -> "Annotator":
        """Trains an annotator on labelled documents; `train_annotator` lists the options."""
        from ._training.train import train_annotator

        return train_annotator(train, valid=valid, **options)

    def evaluate(self, documents: Iterable[Document]) -> dict[str, dict[str, float]]:
        """Annotates each document's bare text, and scores the layers that the document has."""
        from ._evaluate import evaluate_annotator

        return evaluate_annotator(self, documents)

    @overload
    def predict(self, text: Text) -> Document: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, text: Iterable[object]) -> list[Document]: ...

    def predict(self, text: "Text | Iterable[object]") -> Document | list[Document]:
        """Annotates a text, or a document of ours, stanza's or spaCy's; many give a list.

        A data frame is read by rows, and a missing cell gives an empty document.
        """
        return (
            next(self.predict_stream([text]))
            if is_single(text)
            else list(self.predict_stream(cast(Iterable, text)))
        )

    __call__ = predict

    def predict_stream(
        self, texts: Iterable[object], *, layers: Collection[str] = LAYERS
    ) -> Iterator[Document]:
        """Annotates texts as they come, in order, holding one batch at a time.

        Only `layers` are filled, with the tokens and sentences. Links bring events and times.
        """
        for result in self._results(texts, chosen_layers(layers), Keep.MENTIONS):
            yield result if isinstance(result, Document) else result.to_document()

    stream = predict_stream

    def stream_arrays(
        self,
        texts: Iterable[object],
        *,
        layers: Collection[str] = LAYERS,
        states: bool = False,
        scores: bool = False,
        revise_events: EventFinder | None = None,
    ) -> Iterator[Annotation]:
        """As `predict_stream`, with each document's layers as arrays.

        `states` sets their `states_of`. Where links are predicted, `scores` sets their
        `link_scores` and `happened`. `revise_events` can drop events that the network finds, and
        add verbs or nouns for scheduled things, before links are scored.
        """
        chosen = chosen_layers(layers)
        keep = (
            Keep.POSSIBLE_EVENTS if revise_events else Keep.ANCESTORS if states else Keep.MENTIONS
        )
        if keep != Keep.MENTIONS:
            chosen |= {"tags", "heads", "events"} if revise_events else {"heads", "events"}
        for result in self._results(texts, chosen, keep, scores, revise_events):
            yield Annotation.of(result, chosen) if isinstance(result, Document) else result

    def stream_encoded(self, texts: Iterable[object]) -> Iterator[tuple[Document, Encoding]]:
        """As `predict_stream`, with each document's `Encoding` from the same pass."""
        pairs = ((document, segment_text(document)) for document in _valid_documents(texts))
        for batch in batched(pairs, _count_tokens, self.batch_tokens, _BATCH_DOCUMENTS):
            forward = self._forward(batch, frozenset(LAYERS), Keep.ALL)
            links, statuses = forward.link()
            for index, annotation in enumerate(forward.annotations(links)):
                with standard_settings():
                    states = forward.states.of(np.arange(*forward.offsets[index : index + 2]))
                    encoding = Encoding(states, torch.from_numpy(statuses[index]).log_softmax(1))
                yield annotation.to_document(), encoding

    def encode(self, documents: Iterable[Document]) -> list[Encoding]:
        """The frozen network's states for each document's tokens, and scores for its events."""
        return [encoding for _, encoding in self.stream_encoded(documents)]

    def _results(
        self,
        texts: Iterable[object],
        layers: frozenset[str],
        keep: Keep,
        scores: bool = False,
        revise_events: EventFinder | None = None,
    ) -> Iterator[Annotation | Document]:
        """A document that has `layers` is passed on as it is, unless its states are needed."""

        def segmented(document: Document) -> tuple[Document, SegmentedText | None]:
            is_needed = keep != Keep.MENTIONS or missing_layers(document, layers)
            return document, segment_text(document) if is_needed else None

        pairs = map(segmented, _valid_documents(texts))
        for batch in batched(pairs, _count_tokens, self.batch_tokens, _BATCH_DOCUMENTS):
            unread = [(document, text) for document, text in batch if text is not None]
            results = iter(
                self._forward(unread, layers, keep).annotations(None, scores, revise_events)
                if unread
                else ()
            )
            yield from (document if text is None else next(results) for document, text in batch)

    def _forward(
        self, batch: list[tuple[Document, SegmentedText]], layers: frozenset[str], keep: Keep
    ) -> ForwardPass:
        for document, text in batch:
            if not len(text) and (document.events or document.times):
                raise InputError(f"{document.id or 'document'}: has events or times but no tokens")
        batch = [(self._signed(document, layers), text) for document, text in batch]
        if self._stanza:
            with standard_settings():
                batch = self._stanza.parse(batch)
        return ForwardPass(self._predictor, batch, layers, keep, self.batch_tokens)

    def _signed(self, document: Document, layers: frozenset[str]) -> Document:
        """The document with the names of what will fill its layers."""
        missing = missing_layers(document, layers)
        if missing & {"spans", "tags", "heads"}:
            return replace(document, parser=self.parser, annotator=self.fingerprint)
        return replace(document, annotator=self.fingerprint) if missing else document

    def _label_candidates(self, document: Document) -> Document:
        """The document with a link for every pair that the network considers, for evaluation."""
        unlinked = replace(document, links=None)
        layers = chosen_layers(["links"])
        forward = self._forward([(unlinked, segment_text(unlinked))], layers, Keep.MENTIONS)
        return forward.annotations(forward.link(every_candidate=True)[0])[0].to_document()

    def _relate_candidates(self, document: Document) -> dict[tuple[int, int], str]:
        """The likeliest of `RELATIONS` for every pair that the network considers."""
        unlinked = replace(document, links=None)
        layers = chosen_layers(["links"])
        forward = self._forward([(unlinked, segment_text(unlinked))], layers, Keep.MENTIONS)
        return {(a, b): RELATIONS[label] for a, b, label in forward.relations()[0].tolist()}


def _count_tokens(pair: tuple[Document, SegmentedText | None]) -> int:
    document, text = pair
    return len(document.spans or ()) if text is None else len(text)


def _valid_documents(texts: Iterable[object]) -> Iterator[Document]:
    for document in documents_of(texts):
        validate(document)
        yield document
