"""The layers of the neural daters: sections 3.2, 4.1 and 4.2 of the AD3 paper."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import nn, ops
from ...._errors import InputError
from ...._models.dropout import dropout
from ....text import LINK_LABELS
from .batches.tensors import NetworkBatch
from .config import ENCODERS, Architecture, NetworkConfig
from .lexicon import PROFILE_EXTRAS

_EMBEDDING_SCALE = 0.1
_FIRST_LOG_SCALE = 1.5


class ProfileEvidence(torch.nn.Module):
    """Naive Bayes over the words' year profiles, with each word weighed by its context."""

    def __init__(self, context_size: int, num_classes: int) -> None:
        super().__init__()
        self.context_gate = torch.nn.Parameter(torch.zeros(context_size))
        self.word_gate = torch.nn.Parameter(torch.zeros(PROFILE_EXTRAS))
        self.log_scale = torch.nn.Parameter(torch.tensor(_FIRST_LOG_SCALE))
        self.mixing = torch.nn.Parameter(torch.zeros(num_classes, num_classes))

    def forward(self, context: Tensor, batch: NetworkBatch) -> Tensor:
        profiles = batch.profiles
        assert profiles is not None
        extras = profiles[:, -PROFILE_EXTRAS:].index_select(0, batch.rows)
        gates = torch.sigmoid(context @ self.context_gate + extras @ self.word_gate)
        # A flat profile has a peak near zero, so common words count for little from the start.
        weights = gates.float() * extras[:, 0] * batch.token_weights
        pooled = F.embedding_bag(
            batch.rows, profiles, batch.offsets[:-1], mode="sum", per_sample_weights=weights
        )[:, :-PROFILE_EXTRAS]
        pooled = pooled - pooled.mean(dim=1, keepdim=True)
        return (pooled + pooled @ self.mixing) * self.log_scale.exp()


class DatingNetwork(torch.nn.Module):
    """Embeddings, an encoder and an S-GCN, then pooled words, the DCT's state, or both."""

    architecture: ClassVar[Architecture]
    embedding_rows: Tensor

    def __init__(
        self,
        num_words: int,
        num_classes: int,
        width: int = 128,
        *,
        embedding_size: int = 300,
        dropout: float = 0.2,
        word_dropout: float = 0.0,
        gated: bool = False,
        encoder: str = "bilstm",
        embedded: Sequence[int] | np.ndarray | None = None,
        profiles: bool = False,
        direct_path: bool = False,
    ) -> None:
        """The defaults are the paper's. `NetworkConfig` explains the keywords of the same names.

        Args:
            num_words: `len(vocabulary)`, which counts the unknown word.
            num_classes: The number of logits.
            width: The size of each direction of the encoder, and of every graph layer.
            embedded: The ids of the words that have an embedding, in the order of `embeddings[1:]`.
                The others share the unknown word's, `embeddings[0]`. By default all have one.
            profiles: Whether it also reads year profiles. Only a dater's own batches have them.
        """
        super().__init__()
        if min(num_words, num_classes) < 1:
            raise InputError(f"a network needs words and classes, not {num_words}, {num_classes}")
        self.config = NetworkConfig(
            width=width,
            embedding_size=embedding_size,
            dropout=dropout,
            word_dropout=word_dropout,
            gated=gated,
            encoder=encoder,
            profiles=profiles,
            direct_path=direct_path,
        )
        words = np.arange(1, num_words) if embedded is None else np.asarray(embedded, np.int64)
        rows = torch.zeros(num_words, dtype=torch.int64)
        rows[torch.as_tensor(words)] = torch.arange(1, len(words) + 1)
        self.register_buffer("embedding_rows", rows, persistent=False)
        first_vectors = torch.randn(len(words) + 1, embedding_size) * _EMBEDDING_SCALE
        self.embeddings = torch.nn.Parameter(first_vectors)
        self.profile_input = self.evidence = self.pool = None
        if profiles:
            profile_size = num_classes + PROFILE_EXTRAS
            self.profile_input = torch.nn.Linear(profile_size, embedding_size, bias=False)
            if direct_path:
                self.evidence = ProfileEvidence(2 * width, num_classes)
        self.encoder: Any = ENCODERS[encoder](embedding_size, width)
        self.sgcn = nn.SGCNConv(2 * width, width, gated=gated)
        pools_words, temporal_layers, attentive = self.architecture
        if pools_words and attentive:
            self.pool = nn.AttentionPool(width, width, bias=False)
        layer = nn.ATGCNConv if attentive else nn.LabelGCNConv
        self.temporal = torch.nn.ModuleList(
            layer(width, width, len(LINK_LABELS)) for _ in range(temporal_layers)
        )
        if self.temporal:
            self.dct_vector = torch.nn.Parameter(torch.zeros(width))
        parts = sum([pools_words, temporal_layers > 0])
        self.classifier = torch.nn.Linear(parts * width, num_classes)

    def forward(self, batch: NetworkBatch) -> Tensor:
        """The logits `[documents, classes]`."""
        context = self._encode(batch)
        tokens = self._drop(self.sgcn(context, batch.syntax))
        parts = []
        if self.architecture.pools_words:
            parts.append(self._pool_words(tokens, batch))
        if self.temporal:
            nodes = self._first_node_states(tokens, batch)
            for layer, graph in zip(self.temporal, batch.temporal, strict=True):
                nodes = self._drop(layer(nodes, graph))
            parts.append(nodes)
        logits = self.classifier(torch.cat(parts, dim=1))
        if self.evidence is not None:
            logits = logits + self.evidence(context, batch)
        return logits

    def word_inputs(self, words: Tensor, profiles: Tensor | None = None) -> Tensor:
        """The encoder's input for each word."""
        rows = self.embedding_rows[words]
        if self.training and self.config.word_dropout:
            rows = rows * (torch.rand(len(rows), device=rows.device) >= self.config.word_dropout)
        inputs = F.embedding(rows, self.embeddings)
        if self.profile_input is None:
            return inputs
        if profiles is None:
            raise InputError("this network reads year profiles, which `collate` does not give")
        return inputs + self.profile_input(profiles)

    def _encode(self, batch: NetworkBatch) -> Tensor:
        """Each token in its context, `[tokens, 2 * width]`."""
        if batch.projections is not None:
            return self.encoder.recur(batch.projections, batch.offsets, batch.rows)
        inputs = self.word_inputs(batch.words, batch.profiles)
        return self._drop(self.encoder(inputs, batch.offsets, rows=batch.rows))

    def _first_node_states(self, tokens: Tensor, batch: NetworkBatch) -> Tensor:
        """What the events, times and DCTs are before the first temporal layer."""
        assert batch.node_means and batch.mean_scores is not None and batch.is_dct is not None
        means = ops.edge_softmax_aggregate(batch.mean_scores, tokens[:, None], batch.node_means)
        return torch.addcmul(means, batch.is_dct.to(means.dtype), self.dct_vector)

    def _pool_words(self, tokens: Tensor, batch: NetworkBatch) -> Tensor:
        if self.pool is not None:
            return self.pool(tokens, batch.offsets).flatten(1)
        assert batch.document_means
        scores = torch.zeros_like(batch.token_weights)
        return ops.edge_softmax_aggregate(scores, tokens[:, None], batch.document_means)

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)


class ACGCN(DatingNetwork):
    """The paper's Attentive Context model: a BiLSTM, an S-GCN, and attention over the words.

    Call it on a batch from `collate`, for the logits `[documents, classes]`.
    """

    architecture = Architecture(pools_words=True, temporal_layers=0, attentive=True)


class OEGCN(DatingNetwork):
    """The paper's Ordered Event model: a BiLSTM, an S-GCN, and two AT-GCN layers over the links.

    Call it on a batch from `collate`, for the logits `[documents, classes]`.
    """

    architecture = Architecture(pools_words=False, temporal_layers=2, attentive=True)


class NeuralDater(DatingNetwork):
    """The mean of the words beside one T-GCN layer."""

    architecture = Architecture(pools_words=True, temporal_layers=1, attentive=False)


class AttentiveNeuralDater(DatingNetwork):
    """AC-GCN and OE-GCN under one classifier."""

    architecture = Architecture(pools_words=True, temporal_layers=2, attentive=True)


class SyntacticGCN(DatingNetwork):
    """NeuralDater without its temporal graph."""

    architecture = Architecture(pools_words=True, temporal_layers=0, attentive=False)


class TemporalGCN(DatingNetwork):
    """NeuralDater without its pooled words."""

    architecture = Architecture(pools_words=False, temporal_layers=1, attentive=False)


NETWORKS: dict[str, type[DatingNetwork]] = {
    "ac-gcn": ACGCN,
    "oe-gcn": OEGCN,
    "neuraldater": NeuralDater,
    "attentive-neuraldater": AttentiveNeuralDater,
    "s-gcn": SyntacticGCN,
    "t-gcn": TemporalGCN,
}


def attention(
    network: DatingNetwork, batch: NetworkBatch
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The paper's Figures 5 and 6, for an unpruned batch; `None` for one that the network lacks.

    These are each token's weight, and each link's from source to target and back, averaged over
    the layers.
    """
    words = links = None
    tokens = network.sgcn(network._encode(batch), batch.syntax)
    if network.pool is not None:
        _, weights = network.pool(tokens, batch.offsets, return_weights=True)
        words = weights[:, 0].float().cpu().numpy()
    if network.temporal and network.architecture.attentive:
        nodes, by_layer = network._first_node_states(tokens, batch), []
        for layer, graph in zip(network.temporal, batch.temporal, strict=True):
            nodes, weights = layer(nodes, graph, return_weights=True)
            by_layer.append(weights.float().view(2, len(weights) // 2).T)
        links = torch.stack(by_layer).mean(dim=0).cpu().numpy()
    return words, links
