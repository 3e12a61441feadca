"""What every status model can do."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._models.precision import Precision
from ..._models.word_vectors import pretrained_vectors
from ...text import STATUSES, Vocabulary
from ...text._ragged import batched
from ...training import TrainingOptions, to_device
from .._config import StatusConfig
from .._event_document import UNLABELLED, EventDocument, all_labels
from .._scores import score

Corpus = Sequence[EventDocument]
_CPU_EVENTS, _GPU_EVENTS = 1024, 32_768
_TEMPERATURES = np.geomspace(0.5, 4, 61).round(3).tolist()


class WordVectors(NamedTuple):
    """Pretrained vectors. Row 0 of `table` is zero, for unknown words; `words` are the others."""

    words: list[str]
    table: np.ndarray

    @classmethod
    def read(cls, path: str | None, documents: Corpus) -> "WordVectors | None":
        """Streams the file once, if there is one, and keeps only the words of `documents`."""
        if path is None:
            return None
        vocabulary = Vocabulary.build(document.words for document in documents)
        table, found = pretrained_vectors(path, vocabulary)
        rows = np.flatnonzero(found)
        return cls([vocabulary.words[row - 1] for row in rows], table[[0, *rows]])


@dataclass(frozen=True)
class Corpora:
    """What a classifier trains on.

    Attributes:
        extra: Other corpora, which may be labelled by other conventions than `train`.
        model_labelled: Documents with a teacher's `probabilities` in place of labels.
    """

    train: Corpus
    valid: Corpus
    extra: Sequence[Corpus] = ()
    vectors: WordVectors | None = None
    model_labelled: Corpus = ()

    @property
    def pooled(self) -> list[EventDocument]:
        """`train` and `extra` as one corpus."""
        return [document for corpus in (self.train, *self.extra) for document in corpus]

    @property
    def key(self) -> str:
        """Changes with the words or the labels, so that training never resumes on other data."""
        digest = hashlib.sha256()
        for document in (*self.pooled, *self.valid):
            digest.update(" ".join(document.words).encode() + document.labels.tobytes())
        for document in self.model_labelled:
            digest.update(document.source.text.encode(errors="replace"))
            digest.update(document.probabilities.tobytes())
        return digest.hexdigest()


class Classifier(torch.nn.Module):
    """Scores each event of a document for the three statuses.

    Attributes:
        tables: The vocabularies and sizes that came from the training data, as plain JSON. With
            `config`, they are enough to build the module again.
    """

    needs_validation = True
    precision = Precision()

    def __init__(self, config: StatusConfig, tables: dict[str, Any], **sizes: Any) -> None:
        """`sizes` are for the network that a subclass also derives from."""
        super().__init__(**sizes)
        self.config, self.tables = config, tables

    @classmethod
    def trained(cls, config: StatusConfig, data: Corpora, options: TrainingOptions) -> "Classifier":
        """A new model. Of `options`, it keeps the seed, device, progress and checkpoints."""
        raise NotImplementedError

    def collate(self, documents: Corpus) -> Any:
        """The input of `forward` for all events of `documents`, of which each has some."""
        raise NotImplementedError

    @property
    def domains(self) -> tuple[str, ...]:
        """The domains that the model tells apart, if it does."""
        return ()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def freeze(self) -> "Classifier":
        """Caches whatever makes prediction faster while the weights stay as they are."""
        return self.eval()

    def groups(self, documents: Iterable[EventDocument]) -> Iterator[list[EventDocument]]:
        """The documents that have events, in batches for `collate`."""
        eventful = (document for document in documents if len(document.anchors))
        return batched(eventful, lambda document: len(document.anchors), self.events_per_batch)

    @property
    def events_per_batch(self) -> int:
        # A CPU is fastest when a batch stays in its cache, and a GPU when it has few to launch.
        return _CPU_EVENTS if self.device.type == "cpu" else _GPU_EVENTS

    def logits(self, documents: Corpus) -> Tensor:
        """`[events, 3]` on the CPU, for every event of `documents` in order."""
        with self.precision.predicting(self, self.device) as network:
            parts = [network._predict(group).float() for group in self.groups(documents)]
            logits = torch.cat([torch.zeros(0, len(STATUSES), device=self.device), *parts]).cpu()
            return logits / self.tables.get("temperature", 1.0)

    def _predict(self, group: Corpus) -> Tensor:
        """The logits of one of `groups`, which may be one document of any length."""
        return self(to_device(self.collate(group), self.device))

    def calibrate(self, documents: Corpus) -> None:
        """Scales the logits to make these labels likeliest. No event's likeliest status changes."""
        self.tables.pop("temperature", None)
        logits, labels = self.logits(documents), torch.from_numpy(all_labels(documents))

        def loss(temperature: float) -> float:
            return F.cross_entropy(logits / temperature, labels, ignore_index=UNLABELLED).item()

        self.tables["temperature"] = min(_TEMPERATURES, key=loss)

    def label(self, documents: Corpus) -> np.ndarray:
        """The likeliest status of every event, as an index."""
        return self.logits(documents).argmax(1).numpy()

    def macro_f1(self, documents: Corpus) -> float:
        return score(all_labels(documents), self.label(documents))["macro"]["f1"]
