"""Batches for a training loop of your own."""

from collections.abc import Iterable

import numpy as np

from ...._errors import InputError
from ....text import Document, Vocabulary
from .batches.arrays import DocumentArrays, lexicon_words
from .batches.plan import plan_batch
from .batches.tensors import NetworkBatch
from .network import AttentiveNeuralDater


def collate(documents: Iterable[Document], vocabulary: Vocabulary) -> NetworkBatch:
    """Joins annotated documents into one batch for `ACGCN` and `OEGCN`, on the CPU.

    A token is looked up as it is written, and then normalised and in lower case. The batch has
    `to(device)`.
    """

    def number_words(document: Document) -> np.ndarray:
        as_written = vocabulary.encode(document.tokens)
        folded = vocabulary.encode(lexicon_words(document))
        return np.where(as_written == Vocabulary.UNKNOWN, folded, as_written)

    arrays = DocumentArrays.of(documents, number_words)
    if not len(arrays):
        raise InputError("a batch needs at least one document")
    # This architecture reads all that either of the two does.
    architecture = AttentiveNeuralDater.architecture
    plan = plan_batch(arrays, np.arange(len(arrays)), architecture)
    plan.words, plan.rows = np.unique(plan.rows, return_inverse=True)
    return NetworkBatch.from_plan(plan, architecture)
