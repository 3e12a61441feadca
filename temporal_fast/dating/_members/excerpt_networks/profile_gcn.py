"""AC-GCN for a mixed archive: which terms keep their years from one genre to another?"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ....text import Vocabulary
from ....text._ragged import span_array
from ....text._terms import FIRST_TOKEN
from ....training import to_device
from ..._evidence import Findings
from ..networks.batches.tensors import NetworkBatch
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from ..year_profiles.table import ProfiledTerms, Profiles, profiled_rows
from ..year_profiles.views import VIEWS
from .member import ExcerptMember, restored_network
from .networks import ProfileGCN, TermBatch

_PROFILES = "profiles"


class ProfileGCNMember(ExcerptMember[ProfileGCN]):
    """It has a channel of log odds for each of `VIEWS`."""

    name = "profile-gcn"
    channels = (Channel(name, smoothed=True, log_odds=True),) * len(VIEWS)

    def __init__(self, network: ProfileGCN, vocabulary: Vocabulary, profiles: Profiles) -> None:
        self.network, self.vocabulary, self.profiles = network, vocabulary, profiles
        self.classes = profiles.classes

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "ProfileGCNMember | None" = None
    ) -> "ProfileGCNMember":
        """What `start` trusts holds for any year, so it only counts the texts, as a new source."""
        assert start is not None
        added = Profiles.of(task.census, profiled_rows(task.census))
        return cls(start.network, start.vocabulary, start.profiles.joined(added))

    def _scores(self, network: ProfileGCN, batch: MemberInput) -> Tensor:
        terms = self.profiles.terms_of(batch.texts)
        return self.profiles.sums(terms, network(self._batch(batch, terms)))

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """Each token's share of the evidence: its terms' trust times their profiles' spread."""
        (text,), (document,) = batch.texts, batch.documents
        terms, spans = self.profiles.terms_of([text]), span_array(document.spans)
        with self._predicting() as network:
            weights = network(self._batch(batch, terms)).cpu().numpy()
        strengths = (weights[..., None] * self.profiles.views(terms)).sum(axis=1).std(axis=1)
        tokens = _tokens_at(spans, text.spans[terms.known.terms[:, FIRST_TOKEN], 0])
        attention = np.bincount(tokens[tokens >= 0], strengths[tokens >= 0], len(spans)) + 1e-9
        return Findings(word_attention=(attention / attention.sum()).astype(np.float32))

    def _batch(self, batch: MemberInput, terms: ProfiledTerms) -> TermBatch:
        plan, owners = self._plan(batch.excerpts), terms.known.owners
        firsts = np.split(terms.known.terms[:, FIRST_TOKEN], terms.offsets[1:-1])
        rows = zip(batch.excerpts, batch.texts, firsts, strict=True)
        tokens = np.concatenate(
            [_tokens_at(excerpt.spans, text.spans[own, 0]) for excerpt, text, own in rows]
        )
        in_excerpt = np.flatnonzero(tokens >= 0)
        whole = TermBatch(
            NetworkBatch.from_plan(plan, self.network.architecture),
            # The network has no weights for sources that were added after its training.
            self.profiles.features(terms)[:, : self.network.num_features],
            torch.from_numpy(in_excerpt),
            torch.from_numpy((tokens + plan.offsets[owners])[in_excerpt]),
            torch.from_numpy(owners),
            torch.from_numpy(terms.offsets[:-1]),
        )
        return to_device(whole, self.device)

    def export(self) -> dict[str, Part]:
        own = self._exported_network(sources=self.network.num_sources)
        return {self.name: own, _PROFILES: self.profiles.export()}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "ProfileGCNMember":
        config, weights = stored.tensors(name)
        kind = partial(ProfileGCN, num_sources=config["sources"])
        profiles = Profiles.restore(*stored.arrays(_PROFILES), stored.classes)
        return cls(*restored_network(kind, config, weights), profiles)


def _tokens_at(spans: np.ndarray, characters: np.ndarray) -> np.ndarray:
    """The token that holds each character, or -1."""
    tokens = spans[:, 0].searchsorted(characters, side="right") - 1
    return np.where(characters < np.append(spans[:, 1], 0)[tokens], tokens, -1)
