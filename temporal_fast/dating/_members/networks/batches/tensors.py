"""One batch as the tensors and prepared graphs that a network reads."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..... import ops
from .....text import LINK_LABELS
from .....training import to_device
from ..config import Architecture
from .plan import Plan


@dataclass
class NetworkBatch:
    """See `Plan`. It holds no Python number, so a CUDA graph can be replayed on another.

    With `projections`, the LSTM's cached inputs, `rows` index those and `profiles`, not `words`.
    """

    offsets: Tensor
    words: Tensor
    profiles: Tensor | None
    rows: Tensor
    token_weights: Tensor
    syntax: ops.ConvGraph
    document_means: ops.EdgeGraph | None = None
    node_means: ops.EdgeGraph | None = None
    mean_scores: Tensor | None = None
    is_dct: Tensor | None = None
    temporal: tuple[ops.ConvGraph, ...] = ()
    projections: Tensor | None = None

    def to(self, device: str | torch.device) -> "NetworkBatch":
        """The batch on `device`."""
        return to_device(self, torch.device(device))

    @classmethod
    def from_plan(cls, plan: Plan, architecture: Architecture) -> "NetworkBatch":
        syntax_rows = _optional(plan.syntax_rows)
        batch = cls(
            offsets=_tensor(plan.offsets),
            words=_tensor(plan.words),
            profiles=_optional(plan.profiles),
            rows=_tensor(plan.rows),
            token_weights=_tensor(plan.token_weights),
            syntax=ops.ConvGraph.from_heads(_tensor(plan.heads), rows=syntax_rows),
        )
        tokens, lengths = len(plan.rows), np.diff(plan.offsets)
        if architecture.pools_words and not architecture.attentive:
            edges = np.stack([np.arange(tokens), np.repeat(np.arange(len(lengths)), lengths)])
            batch.document_means = ops.EdgeGraph(_tensor(edges), None, (tokens, len(lengths)))
        if plan.layers:
            nodes = plan.num_nodes
            sources = tokens if syntax_rows is None else len(syntax_rows)
            batch.node_means = ops.EdgeGraph(_tensor(plan.mean_edges), None, (sources, nodes))
            batch.mean_scores = _tensor(plan.mean_scores)
            is_dct = np.zeros((nodes, 1), np.float32)
            is_dct[plan.dct_nodes] = 1
            batch.is_dct = _tensor(is_dct)
            for layer in plan.layers:
                edge_index, labels, rows = map(_tensor, layer)
                graph = ops.ConvGraph.from_edges(edge_index, labels, nodes, len(LINK_LABELS), rows)
                batch.temporal += (graph,)
                nodes = len(rows)
        return batch


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array))


def _optional(array: np.ndarray | None) -> Tensor | None:
    return None if array is None else _tensor(array)
