"""The public dater."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, overload

import numpy as np
import torch

from .._errors import InputError, TemporalFastWarning
from .._inputs.documents import documents_of, is_single
from .._io.progress import progress_bar
from .._ragged import batched
from ..annotator import Annotator
from ..annotator._annotator import warn_if_different
from ..formats import mask_dateline, read_documents
from ..text import Document, validate
from ..training import ModelFormat, choose_device
from ._evaluation import Tally
from ._explanation import Explanation, explain
from ._members.ensemble import Members
from ._members.hashed_text import Reading
from ._mixture.mixtures import restore_mixture
from ._prediction import Bounds, Prediction
from ._training import train as _training
from ._training.recipe import Recipe
from ._training.train import FULL, Trained

FORMAT = ModelFormat("ad3", version=1)
DEFAULT_MODEL = "wiki-events"
_BATCH_CHARACTERS = {"cpu": 1 << 17, "cuda": 1 << 21}
_BATCH_DOCUMENTS = 1024


class AD3(torch.nn.Module):
    """Estimates the year in which a text was written.

    Get one from `from_pretrained`, `train_on` or `fine_tune`. Its members are trained apart and
    mixed; its parameters are those of its networks, `members.networks`.

    Attributes:
        record: Facts of its training: the annotator, the parser and the numbers of documents.
    """

    def __init__(self, trained: Trained, annotator: Any = None, parser: Any = None) -> None:
        super().__init__()
        self.members, self._mixtures, self.record = trained
        self._annotator, self._parser = annotator, parser
        self._name = "the dater"
        self._sources_seen: set[tuple[str | None, str | None]] = set()
        # Follows `to`, also where there is no network.
        self._anchor: torch.Tensor
        self.register_buffer("_anchor", torch.zeros(0), persistent=False)
        self.eval()

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        device: str | torch.device | None = None,
        annotator: Annotator | str | os.PathLike[str] | None = None,
        parser: Any = None,
    ) -> "AD3":
        """Loads a dater.

        Args:
            source: "wiki-events" (the default), "sotu", a folder or a Hugging Face id.
            device: Where to run; a GPU if there is one, by default.
            annotator: Another annotator than the shipped one, or its folder.
            parser: "builtin" (the default), "stanza", or your own `stanza.Pipeline`.
        """
        saved = FORMAT.load(DEFAULT_MODEL if source is None else source)
        with saved.reading():
            members = Members.restore(saved.config, saved.tensors)
            mixtures = {name: restore_mixture(config) for name, config in saved.extras["mixtures"]}
            dater = cls(Trained(members, mixtures, saved.config["record"]), annotator, parser)
        dater._name, dater.fingerprint = str(source or DEFAULT_MODEL), saved.fingerprint
        return dater.to(choose_device(device))

    @classmethod
    def train_on(
        cls,
        train: Any,
        valid: Any = None,
        *,
        tune: Any = None,
        annotator: Annotator | str | os.PathLike[str] | None = None,
        parser: Any = None,
        **options: Any,
    ) -> "AD3":
        """Trains a new dater.

        Args:
            train: A file or folder, documents with a `year`, or rows with a text and a date.
            valid: The same, for early stopping and the mixture; by default a tenth of `train`.
            tune: A few hundred dated documents of another kind that the model is also meant for.
                No member trains on them: they only show how far to trust each on such text.
            annotator: As for `from_pretrained`.
            parser: As for `from_pretrained`.
            **options: The fields of `Recipe`.
        """
        recipe = Recipe(**options)
        device = choose_device(recipe.device)
        load = cache(lambda: _load_annotator(annotator, parser, device))
        return cls(_training.train(train, valid, tune, recipe, load), annotator, parser).to(device)

    def fine_tune(self, train: Any, valid: Any = None, **options: Any) -> "AD3":
        """A new dater that has also learned from `train`, which may add years; this one is kept.

        The arguments are those of `train_on`, less the ones that would change the model's shape.
        """
        start, recipe = self._starting_point(options)
        trained = _training.fine_tune(start, train, valid, recipe, lambda: self.annotator)
        added = trained.record["fine_tuned"][-1]
        self._check_sources([Document("", parser=added["parser"], annotator=added["annotator"])])
        return type(self)(trained, self._annotator, self._parser).to(choose_device(recipe.device))

    def refit(self, documents: Any, **options: Any) -> "AD3":
        """A new dater whose lexical, passages and calendar members have learned `documents` afresh.

        The networks and the mixture are kept. Give the training and validation documents together,
        once the mixture has been fitted, so that no document goes to waste.
        """
        start, recipe = self._starting_point(options)
        trained = _training.refit(start, documents, recipe, lambda: self.annotator)
        return type(self)(trained, self._annotator, self._parser).to(choose_device(recipe.device))

    def save_pretrained(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the model as JSON and safetensors, whole or not at all."""
        FORMAT.save(folder, *self._contents(), overwrite=overwrite)

    @cached_property
    def fingerprint(self) -> str:
        """A short name for the model as it was trained or loaded."""
        return FORMAT.fingerprint(*self._contents())

    @property
    def year_range(self) -> tuple[int, int]:
        """The first and last year that the model can answer with."""
        return self.members.classes.range

    @property
    def annotator(self) -> Annotator:
        """What annotates raw text for the networks; loaded when first needed."""
        self._annotator = _load_annotator(self._annotator, self._parser, self._anchor.device)
        return self._annotator

    def freeze(self) -> "AD3":
        """Trades memory for speed on many documents, by caching each word's LSTM projection."""
        for network in self.members.networks.values():
            network.freeze()
        return self

    def check_bounds(self, not_before: int | None = None, not_after: int | None = None) -> None:
        """Raises `InputError` if these bounds leave none of the model's years."""
        Bounds(self.members.classes, not_before, not_after)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, text: str | Document, *, not_before: int | None = None, not_after: int | None = None
    ) -> Prediction: ...

    @overload
    def predict(
        self, text: Iterable[Any], *, not_before: int | None = None, not_after: int | None = None
    ) -> list[Prediction]: ...

    def predict(
        self, text: Any, *, not_before: int | None = None, not_after: int | None = None
    ) -> Prediction | list[Prediction]:
        """Dates a text, `Document` or `stanza.Document`; any iterable of them gives a list.

        An empty text is an error on its own. In a collection it is flagged as too short, so that
        the results keep their places.

        Args:
            text: What to date.
            not_before: The earliest year that you know to be possible.
            not_after: The latest.
        """
        if not is_single(text):
            return list(self.predict_stream(text, not_before=not_before, not_after=not_after))
        return next(self.predict_stream([_one(text)], not_before=not_before, not_after=not_after))

    def predict_stream(
        self, texts: Iterable[Any], *, not_before: int | None = None, not_after: int | None = None
    ) -> Iterator[Prediction]:
        """As `predict`, yielding the results in order and holding one batch at a time."""
        bounds = Bounds(self.members.classes, not_before, not_after)
        batches = self._batches(documents_of(texts))
        return (p for batch in batches for p in self._predict(batch, bounds)[0])

    def forward(self, texts: Iterable[Any]) -> torch.Tensor:
        """`[documents, classes]` probabilities, without gradients, in the order of the years."""
        rows = [list(p.probabilities.values()) for p in self.predict_stream(texts)]
        return torch.tensor(rows, device=self._anchor.device).view(-1, len(self.members.classes))

    def explain(
        self, text: str | Document, *, not_before: int | None = None, not_after: int | None = None
    ) -> Explanation:
        """The prediction for one text, with its attention weights and the words behind it."""
        document = self.annotator(_one(text))
        prediction = self.predict(document, not_before=not_before, not_after=not_after)
        return explain(self.members, self._mixtures[FULL], document, prediction)

    def evaluate(
        self,
        documents: Any,
        *,
        mask_datelines: bool = True,
        ablation: bool = False,
        progress: bool = True,
    ) -> dict[str, Any]:
        """Scores the model on dated documents, as plain JSON values.

        Args:
            documents: A file or folder, documents with a `year`, or rows with a text and a date.
            mask_datelines: Whether to hide datelines first.
            ablation: Whether also to score the mixtures of fewer members that training fitted.
                Each member still reads each document only once.
            progress: Whether to show a bar.
        """
        if isinstance(documents, str | os.PathLike):
            documents = read_documents(documents, dates="required")
        classes, counts = self.members.classes, {"undated": 0, "datelines_masked": 0}
        if ablation and len(self._mixtures) == 1:
            message = "this model has one mixture, so there is no ablation (fine-tuning drops it)"
            warnings.warn(message, TemporalFastWarning, stacklevel=2)

        def dated() -> Iterator[Document]:
            stream = documents_of(documents, dates="required")
            for document in progress_bar(stream, "scoring", enabled=progress):
                if document.year is None:
                    counts["undated"] += 1
                    continue
                masked = mask_dateline(document) if mask_datelines else document
                counts["datelines_masked"] += masked is not document
                yield masked

        tally, bounds = Tally(classes), Bounds(classes)
        for batch in self._batches(dated()):
            predictions, scores, measures = self._predict(batch, bounds)
            for document, prediction in zip(batch, predictions, strict=True):
                tally.add(document.year or 0, prediction)
            for name, mixture in self._mixtures.items() if ablation else ():
                chances = mixture.probabilities(scores, measures, classes)
                tally.add_variant(name, classes.years[chances.argmax(1)].tolist())
        return {**tally.scores(), **counts}

    def extra_repr(self) -> str:
        return "years={}-{}, members={}".format(*self.year_range, self.members.names)

    def _starting_point(self, options: dict[str, Any]) -> tuple[Trained, Recipe]:
        """A copy to train further, so that the two daters share no network, and its recipe."""
        for name in ("preset", "members", "bin_years", "network", "vectors"):
            if options.get(name) is not None:
                raise InputError(f"a trained model keeps its {name}; leave that option out")
        config, arrays = self.members.export()
        members = Members.restore(config, {key: torch.as_tensor(a) for key, a in arrays.items()})
        recipe = Recipe(**{"device": self._anchor.device, **options})
        return Trained(members, self._mixtures, self.record), recipe

    def _batches(self, documents: Iterable[Document]) -> Iterator[list[Document]]:
        budget = _BATCH_CHARACTERS.get(self._anchor.device.type, _BATCH_CHARACTERS["cpu"])
        return batched(documents, lambda document: len(document.text), budget, _BATCH_DOCUMENTS)

    def _predict(
        self, documents: list[Document], bounds: Bounds
    ) -> tuple[list[Prediction], np.ndarray, np.ndarray]:
        members, annotated = self.members, None
        if members.needs_annotation:
            ready = all(document.is_annotated for document in documents)
            annotated = [*map(_checked, documents)] if ready else self.annotator(documents)
            self._check_sources(annotated)
        readings = [Reading(document.text) for document in documents]
        scores, measures = members.scores(readings, annotated), members.measures(readings)
        chances = self._mixtures[FULL].probabilities(scores, measures, members.classes)
        chances[[not len(reading.words) for reading in readings]] = 1
        predictions = [
            bounds.prediction(
                row, members.style.flags(reading, measured, members.classes), document
            )
            for row, reading, measured, document in zip(
                chances, readings, measures, documents, strict=True
            )
        ]
        return predictions, scores, measures

    def _check_sources(self, documents: Sequence[Document]) -> None:
        """Warns, once for each, of annotators and parsers other than those of training."""
        new = [d for d in documents if (d.parser, d.annotator) not in self._sources_seen]
        self._sources_seen.update((document.parser, document.annotator) for document in new)
        warn_if_different(self._name, self.record["parser"], self.record["annotator"], new)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        config, arrays = self.members.export()
        mixtures = [[name, mixture.export()] for name, mixture in self._mixtures.items()]
        return {**config, "record": self.record}, arrays, {"mixtures": mixtures}


def _load_annotator(annotator: Any, parser: Any, device: torch.device) -> Annotator:
    if isinstance(annotator, Annotator):
        return annotator
    return Annotator.from_pretrained(annotator, parser=parser or "builtin", device=device)


def _one(text: Any) -> Document:
    if not is_single(text):
        raise InputError(f"expected one text or document, not {type(text).__name__}")
    document = next(documents_of(text))
    if not document.text.strip():
        raise InputError(
            f"{document.id}: the text is empty" if document.id else "the text is empty"
        )
    return document


def _checked(document: Document) -> Document:
    validate(document)
    return document
