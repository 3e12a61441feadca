"""The offsets member: how far from the years that it names was a text written?

It never sees a year itself, so every source teaches it about every century.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import nn, ops
from ...._models.dropout import dropout
from ...._models.seeding import seeded
from ....text import offsets_of
from ....text._ragged import ragged_arange
from ....text._terms import KIND_MASK, NUMBER, code_of, look_up
from ....training import to_device
from ..._training.sources import balanced_sample
from ..._year_classes import YearClasses
from ..hashed_text import HashedText
from ..neural import class_means, restored
from ..packing import pack, unpack
from ..protocol import LEAST_LOG_PROBABILITY, Channel, MemberInput, MemberTask, Part, StoredParts
from .member import WordNetworkMember

_YEARS = np.arange(1700, 2100)
_MAX_YEARS = 24
_BEFORE, _AFTER = 20, 10  # tokens
# The first embeddings are those of an unknown token of each kind, of the year, and of other years.
_THE_YEAR = KIND_MASK + 1
_GAP_BANDS = np.array([-20, -9, -4, -2, -1, 0, 1, 2, 3, 5, 10, 21])  # lower ends, in years
_FIRST_WORD = _THE_YEAR + len(_GAP_BANDS) + 2
_USES_TO_EMBED = 5
_GAP_FEATURES, _OTHER_FEATURES = 3, 4
# An offset's score is interpolated between these, and is that of the outermost beyond them.
_KNOTS = (-80, -40, -20, -10, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 15, 25, 40, 80)
_REACH = _KNOTS[-1]
# In training the true year stands at a random place among this many, so no year is favoured.
_CANDIDATES = 81
_TRAINING_DOCUMENTS, _PASSES_OF_AN_EPOCH = 50_000, 2


class Windows(NamedTuple):
    """The tokens around each year that some texts name.

    Attributes:
        tokens: The keys of all the windows' tokens.
        gaps: For a token that is a year, that year less its window's; else NaN.
        lengths: The tokens of each window.
        places: Where its year is in it.
        years: That year.
        features: `[windows, features]`: how it stands among its text's years, and where.
        counts: The windows of each text.
    """

    tokens: np.ndarray
    gaps: np.ndarray
    lengths: np.ndarray
    places: np.ndarray
    years: np.ndarray
    features: np.ndarray
    counts: np.ndarray


class OffsetBatch(NamedTuple):
    """`Windows` for the network. `offsets` is each candidate year less the window's."""

    words: Tensor
    window_offsets: Tensor
    anchors: Tensor
    features: Tensor
    offsets: Tensor
    owners: ops.EdgeGraph
    counts: Tensor


@cache
def _year_keys() -> tuple[np.ndarray, np.ndarray]:
    keys = np.array([code_of(str(year)) for year in _YEARS], np.uint32)
    return np.sort(keys), _YEARS[keys.argsort()]


def find_windows(texts: Sequence[HashedText]) -> Windows:
    """The windows of each text's first years."""
    codes = np.concatenate([text.codes for text in texts])
    ends = offsets_of([len(text.codes) for text in texts])
    numbers, (keys, values) = np.flatnonzero(codes & KIND_MASK == NUMBER), _year_keys()
    rows, found = look_up(keys, codes[numbers])
    anchors, named = numbers[found], np.full(len(codes), np.nan, np.float32)
    named[anchors] = values[rows]
    owners = ends.searchsorted(anchors, side="right") - 1
    is_early = np.arange(len(owners)) - owners.searchsorted(owners) < _MAX_YEARS
    anchors, owners, years = anchors[is_early], owners[is_early], values[rows][is_early]
    starts = np.maximum(anchors - _BEFORE, ends[owners])
    lengths = np.minimum(anchors + _AFTER + 1, ends[owners + 1]) - starts
    tokens, counts = ragged_arange(starts, lengths), np.bincount(owners, minlength=len(texts))
    sizes = counts[owners], anchors - ends[owners] + 1, np.diff(ends)[owners]
    features = _features(owners, years, sizes)
    gaps = named[tokens] - np.repeat(years, lengths)
    return Windows(codes[tokens], gaps, lengths, anchors - starts, years, features, counts)


def _features(owners: np.ndarray, years: np.ndarray, sizes: Sequence[np.ndarray]) -> np.ndarray:
    """The bands of the gaps to the text's next earlier, next later and latest year; then sizes."""
    apart = 10 * len(_YEARS)
    distinct, own, repeats = np.unique(owners * apart + years, False, True, True)
    steps = np.diff(distinct, prepend=-apart, append=distinct[-1:] + apart)
    steps[steps > len(_YEARS)] = 0
    latest = distinct[distinct.searchsorted((owners + 1) * apart) - 1] % apart
    bands = _GAP_BANDS.searchsorted([steps[own], steps[own + 1], latest - years], side="right")
    one_hot = np.eye(len(_GAP_BANDS) + 1)[bands]
    return np.column_stack([*one_hot, *np.log([repeats[own], *sizes]) / 3]).astype(np.float32)


class OffsetNetwork(torch.nn.Module):
    """Each named year scores (year of writing - that year), from the words around it."""

    ramps: Tensor

    def __init__(self, num_words: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.width, self.dropout = width, dropout
        self.embeddings = torch.nn.Parameter(torch.randn(_FIRST_WORD + num_words, width))
        self.encoder = nn.BiLSTM(width, width)
        self.pool = nn.AttentionPool(2 * width, width)
        num_features = _GAP_FEATURES * (len(_GAP_BANDS) + 1) + _OTHER_FEATURES
        self.join = torch.nn.Linear(4 * width + num_features, 2 * width)
        self.attention = torch.nn.Linear(2 * width, 1, bias=False)
        # The classifier gives the rise from knot to knot, so that a cliff takes one weight.
        self.classifier = torch.nn.Linear(2 * width, len(_KNOTS))
        offsets, steps = np.arange(-_REACH, _REACH + 1), np.triu(np.ones((len(_KNOTS),) * 2))
        ramps = np.array([np.interp(offsets, _KNOTS, step) for step in steps], np.float32)
        self.register_buffer("ramps", torch.from_numpy(ramps - ramps[:, [_REACH]]), False)
        torch.nn.init.zeros_(self.classifier.weight)
        torch.nn.init.zeros_(self.classifier.bias)

    def forward(self, batch: OffsetBatch) -> tuple[Tensor, Tensor]:
        """`[documents, candidates]` twice: the years' joint log odds, and their mean chances."""
        inputs = dropout(F.embedding(batch.words, self.embeddings), self.dropout, self.training)
        context = self.encoder(inputs, batch.window_offsets)
        pooled = self.pool(context, batch.window_offsets)[:, 0]
        read = dropout(torch.cat([context[batch.anchors], pooled], 1), self.dropout, self.training)
        states = F.relu(self.join(torch.cat([read, batch.features.to(read.dtype)], dim=1)))
        by_offset = self.classifier(states).float() @ self.ramps
        places = batch.offsets.clamp(-_REACH, _REACH) + _REACH
        votes = [by_offset.gather(1, places), by_offset.softmax(dim=1).gather(1, places)]
        attention = self.attention(states)[:, 0].float()
        means = ops.edge_softmax_aggregate(
            attention, torch.cat(votes, dim=1).float()[:, None], batch.owners
        )
        odds, chances = means.chunk(2, dim=1)
        # The years of one text are not independent witnesses.
        return odds * batch.counts.sqrt(), chances


class OffsetsMember(WordNetworkMember[OffsetNetwork]):
    """Its channels are the two of `OffsetNetwork`, all zero for a text that names no year."""

    name = "offsets"
    channels = (Channel(name, log_odds=True), Channel(name))

    def __init__(self, network: OffsetNetwork, keys: np.ndarray, classes: YearClasses) -> None:
        """`keys` are the sorted tokens that have an embedding."""
        self.network, self.keys, self.classes = network, keys, classes
        self._means = class_means(classes).float()

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "OffsetsMember | None" = None
    ) -> "OffsetsMember":
        """What `start` knows holds for any year, so it only takes the task's classes."""
        if start is not None:
            return cls(start.network, start.keys, task.classes)
        config, texts = task.network, list(task.texts)
        whole = find_windows(texts)
        keys, uses = np.unique(whole.tokens[np.isnan(whole.gaps)], return_counts=True)
        commonest = np.argsort(-uses, kind="stable")[: config.embedded_words]
        keys = np.sort(keys[commonest[uses[commonest] >= _USES_TO_EMBED]])
        with seeded(task.seed):
            network = OffsetNetwork(len(keys), 3 * config.width // 2, config.dropout)
        member = cls(network, keys, task.classes)
        if not len(rows := np.flatnonzero(whole.counts)):
            member.network.half().float().eval()
            return member
        sources = np.zeros_like(rows) if task.sources is None else task.sources[rows]
        rows = rows[balanced_sample(sources, task.years[rows], _TRAINING_DOCUMENTS)]

        def collate(indices: Sequence[int]) -> tuple[OffsetBatch, Tensor]:
            places = np.random.default_rng(indices).integers(_CANDIDATES, size=len(indices))
            candidates = (task.years[indices] - places)[:, None] + np.arange(_CANDIDATES)
            windows = find_windows([texts[row] for row in indices])
            return member._batch(windows, candidates), torch.from_numpy(places)

        def loss(network: OffsetNetwork, example: tuple[OffsetBatch, Tensor]) -> Tensor:
            return F.cross_entropy(network(example[0])[0], example[1])

        def draw(rng: np.random.Generator) -> np.ndarray:
            return np.concatenate([rng.permutation(rows) for _ in range(_PASSES_OF_AN_EPOCH)])

        member._fit(task, config, draw, collate, loss)
        return member

    def _scores(self, network: OffsetNetwork, batch: MemberInput) -> Tensor:
        """A bin of several years gets the mean of their odds."""
        scores = torch.zeros(len(batch.texts), len(self.classes), 2, device=self.device)
        windows = find_windows(batch.texts)
        if len(rows := np.flatnonzero(windows.counts)):
            years = np.arange(self.classes.first, self.classes.last + 1)
            candidates = np.broadcast_to(years, (len(rows), len(years)))
            odds, chances = network(to_device(self._batch(windows, candidates), self.device))
            with torch.autocast(self.device.type, enabled=False):
                means = self._means.to(self.device)
                shares = odds.log_softmax(dim=1).clamp(min=LEAST_LOG_PROBABILITY).exp()
                scores[rows] = torch.stack([(shares @ means).log(), chances @ means], dim=2)
        return scores

    def _batch(self, windows: Windows, candidates: np.ndarray) -> OffsetBatch:
        """`candidates` has a row of years for each text that has a window."""
        counts, ends = windows.counts[windows.counts > 0], offsets_of(windows.lengths)
        owners, anchors = np.repeat(np.arange(len(counts)), counts), ends[:-1] + windows.places
        words = (windows.tokens & KIND_MASK).astype(np.int64)
        rows, found = look_up(self.keys, windows.tokens)
        words[found] = _FIRST_WORD + rows
        is_year = ~np.isnan(windows.gaps)
        words[is_year] = _THE_YEAR + 1 + _GAP_BANDS.searchsorted(windows.gaps[is_year], "right")
        words[anchors] = _THE_YEAR
        arrays = words, ends, anchors, windows.features, candidates[owners] - windows.years[:, None]
        edges = torch.from_numpy(np.stack([np.arange(len(owners)), owners]))
        graph = ops.EdgeGraph(edges, None, (len(owners), len(counts)))
        sizes = torch.from_numpy(counts.astype(np.float32))[:, None]
        return OffsetBatch._make([*map(torch.from_numpy, arrays), graph, sizes])

    def export(self) -> dict[str, Part]:
        settings = {"width": self.network.width, "dropout": self.network.dropout}
        return {self.name: (settings, {**self._weights(), "keys": pack(self.keys, ascending=True)})}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "OffsetsMember":
        settings, weights = stored.tensors(name)
        keys = unpack(weights.pop("keys").numpy())
        network = restored(partial(OffsetNetwork, len(keys), **settings), weights)
        return cls(network, keys, stored.classes)
