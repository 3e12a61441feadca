"""The layers of the neural daters: sections 3.2, 4.1 and 4.2 of the AD3 paper."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .... import nn, ops
from ....text import LINK_LABELS
from .batches.tensors import Batch
from .config import ENCODERS, Architecture, NetworkConfig
from .dropout import dropout
from .lexicon import PROFILE_EXTRAS

_EMBEDDING_SCALE = 0.1


class WordCache(NamedTuple):
    """The LSTM's input projection, and the profile, of every word of the lexicon."""

    table: Tensor
    profiles: Tensor | None


class ProfileEvidence(torch.nn.Module):
    """Naive Bayes over the words' year profiles, with each word weighed by its context."""

    def __init__(self, context_size: int, num_classes: int) -> None:
        super().__init__()
        self.context_gate = torch.nn.Parameter(torch.zeros(context_size))
        self.word_gate = torch.nn.Parameter(torch.zeros(PROFILE_EXTRAS))
        self.log_scale = torch.nn.Parameter(torch.tensor(1.5))
        self.mixing = torch.nn.Parameter(torch.zeros(num_classes, num_classes))

    def forward(self, context: Tensor, profiles: Tensor, batch: Batch) -> Tensor:
        extras = profiles[:, -PROFILE_EXTRAS:].index_select(0, batch.rows)
        gates = torch.sigmoid(context @ self.context_gate + extras @ self.word_gate)
        # A flat profile has a peak near zero, so common words count for little from the start.
        weights = gates.float() * extras[:, 0] * batch.token_weights
        pooled = F.embedding_bag(
            batch.rows, profiles, batch.offsets[:-1], mode="sum", per_sample_weights=weights
        )[:, :-PROFILE_EXTRAS]
        pooled = pooled - pooled.mean(dim=1, keepdim=True)
        return (pooled + pooled @ self.mixing) * self.log_scale.exp()


class Network(torch.nn.Module):
    """Embeddings, an encoder and an S-GCN, then pooled words, the DCT's state, or both.

    Args:
        architecture: Which of the two follow the S-GCN, and whether they attend.
        config: The sizes and options.
        num_words: The size of the lexicon.
        num_classes: The number of logits.
        embedded: The words that have an embedding; the others share that of the unknown word.
    """

    embedding_rows: Tensor

    def __init__(
        self,
        architecture: Architecture,
        config: NetworkConfig,
        num_words: int,
        num_classes: int,
        embedded: Tensor,
    ) -> None:
        super().__init__()
        self.architecture, self.config = architecture, config
        width, size = config.width, config.embedding_size
        rows = torch.zeros(num_words, dtype=torch.int64)
        rows[embedded] = torch.arange(1, len(embedded) + 1)
        self.register_buffer("embedding_rows", rows, persistent=False)
        self.embeddings = torch.nn.Parameter(torch.randn(len(embedded) + 1, size))
        self.embeddings.data *= _EMBEDDING_SCALE
        self.profile_input = self.evidence = self.pool = None
        if config.profiles:
            self.profile_input = torch.nn.Linear(num_classes + PROFILE_EXTRAS, size, bias=False)
            if config.direct_path:
                self.evidence = ProfileEvidence(2 * width, num_classes)
        self.encoder: Any = ENCODERS[config.encoder](size, width)
        self.sgcn = nn.SGCNConv(2 * width, width, gated=config.gated)
        if architecture.pools_words and architecture.attentive:
            self.pool = nn.AttentionPool(width, width, bias=False)
        layer = nn.ATGCNConv if architecture.attentive else nn.LabelGCNConv
        self.temporal = torch.nn.ModuleList(
            layer(width, width, len(LINK_LABELS)) for _ in range(architecture.temporal_layers)
        )
        if self.temporal:
            self.dct_vector = torch.nn.Parameter(torch.zeros(width))
        parts = architecture.pools_words + bool(self.temporal)
        self.classifier = torch.nn.Linear(parts * width, num_classes)
        self.cache: WordCache | None = None

    def forward(self, batch: Batch) -> Tensor:
        """The logits `[documents, classes]`."""
        context = self.encode(batch)
        tokens = self._drop(self.sgcn(context, batch.syntax))
        parts = []
        if self.architecture.pools_words:
            parts.append(self._pool_words(tokens, batch))
        if self.temporal:
            nodes = self.first_node_states(tokens, batch)
            for layer, graph in zip(self.temporal, batch.temporal, strict=True):
                nodes = self._drop(layer(nodes, graph))
            parts.append(nodes)
        logits = self.classifier(torch.cat(parts, dim=1))
        if self.evidence is not None:
            profiles = self.cache.profiles if self.cache else batch.profiles
            logits = logits + self.evidence(context, profiles, batch)
        return logits

    def word_inputs(self, words: Tensor, profiles: Tensor | None) -> Tensor:
        """The encoder's input for each word."""
        rows = self.embedding_rows[words]
        if self.training and self.config.word_dropout:
            rows = rows * (torch.rand(len(rows), device=rows.device) >= self.config.word_dropout)
        inputs = F.embedding(rows, self.embeddings)
        return inputs if self.profile_input is None else inputs + self.profile_input(profiles)

    def encode(self, batch: Batch) -> Tensor:
        """Each token in its context, `[tokens, 2 * width]`."""
        if self.cache:
            return self.encoder.recur(self.cache.table, batch.offsets, batch.rows)
        assert batch.words is not None, "the batch was built for a frozen network"
        inputs = self.word_inputs(batch.words, batch.profiles)
        return self._drop(self.encoder(inputs, batch.offsets, rows=batch.rows))

    def first_node_states(self, tokens: Tensor, batch: Batch) -> Tensor:
        """What the events, times and DCTs are before the first temporal layer."""
        assert batch.node_means and batch.mean_scores is not None and batch.is_dct is not None
        means = ops.edge_softmax_aggregate(batch.mean_scores, tokens[:, None], batch.node_means)
        return torch.addcmul(means, batch.is_dct, self.dct_vector)

    def _pool_words(self, tokens: Tensor, batch: Batch) -> Tensor:
        if self.pool is not None:
            return self.pool(tokens, batch.offsets).flatten(1)
        assert batch.document_means
        scores = torch.zeros_like(batch.token_weights)
        return ops.edge_softmax_aggregate(scores, tokens[:, None], batch.document_means)

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)
