"""The head that relates any two nodes, whether or not a corpus would link them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...text import LINK_LABELS
from .._decoding.links import PAIR_FEATURES

RELATIONS = (*LINK_LABELS, "VAGUE")
"""What one node may be to another. Only a corpus that marks vague pairs teaches the last."""


class Relations(torch.nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.source = torch.nn.Linear(width, hidden)
        self.target = torch.nn.Linear(width, hidden)
        self.features = torch.nn.Parameter(0.3 * torch.randn(PAIR_FEATURES, hidden))
        self.creation_time = torch.nn.Parameter(0.3 * torch.randn(hidden))
        self.output = torch.nn.Linear(hidden, len(RELATIONS))

    def forward(self, nodes: Tensor, sources: Tensor, targets: Tensor, features: Tensor) -> Tensor:
        """Logits `[n, RELATIONS]` of "source is ... target", for `n` pairs of rows of `nodes`."""
        pairs = F.embedding(sources, self.source(nodes)) + F.embedding(targets, self.target(nodes))
        return self.output(F.relu(pairs + F.embedding_bag(features, self.features, mode="sum")))

    def to_creation_time(self, nodes: Tensor) -> Tensor:
        return self.output(F.relu(self.source(nodes) + self.creation_time))
