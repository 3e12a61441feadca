"""Hill's Normal and Enriched models as a plain module, and the batches that it reads."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ..._errors import InputError
from ..._models.dropout import dropout
from ..._models.frozen_cache import FrozenCache
from ...annotator import PENN_TAGS
from ...text import STATUSES, Document, Vocabulary, offsets_of, validate
from .._event_document import UNLABELLED, EventDocument, all_labels

PADDING = -1
IGNORED = -100
"""The label that `torch.nn.functional.cross_entropy` leaves out by default."""
_PENN_VOCABULARY = Vocabulary(PENN_TAGS)


class Windows(NamedTuple):
    """The tokens around some events. Each distinct (word, tag) pair occurs once.

    Attributes:
        words: The id of each pair's word, or -1 for the padding beyond a document's edge.
        tags: The id of its tag, or -1.
        rows: `[events, window]`, the pair that each token of each window is.
        positions: `[events]`, the position bin of each event.
        labels: `[events]`, the index of its status in `STATUSES`, or -100 if it has none.
    """

    words: Tensor
    tags: Tensor
    rows: Tensor
    positions: Tensor
    labels: Tensor

    def to(self, device: str | torch.device, non_blocking: bool = False) -> "Windows":
        return Windows(*(tensor.to(device, non_blocking=non_blocking) for tensor in self))


class EventWindows:
    """Documents' tokens end to end, from which the windows of any of their events are cut."""

    def __init__(
        self,
        documents: Sequence[EventDocument],
        words: Vocabulary,
        tags: Vocabulary,
        window: int,
        positions: Sequence[np.ndarray],
    ) -> None:
        self._window, self._tag_count = window, len(tags)
        self.labels = all_labels(documents)
        self._positions = np.concatenate([np.zeros(0, np.int64), *positions])
        spellings = set(chain.from_iterable(document.annotation.words for document in documents))
        id_of = {word: words[word] or words[word.lower()] for word in spellings}
        padding = np.full(window // 2, PADDING)
        pieces, firsts = [padding], [np.zeros(0, np.int64)]
        starts = offsets_of([document.length + len(padding) for document in documents])
        for document, start in zip(documents, starts, strict=False):
            ids = np.fromiter(map(id_of.__getitem__, document.annotation.words), np.int64)
            pieces += [ids * len(tags) + tags.encode(document.tags), padding]
            firsts.append(start + document.anchors)
        self._pairs, self._firsts = np.concatenate(pieces), np.concatenate(firsts)

    def batch(self, events: np.ndarray | slice = slice(None)) -> Windows:
        windows = self._pairs[self._firsts[events, None] + np.arange(self._window)]
        pairs, rows = np.unique(windows.ravel(), return_inverse=True)
        words, tags = np.where(pairs == PADDING, PADDING, np.divmod(pairs, self._tag_count))
        labels = np.where(self.labels[events] == UNLABELLED, IGNORED, self.labels[events])
        arrays = (words, tags, rows.reshape(windows.shape), self._positions[events], labels)
        return Windows(*map(torch.from_numpy, arrays))


def collate(
    documents: Iterable[Document],
    vocabulary: Vocabulary,
    *,
    tags: Vocabulary | None = None,
    window: int = 15,
    positions: int = 15,
) -> Windows:
    """The input of a `RhythmClassifier` for every event of some annotated documents, in order.

    Args:
        documents: Documents with tokens, tags, heads and events, as an `Annotator` gives them.
        vocabulary: A token is looked up in its normalised spelling, and then in lower case.
        tags: The tag set; by default, `annotator.PENN_TAGS`.
        window: How many tokens are read, centred on the event.
        positions: Into how many equal bins a document is cut; as for `RhythmClassifier`.
    """
    if window < 1 or window % 2 == 0:
        raise InputError(f"window must be odd and positive, not {window!r}")
    if positions < 0:
        raise InputError(f"positions must be at least 0, not {positions!r}")
    corpus = []
    for number, document in enumerate(
        [documents] if isinstance(documents, Document) else documents
    ):
        if not isinstance(document, Document):
            kind = type(document).__name__
            raise InputError(f"item {number}: a {kind}, where an annotated Document is needed")
        validate(document)
        corpus.append(EventDocument.of(document))
    bins = [document.position_bins(positions) for document in corpus]
    return EventWindows(corpus, vocabulary, tags or _PENN_VOCABULARY, window, bins).batch()


class WindowEmbeddings(torch.nn.Module):
    """Word and tag embeddings. The last row of each is the zero vector that pads a window."""

    def __init__(self, num_words: int, num_tags: int, word_size: int, tag_size: int) -> None:
        super().__init__()
        self.word_embedding = torch.nn.Embedding(num_words + 1, word_size, padding_idx=num_words)
        self.tag_embedding = torch.nn.Embedding(num_tags + 1, tag_size, padding_idx=num_tags)
        self.token_size = word_size + tag_size

    def embed(self, batch: Windows) -> Tensor:
        """The token embedding of each distinct pair."""
        words, tags = self._table_rows(batch)
        return torch.cat([self.word_embedding(words), self.tag_embedding(tags)], 1)

    def _table_rows(self, batch: Windows) -> tuple[Tensor, Tensor]:
        is_padding = batch.words == PADDING
        return (
            batch.words.masked_fill(is_padding, self.word_embedding.num_embeddings - 1),
            batch.tags.masked_fill(is_padding, self.tag_embedding.num_embeddings - 1),
        )


class RhythmClassifier(WindowEmbeddings):
    """Hill's Enriched model (Figure 6 of the thesis), or with `positions=0` the Normal one.

    A BiLSTM reads the window around each event, several hops of attention pool it, and a linear
    layer reads the result beside the event's position in its document. The sizes are the thesis's.

    Args:
        num_words: `len(vocabulary)`.
        num_tags: `len(tags)`; by default, that of the Penn tags which `collate` uses.
        positions: The number of position bins.
        word_size: The width of word embeddings.
        tag_size: The width of tag embeddings.
        hidden_size: The BiLSTM's width in each direction.
        hops: How many attention vectors pool the window.
        context_dropout: The fraction of the BiLSTM's output that is dropped.
        classifier_dropout: The fraction of the last layer's input that is dropped.
    """

    def __init__(
        self,
        num_words: int,
        *,
        num_tags: int = len(_PENN_VOCABULARY),
        positions: int = 15,
        word_size: int = 300,
        tag_size: int = 20,
        hidden_size: int = 50,
        hops: int = 4,
        context_dropout: float = 0.3,
        classifier_dropout: float = 0.5,
    ) -> None:
        super().__init__(num_words, num_tags, word_size, tag_size)
        if not 0 <= context_dropout < 1:
            raise ValueError(f"context_dropout must be in [0, 1); got {context_dropout}")
        self.num_positions, self.context_dropout = positions, context_dropout
        self.lstm = nn.BiLSTM(self.token_size, hidden_size)
        width = 2 * hidden_size
        self.head = nn.PositionAttentionHead(
            width, width, hops, positions, len(STATUSES), dropout=classifier_dropout
        )
        self._projections: FrozenCache[tuple[Tensor, Tensor]] = FrozenCache()

    def forward(self, batch: Windows) -> Tensor:
        """Logits `[events, 3]`, in the order of `STATUSES`, for a batch from `collate`."""
        count, length = batch.rows.shape
        offsets = torch.arange(count + 1, device=batch.rows.device) * length
        hidden = self.lstm.recur(self._project(batch), offsets, batch.rows.flatten())
        hidden = dropout(hidden, self.context_dropout, self.training)
        positions = batch.positions if self.num_positions else None
        return self.head(hidden.unflatten(0, (count, length)), positions)

    def _project(self, batch: Windows) -> Tensor:
        if torch.is_grad_enabled():
            self._projections.clear()
        cached = self._projections.get(self.parameters())
        if cached is None:
            return self.lstm.project(self.embed(batch))
        words, tags = self._table_rows(batch)
        return F.embedding(words, cached[0]).add_(F.embedding(tags, cached[1]))

    def _cache_projections(self) -> None:
        """Keeps every word's and tag's part of the LSTM's gates; a token's is their sum."""
        if self._projections.get(self.parameters()) is not None:
            return
        words, tags = self.word_embedding.weight, self.tag_embedding.weight
        by_word = self.lstm.project(F.pad(words, (0, tags.shape[1])))
        by_tag = self.lstm.project(F.pad(tags, (words.shape[1], 0)))
        # Both hold the bias, which is all that the padding row holds.
        self._projections.put(self.parameters(), (by_word, by_tag - by_tag[-1]))
