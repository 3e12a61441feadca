"""The public dater."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import Any, TypeVar, overload

import torch

from .._errors import InputError
from .._models.inputs.documents import Text, documents_of, is_single
from .._models.precision import Precision
from .._models.settings import standard_settings
from .._models.tensors import detached, digest
from ..annotator import Annotator
from ..annotator._choice import (
    AnnotatorChoice,
    AnnotatorSource,
    Parser,
    Provenance,
)
from ..text import Document, validate
from ..text._ragged import batched
from ..times._written import Written
from ..training import choose_device
from ._check import Check, claims_of, judge
from ._clues.reading import Reading
from ._clues.stage import prose_of, read_with_clues
from ._evaluation import evaluate
from ._evidence import NewTerm
from ._explanation import Explanation, explain
from ._format import FORMAT
from ._inference import differentiable_chances, predictions, score_batch
from ._members.ensemble import Members
from ._members.excerpt_networks.excerpts import Excerpt, read_excerpts
from ._members.hashed_text import HashedText, hash_texts
from ._members.networks.batches.arrays import LAYERS
from ._members.protocol import MemberInput
from ._mixture.ablation import FULL
from ._mixture.mixtures import restore_mixture
from ._newest_terms import newest_terms
from ._prediction import Bounds, Prediction
from ._results import Results
from ._row_bounds import Bound, with_bounds
from ._training import continuing as _continuing
from ._training import train as _training
from ._training.loader import DatedSource
from ._training.recipe import Recipe
from ._training.train import Trained

Item = TypeVar("Item")
DEFAULT_MODEL = "general"
_BATCH_CHARACTERS = {"cpu": 1 << 17, "cuda": 1 << 21}
# Without annotation a text takes far less memory, and a larger batch spends less time in Python.
_BATCH_CHARACTERS_OF_RAW_TEXT = 1 << 18
_BATCH_DOCUMENTS = 256


class AD3(torch.nn.Module):
    """Estimates the year in which a text was written.

    Get one from `from_pretrained`, `train_on` or `fine_tune`. Its members are trained apart and
    mixed; its parameters are those of its networks, `members.networks`.

    Attributes:
        record: Facts of its training: the annotator, the parser and the numbers of documents.
    """

    def __init__(
        self, trained: Trained, annotator: AnnotatorSource = None, parser: Parser = None
    ) -> None:
        super().__init__()
        self.members, self._mixtures, self.record = trained
        self._choice = AnnotatorChoice(annotator, parser, self.record["annotator"])
        self._annotator: Annotator | None = None
        self._precision = Precision()
        self._fingerprints: dict[str, str] = {}
        self._provenance = Provenance("the dater", self.record["parser"], self.record["annotator"])
        # Follows `to`, also where there is no network.
        self._anchor: torch.Tensor
        self.register_buffer("_anchor", torch.zeros(0), persistent=False)
        self.eval()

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
    ) -> "AD3":
        """Loads a dater.

        Args:
            source: "general" (the default), "wiki-events", "sotu", a folder or a Hugging Face id.
            device: Where to run; a GPU if there is one, by default.
            annotator: Another annotator than the shipped one, or its folder.
            parser: "builtin" (the default), "stanza", or your own `stanza.Pipeline`.
            precision: "auto", "float32", "bfloat16", "int8" on a CPU, or "float16" on a GPU.
        """
        saved = FORMAT.load(DEFAULT_MODEL if source is None else source)
        with saved.reading():
            members = Members.restore(saved.config, saved.tensors)
            mixtures = {name: restore_mixture(config) for name, config in saved.extras["mixtures"]}
            dater = cls(Trained(members, mixtures, saved.config["record"]), annotator, parser)
            dater._choice = replace(dater._choice, fallback=saved.config["fallback_annotator"])
        dater._precision = Precision(precision, saved.lowered_on)
        dater._precision.check(choose_device(device))
        for member in members.neural:
            member.precision = dater._precision
        dater._fingerprints[dater._weights_digest()] = saved.fingerprint
        dater._provenance.model_name = str(source or DEFAULT_MODEL)
        return dater.to(choose_device(device))

    @classmethod
    @standard_settings()
    def train_on(
        cls,
        train: DatedSource,
        valid: DatedSource | None = None,
        *,
        tune: DatedSource | None = None,
        annotator: AnnotatorSource = None,
        parser: Parser = None,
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
        choice, place = AnnotatorChoice(annotator, parser), choose_device(recipe.device)
        trained = _training.train(train, valid, tune, recipe, cache(lambda: choice.load(place)))
        return cls(trained, annotator, parser).to(place)

    @standard_settings()
    def fine_tune(
        self, train: DatedSource, valid: DatedSource | None = None, **options: Any
    ) -> "AD3":
        """Trains a copy of this dater further on `train`, which may add years.

        The arguments are those of `train_on`, without the options that set a model's shape, such
        as `members`. `device` is by default this dater's.
        """
        start, recipe = self._starting_point(options, (*_continuing.SHAPE, "source_column"))
        trained = _training.fine_tune(start, train, valid, recipe, lambda: self.annotator)
        added = trained.record["fine_tuned"][-1]
        self._provenance.check_source(added["parser"], added["annotator"])
        return self._successor(trained, recipe)

    @standard_settings()
    def refit(self, documents: DatedSource, **options: Any) -> "AD3":
        """Makes a copy whose members that read raw text have learned `documents` afresh.

        The networks and the mixture are kept. Give the training and validation documents together,
        once the mixture has been fitted, so that no document goes to waste. The options are
        `mask_datelines`, `device`, `progress` and, for a mixed archive, `source_column`.
        """
        start, recipe = self._starting_point(options, _continuing.SHAPE)
        return self._successor(_training.refit(start, documents, recipe), recipe)

    def save_pretrained(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the model as JSON and safetensors, whole or not at all."""
        FORMAT.save(
            folder,
            *self._contents(),
            overwrite=overwrite,
            lowered_on=self._precision.lowered_on,
            fingerprint=self._fingerprints.get(self._weights_digest()),
        )

    @property
    def fingerprint(self) -> str:
        """A short name for the model: the stored one, until its weights are changed."""
        weights = self._weights_digest()
        if weights not in self._fingerprints:
            self._fingerprints[weights] = FORMAT.fingerprint(*self._contents())
        return self._fingerprints[weights]

    @property
    def precision(self) -> str:
        """The number format that the networks run in."""
        return self._precision.on(self._anchor.device)

    @property
    def year_range(self) -> tuple[int, int]:
        """The first and last year that the model can answer with."""
        return self.members.classes.range

    @property
    def year_gaps(self) -> list[tuple[int, int]]:
        """The stretches inside `year_range` that it has no training text of, and never answers."""
        return self.members.classes.gaps

    @property
    def year_bins(self) -> list[tuple[int, int]]:
        """The first and last year of each class, in order."""
        classes = self.members.classes
        return list(zip(classes.firsts.tolist(), classes.lasts.tolist(), strict=True))

    @property
    def annotator(self) -> Annotator:
        """What annotates raw text for the networks; loaded when first needed."""
        if self._annotator is None:
            self._annotator = self._choice.load(self._anchor.device, self._precision.for_annotator)
        return self._annotator

    @property
    def annotator_fingerprint(self) -> str | None:
        """That of `annotator`, without loading it; `None` if no member reads its output."""
        return self._choice.fingerprint if self.members.needs_annotation else None

    def freeze(self) -> "AD3":
        """Caches each word's LSTM projection. It costs memory, and pays for large networks."""
        for member in self.members.network_members:
            member.freeze()
        return self

    def check_bounds(self, not_before: int | None = None, not_after: int | None = None) -> None:
        """Raises `InputError` if these bounds leave none of the model's years."""
        Bounds(self.members.classes, not_before, not_after)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        text: str | Document,
        *,
        not_before: int | None = None,
        not_after: int | None = None,
        ignore_stated: bool = False,
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        text: Iterable[object],
        *,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Results[Prediction]: ...

    def predict(
        self,
        text: "Text | Iterable[object]",
        *,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Prediction | Results[Prediction]:
        """Dates a text, `Document` or `stanza.Document`; any iterable of them gives a list.

        An empty text is an error on its own. In a collection it is flagged as too short, so that
        the results keep their places.

        Args:
            text: What to date.
            not_before: The earliest year that you know to be possible; for many texts, one year,
                or a year, a date or an empty cell for each.
            not_after: The latest.
            ignore_stated: Whether to go by the prose alone, and not by a date that the item states.
        """
        texts = [_one(text)] if is_single(text) else text
        readings = self._readings(documents_of(texts), not_before, not_after, ignore_stated)
        answers = Results((reading.answer for reading in readings), Prediction)
        return answers[0] if is_single(text) else answers

    def predict_stream(
        self,
        texts: Iterable[object],
        *,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Iterator[Prediction]:
        """As `predict`, yielding the results in order and holding one batch at a time."""
        readings = self._readings(documents_of(texts), not_before, not_after, ignore_stated)
        return (reading.answer for reading in readings)

    @overload
    def check(  # type: ignore[overload-overlap]
        self,
        text: str | Document,
        claimed: Written | None = None,
        *,
        not_before: int | None = None,
        not_after: int | None = None,
        ignore_stated: bool = False,
    ) -> Check: ...

    @overload
    def check(
        self,
        text: Iterable[object],
        claimed: Written | Iterable[Written | None] | None = None,
        *,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Results[Check]: ...

    def check(
        self,
        text: "Text | Iterable[object]",
        claimed: Written | Iterable[Written | None] | None = None,
        *,
        not_before: Bound = None,
        not_after: Bound = None,
        ignore_stated: bool = False,
    ) -> Check | Results[Check]:
        """Tests a claimed date against a text; many texts give a list.

        `claimed` is a year or a date, or one for each text. By default it is a document's own
        `date` or `year`, or a row's date. The other arguments are those of `predict`.
        """
        texts = [_one(text)] if is_single(text) else text
        documents = list(documents_of(texts, "required" if claimed is None else "ignore"))
        claims = claims_of(documents, claimed)
        if is_single(text) and claims == [None]:
            raise InputError("no date is claimed; give one as `claimed=`")
        readings = self._readings(documents, not_before, not_after, ignore_stated)
        checks = Results(map(judge, readings, claims), Check)
        return checks[0] if is_single(text) else checks

    def forward(self, texts: Iterable[object]) -> torch.Tensor:
        """`[documents, classes]` probabilities by the members alone, in the order of the years.

        In training mode they have dropout, and gradients for the networks' parameters.
        """
        classes = self.members.classes
        differentiable = self.training and torch.is_grad_enabled()
        with standard_settings(), torch.set_grad_enabled(differentiable):
            rows = [torch.zeros(0, len(classes))]
            for documents in self._batches(documents_of(texts), lambda document: document):
                batch = self._member_input(documents)
                rows.append(differentiable_chances(self.members, self._mixtures[FULL], batch))
            return torch.cat(rows).to(self._anchor.device)

    def explain(
        self,
        text: str | Document,
        *,
        not_before: int | None = None,
        not_after: int | None = None,
        ignore_stated: bool = False,
    ) -> Explanation:
        """The prediction for one text, with its attention weights and the words behind it.

        A stated date is a clue that no member reads, so its words are not among the tokens.
        """
        bounds, item = Bounds(self.members.classes, not_before, not_after), _one(text)
        document = self.annotator(prose_of(item))
        batch = self._member_input([document])
        batch.documents = [document]
        (reading,) = read_with_clues(
            [item], [bounds], ignore_stated, lambda _: self._answer(batch, [document], [bounds])
        )
        explanation = explain(self.members, self._mixtures[FULL], batch, reading)
        return replace(explanation, document=replace(document, text=item.text))

    def newest_terms(self, text: str | Document) -> list[NewTerm]:
        """The words and names of a text that came latest to the training text, the newest first."""
        return newest_terms(self.members, HashedText.of(next(documents_of(text)).text))

    def evaluate(
        self,
        documents: DatedSource,
        *,
        mask_datelines: bool = True,
        ablation: bool = False,
        progress: bool = True,
    ) -> dict[str, Any]:
        """Scores the model on dated documents, as plain JSON values. It uses no stated date.

        Args:
            documents: A file or folder, documents with a `year`, or rows with a text and a date.
            mask_datelines: Whether to hide datelines first.
            ablation: Whether also to score the mixtures of fewer members that training fitted.
                Each member still reads each document only once.
            progress: Whether to show a bar.
        """
        return evaluate(self, documents, mask_datelines, ablation, progress)

    def extra_repr(self) -> str:
        return "years={}-{}, members={}".format(*self.year_range, self.members.names)

    def _starting_point(
        self, options: dict[str, Any], fixed: Collection[str]
    ) -> tuple[Trained, Recipe]:
        trained = Trained(self.members, self._mixtures, self.record)
        return _continuing.starting_point(trained, options, fixed, self._anchor.device)

    def _successor(self, trained: Trained, recipe: Recipe) -> "AD3":
        dater = type(self)(trained, self._choice.annotator, self._choice.parser)
        return dater.to(choose_device(recipe.device))

    def _member_input(self, documents: list[Document]) -> MemberInput:
        excerpts: list[Excerpt] = []
        if self.members.reads_excerpts:
            excerpts = read_excerpts(documents, self.annotator)
            self._provenance.check_source(self.annotator.parser, self.annotator.fingerprint)
        texts = hash_texts([document.text for document in documents])
        if not self.members.reads_layers:
            return MemberInput(texts, excerpts=excerpts)
        if all(document.is_annotated for document in documents):
            for document in documents:
                validate(document)
        elif self.members.reads_documents:
            documents = self.annotator(documents)
        else:
            annotations = list(self.annotator.stream_arrays(documents, layers=LAYERS))
            self._provenance.check(annotation.source for annotation in annotations)
            return MemberInput(texts, annotations=annotations)
        self._provenance.check(documents)
        return MemberInput(texts, documents, excerpts)

    def _batches(
        self, items: Iterable[Item], document_of: Callable[[Item], Document]
    ) -> Iterator[list[Item]]:
        budget = _BATCH_CHARACTERS.get(self._anchor.device.type, _BATCH_CHARACTERS["cpu"])
        if not self.members.needs_annotation:
            budget = _BATCH_CHARACTERS_OF_RAW_TEXT
        return batched(items, lambda item: len(document_of(item).text), budget, _BATCH_DOCUMENTS)

    def _readings(
        self,
        documents: Iterable[Document],
        not_before: Bound,
        not_after: Bound,
        ignore_stated: bool,
    ) -> Iterator[Reading]:
        bounded = with_bounds(documents, self.members.classes, not_before, not_after)

        def read(batch: list[tuple[Document, Bounds]]) -> list[Reading]:
            items, bounds = [item for item, _ in batch], [own for _, own in batch]
            return read_with_clues(
                items,
                bounds,
                ignore_stated,
                lambda prose: self._answer(self._member_input(prose), prose, bounds),
            )

        return (one for batch in self._batches(bounded, itemgetter(0)) for one in read(batch))

    def _answer(
        self, batch: MemberInput, documents: list[Document], bounds: list[Bounds]
    ) -> list[Prediction]:
        scored = score_batch(self.members, batch)
        return predictions(self.members, self._mixtures[FULL], scored, documents, bounds)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        config, arrays = self.members.export()
        mixtures = [[name, mixture.export()] for name, mixture in self._mixtures.items()]
        config |= {"record": self.record, "fallback_annotator": self._choice.fallback}
        return config, arrays, {"mixtures": mixtures}

    def _weights_digest(self) -> str:
        """Of the networks, which are all that can change in place."""
        return digest("", detached(self.state_dict()))


def _one(text: object) -> Document:
    if not is_single(text):
        raise InputError(f"expected one text or document, not {type(text).__name__}")
    document = next(documents_of(text))
    if not document.text.strip():
        raise InputError(
            f"{document.id}: the text is empty" if document.id else "the text is empty"
        )
    return document
