"""The profiles member: which terms point to the same years in every genre?

A training document is shown the profiles of the other sources alone, as a text of a new kind would
find them.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import nn
from ...._models.seeding import seeded
from ....training import to_device
from ..._training.sources import balanced_sample
from ..census import class_shares
from ..neural import restored
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from ..year_profiles.table import ProfiledTerms, Profiles, SourceCounts, profiled_rows
from ..year_profiles.views import NUM_FEATURES, VIEWS
from .member import WordNetworkMember

_NETWORK = "profiles.network"
# In training, the classes that a source lacks still have this share of it, all together.
_ABSENT_SHARE = 0.2
_TRAINING_DOCUMENTS, _DOCUMENTS_OF_AN_EPOCH = 60_000, 40_000


class TermBatch(NamedTuple):
    """The known terms of some texts, their `[terms, features]`, and where each text's start."""

    terms: ProfiledTerms
    features: Tensor
    offsets: Tensor


class TrustNetwork(torch.nn.Module):
    """Judges how far to trust each term, by its counts and by those of the text's other terms."""

    def __init__(self, num_sources: int, width: int) -> None:
        super().__init__()
        self.num_sources, self.width = num_sources, width
        self.describe = torch.nn.Linear(NUM_FEATURES + num_sources, width)
        self.pool = nn.AttentionPool(width, width // 2 + 1)
        self.context = torch.nn.Linear(width, width, bias=False)
        self.hidden = torch.nn.Linear(width, width)
        self.trust = torch.nn.Linear(width, len(VIEWS))
        self.log_scales = torch.nn.Parameter(torch.zeros(len(VIEWS)))

    def forward(self, features: Tensor, offsets: Tensor) -> Tensor:
        """float32 `[terms, views]`, of bounded length in each document however long it is."""
        owners = torch.repeat_interleave(offsets.diff(), output_size=len(features))
        # There are no weights for sources that were added after training.
        states = F.relu(self.describe(features[:, : self.describe.in_features]))
        context = self.context(self.pool(states, offsets)[:, 0]).index_select(0, owners)
        trust = F.softplus(self.trust(F.relu(self.hidden(states) + context)).float())
        squares = trust.new_ones(len(offsets) - 1, len(VIEWS)).index_add(0, owners, trust.square())
        return trust * (squares.rsqrt() * self.log_scales.exp()).index_select(0, owners)


class ProfilesMember(WordNetworkMember[TrustNetwork]):
    """Sums the year profiles of a text's terms, with a channel of log odds for each of `VIEWS`."""

    name = "profiles"
    channels = (Channel(name, smoothed=True, log_odds=True),) * len(VIEWS)

    def __init__(self, network: TrustNetwork, profiles: Profiles) -> None:
        self.network, self.profiles, self.classes = network, profiles, profiles.classes

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "ProfilesMember | None" = None
    ) -> "ProfilesMember":
        """What `start` trusts holds for any year, so it only counts the texts, as a new source."""
        census = task.census
        rows = profiled_rows(census)
        profiles = Profiles.of(census, rows)
        if start is not None:
            return cls(start.network, start.profiles.joined(profiles))
        with seeded(task.seed):
            member = cls(TrustNetwork(len(census.sizes), task.network.width), profiles)
        member._learn_across_sources(task, SourceCounts(census, rows))
        return member

    def _learn_across_sources(self, task: MemberTask, counts: SourceCounts) -> None:
        sources, profiles = task.sources, self.profiles
        assert sources is not None
        priors = np.log(class_shares(profiles.sizes) + _ABSENT_SHARE / len(self.classes))
        sample = balanced_sample(sources, task.years, _TRAINING_DOCUMENTS)

        def collate(indices: Sequence[int]) -> tuple[TermBatch, Tensor, Tensor]:
            known = profiles.terms_of(task.texts[row] for row in indices)
            prior, gold = priors[sources[indices]], task.labels[indices]
            batch = self._batch(counts.without(known, sources[indices]))
            return batch, torch.from_numpy(prior), torch.from_numpy(gold)

        def loss(network: TrustNetwork, example: tuple[TermBatch, Tensor, Tensor]) -> Tensor:
            batch, prior, gold = example
            return F.cross_entropy(self._odds(network, batch).sum(dim=2) + prior, gold)

        def draw(rng: np.random.Generator) -> np.ndarray:
            return rng.permutation(sample)[:_DOCUMENTS_OF_AN_EPOCH]

        self._fit(task, task.network, draw, collate, loss)

    def _scores(self, network: TrustNetwork, batch: MemberInput) -> Tensor:
        terms = self._batch(self.profiles.terms_of(batch.texts))
        return self._odds(network, to_device(terms, self.device))

    def _odds(self, network: TrustNetwork, batch: TermBatch) -> Tensor:
        return self.profiles.sums(batch.terms, network(batch.features, batch.offsets))

    def _batch(self, terms: ProfiledTerms) -> TermBatch:
        return TermBatch(terms, self.profiles.features(terms), torch.from_numpy(terms.offsets))

    def export(self) -> dict[str, Part]:
        settings = {"num_sources": self.network.num_sources, "width": self.network.width}
        return {self.name: self.profiles.export(), _NETWORK: (settings, self._weights())}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "ProfilesMember":
        settings, weights = stored.tensors(_NETWORK)
        network = restored(partial(TrustNetwork, **settings), weights)
        return cls(network, Profiles.restore(*stored.arrays(name), stored.classes))
