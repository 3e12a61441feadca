"""What the baselines share: their interface, their storage and their sparse features."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy
import torch

from ...._errors import InputError
from ...._models.linear import fit_linear
from ....text import Document
from ....text._ragged import batched
from ..networks import TrainingData
from ..protocol import (
    LEAST_LOG_PROBABILITY,
    Channel,
    Member,
    MemberInput,
    MemberTask,
    Part,
    StoredParts,
)

Arrays = dict[str, np.ndarray]

_HASHED_COLUMNS = 2**31 - 1
_CONTENT_TAGS = ("NN", "VB", "JJ")
_PREDICTION_DOCUMENTS = 1024


class Baseline(Member):
    """A dater whose whole state is plain `settings` and `arrays`."""

    needs_annotation = True

    def __init__(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        self.settings, self.arrays = dict(settings), arrays
        self.channels = [Channel(self.name)]

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, seed: int = 0) -> Baseline:
        """Fits to the training documents, and chooses its settings on the validation ones."""

    @abstractmethod
    def _log_probabilities(self, documents: list[Document]) -> np.ndarray: ...

    @classmethod
    def train(cls, name: str, task: MemberTask, start: Baseline | None = None) -> Baseline:
        """A baseline cannot add to what it has learned, so `start` stays as it is."""
        return start or cls.fit(task.annotated_data(), task.seed)

    @property
    def class_years(self) -> np.ndarray:
        return np.array(self.settings["class_years"])

    @property
    def details(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key != "class_years"}

    def scores(self, batch: MemberInput) -> torch.Tensor:
        logs = torch.from_numpy(self.log_probabilities(batch.documents))
        return logs.clamp(min=LEAST_LOG_PROBABILITY)[..., None]

    def log_probabilities(self, documents: Iterable[Document]) -> np.ndarray:
        """float32 `[documents, classes]` for annotated documents."""
        parts = map(self._log_probabilities, batched(documents, lambda _: 1, _PREDICTION_DOCUMENTS))
        none = np.zeros((0, len(self.class_years)))
        return np.concatenate([none, *parts], dtype=np.float32)

    def export(self) -> dict[str, Part]:
        tensors = {key: torch.tensor(array).contiguous() for key, array in self.arrays.items()}
        return {self.name: ({"name": self.name, "settings": self.settings}, tensors)}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> Baseline:
        try:
            config, arrays = stored.arrays(name)
            baseline = cls(config["settings"], arrays)
            baseline.log_probabilities([Document("")])
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"the model's {name} member is damaged ({error})") from None
        return baseline


def hashed(feature_lists: Iterable[Iterable[str]]) -> scipy.sparse.csr_matrix:
    """Counts of string features, in so many columns that few collide and none need be stored."""
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(
        _HASHED_COLUMNS, input_type="string", dtype=np.float32, alternate_sign=False
    )
    # The hasher refuses an empty sequence.
    return hasher.transform(_after_an_empty_row(feature_lists))[1:]


def _after_an_empty_row(feature_lists: Iterable[Iterable[str]]) -> Iterable[Iterable[str]]:
    yield ()
    yield from feature_lists


def fit_columns(counts: scipy.sparse.csr_matrix, min_rows: int = 2) -> Arrays:
    """The `columns` that are used in enough rows (if any is), and their `idf`."""
    from sklearn.feature_extraction.text import TfidfTransformer

    columns, rows = np.unique(counts.indices, return_counts=True)
    columns = columns[rows >= min(min_rows, rows.max(initial=0))].astype(np.int32)
    idf = TfidfTransformer().fit(select_columns(counts, columns)).idf_ if len(columns) else []
    return {"columns": columns, "idf": np.array(idf, np.float32)}


def select_columns(counts: scipy.sparse.csr_matrix, columns: np.ndarray) -> scipy.sparse.csr_matrix:
    """`counts[:, columns]` for ascending `columns`, with no table as long as a row."""
    places = np.searchsorted(columns, counts.indices)
    found = np.append(columns, -1)[places] == counts.indices
    offsets = np.concatenate([[0], np.cumsum(found)])[counts.indptr]
    shape = counts.shape[0], len(columns)
    return scipy.sparse.csr_matrix((counts.data[found], places[found], offsets), shape=shape)


def tfidf(counts: scipy.sparse.csr_matrix, arrays: Arrays) -> scipy.sparse.csr_matrix:
    """Sublinear term frequency times `fit_columns`' idf, each row of length 1."""
    from sklearn.feature_extraction.text import TfidfTransformer

    x = select_columns(counts, arrays["columns"])
    if not x.nnz:  # scikit-learn refuses a matrix without rows or columns
        return x
    transformer = TfidfTransformer(sublinear_tf=True)
    transformer.idf_ = arrays["idf"]
    return transformer.transform(x)


def linear_arrays(
    model: Any, x: scipy.sparse.csr_matrix, labels: np.ndarray, num_classes: int
) -> Arrays:
    """Fits a scikit-learn linear classifier, for its `weight` and `bias` as they are saved."""
    weight, bias = fit_linear(model, x, labels, num_classes)
    return {"weight": weight.astype(np.float16), "bias": bias}


def linear_scores(x: scipy.sparse.csr_matrix, arrays: Arrays) -> np.ndarray:
    return x @ arrays["weight"].astype(np.float32) + arrays["bias"]


def hits(scores: np.ndarray, labels: np.ndarray) -> int:
    """How many rows score their label highest."""
    return int((scores.argmax(axis=1) == labels).sum())


def content_words(words: list[str], document: Document) -> list[str]:
    """The nouns, verbs and adjectives among a document's `words`."""
    tagged = zip(words, document.tags or (), strict=True)
    return [word for word, tag in tagged if tag.startswith(_CONTENT_TAGS)]
