"""The head that relates any two nodes, whether or not a corpus would link them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...text import LINK_LABELS
from .._decoding.links import PAIR_FEATURES, Candidates
from .layers import pair_logits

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

    def forward(self, nodes: Tensor, candidates: Candidates) -> Tensor:
        """Logits `[E, 1 + K, RELATIONS]` of each event to the creation time and its candidates."""
        sources = self.source(nodes[: len(candidates.targets)])
        pairs = pair_logits(
            sources,
            self.target(nodes),
            candidates.targets,
            self.features,
            candidates.features,
            self.output.weight,
            self.output.bias,
        )
        return torch.cat([self.output(F.relu(sources + self.creation_time))[:, None], pairs], 1)
