"""What the baselines share: their interface, their storage and their sparse features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.sparse import csr_matrix

from ...._errors import InputError
from ...._ragged import batched
from ....text import Document
from ..networks import TrainingData

Arrays = dict[str, np.ndarray]

NEVER = -1e4
"""The score of a class that has no training document."""
_CONTENT_TAGS = ("NN", "VB", "JJ")
_PREDICTION_DOCUMENTS = 1024


class Baseline(ABC):
    """A dater whose whole state is plain `settings` and `arrays`."""

    name: ClassVar[str]

    def __init__(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        self.settings, self.arrays = dict(settings), arrays

    @classmethod
    @abstractmethod
    def train(cls, data: TrainingData, seed: int = 0) -> "Baseline":
        """Fits to the training documents, and chooses its settings on the validation ones."""

    @abstractmethod
    def _log_probabilities(self, documents: list[Document]) -> np.ndarray: ...

    def log_probabilities(self, documents: Iterable[Document]) -> np.ndarray:
        """float32 `[documents, classes]` for annotated documents."""
        parts = map(self._log_probabilities, batched(documents, lambda _: 1, _PREDICTION_DOCUMENTS))
        none = np.zeros((0, len(self.settings["class_years"])))
        return np.concatenate([none, *parts], dtype=np.float32)

    def export(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """Plain JSON values and tensors."""
        tensors = {key: torch.tensor(array).contiguous() for key, array in self.arrays.items()}
        return {"name": self.name, "settings": self.settings}, tensors

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> "Baseline":
        """The baseline that `export` described."""
        try:
            baseline = cls(config["settings"], {key: t.numpy() for key, t in tensors.items()})
            baseline.log_probabilities([Document("")])
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"the model's {cls.name} member is damaged ({error})") from None
        return baseline


def hashed(feature_lists: Iterable[Iterable[str]]) -> csr_matrix:
    """Counts of string features, in so many columns that few collide and none need be stored."""
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**31 - 1, input_type="string", dtype=np.float32, alternate_sign=False)
    # The hasher refuses an empty sequence.
    return hasher.transform(_after_an_empty_row(feature_lists))[1:]


def _after_an_empty_row(feature_lists: Iterable[Iterable[str]]) -> Iterable[Iterable[str]]:
    yield ()
    yield from feature_lists


def fit_columns(counts: csr_matrix, min_rows: int = 2) -> Arrays:
    """The `columns` that are used in enough rows (if any is), and their `idf`."""
    columns, rows = np.unique(counts.indices, return_counts=True)
    kept = rows >= min(min_rows, rows.max(initial=0))
    idf = np.log((1 + counts.shape[0]) / (1 + rows[kept])) + 1
    return {"columns": columns[kept].astype(np.int32), "idf": idf.astype(np.float32)}


def select_columns(counts: csr_matrix, columns: np.ndarray) -> csr_matrix:
    """`counts[:, columns]` for ascending `columns`, with no table as long as a row."""
    places = np.searchsorted(columns, counts.indices)
    found = np.append(columns, -1)[places] == counts.indices
    offsets = np.concatenate([[0], np.cumsum(found)])[counts.indptr]
    shape = counts.shape[0], len(columns)
    return csr_matrix((counts.data[found], places[found], offsets), shape=shape)


def tfidf(counts: csr_matrix, arrays: Arrays) -> csr_matrix:
    """Sublinear term frequency times `fit_columns`' idf, each row of length 1."""
    x = select_columns(counts, arrays["columns"])
    x.data = (1 + np.log(x.data)) * arrays["idf"][x.indices]
    lengths = np.sqrt(np.asarray(x.power(2).sum(axis=1)).ravel())
    x.data /= np.repeat(lengths, np.diff(x.indptr))
    return x


def fit_linear(model: Any, x: csr_matrix, labels: np.ndarray, num_classes: int) -> Arrays:
    """Fits a scikit-learn linear classifier, and gives `weight` and `bias` over all the classes."""
    weight = np.zeros((x.shape[1], num_classes), np.float16)
    bias = np.full(num_classes, NEVER, np.float32)
    seen = np.unique(labels)
    bias[seen] = 0
    if len(seen) > 1 and x.shape[1]:
        model.fit(x, labels)
        scored = seen[-len(model.coef_) :]  # of two classes, only the second has weights
        weight[:, scored], bias[scored] = model.coef_.T, model.intercept_
    return {"weight": weight, "bias": bias}


def linear_scores(x: csr_matrix, arrays: Arrays) -> np.ndarray:
    return x @ arrays["weight"].astype(np.float32) + arrays["bias"]


def hits(scores: np.ndarray, labels: np.ndarray) -> int:
    """How many rows score their label highest."""
    return int((scores.argmax(axis=1) == labels).sum())


def content_words(words: list[str], document: Document) -> list[str]:
    """The nouns, verbs and adjectives among a document's `words`."""
    tagged = zip(words, document.tags or (), strict=True)
    return [word for word, tag in tagged if tag.startswith(_CONTENT_TAGS)]
