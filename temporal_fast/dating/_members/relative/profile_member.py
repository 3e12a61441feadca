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

from ....text import Vocabulary, offsets_of
from ....text._ragged import span_array
from ....training import to_device
from ..._evidence import Findings
from ..census import Census, class_shares
from ..excerpts import Excerpt
from ..networks.batches.arrays import DocumentArrays
from ..networks.batches.tensors import NetworkBatch
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from .member import RelativeMember, restored_network, untrained_network
from .networks import ProfileGCN, TermBatch
from .profiles import VIEWS, Profiles, TextTerms, profiled_rows

_PROFILES = "profiles"
# In training, the classes that a source lacks still have this share of it, all together.
_ABSENT_SHARE = 0.2
_DOCUMENTS_OF_AN_EPOCH = 20_000
_PREDICTION_DOCUMENTS = 16  # A term's profiles take 2 KB.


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
        num_sources, num_classes = census.sizes.shape
        own_counts = census.counts[rows].reshape(-1, num_classes).tocsr()
        frequencies, by_source = census.frequencies[rows], census.by_source[rows].toarray()
        terms = []
        for document, source in zip(documents, sources, strict=True):
            known = self.profiles.terms_of(task.texts[document])
            elsewhere = frequencies[known.rows] > by_source[known.rows, source]
            terms.append(TextTerms(*(values[elsewhere] for values in known)))
        arrays = self._arrays(excerpts)
        priors = torch.from_numpy(np.log(class_shares(census.sizes) + _ABSENT_SHARE / num_classes))

        def collate(indices: Sequence[int]) -> tuple[TermBatch, Tensor, Tensor]:
            some = [terms[index] for index in indices]
            rows = np.concatenate([own.rows for own in some])
            left_out = np.repeat(sources[indices], [len(own.rows) for own in some])
            by_class, by_source = self.profiles.counts(rows)
            by_class -= own_counts[rows * num_sources + left_out].toarray()
            by_source[np.arange(len(rows)), left_out] = 0
            batch = self._batch(excerpts, arrays, indices, some, (by_class, by_source))
            return batch, priors[sources[indices]], torch.from_numpy(labels[indices])

        def loss(network: ProfileGCN, example: tuple[TermBatch, Tensor, Tensor]) -> Tensor:
            batch, prior, gold = example
            return F.cross_entropy(network(batch).sum(dim=2) + prior, gold)

        self._fit(task, arrays, collate, loss, _DOCUMENTS_OF_AN_EPOCH)

    def _scores(self, network: ProfileGCN, batch: MemberInput) -> Tensor:
        parts = []
        for start in range(0, len(batch.texts), _PREDICTION_DOCUMENTS):
            some = slice(start, start + _PREDICTION_DOCUMENTS)
            terms = [*map(self.profiles.terms_of, batch.texts[some])]
            parts.append(network(self._whole_batch(batch.excerpts[some], terms)))
        return torch.cat(parts)

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """Each token's share of the evidence: its terms' trust times their profiles' spread."""
        (text,), (document,) = batch.texts, batch.documents
        terms, spans = self.profiles.terms_of(text), span_array(document.spans)
        with self.precision.predicting(self.network, self.device) as network:
            whole = self._whole_batch(batch.excerpts, [terms])
            evidence = (network.weights(whole)[..., None] * whole.profiles).sum(dim=1)
        strengths = evidence.cpu().numpy().std(axis=1)
        tokens = _tokens_at(spans, terms.starts)
        attention = np.bincount(tokens[tokens >= 0], strengths[tokens >= 0], len(spans)) + 1e-9
        return Findings(word_attention=(attention / attention.sum()).astype(np.float32))

    def _whole_batch(self, excerpts: Sequence[Excerpt], terms: Sequence[TextTerms]) -> TermBatch:
        counts = self.profiles.counts(np.concatenate([own.rows for own in terms]))
        batch = self._batch(excerpts, self._arrays(excerpts), [*range(len(terms))], terms, counts)
        return to_device(batch, self.device)

    def _batch(
        self,
        excerpts: Sequence[Excerpt],
        arrays: DocumentArrays,
        indices: Sequence[int],
        terms: Sequence[TextTerms],
        counts: tuple[np.ndarray, np.ndarray],
    ) -> TermBatch:
        plan, lengths = self._plan(arrays, indices), [len(own.rows) for own in terms]
        owners = np.repeat(np.arange(len(terms)), lengths)
        pairs = zip(indices, terms, strict=True)
        tokens = np.concatenate([_tokens_at(excerpts[i].spans, own.starts) for i, own in pairs])
        in_excerpt = np.flatnonzero(tokens >= 0)
        joined = TextTerms(*map(np.concatenate, zip(*terms, strict=True)))
        features, profiles = self.profiles.describe(joined, *counts)
        return TermBatch(
            NetworkBatch.from_plan(plan, self.network.architecture),
            # The network has no weights for sources that were added after its training.
            torch.from_numpy(features[:, : self.network.num_features]),
            profiles,
            torch.from_numpy(in_excerpt),
            torch.from_numpy((tokens + plan.offsets[owners])[in_excerpt]),
            torch.from_numpy(owners),
            torch.from_numpy(offsets_of(lengths)[:-1]),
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
