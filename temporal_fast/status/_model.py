"""EventStatus: from text to each event's status, with any of the classifiers inside."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from .._errors import InputError
from .._inputs.documents import documents_of, is_single
from .._ragged import batched
from ..annotator import Annotator
from ..annotator._annotator import warn_if_different
from ..text import STATUSES, Document, Event
from ..training import ModelFormat, TrainingOptions, choose_device
from ._classifiers.base import Classifier, TrainingData, WordVectors
from ._classifiers.joint import JointNetwork
from ._classifiers.linear import LinearClassifier
from ._classifiers.window import (
    AttentiveNetwork,
    ConvolutionalNetwork,
    WindowNetwork,
    unknown_domain,
)
from ._config import StatusConfig
from ._event_document import Passage, Source, all_labels, labelled_passages, stream_passages
from ._prediction import EventPrediction, EventPredictions
from ._scores import score, score_by_domain
from ._splits import VALID_ONE_IN, Stories

FORMAT = ModelFormat("status", version=1)
CLASSIFIERS: dict[str, type[Classifier]] = {
    "joint": JointNetwork,
    "normal": AttentiveNetwork,
    "enriched": AttentiveNetwork,
    "cnn": ConvolutionalNetwork,
    "linear": LinearClassifier,
}
_TOKENS_PER_EVENT = 7
_DOCUMENTS_PER_BATCH = 1024
_SHIPPED_FOLDER = "temporal_fast/pretrained/status"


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
        # In a tuple, so that the frozen annotator is no submodule and stays out of the state dict.
        self._annotator = (annotator,)
        self._checked: set[tuple[str | None, str | None]] = set()
        self.eval()

    @property
    def annotator(self) -> Annotator:
        return self._annotator[0]

    @property
    def config(self) -> StatusConfig:
        return self.classifier.config

    @property
    def domains(self) -> tuple[str, ...]:
        """The domains that have position bins. A model with none ignores `domain`."""
        return self.classifier.domains

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        device: str | torch.device | None = None,
        annotator: Annotator | str | os.PathLike[str] | None = None,
        parser: Any = None,
    ) -> "EventStatus":
        """Loads the shipped model, or one from a folder or a Hugging Face id.

        `annotator`, or its folder, replaces the one saved with the model, or else the shipped one.
        `parser` is as for `Annotator.from_pretrained`.
        """
        saved = FORMAT.load("status" if source is None else source)
        with saved.reading():
            config = StatusConfig(**saved.config["model"])
            classifier = CLASSIFIERS[config.model](config, saved.extras["tables"])
            classifier.load_state_dict(saved.tensors)
            trained_with = {
                key: saved.config["annotator"][key] for key in ("fingerprint", "parser")
            }
        if not isinstance(annotator, Annotator):
            annotator = Annotator.from_pretrained(
                annotator or saved.parts.get("annotator"), parser=parser or "builtin", device=device
            )
        elif parser is not None:
            raise InputError("give an annotator or a parser, not both")
        if config.reads_encoder and annotator.fingerprint != trained_with["fingerprint"]:
            raise InputError(
                f"{saved.folder}: reads the hidden states of annotator "
                f"{trained_with['fingerprint']}, and this is {annotator.fingerprint}; "
                "name no other annotator, or train the model again with this one"
            )
        return cls(classifier.to(choose_device(device)), annotator, trained_with)

    def save_pretrained(
        self, folder: str | os.PathLike[str], *, half: bool = False, overwrite: bool = False
    ) -> None:
        """Writes a folder of JSON and safetensors; `half` stores the weights in float16.

        A model that reads the annotator's hidden states keeps a copy of it in `annotator/`, so
        that it still opens after a release has changed the shipped annotator.
        """
        parts = {}
        # The shipped model is always released with the annotator that it was trained on.
        if self.config.reads_encoder and not Path(folder).resolve().match(_SHIPPED_FOLDER):
            parts["annotator"] = self.annotator.save_pretrained
        FORMAT.save(folder, *self._contents(), parts=parts, half=half, overwrite=overwrite)

    @property
    def fingerprint(self) -> str:
        """A short name for the settings and weights."""
        return FORMAT.fingerprint(*self._contents())

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        vectors = self.config.vectors and Path(self.config.vectors).name
        model = asdict(replace(self.config, vectors=vectors))
        config = {"model": model, "annotator": self.trained_with}
        return config, self.classifier.state_dict(), {"tables": self.classifier.tables}

    @classmethod
    def train_on(
        cls,
        train: Source,
        valid: Source | None = None,
        config: StatusConfig | None = None,
        *,
        extra: Iterable[Source] = (),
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
            valid: Documents that choose the best epoch. Without them, the joint model keeps its
                last, and the thesis's models hold out one story in seven.
            config: The model and its sizes; by default, the joint model.
            extra: Other corpora to learn from, whose conventions may differ. The joint model
                gives each its own output layer; the others pool them with `train`.
            annotator: Fills in tokens, tags and heads; by default, the shipped one.
            seed: Fixes the split, the initial weights, the order of batches and dropout.
            device: Where to train; by default, a GPU if there is one.
            progress: Whether to report on standard error.
            checkpoints: A folder for checkpoints.
            resume: Whether to go on from those checkpoints.
        """
        config = config or StatusConfig()
        kind = CLASSIFIERS[config.model]
        if config.vectors and not issubclass(kind, WindowNetwork):
            raise InputError(f"the {config.model} model takes no vectors; the thesis's three do")
        annotator = annotator or Annotator.from_pretrained(device=device)

        def prepare(documents: Source) -> list[Passage]:
            return labelled_passages(documents, annotator, config.reads_encoder, progress)

        own, others = prepare(train), [prepare(corpus) for corpus in extra]
        held = [] if valid is None else prepare(valid)
        everything = [*own, *held, *(passage for corpus in others for passage in corpus)]
        stories = Stories(everything)
        if valid is None and kind.needs_validation:
            own, held = stories.hold_out(own, VALID_ONE_IN, seed)
        data = TrainingData(
            stories.training_part(own, held),
            held,
            [kept for corpus in others if (kept := stories.apart_from(corpus, held))],
            WordVectors.read(config.vectors, everything),
        )
        options = TrainingOptions(
            seed=seed, device=device, progress=progress, checkpoints=checkpoints, resume=resume
        )
        classifier = kind.trained(config, data, options)
        trained_with = {"fingerprint": annotator.fingerprint, "parser": annotator.parser}
        return cls(classifier, annotator, trained_with)

    def freeze(self) -> "EventStatus":
        """Speeds up a Normal or Enriched model by caching each word's LSTM projection.

        Training, moving the model or loading weights drops the cache. Writing to a weight directly
        does not, so freeze again after that.
        """
        self.classifier.freeze()
        return self.eval()

    def predict(self, text: Any, events: Any = None, *, domain: str | None = None) -> Any:
        """The `EventPrediction` of each event in a text or `Document`; many give a list of lists.

        Args:
            text: A text or `Document`, or any iterable of them, such as a pandas column.
            events: The `(start, end)` of each event, to skip detection; for many texts, one such
                list (or `None`) a text. Results follow their order.
            domain: One of `domains`, for documents that name none.
        """
        if is_single(text):
            return self.predict([text], [events], domain=domain)[0]
        items = list(documents_of(text))
        spans = [None] * len(items) if events is None else list(events)
        if len(spans) != len(items):
            raise InputError(f"{len(spans)} lists of events for {len(items)} texts")
        for number, own in enumerate(spans):
            if own is not None:
                name = "text" if len(items) == 1 else f"text {number + 1}"
                items[number] = _with_events(items[number], own, name)
        return [predictions for _, predictions in self.predict_stream(items, domain=domain)]

    def predict_stream(
        self, items: Iterable[Any], *, domain: str | None = None
    ) -> Iterator[tuple[Document, list[EventPrediction]]]:
        """Each text or `Document`, annotated, with its predictions: lazily and in order."""
        self._check_domain(domain)
        passages = stream_passages(items, self.annotator, self.config.reads_encoder)
        tokens = _TOKENS_PER_EVENT * self.classifier.events_per_batch
        groups = batched(passages, lambda p: len(p.words), tokens, _DOCUMENTS_PER_BATCH)
        return (result for group in groups for result in self._predict_group(group, domain))

    def _predict_group(
        self, passages: list[Passage], domain: str | None
    ) -> Iterator[tuple[Document, list[EventPrediction]]]:
        logits = self._logits(passages, domain)
        rows = zip(logits.argmax(1).tolist(), logits.double().softmax(1).tolist(), strict=True)
        for passage in passages:
            document, predictions = passage.document, EventPredictions()
            for event in document.events or ():
                (best, row), start, end = next(rows), int(event.start), int(event.end)
                probabilities = dict(zip(STATUSES, row, strict=True))
                words = document.text[start:end]
                predictions.append(
                    EventPrediction(start, end, words, STATUSES[best], probabilities)
                )
            yield document, predictions

    def label(self, items: Iterable[Any], *, domain: str | None = None) -> Iterator[Document]:
        """Each text or `Document`, annotated, with its events' `status` set by the model."""
        for document, predictions in self.predict_stream(items, domain=domain):
            yield replace(document, events=[Event(p.start, p.end, p.status) for p in predictions])

    def evaluate(
        self, documents: Source, *, domain: str | None = None, progress: bool = False
    ) -> dict[str, Any]:
        """Scores on the events that have a status, as `{"overall": ..., "domains": {name: ...}}`.

        Each holds recall, precision, F1 and support for each status, "macro" and "micro".
        """
        self._check_domain(domain)
        passages = labelled_passages(documents, self.annotator, self.config.reads_encoder, progress)
        predicted = self._logits(passages, domain).argmax(1).numpy()
        overall = score(all_labels(passages), predicted)
        return {"overall": overall, "domains": score_by_domain(passages, predicted)}

    def _check_domain(self, domain: str | None) -> None:
        if domain is not None and self.domains and domain not in self.domains:
            raise unknown_domain("the model", domain, self.domains)

    def _logits(self, passages: list[Passage], domain: str | None) -> torch.Tensor:
        fallback = domain or (self.domains[0] if len(self.domains) == 1 else None)
        for passage in passages:
            document = passage.document
            passage.domain = document.domain or fallback or passage.domain
            if (document.parser, document.annotator) not in self._checked:
                self._checked.add((document.parser, document.annotator))
                parser, fingerprint = self.trained_with["parser"], self.trained_with["fingerprint"]
                warn_if_different("the status model", parser, fingerprint, [document])
        return self.classifier.logits(passages)


def _with_events(document: Document, spans: Iterable[Any], name: str) -> Document:
    name = document.id or name
    try:
        events = [Event(*(s[:2] if isinstance(s, Event) else s)) for s in spans]
    except TypeError:
        raise InputError(f"{name}: events must be (start, end) pairs") from None
    # Links number the events that these replace.
    return replace(document, id=name, events=events, links=[], times=document.times or [])
