"""A small network that says in which of the text's times each event falls, if in any."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._models.dropout import dropout
from ..._models.settings import standard_settings
from ...times._periods import Period
from .._story import Story
from .features import FEATURES, SLOTS, Candidates, find_candidates

_DROPOUT, _STATE_DROPOUT = 0.2, 0.4


class ContextDate(NamedTuple):
    """An event's likeliest period.

    Attributes:
        probability: That the event falls in it.
        share: The same, given that it falls in one of the text's times at all.
    """

    period: Period
    probability: float
    share: float


class ContextNetwork(torch.nn.Module):
    """It also learns to do without the states, for use with another annotator than its own.

    Attributes:
        annotator: The fingerprint of the annotator whose states it reads.
    """

    def __init__(self, annotator: str, state_size: int, width: int = 96) -> None:
        super().__init__()
        self.annotator, self.state_size, self.width = annotator, state_size, width
        self.features = torch.nn.Parameter(0.05 * torch.randn(FEATURES, width))
        self.event = torch.nn.Linear(state_size, 2 * width)
        self.time = torch.nn.Linear(2 * state_size, 2 * width)
        self.output = torch.nn.Linear(width, 1)
        self.without_states = torch.nn.Parameter(torch.zeros(width))

    @property
    def config(self) -> dict[str, str | int]:
        return {"annotator": self.annotator, "state_size": self.state_size, "width": self.width}

    def forward(self, batch: Candidates, reads_states: bool = True) -> Tensor:
        """Log-probabilities `[events, SLOTS + 1]`. The last is that of none of the candidates."""
        pairs = F.embedding_bag(batch.features.flatten(0, 1), self.features, mode="sum")
        pairs = pairs.view(-1, SLOTS, self.width)
        if reads_states:
            event, query = self.event(self._drop(batch.events))[:, None].chunk(2, dim=2)
            time, key = F.embedding(batch.slots, self.time(self._drop(batch.times))).chunk(2, dim=2)
            pairs = pairs + event + time + query * key
        else:
            pairs = pairs + self.without_states
        logits = self.output(dropout(pairs.relu(), _DROPOUT, self.training))[..., 0]
        return F.pad(logits.masked_fill(~batch.is_valid, -torch.inf), (0, 1)).log_softmax(1)

    def _drop(self, states: Tensor) -> Tensor:
        return 0.2 * dropout(states, _STATE_DROPOUT, self.training)

    @standard_settings()
    @torch.no_grad()
    def predict(self, story: Story, annotator: str) -> list[ContextDate | None]:
        """Each event's likeliest period. Times with one value add up."""
        reads_states = annotator == self.annotator and story.annotation.states_of is not None
        found = find_candidates(story, self.state_size if reads_states else None)
        if found is None:
            return [None] * len(story.anchors)
        candidates, periods = found
        probabilities = self(candidates, reads_states).exp().numpy()[:, :SLOTS]
        first = {period: number for number, period in enumerate(periods)}
        values = np.array([first[period] for period in periods])[candidates.slots.numpy()]
        totals = ((values[:, :, None] == values[:, None]) * probabilities[:, None]).sum(axis=2)
        best, chances = values[np.arange(len(values)), totals.argmax(axis=1)], totals.max(axis=1)
        shares = chances / probabilities.sum(axis=1).clip(min=1e-30)
        chosen = map(periods.__getitem__, best.tolist())
        return list(map(ContextDate, chosen, chances.tolist(), shares.tolist()))
