"""What every status model can do."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._ragged import batched
from ...text import Vocabulary, load_vectors
from ...training import TrainingOptions, to_device
from .._config import StatusConfig
from .._event_document import Passage, all_labels
from .._scores import score

Corpus = Sequence[Passage]


class WordVectors(NamedTuple):
    """Pretrained vectors. Row 0 of `table` is zero, for unknown words; `words` are the others."""

    words: list[str]
    table: np.ndarray

    @classmethod
    def read(cls, path: str | None, passages: Corpus) -> "WordVectors | None":
        """Streams the file once, if there is one, and keeps only the words of `passages`."""
        if path is None:
            return None
        vocabulary = Vocabulary.build(passage.words for passage in passages)
        table, found = load_vectors(path, vocabulary)
        rows = np.flatnonzero(found)
        return cls([vocabulary.words[row - 1] for row in rows], table[[0, *rows]])


@dataclass(frozen=True)
class TrainingData:
    """`extra` holds other corpora, which may be labelled by other conventions than `train`."""

    train: Corpus
    valid: Corpus
    extra: Sequence[Corpus] = ()
    vectors: WordVectors | None = None

    @property
    def pooled(self) -> list[Passage]:
        """All that may be trained on, as one corpus."""
        return [passage for corpus in (self.train, *self.extra) for passage in corpus]

    @property
    def key(self) -> str:
        """Changes with the words or the labels, so that training never resumes on other data."""
        digest = hashlib.sha256()
        for passage in (*self.pooled, *self.valid):
            digest.update(" ".join(passage.words).encode() + passage.labels.tobytes())
        return digest.hexdigest()


class Classifier(torch.nn.Module):
    """Scores each event of a passage for the three statuses.

    Attributes:
        tables: The vocabularies and sizes that came from the training data, as plain JSON. With
            `config`, they are enough to build the module again.
    """

    needs_validation = True

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__()
        self.config, self.tables = config, tables

    @classmethod
    def trained(
        cls, config: StatusConfig, data: TrainingData, options: TrainingOptions
    ) -> "Classifier":
        """A new model. Of `options`, it keeps the seed, device, progress and checkpoints."""
        raise NotImplementedError

    def collate(self, passages: Corpus) -> Any:
        """The input of `forward` for all events of `passages`, of which each has some."""
        raise NotImplementedError

    @property
    def domains(self) -> tuple[str, ...]:
        """The domains that the model tells apart, if it does."""
        return ()

    def freeze(self) -> "Classifier":
        """Caches whatever makes prediction faster while the weights stay as they are."""
        return self.eval()

    def groups(self, passages: Iterable[Passage]) -> Iterator[list[Passage]]:
        """The passages that have events, in batches for `collate`."""
        eventful = (passage for passage in passages if len(passage.anchors))
        return batched(eventful, lambda passage: len(passage.anchors), self.events_per_batch)

    @property
    def events_per_batch(self) -> int:
        # A CPU is fastest when a batch stays in its cache, and a GPU when it has few to launch.
        return 1024 if next(self.parameters()).is_cpu else 32_768

    def logits(self, passages: Corpus) -> Tensor:
        """`[events, 3]` on the CPU, for every event of `passages` in order."""
        device = next(self.parameters()).device
        was_training, parts = self.training, [torch.zeros(0, 3, device=device)]
        self.eval()
        try:
            with torch.no_grad():
                for group in self.groups(passages):
                    parts.append(self(to_device(self.collate(group), device)).float())
        finally:
            self.train(was_training)
        return torch.cat(parts).cpu()

    def label(self, passages: Corpus) -> np.ndarray:
        """The likeliest status of every event, as an index."""
        return self.logits(passages).argmax(1).numpy()

    def macro_f1(self, passages: Corpus) -> float:
        return score(all_labels(passages), self.label(passages))["macro"]["f1"]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fixes the initial weights made inside, and gives the caller's random state back."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
