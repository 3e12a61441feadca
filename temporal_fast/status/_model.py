"""EventStatus: from text to each event's status, with any of the classifiers inside."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast, overload

import numpy as np
import torch

from .._errors import InputError
from .._models.inputs.documents import Parser, Text, documents_of, is_single
from .._models.inputs.events import Spans, with_events
from .._models.model_format import ModelFormat, SavedModel
from .._models.precision import Precision
from .._models.seeding import seeded
from .._models.settings import standard_settings
from .._models.status_models import CNN, ENRICHED, JOINT, LINEAR, NORMAL
from ..annotator import DEFAULT_MODEL as DEFAULT_ANNOTATOR
from ..annotator import LAYERS, Annotation, Annotator
from ..annotator._choice import AnnotatorChoice, AnnotatorSource, Provenance, version_1_fallback
from ..text import Document, Event
from ..text._ragged import batched
from ..training import TrainingOptions, choose_device
from ._classifiers.base import Classifier, Corpora, WordVectors
from ._classifiers.encoder import EncoderClassifier
from ._classifiers.joint import JointClassifier
from ._classifiers.linear import LinearClassifier
from ._classifiers.window import (
    AttentiveClassifier,
    ConvolutionalClassifier,
    WindowClassifier,
    unknown_domain,
)
from ._config import StatusConfig
from ._event_document import (
    READ_LAYERS,
    EventDocument,
    Source,
    all_labels,
    labelled_documents,
    stream_documents,
)
from ._grammar.statuses import leaning_ahead, overruled
from ._prediction import EventPrediction, predictions_of
from ._scores import score, score_by_domain
from ._splits import VALID_ONE_IN, Stories
from ._teaching import model_labelled


def _name_fallback_and_encoder(saved: SavedModel) -> SavedModel:
    """Version 1 named no fallback annotator, and left out an encoder that the model lacks."""
    saved.config["fallback_annotator"] = version_1_fallback(saved)
    saved.config["model"].setdefault("encoder", None)
    return saved


FORMAT = ModelFormat("status", version=2, migrations={1: _name_fallback_and_encoder})
CLASSIFIERS: dict[str, type[Classifier]] = {
    JOINT: JointClassifier,
    NORMAL: AttentiveClassifier,
    ENRICHED: AttentiveClassifier,
    CNN: ConvolutionalClassifier,
    LINEAR: LinearClassifier,
}
_DEFAULT_MODEL = "status-2"
_TOKENS_PER_EVENT = 7
_DOCUMENTS_PER_BATCH = 1024


class EventStatus(torch.nn.Module):
    """Says whether each event of a text is BEFORE, OVERLAP or AFTER the time of writing.

    Get one from `from_pretrained` or `train_on`.

    Attributes:
        classifier: The network, or the linear model.
        trained_with: The `fingerprint` and `parser` of the annotator that made its training input.
    """

    def __init__(
        self, classifier: Classifier, annotator: Annotator, trained_with: dict[str, str]
    ) -> None:
        super().__init__()
        self.classifier, self.trained_with = classifier, trained_with
        self._annotator, self._fallback = annotator, DEFAULT_ANNOTATOR
        # A migrated model keeps its stored fingerprint for as long as its contents do not change.
        self._stored_fingerprints: dict[str, str] = {}
        self._provenance = Provenance(
            "the status model", trained_with["parser"], trained_with["fingerprint"]
        )
        self.eval()

    @property
    def annotator(self) -> Annotator:
        return self._annotator

    @property
    def config(self) -> StatusConfig:
        return self.classifier.config

    @property
    def precision(self) -> str:
        """The number format that the classifier runs in."""
        return self.classifier.precision.on(self.classifier.device)

    @property
    def domains(self) -> tuple[str, ...]:
        """The domains that have position bins. A model with none ignores `domain`."""
        return self.classifier.domains

    @classmethod
    @standard_settings()
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        device: str | torch.device | None = None,
        annotator: AnnotatorSource = None,
        parser: Parser = None,
        precision: str = "auto",
    ) -> "EventStatus":
        """Loads a shipped model, "status-2" by default, or one from a folder or a Hugging Face id.

        `annotator`, or its folder, replaces the one that the model was trained with.
        `parser` and `precision` are as for `Annotator.from_pretrained`.
        """
        choice = AnnotatorChoice(annotator, parser)
        saved = FORMAT.load(_DEFAULT_MODEL if source is None else source)
        with saved.reading(), seeded():
            config = StatusConfig(**saved.config["model"])
            classifier = _kind(config)(config, saved.extras["tables"])
            classifier.load_state_dict(saved.tensors)
            trained_with = {
                key: saved.config["annotator"][key] for key in ("fingerprint", "parser")
            }
            fallback = saved.config["fallback_annotator"]
        classifier.precision = Precision(precision, saved.lowered_on)
        classifier.precision.check(choose_device(device))
        choice = replace(
            choice,
            trained_with=trained_with["fingerprint"],
            saved=saved.parts.get("annotator"),
            fallback=fallback,
        )
        annotator = choice.load(device, classifier.precision.for_annotator)
        if config.reads_encoder and annotator.fingerprint != trained_with["fingerprint"]:
            raise InputError(
                f"{saved.folder}: reads the hidden states of annotator "
                f"{trained_with['fingerprint']}, and this is {annotator.fingerprint}; "
                "name no other annotator, or train the model again with this one"
            )
        model = cls(classifier.to(choose_device(device)), annotator, trained_with)
        model._fallback = fallback
        model._stored_fingerprints[model.fingerprint] = saved.fingerprint
        return model

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        half: bool = False,
        overwrite: bool = False,
        copy_annotator: bool = True,
    ) -> None:
        """Writes a folder of JSON and safetensors; `half` stores the weights in float16.

        A model that reads the annotator's hidden states keeps a copy of it in `annotator/`. Without
        `copy_annotator`, it opens only where that annotator is shipped or is named by the caller.
        """
        parts = {}
        if self.config.reads_encoder and copy_annotator:
            parts["annotator"] = self.annotator.save_pretrained
        FORMAT.save(
            folder,
            *self._contents(),
            parts=parts,
            half=half,
            overwrite=overwrite,
            lowered_on=self.classifier.precision.lowered_on,
            fingerprint=self.fingerprint,
        )

    @property
    def fingerprint(self) -> str:
        """A short name for the settings and weights."""
        computed = FORMAT.fingerprint(*self._contents())
        return self._stored_fingerprints.get(computed, computed)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        model = asdict(self.config)
        for source in ("vectors", "encoder"):
            model[source] = Path(model[source]).name if model[source] else None
        if not model["rules"]:
            del model["rules"]  # Models from before this setting keep their fingerprints.
        config = {
            "model": model,
            "annotator": self.trained_with,
            "fallback_annotator": self._fallback,
        }
        return config, self.classifier.state_dict(), {"tables": self.classifier.tables}

    @classmethod
    @standard_settings()
    def train_on(
        cls,
        train: Source,
        valid: Source | None = None,
        config: StatusConfig | None = None,
        *,
        extra: Iterable[Source] = (),
        teacher: "EventStatus | Annotator | None" = None,
        unlabelled: Iterable[object] = (),
        annotator: Annotator | None = None,
        seed: int = 0,
        device: str | torch.device | None = None,
        progress: bool = True,
        checkpoints: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> "EventStatus":
        """Trains a model on the events that have a status.

        Args:
            train: Documents labelled as the model should label. Any corpus may also be a path.
            valid: Documents that choose the best epoch and calibrate the probabilities. Without
                them, the joint model keeps its last epoch, and the thesis's models hold out one
                story in seven.
            config: The model and its sizes; by default, the joint model.
            extra: Other corpora to learn from, whose conventions may differ. The joint model
                gives each its own output layer; the others pool them with `train`.
            teacher: A status model or an annotator, whose answers on `unlabelled` are learned too.
            unlabelled: Texts or documents for the teacher.
            annotator: Fills in tokens, tags and heads; by default, the shipped one.
            seed: Fixes the split, the initial weights, the order of batches and dropout.
            device: Where to train; by default, a GPU if there is one.
            progress: Whether to report on standard error.
            checkpoints: A folder for checkpoints.
            resume: Whether to go on from those checkpoints.
        """
        config = config or StatusConfig()
        kind = _kind(config)
        if config.vectors and not issubclass(kind, WindowClassifier):
            raise InputError(f"the {config.model} model takes no vectors; the thesis's three do")
        if teacher and config.model != JOINT:
            raise InputError(f"the {config.model} model takes no teacher; the joint model does")
        if not teacher and next(iter(unlabelled), None) is not None:
            raise InputError("unlabelled text needs a teacher to label it")
        annotator = annotator or Annotator.from_pretrained(device=device)

        def prepare(documents: Source) -> list[EventDocument]:
            return labelled_documents(documents, annotator, config.reads_encoder, progress)

        own, others = prepare(train), [prepare(corpus) for corpus in extra]
        held = [] if valid is None else prepare(valid)
        everything = [*own, *held, *(document for corpus in others for document in corpus)]
        stories = Stories(everything)
        if valid is None and kind.needs_validation:
            own, held = stories.hold_out(own, VALID_ONE_IN, seed)
        taught = []
        if teacher:
            taught = model_labelled(teacher, unlabelled, annotator, config.reads_encoder, progress)
        data = Corpora(
            stories.training_part(own, held),
            held,
            [kept for corpus in others if (kept := stories.apart_from(corpus, held))],
            WordVectors.read(config.vectors, everything),
            taught,
        )
        options = TrainingOptions(
            seed=seed, device=device, progress=progress, checkpoints=checkpoints, resume=resume
        )
        classifier = kind.trained(config, data, options)
        if valid is not None:
            classifier.calibrate(held)
        trained_with = {"fingerprint": annotator.fingerprint, "parser": annotator.parser}
        return cls(classifier, annotator, trained_with)

    def freeze(self) -> "EventStatus":
        """Caches each word's LSTM projection now, as a Normal or Enriched model does on first use.

        Training, moving the model or changing its weights drops the cache.
        """
        self.classifier.freeze()
        return self.eval()

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, text: Text, events: Spans | None = None, *, domain: str | None = None
    ) -> list[EventPrediction]: ...

    @overload
    def predict(
        self,
        text: Iterable[object],
        events: Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
    ) -> list[list[EventPrediction]]: ...

    def predict(
        self,
        text: "Text | Iterable[object]",
        events: Spans | Iterable[Spans | None] | None = None,
        *,
        domain: str | None = None,
    ) -> list[EventPrediction] | list[list[EventPrediction]]:
        """The `EventPrediction` of each event in a text or document; many give a list of lists.

        Args:
            text: A text or document, or any iterable of them, such as a pandas column.
            events: The `(start, end)` of each event, to skip detection; for many texts, one such
                list (or `None`) a text. Results follow their order.
            domain: One of `domains`, for documents that name none.
        """
        if is_single(text):
            return self.predict([text], [cast("Spans | None", events)], domain=domain)[0]
        items = with_events(list(documents_of(text)), events)
        return [predictions for _, predictions in self._stream(items, domain, READ_LAYERS)]

    def predict_stream(
        self,
        items: Iterable[object],
        *,
        domain: str | None = None,
        layers: Collection[str] = LAYERS,
    ) -> Iterator[tuple[Document, list[EventPrediction]]]:
        """Each text or document, annotated, with its predictions: lazily and in order.

        The documents get `layers`, beside the tags, heads and events that the model reads.
        """
        results = self._stream(items, domain, {*layers, *READ_LAYERS})
        return ((document.annotation.to_document(), events) for document, events in results)

    def predict_arrays(
        self,
        items: Iterable[object],
        *,
        domain: str | None = None,
        layers: Collection[str] = LAYERS,
    ) -> Iterator[tuple[Annotation, list[EventPrediction]]]:
        """As `predict_stream`, with each document's layers and scores as arrays."""
        results = self._stream(items, domain, {*layers, *READ_LAYERS}, scores=True)
        return ((document.annotation, events) for document, events in results)

    def _stream(
        self,
        items: Iterable[object],
        domain: str | None,
        layers: Collection[str],
        scores: bool = False,
    ) -> Iterator[tuple[EventDocument, list[EventPrediction]]]:
        results = self._modelled(items, domain, layers, scores, self.config.rules)
        return (
            (document, predictions_of(document, self._with_rules([document], modelled)))
            for document, modelled in results
        )

    def _modelled(
        self,
        items: Iterable[object],
        domain: str | None,
        layers: Collection[str],
        scores: bool,
        rules: bool,
    ) -> Iterator[tuple[EventDocument, np.ndarray]]:
        """Each document with the classifier's probabilities, which no rule has overruled."""
        self._check_domain(domain)
        states = self.config.reads_encoder
        documents = stream_documents(items, self.annotator, states, layers, scores, rules)
        tokens = _TOKENS_PER_EVENT * self.classifier.events_per_batch
        groups = batched(documents, lambda document: document.length, tokens, _DOCUMENTS_PER_BATCH)
        return (result for group in groups for result in self._model_group(group, domain))

    def _model_group(
        self, documents: list[EventDocument], domain: str | None
    ) -> Iterator[tuple[EventDocument, np.ndarray]]:
        borders = np.cumsum([len(document.anchors) for document in documents[:-1]], dtype=int)
        rows = np.split(self._probabilities(documents, domain), borders)
        return zip(documents, rows, strict=True)

    def _with_rules(self, documents: list[EventDocument], modelled: np.ndarray) -> np.ndarray:
        if not self.config.rules:
            return modelled
        is_ahead = np.concatenate([document.looking_ahead for document in documents])
        statuses = [status for document in documents for status in document.by_grammar]
        return overruled(leaning_ahead(modelled, is_ahead), statuses)

    def label(self, items: Iterable[object], *, domain: str | None = None) -> Iterator[Document]:
        """Each text or `Document`, annotated, with its events' `status` set by the model."""
        for document, predictions in self.predict_stream(items, domain=domain):
            yield replace(document, events=[Event(p.start, p.end, p.status) for p in predictions])

    def evaluate(
        self, documents: Source, *, domain: str | None = None, progress: bool = False
    ) -> dict[str, dict[str, Any]]:
        """Scores on the events that have a status, as `{"overall": ..., "domains": {name: ...}}`.

        Each holds recall, precision, F1 and support for each status, "macro" and "micro".
        """
        self._check_domain(domain)
        corpus = labelled_documents(documents, self.annotator, self.config.reads_encoder, progress)
        predicted = self._with_rules(corpus, self._probabilities(corpus, domain)).argmax(1)
        overall = score(all_labels(corpus), predicted)
        return {"overall": overall, "domains": score_by_domain(corpus, predicted)}

    def _check_domain(self, domain: str | None) -> None:
        if domain is not None and self.domains and domain not in self.domains:
            raise unknown_domain("the model", domain, self.domains)

    def _probabilities(self, documents: list[EventDocument], domain: str | None) -> np.ndarray:
        fallback = domain or (self.domains[0] if len(self.domains) == 1 else None)
        for document in documents:
            document.domain = document.source.domain or fallback or document.domain
        self._provenance.check(document.source for document in documents)
        return self.classifier.logits(documents).double().softmax(1).numpy()


def _kind(config: StatusConfig) -> type[Classifier]:
    return EncoderClassifier if config.encoder else CLASSIFIERS[config.model]
