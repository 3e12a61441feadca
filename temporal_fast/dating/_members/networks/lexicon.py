"""The words that the networks of one dater know, and the years in which each was seen."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy
import torch

from ...._errors import InputError
from ....annotator import Annotation
from ....text import Document, Vocabulary, offsets_of
from .batches.arrays import DocumentArrays, lexicon_words

PROFILE_EXTRAS = 2
"""The columns of a profile after those of the classes: its peak, and the word's frequency."""

# A profile is smoothed as if each word were also in this many documents of no particular year,
# and as if it leaked into the next years with this decay. Both were chosen on wiki-events valid.
_PSEUDO_DOCUMENTS = 3.0
_PROFILE_DECAY = 0.15
_LOG_FREQUENCY_SCALE = 4  # brings a word's log frequency near the size of the other columns


def neighbour_weights(class_years: np.ndarray, decay: float) -> np.ndarray:
    """Row `c` is a distribution that falls by `decay` with each step away from class `c`."""
    step = np.diff(class_years).min() if len(class_years) > 1 else 1.0
    weights = decay ** (np.abs(class_years[:, None] - class_years) / step)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class Lexicon:
    """A vocabulary, and `counts[word, class]`: the training documents of a class with that word."""

    def __init__(
        self, vocabulary: Vocabulary, counts: scipy.sparse.csr_matrix, class_years: np.ndarray
    ) -> None:
        self.vocabulary = vocabulary
        self.counts = counts
        self.class_years = np.asarray(class_years, dtype=np.float64)
        self.class_totals = np.asarray(counts.sum(axis=0)).ravel()
        self._spread = torch.from_numpy(neighbour_weights(self.class_years, _PROFILE_DECAY).T)

    @property
    def document_counts(self) -> np.ndarray:
        """The number of training documents that hold each word."""
        return np.asarray(self.counts.sum(axis=1)).ravel()

    def encode(self, documents: Iterable[Document | Annotation]) -> DocumentArrays:
        """The arrays of annotated documents, for any network that has this lexicon."""
        return DocumentArrays.of(documents, lambda d: self.vocabulary.encode(lexicon_words(d)))

    def profiles(self, words: np.ndarray) -> np.ndarray:
        """The year profile of each word, from all the training documents."""
        return self.profiles_from(self.counts[words].toarray(), self.class_totals)

    def profiles_from(self, counts: np.ndarray, class_totals: np.ndarray) -> np.ndarray:
        """For each row of counts, `log P(class | word) / P(class)`, smoothed, and the extras.

        A word that was never seen gets zeros.
        """
        counts, totals = counts.astype(np.float32), class_totals.astype(np.float32)
        inverse_prior = totals.sum(axis=-1, keepdims=True) / np.maximum(totals, 1)
        seen = counts.sum(axis=1, keepdims=True)
        # In torch, since NumPy's own threads would compete with torch's.
        scaled = (torch.from_numpy(counts * inverse_prior) @ self._spread).numpy()
        ratios = np.log((scaled + _PSEUDO_DOCUMENTS) / (seen + _PSEUDO_DOCUMENTS))
        frequency = np.log1p(seen) / _LOG_FREQUENCY_SCALE
        return np.hstack([ratios, ratios.max(axis=1, keepdims=True), frequency])

    def export(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """The lexicon as plain JSON values and integer tensors."""
        spelling = json.dumps(self.vocabulary.words, separators=(",", ":")).encode()
        return {"class_years": self.class_years.tolist()}, {
            "words": torch.frombuffer(bytearray(spelling), dtype=torch.uint8),
            "lengths": _narrowest(np.diff(self.counts.indptr)),
            "classes": _narrowest(self.counts.indices),
            "counts": _narrowest(self.counts.data),
        }

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> Lexicon:
        """The lexicon that `export` described."""
        try:
            vocabulary = Vocabulary(json.loads(tensors["words"].numpy().tobytes()))
            class_years = np.array(config["class_years"], dtype=np.float64)
            values, classes, lengths = (
                tensors[key].long().numpy() for key in ("counts", "classes", "lengths")
            )
            shape = len(vocabulary), len(class_years)
            counts = scipy.sparse.csr_matrix((values, classes, offsets_of(lengths)), shape=shape)
            counts.check_format()
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the model's lexicon is damaged ({error})") from None
        return cls(vocabulary, counts, class_years)


def _narrowest(values: np.ndarray) -> torch.Tensor:
    largest = values.max(initial=0)
    kinds = (torch.uint8, torch.int16, torch.int32)
    return torch.tensor(values).to(next(k for k in kinds if largest <= torch.iinfo(k).max))
