"""The paper's two networks with heads that are the same for every year."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import ops
from ..networks.batches.tensors import NetworkBatch
from ..networks.config import NetworkConfig
from ..networks.network import ACGCN, OEGCN
from ..year_profiles.views import NUM_FEATURES, VIEWS

# An offset's score is interpolated between these, and is that of the outermost beyond them.
_KNOTS = (-40, -20, -10, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 15, 25, 40)
_REACH = _KNOTS[-1]


class OffsetBatch(NamedTuple):
    """Excerpts, and the years that they name.

    Attributes:
        excerpts: Their tokens and graphs.
        tokens: The token of each named year.
        nodes: Its node in the temporal graph.
        offsets: `[named years, candidates]`: each candidate year less the named one.
        owners: The edges from the named years to their documents.
        counts: `[documents, 1]` named years.
    """

    excerpts: NetworkBatch
    tokens: Tensor
    nodes: Tensor
    offsets: Tensor
    owners: ops.EdgeGraph
    counts: Tensor


class OffsetGCN(OEGCN):
    """OE-GCN in offsets: each named year scores (year of writing - that year), unaware of itself.

    The AT-GCN layers bring it the tenses and links of the events nearby.
    """

    ramps: Tensor

    def __init__(self, num_words: int, config: NetworkConfig) -> None:
        super().__init__(num_words, len(_KNOTS), **_layer_settings(config))
        self.config = config
        self.join = torch.nn.Linear(3 * config.width + config.embedding_size, config.width)
        self.attention = torch.nn.Linear(config.width, 1, bias=False)
        # The classifier gives the rise from knot to knot, so that a cliff takes one weight.
        offsets, steps = np.arange(-_REACH, _REACH + 1), np.triu(np.ones((len(_KNOTS),) * 2))
        ramps = np.array([np.interp(offsets, _KNOTS, step) for step in steps], np.float32)
        self.register_buffer("ramps", torch.from_numpy(ramps - ramps[:, [_REACH]]), False)

    def forward(self, batch: OffsetBatch) -> Tensor:  # type: ignore[override]
        """`[documents, candidates, 2]`: the named years' joint log odds, and their mean chances."""
        excerpts = batch.excerpts
        context, nodes, _ = self._read(excerpts)
        words = excerpts.words[excerpts.rows[batch.tokens]]
        spellings = F.embedding(self.embedding_rows[words], self.embeddings)
        parts = [context[batch.tokens], nodes[batch.nodes], spellings.to(context.dtype)]
        states = F.relu(self.join(torch.cat(parts, dim=1)))
        by_offset = (self.classifier(states) @ self.ramps).float()
        attention = self.attention(states)[:, 0].float()
        places = batch.offsets.clamp(-_REACH, _REACH) + _REACH
        votes = torch.stack([by_offset, by_offset.softmax(dim=1)], dim=2)
        votes = votes.gather(1, places[..., None].expand(-1, -1, 2)).flatten(1)
        means = ops.edge_softmax_aggregate(attention, votes[:, None], batch.owners)
        odds, chances = means.view(len(means), -1, 2).unbind(dim=2)
        # The years of one text are not independent witnesses.
        return torch.stack([odds * batch.counts.sqrt(), chances], dim=2)

    def link_attention(self, batch: OffsetBatch) -> np.ndarray:
        """`[links, 2]`: the weight from source to target and back, averaged over the layers."""
        weights = torch.stack(self._read(batch.excerpts)[2]).float().mean(dim=0)
        return weights.view(2, len(weights) // 2).T.cpu().numpy()

    def _read(self, excerpts: NetworkBatch) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The tokens' and the nodes' states, and each layer's attention."""
        context, attention = self._encode(excerpts), []
        nodes = self._first_node_states(self._drop(self.sgcn(context, excerpts.syntax)), excerpts)
        for layer, graph in zip(self.temporal, excerpts.temporal, strict=True):
            change, weights = layer(nodes, graph, return_weights=True)
            nodes = nodes + self._drop(change)
            attention.append(weights)
        return context, nodes, attention


class TermBatch(NamedTuple):
    """Excerpts, and the known terms of the whole texts.

    Attributes:
        excerpts: Their tokens and graphs.
        features: `[terms, features]`.
        in_excerpt: The terms that first occur in an excerpt.
        tokens: Their tokens there.
        owners: Each term's document.
        offsets: Where each document's terms start.
    """

    excerpts: NetworkBatch
    features: Tensor
    in_excerpt: Tensor
    tokens: Tensor
    owners: Tensor
    offsets: Tensor


class ProfileGCN(ACGCN):
    """AC-GCN over year profiles: its attention is how far to trust each term in another genre.

    It judges a term by its counts and, within the excerpt, by its context.
    """

    def __init__(self, num_words: int, config: NetworkConfig, num_sources: int) -> None:
        super().__init__(num_words, len(VIEWS), **_layer_settings(config))
        self.config, self.pool = config, None
        self.num_sources, self.num_features = num_sources, NUM_FEATURES + num_sources
        self.describe = torch.nn.Linear(self.num_features, config.width)
        self.hidden = torch.nn.Linear(config.width, config.width)
        self.log_scales = torch.nn.Parameter(torch.zeros(len(VIEWS)))

    def forward(self, batch: TermBatch) -> Tensor:  # type: ignore[override]
        """The `[terms, views]` weights, of bounded length in a document however long it is."""
        context = self._encode(batch.excerpts)
        tokens = self._drop(self.sgcn(context, batch.excerpts.syntax))
        states = self.describe(batch.features)
        states = states.index_add(0, batch.in_excerpt, tokens[batch.tokens].to(states.dtype))
        trust = F.softplus(self.classifier(F.relu(self.hidden(F.relu(states)))).float())
        squares = trust.new_ones(len(batch.offsets), len(VIEWS))
        squares = squares.index_add(0, batch.owners, trust.square())
        return trust * squares.rsqrt()[batch.owners] * self.log_scales.exp()


def _layer_settings(config: NetworkConfig) -> dict[str, Any]:
    names = ("width", "embedding_size", "dropout", "word_dropout", "gated", "encoder")
    return {name: getattr(config, name) for name in names}
