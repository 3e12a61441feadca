"""The era member: the period of a text of any genre, from its common words and its punctuation.

Names and subjects give the year within an era, but only in the genres that were trained on. So
this network reads only terms that many sources share, and every period weighs the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import nn
from ...._models.seeding import seeded
from ....text._ragged import span_array, token_ranges
from ....text._terms import KIND_MASK, LOWER_PAIR
from ....training import to_device
from ..._evidence import Findings
from ..._year_classes import YearClasses
from ..hashed_text import HashedText, known_terms_of
from ..neural import class_means, restored
from ..packing import pack, unpack
from ..protocol import LEAST_LOG_PROBABILITY, Channel, MemberInput, MemberTask, Part, StoredParts
from .member import WordNetworkMember

_PERIODS = 24  # The network scores this many periods, such as decades, and interpolates.
_DOCUMENTS_OF_A_SOURCE_AND_PERIOD = 900
# The shares of the sources that must have a word, and a pair of words, in two documents.
_SOURCES_OF_A_WORD, _SOURCES_OF_A_PAIR = 5 / 18, 5 / 9
_MAX_TERMS = 50_000
_MARKS = (",", ";", ":", ".…", "?", "!", "(", "-‐‑–—", '"“”', "'‘’", "&", "%")
_HOPS, _HIDDEN = 2, 128
# A network's errors on a new genre are partly chance, so several narrow ones beat one wide one.
_NETWORKS, _LEARNING_RATE_FACTOR = 4, 1.7
_INPUT_SCALE = 5.0
_SATURATION = 400  # Evidence grows as the root of the number of terms, up to this many.
_KEPT_TERMS, _MARK_NOISE = 0.6, 0.2
# A term in under this share of the documents names a subject, and may be lent to other texts.
_SUBJECT_SHARE, _BORROWING_TEXTS, _PERIODS_IN_USE = 0.005, 0.5, 2
_BATCH_DOCUMENTS, _WEIGHT_DECAY, _LEAST_STEPS = 256, 0.05, 20


class EraBatch(NamedTuple):
    """The rows of some texts' known terms, end to end, and `[texts, marks]` of punctuation."""

    terms: Tensor
    offsets: Tensor
    marks: Tensor


_Example = tuple[EraBatch, Tensor]


class EraNetwork(torch.nn.Module):
    """The paper's word attention over the embeddings of a text's terms, and a small classifier."""

    def __init__(self, num_terms: int, width: int, num_periods: int) -> None:
        super().__init__()
        self.embeddings = torch.nn.Parameter(0.01 * torch.randn(num_terms, width))
        self.pool = nn.AttentionPool(width, width // 2 + 1, _HOPS)
        self.hidden = torch.nn.Linear(_HOPS * width + len(_MARKS), _HIDDEN)
        self.classifier = torch.nn.Linear(_HIDDEN, num_periods)
        self.usual_marks: Tensor
        self.register_buffer("usual_marks", torch.ones(2, len(_MARKS)))

    def forward(self, batch: EraBatch) -> Tensor:
        """`[texts, periods]` scores."""
        sizes = batch.offsets.diff()[:, None].clamp(max=_SATURATION)
        words = self.attend(batch)[0].flatten(1) * (sizes.sqrt() / _INPUT_SCALE)
        mean, deviation = self.usual_marks
        marks = 0.3 * ((batch.marks - mean) / deviation).clamp(-4, 4)
        if self.training:
            marks = marks + _MARK_NOISE * torch.randn_like(marks)
        return self.classifier(F.gelu(self.hidden(torch.cat([words, marks], dim=1)))).float()

    def attend(self, batch: EraBatch) -> tuple[Tensor, Tensor]:
        """`[texts, hops, width]` pooled embeddings, and the `[terms, hops]` attention."""
        inputs = F.embedding(batch.terms, self.embeddings) * _INPUT_SCALE
        return self.pool(inputs, batch.offsets, return_weights=True)


class EraNetworks(torch.nn.Module):
    """Networks that each learn from their own batches, and whose scores are averaged."""

    def __init__(self, num_terms: int, width: int, num_periods: int, count: int) -> None:
        super().__init__()
        self.width = width
        self.networks: Any = torch.nn.ModuleList(
            EraNetwork(num_terms, width, num_periods) for _ in range(count)
        )

    def forward(self, batch: EraBatch) -> Tensor:
        return torch.stack([network(batch) for network in self.networks]).mean(dim=0)

    def attention(self, batch: EraBatch) -> Tensor:
        """The mean weight of each term."""
        return torch.cat([one.attend(batch)[1] for one in self.networks], 1).float().mean(dim=1)


def punctuation(texts: Sequence[HashedText]) -> np.ndarray:
    """`[texts, marks]`: the logarithm of one more than each mark's rate in a hundred words."""
    counts = [[sum(map(text.text.count, marks)) for marks in _MARKS] for text in texts]
    lengths = np.array([text.num_words + 20 for text in texts])
    return np.log1p(100 * np.array(counts) / lengths[:, None]).astype(np.float32)


def _period_years(classes: YearClasses) -> float:
    return max((classes.last - classes.first + 1) / _PERIODS, 1.0)


def _bumps(centres: np.ndarray, classes: YearClasses, spread: float) -> Tensor:
    """`[centres, years of the range]`: a bell around each, `spread` periods wide."""
    gaps = np.arange(classes.first, classes.last + 1) - centres[:, None]
    exponents = -0.5 * (gaps / (spread * _period_years(classes))) ** 2
    return torch.from_numpy(np.exp(exponents) * (exponents > -20)).float()


def _basis(classes: YearClasses) -> Tensor:
    """`[periods, years]`, with a period beyond each end."""
    step = _period_years(classes)
    return _bumps(np.arange(classes.first - step, classes.last + 2 * step, step), classes, 1.0)


class EraMember(WordNetworkMember[EraNetworks]):
    """Its one channel is the log probability per year of each class."""

    name = "era"
    channels = (Channel(name, smoothed=True, log_odds=True),)

    def __init__(self, network: EraNetworks, keys: np.ndarray, classes: YearClasses) -> None:
        """`keys` are the sorted terms that have an embedding."""
        self.network, self.keys, self.classes = network, keys, classes
        self._basis, self._means = _basis(classes), class_means(classes).float()

    @classmethod
    def train(cls, name: str, task: MemberTask, start: EraMember | None = None) -> EraMember:
        """`start` stays as it is: from one source, it would learn genre for period."""
        if start is not None:
            return start
        classes, rng = task.classes, np.random.default_rng(task.seed)
        sources = np.zeros_like(task.labels) if task.sources is None else task.sources
        periods = ((task.years - classes.first) / _period_years(classes)).astype(np.int64)
        cells = sources * _PERIODS + periods
        samples = (rng.permutation(np.flatnonzero(cells == cell)) for cell in np.unique(cells))
        rows = np.concatenate([own[:_DOCUMENTS_OF_A_SOURCE_AND_PERIOD] for own in samples])
        texts = list(task.texts.subset(rows))
        keys = _shared_terms(texts, sources[rows])
        with seeded(task.seed):
            width = max(task.network.width // 2, 1)
            network = EraNetworks(len(keys), width, len(_basis(classes)), _NETWORKS)
        member = cls(network, keys, classes)
        member._learn(task, texts, task.years[rows], periods[rows])
        return member

    def _learn(
        self, task: MemberTask, texts: list[HashedText], years: np.ndarray, periods: np.ndarray
    ) -> None:
        terms, offsets, marks = (tensor.numpy() for tensor in self._batch(texts))
        bags = scipy.sparse.csr_matrix((np.ones(len(terms), bool), terms, offsets))
        bags.resize(len(texts), len(self.keys))
        for network in self.network.networks:
            network.usual_marks[:] = torch.from_numpy(
                np.stack([marks.mean(0), marks.std(0) + 0.01])
            )
        distinct, places = np.unique(years, return_inverse=True)
        targets = F.normalize(_bumps(distinct, self.classes, 0.5), p=1)
        crowding = (
            targets.double()
            @ (torch.bincount(torch.from_numpy(places)).double() @ targets.double())
        ).numpy()
        chances = 1 / crowding[places] / (1 / crowding[places]).sum()
        lendable = _lendable(bags, periods)

        def draw(rng: np.random.Generator) -> np.ndarray:
            count = _NETWORKS * max(len(texts), _LEAST_STEPS * size)
            return rng.choice(len(texts), count, p=chances)

        def example(indices: np.ndarray) -> _Example:
            # Any subject may come up once its words exist, so subjects must not give the period.
            rng = np.random.default_rng(indices)
            lent = bags[rng.permutation(indices)]
            lengths = np.diff(lent.indptr)
            lent.data &= lendable[lent.indices, np.repeat(periods[indices], lengths)]
            lent.data &= np.repeat(rng.random(len(indices)) < _BORROWING_TEXTS, lengths)
            mixed = bags[indices] + lent
            mixed.data &= rng.random(mixed.nnz) < _KEPT_TERMS
            mixed.eliminate_zeros()
            arrays = mixed.indices.astype(np.int64), mixed.indptr.astype(np.int64), marks[indices]
            return EraBatch(*map(torch.from_numpy, arrays)), targets[places[indices]]

        def collate(indices: Sequence[int]) -> list[_Example]:
            return [*map(example, np.array_split(indices, _NETWORKS))]

        def loss(networks: EraNetworks, examples: list[_Example]) -> Tensor:
            losses = [
                F.cross_entropy(network(batch) @ self._basis.to(target.device), target)
                for network, (batch, target) in zip(networks.networks, examples, strict=True)
            ]
            return torch.stack(losses).mean()

        size = min(_BATCH_DOCUMENTS, len(texts))
        config = replace(
            task.network,
            batch_documents=_NETWORKS * size,
            learning_rate=_LEARNING_RATE_FACTOR * task.network.learning_rate,
            weight_decay=_WEIGHT_DECAY,
        )
        self._fit(task, config, draw, collate, loss)

    def _scores(self, network: EraNetworks, batch: MemberInput) -> Tensor:
        periods = network(to_device(self._batch(batch.texts), self.device))
        with torch.autocast(self.device.type, enabled=False):
            logs = (periods @ self._basis.to(self.device)).log_softmax(dim=1)
            chances = logs.clamp(min=2 * LEAST_LOG_PROBABILITY).exp()
            return (chances @ self._means.to(self.device)).log()[..., None]

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """The attention on each term goes to the tokens of its first occurrence."""
        (text,), (document,) = batch.texts, batch.documents
        known, spans = self._batch([text]), span_array(document.spans)
        if not len(known.terms) or not len(spans):
            return Findings()
        with self._predicting() as network:
            weights = network.attention(to_device(known, self.device))
        places = span_array(text.quotes(self.keys[known.terms.numpy()]))
        ranges, attention = token_ranges(spans, places), np.zeros(len(spans), np.float32)
        for (first, last), weight in zip(ranges.tolist(), weights.tolist(), strict=True):
            attention[first:last] += weight / (last - first)
        return Findings(word_attention=attention / attention.sum())

    def _batch(self, texts: Sequence[HashedText]) -> EraBatch:
        known = known_terms_of(self.keys, texts)
        return EraBatch(*map(torch.from_numpy, (known.rows, known.offsets, punctuation(texts))))

    def export(self) -> dict[str, Part]:
        settings = {
            "width": self.network.width,
            "count": len(self.network.networks),
            "classes": self.classes.export(),
        }
        return {self.name: (settings, {**self._weights(), "keys": pack(self.keys, ascending=True)})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> EraMember:
        settings, weights = stored.tensors(name)
        keys, classes = unpack(weights.pop("keys").numpy()), YearClasses(**settings["classes"])
        sizes = len(keys), settings["width"], len(_basis(classes)), settings["count"]
        build = partial(EraNetworks, *sizes)
        return cls(restored(build, weights), keys, classes)


def _shared_terms(texts: Sequence[HashedText], sources: np.ndarray) -> np.ndarray:
    """The sorted terms that enough of the sources use."""
    used = []
    for source in np.unique(sources):
        bags = [texts[row].terms[0] for row in np.flatnonzero(sources == source).tolist()]
        keys, counts = np.unique(np.concatenate(bags), return_counts=True)
        used.append(keys[counts >= 2])
    keys, counts = np.unique(np.concatenate(used), return_counts=True)
    needed = np.where(keys & KIND_MASK < LOWER_PAIR, _SOURCES_OF_A_WORD, _SOURCES_OF_A_PAIR)
    surplus = counts / np.maximum(np.rint(needed * len(used)), min(len(used), 2))
    chosen = np.argsort(-surplus, kind="stable")[:_MAX_TERMS]
    return np.sort(keys[chosen[surplus[chosen] >= 1]])


def _lendable(bags: scipy.sparse.csr_matrix, periods: np.ndarray) -> np.ndarray:
    """`[terms, periods]`: whether a term names a subject, and was in use around that period."""
    uses = (bags.T @ scipy.sparse.csr_matrix(np.eye(_PERIODS, dtype=np.float32)[periods])).toarray()
    is_near = np.abs(np.subtract.outer(*[np.arange(_PERIODS)] * 2)) <= _PERIODS_IN_USE
    return (uses @ is_near >= 2) & (uses.sum(axis=1, keepdims=True) < _SUBJECT_SHARE * len(periods))
