"""What every member of a dater offers, and what it is given to train, score and load."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np
from torch import Tensor

from ...annotator import Annotation
from ...text import Document
from ...training import TrainingOptions
from .._evidence import Findings
from .._year_classes import YearClasses
from .census import Census
from .excerpt_networks.excerpts import Excerpt
from .hashed_text import HashedText, HashedTexts, hash_texts
from .networks import DocumentArrays, Lexicon, NetworkConfig, TrainingData

Part = tuple[Mapping[str, Any], Mapping[str, Any]]
"""Plain JSON settings, and named arrays or tensors."""
Shared = TypeVar("Shared")

LEAST_LOG_PROBABILITY = -20.0
"""A member that gives log probabilities stops here, so that it cannot veto a year alone."""


class Channel(NamedTuple):
    """One column of a member's scores.

    Attributes:
        part: The member, or the part of it that an ablation can leave out. With no evidence, each
            part has an equal say in the mixture.
        smoothed: Whether the scores are already spread over neighbouring classes.
        log_odds: Whether they are calibrated log odds, whose weight starts at 1.
    """

    part: str
    smoothed: bool = False
    log_odds: bool = False


@dataclass
class MemberTask:
    """What members are trained on.

    Attributes:
        classes: The classes to score.
        texts: The training texts.
        labels: The class of each.
        annotated: The same documents with the validation ones, if any member needs annotation.
        seed: Fixes all randomness.
        network: The settings of a new network.
        loop: Gives the training loop's options for a network's settings.
        years: The year of each text.
        sources: For a mixed archive, the number of each text's source.
        known_words: When texts are added to a mixed archive, the sorted words that it has,
            without their kinds.
    """

    classes: YearClasses
    texts: HashedTexts
    labels: np.ndarray
    annotated: TrainingData | None = None
    seed: int = 0
    network: NetworkConfig = field(default_factory=NetworkConfig)
    loop: Callable[[NetworkConfig], TrainingOptions] = NetworkConfig.training_options
    years: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    sources: np.ndarray | None = None
    known_words: np.ndarray | None = None

    @cached_property
    def census(self) -> Census:
        """The terms by source and class. Texts without sources count as one source."""
        sources = np.zeros_like(self.labels) if self.sources is None else self.sources
        return Census(self.texts, self.labels, sources, self.classes)

    def annotated_data(self) -> TrainingData:
        """`annotated`, for a member that needs it."""
        assert self.annotated is not None, "the documents were not annotated"
        return self.annotated


class MemberInput:
    """A batch of texts, with their annotation if there is any.

    Attributes:
        documents: The annotated documents.
        excerpts: Their annotated excerpts.
        annotations: In place of `documents`, the cheaper arrays that are all that a network reads.
    """

    def __init__(
        self,
        texts: Sequence[HashedText],
        documents: Sequence[Document] = (),
        excerpts: Sequence[Excerpt] = (),
        annotations: Sequence[Annotation] = (),
    ) -> None:
        self.texts, self.documents, self.excerpts = texts, documents, excerpts
        self.annotations = annotations
        self._arrays: dict[Lexicon, DocumentArrays] = {}

    @classmethod
    def of(cls, documents: Sequence[Document], excerpts: Sequence[Excerpt] = ()) -> "MemberInput":
        """The input for documents that have whichever layers the members need."""
        return cls(hash_texts([document.text for document in documents]), documents, excerpts)

    def arrays(self, lexicon: Lexicon) -> DocumentArrays:
        """The documents as arrays, built once for all the networks that share `lexicon`."""
        if lexicon not in self._arrays:
            self._arrays[lexicon] = lexicon.encode(self.annotations or self.documents)
        return self._arrays[lexicon]


class StoredParts:
    """The parts of a saved dater, whose tensors have the names `PART/ARRAY`."""

    def __init__(self, config: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
        self.classes = YearClasses(**config["classes"])
        self._settings, self._tensors = config["parts"], tensors
        self._shared: dict[str, Any] = {}

    def tensors(self, name: str) -> tuple[Mapping[str, Any], dict[str, Tensor]]:
        """A part's settings and tensors."""
        prefix = f"{name}/"
        return self._settings[name], {
            key.removeprefix(prefix): tensor
            for key, tensor in self._tensors.items()
            if key.startswith(prefix)
        }

    def arrays(self, name: str) -> tuple[Mapping[str, Any], dict[str, np.ndarray]]:
        """A part's settings and NumPy arrays."""
        settings, tensors = self.tensors(name)
        return settings, {key: tensor.numpy() for key, tensor in tensors.items()}

    def shared(self, name: str, restore: Callable[..., Shared]) -> Shared:
        """A part that several members hold, restored from its settings and tensors only once."""
        if name not in self._shared:
            self._shared[name] = restore(*self.tensors(name))
        return self._shared[name]


class Member(Protocol):
    """Scores every class of a document on one or more channels. The mixture weighs the channels.

    To add a member, subclass this and list it in `registry.MEMBERS`.

    Attributes:
        needs_annotation: Whether it reads tags, heads, events or links. The other members are
            quick to train, so they are also trained out of fold, and afresh by `refit`.
        reads_excerpts: Whether it reads those layers only of an excerpt, annotated on its own.
        name: Its key in the registry.
        channels: The columns of its scores.
    """

    needs_annotation: ClassVar[bool] = False
    reads_excerpts: ClassVar[bool] = False
    name: str
    channels: Sequence[Channel]

    @classmethod
    def train(cls, name: str, task: MemberTask, start: Any = None) -> "Member":
        """A new member; or one that has learned `task` on top of `start`, one of its own kind."""

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "Member":
        """The member that `export` described."""

    @property
    def class_years(self) -> np.ndarray:
        """The middle year of each class that it scores. Fine-tuning may add others to a dater."""

    def scores(self, batch: MemberInput) -> Tensor:
        """float32 `[documents, its classes, channels]`, on the CPU."""

    def export(self) -> dict[str, Part]:
        """The parts to save, by name."""

    @property
    def details(self) -> dict[str, Any]:
        """What its training chose or measured, as plain JSON values."""
        return {}

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """What it can show of the one document in `batch`.

        `sensitivity [classes, channels]`, if the mixture has one, is how far each of its scores
        moves the predicted year.
        """
        return Findings()
