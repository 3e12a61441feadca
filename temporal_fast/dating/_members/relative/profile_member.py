"""AC-GCN for a mixed archive: which terms keep their years from one genre to another?

A training document is shown the profiles of the other sources alone, as a text of a new kind would
find them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ....text import Vocabulary
from ....text._ragged import span_array
from ....text._terms import FIRST_TOKEN
from ....training import to_device
from ..._evidence import Findings
from ..census import Census, class_shares
from ..excerpts import Excerpt
from ..hashed_text import HashedText
from ..networks.batches.arrays import DocumentArrays
from ..networks.batches.tensors import NetworkBatch
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from ..year_profiles.table import ProfiledTerms, Profiles, SourceCounts, profiled_rows
from ..year_profiles.views import VIEWS
from .member import RelativeMember, restored_network, untrained_network
from .networks import ProfileGCN, TermBatch

_PROFILES = "profiles"
# In training, the classes that a source lacks still have this share of it, all together.
_ABSENT_SHARE = 0.2
_DOCUMENTS_OF_AN_EPOCH = 20_000


class ProfileMember(RelativeMember):
    """It has a channel of log odds for each of `VIEWS`."""

    name = "ac-gcn"
    channels = (Channel(name, smoothed=True, log_odds=True),) * len(VIEWS)
    network: ProfileGCN

    def __init__(self, network: ProfileGCN, vocabulary: Vocabulary, profiles: Profiles) -> None:
        self.network, self.vocabulary, self.profiles = network, vocabulary, profiles
        self.classes = profiles.classes

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "ProfileMember | None" = None
    ) -> "ProfileMember":
        """What `start` trusts holds for any year, so it only counts the texts, as a new source."""
        census = task.census
        rows = profiled_rows(census)
        profiles = Profiles.of(census, rows)
        if start is not None:
            return cls(start.network, start.vocabulary, start.profiles.joined(profiles))
        kind = partial(ProfileGCN, num_sources=len(census.sizes))
        member = cls(*untrained_network(kind, task), profiles)
        member._learn_across_sources(task, census, rows)
        return member

    def _learn_across_sources(self, task: MemberTask, census: Census, rows: np.ndarray) -> None:
        documents, excerpts = list(task.excerpts), list(task.excerpts.values())
        assert task.sources is not None
        labels, sources = task.labels[documents], task.sources[documents]
        held_out, num_classes = SourceCounts(census, rows), len(self.classes)
        arrays = self._arrays(excerpts)
        priors = torch.from_numpy(np.log(class_shares(census.sizes) + _ABSENT_SHARE / num_classes))

        def collate(indices: Sequence[int]) -> tuple[TermBatch, ProfiledTerms, Tensor, Tensor]:
            texts = [task.texts[documents[index]] for index in indices]
            terms = held_out.without(self.profiles.terms_of(texts), sources[indices])
            batch = self._batch(texts, excerpts, arrays, indices, terms)
            return batch, terms, priors[sources[indices]], torch.from_numpy(labels[indices])

        def loss(
            network: ProfileGCN, example: tuple[TermBatch, ProfiledTerms, Tensor, Tensor]
        ) -> Tensor:
            batch, terms, prior, gold = example
            odds = self.profiles.sums(terms, network(batch))
            return F.cross_entropy(odds.sum(dim=2) + prior, gold)

        self._fit(task, arrays, collate, loss, _DOCUMENTS_OF_AN_EPOCH)

    def _scores(self, network: ProfileGCN, batch: MemberInput) -> Tensor:
        terms = self.profiles.terms_of(batch.texts)
        return self.profiles.sums(terms, network(self._whole_batch(batch, terms)))

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """Each token's share of the evidence: its terms' trust times their profiles' spread."""
        (text,), (document,) = batch.texts, batch.documents
        terms, spans = self.profiles.terms_of([text]), span_array(document.spans)
        with self.precision.predicting(self.network, self.device) as network:
            weights = network(self._whole_batch(batch, terms)).cpu().numpy()
        strengths = (weights[..., None] * self.profiles.views(terms)).sum(axis=1).std(axis=1)
        tokens = _tokens_at(spans, text.spans[terms.known.terms[:, FIRST_TOKEN], 0])
        attention = np.bincount(tokens[tokens >= 0], strengths[tokens >= 0], len(spans)) + 1e-9
        return Findings(word_attention=(attention / attention.sum()).astype(np.float32))

    def _whole_batch(self, batch: MemberInput, terms: ProfiledTerms) -> TermBatch:
        arrays, indices = self._arrays(batch.excerpts), range(len(batch.texts))
        whole = self._batch(batch.texts, batch.excerpts, arrays, [*indices], terms)
        return to_device(whole, self.device)

    def _batch(
        self,
        texts: Sequence[HashedText],
        excerpts: Sequence[Excerpt],
        arrays: DocumentArrays,
        indices: Sequence[int],
        terms: ProfiledTerms,
    ) -> TermBatch:
        plan, owners = self._plan(arrays, indices), terms.known.owners
        firsts = np.split(terms.known.terms[:, FIRST_TOKEN], terms.offsets[1:-1])
        rows = zip(indices, texts, firsts, strict=True)
        tokens = np.concatenate(
            [_tokens_at(excerpts[index].spans, text.spans[own, 0]) for index, text, own in rows]
        )
        in_excerpt = np.flatnonzero(tokens >= 0)
        return TermBatch(
            NetworkBatch.from_plan(plan, self.network.architecture),
            # The network has no weights for sources that were added after its training.
            self.profiles.features(terms)[:, : self.network.num_features],
            torch.from_numpy(in_excerpt),
            torch.from_numpy((tokens + plan.offsets[owners])[in_excerpt]),
            torch.from_numpy(owners),
            torch.from_numpy(terms.offsets[:-1]),
        )

    def export(self) -> dict[str, Part]:
        config, weights = self._exported_network()
        own = {**config, "sources": self.network.num_sources}, weights
        return {self.name: own, _PROFILES: self.profiles.export()}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "ProfileMember":
        config, weights = stored.tensors(name)
        kind = partial(ProfileGCN, num_sources=config["sources"])
        profiles = Profiles.restore(*stored.arrays(_PROFILES), stored.classes)
        return cls(*restored_network(kind, config, weights), profiles)


def _tokens_at(spans: np.ndarray, characters: np.ndarray) -> np.ndarray:
    """The token that holds each character, or -1."""
    tokens = spans[:, 0].searchsorted(characters, side="right") - 1
    return np.where(characters < np.append(spans[:, 1], 0)[tokens], tokens, -1)
