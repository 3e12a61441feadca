"""The annotator's one network: three BiLSTM layers, and a small head for each task."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ...text import LINK_LABELS
from .._decoding.links import PAIR_FEATURES, Candidates
from .._decoding.trees import SentenceGroups
from .._training.word_vectors import VECTOR_SCALE
from .features import TokenBatch

PENN_TAGS = (
    *("$", "''", ",", "-LRB-", "-RRB-", ".", ":", "ADD", "AFX", "CC", "CD", "DT", "EX", "FW"),
    *("GW", "HYPH", "IN", "JJ", "JJR", "JJS", "LS", "MD", "NFP", "NN", "NNP", "NNPS", "NNS"),
    *("PDT", "POS", "PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH", "VB", "VBD"),
    *("VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WP$", "WRB", "``"),
)
ALL_EVENTS, MAIN_EVENTS = STYLES = range(2)
"""Corpora differ in which events they mark, so each style of corpus has outputs of its own."""
OUTSIDE, BEGINS, INSIDE = range(3)
_MAX_DISTANCE = 15
_COMMON_WORDS = 200


@dataclass(frozen=True)
class Sizes:
    """The widths of the network. Only the first `learned_words` forms get a trained embedding."""

    words: int = 30_000
    learned_words: int = 5000
    affix_buckets: int = 8192
    vector: int = 72
    word: int = 56
    affix: int = 64
    hidden: int = 128
    arc: int = 128
    link: int = 64


class Network(torch.nn.Module):
    """Two layers read a passage and find its sentences; the third reads each sentence alone."""

    vectors: Tensor

    def __init__(self, sizes: Sizes, num_words: int, num_tags: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.sizes, self.dropout = sizes, dropout
        width = 2 * sizes.hidden
        self.register_buffer("vectors", torch.zeros(num_words, sizes.vector, dtype=torch.int8))
        self.words = torch.nn.Parameter(0.1 * torch.randn(sizes.learned_words + 1, sizes.word))
        self.affixes = torch.nn.Parameter(0.1 * torch.randn(sizes.affix_buckets, sizes.affix))
        inputs = (sizes.vector + sizes.word + sizes.affix, width, width)
        self.layers = torch.nn.ModuleList(nn.BiLSTM(size, sizes.hidden) for size in inputs)
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(width) for _ in inputs)

        self.breaks = torch.nn.Linear(width, 2)
        self.tags = torch.nn.Linear(width, num_tags)
        self.arc_ends = torch.nn.Linear(width, 2 * sizes.arc)
        self.arc_query = torch.nn.Linear(sizes.arc, sizes.arc + 2 * _MAX_DISTANCE + 1)
        torch.nn.init.zeros_(self.arc_query.weight)
        self.mentions = _two_layers(width, sizes.link, len(STYLES) * 4)
        self.event = _two_layers(width, sizes.link, len(LINK_LABELS) + 2)
        self.link_source = torch.nn.Linear(width, sizes.link)
        self.link_target = torch.nn.Linear(width, sizes.link)
        self.link_features = torch.nn.Parameter(0.1 * torch.randn(PAIR_FEATURES, sizes.link))
        self.link = torch.nn.Linear(sizes.link, 1 + len(LINK_LABELS))

    def read_passages(self, batch: TokenBatch) -> tuple[Tensor, Tensor]:
        """States `[T, 2H]`, and the logit of each token's starting a sentence."""
        states = self.norms[0](self.layers[0](self._embed(batch), batch.offsets, rows=batch.rows))
        states = states + self.norms[1](self.layers[1](self._drop(states), batch.offsets))
        starts, ends = self.breaks(self._drop(states)).unbind(1)
        return states, starts + ends.roll(1)

    def read_sentences(self, states: Tensor, offsets: Tensor) -> Tensor:
        """The final states, which every other head reads."""
        return self._drop(states + self.norms[2](self.layers[2](self._drop(states), offsets)))

    def score_arcs(self, states: Tensor, groups: SentenceGroups) -> list[Tensor]:
        """For each group, logits `[sentences, dependent, head]`; the diagonal is for the root."""
        dependents, heads = self._drop(F.leaky_relu(self.arc_ends(states), 0.1)).chunk(2, dim=1)
        sizes = [mask.numel() for mask in groups.masks]
        queries = self.arc_query(dependents).index_select(0, groups.tokens).split(sizes)
        keys = heads.index_select(0, groups.tokens).split(sizes)
        scores = []
        for query, key, mask in zip(queries, keys, groups.masks, strict=True):
            query, by_distance = query.unflatten(0, mask.shape).split(
                [self.sizes.arc, 2 * _MAX_DISTANCE + 1], dim=2
            )
            places = torch.arange(mask.shape[1], device=mask.device)
            distance = (places - places[:, None]).clamp(-_MAX_DISTANCE, _MAX_DISTANCE)
            score = query @ key.unflatten(0, mask.shape).mT * self.sizes.arc**-0.5
            score = score + by_distance.gather(2, (distance + _MAX_DISTANCE).expand_as(score))
            scores.append(score.float().masked_fill(~mask[:, None], -torch.inf))
        return scores

    def score_mentions(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Event logits `[T, styles]`, and time logits `[T, styles, outside / begins / inside]`."""
        scores = self.mentions(states).unflatten(1, (len(STYLES), 4))
        return scores[..., 0], scores[..., 1:]

    def score_links(self, states: Tensor, candidates: Candidates) -> tuple[Tensor, ...]:
        """Logits of each event's links.

        Returns:
            Its label with the creation time `[E, labels]`, its having no earlier event and no time
            to link to `[E, 2]`, its linking to each candidate `[E, K]`, and that link's label
            `[E, K, labels]`.
        """
        nodes = states.index_select(0, candidates.first) + states.index_select(0, candidates.last)
        nodes = nodes / 2
        events = nodes[: len(candidates.targets)]
        pairs = F.embedding(candidates.targets, self.link_target(nodes))
        features = F.embedding_bag(
            candidates.features.flatten(0, 1), self.link_features, mode="sum"
        )
        pairs = self.link(
            F.relu(pairs + features.view(pairs.shape) + self.link_source(events)[:, None])
        )
        own = self.event(events)
        linked = pairs[..., 0].masked_fill(~candidates.valid, -torch.inf)
        return own[:, 2:], own[:, :2], linked, pairs[..., 1:]

    def _embed(self, batch: TokenBatch) -> Tensor:
        forms = batch.forms
        learned = forms * (forms < len(self.words))
        if self.training:
            # Hiding rarer words teaches the network to read unknown ones from affixes and context.
            chance = torch.rand(2, len(forms), device=forms.device)
            rare = forms > _COMMON_WORDS
            learned = learned * (chance[0] > self.dropout * rare)
            forms = forms * (chance[1] > self.dropout / 3 * rare)
        affixes = F.embedding_bag(batch.affixes % len(self.affixes), self.affixes, mode="sum")
        vectors = self.vectors[forms].to(affixes.dtype) / VECTOR_SCALE
        # The factors let the trained tables move as fast as the layers above them.
        return self._drop(
            torch.cat([vectors, 4 * F.embedding(learned, self.words), 2 * affixes], 1)
        )

    def _drop(self, x: Tensor) -> Tensor:
        """Dropout that draws eight mask entries a random number; torch's is slow on a CPU."""
        if not self.training or not self.dropout:
            return x
        bits = torch.randint(-(2**63), 2**63 - 1, (x.numel() // 8 + 1,), device=x.device)
        threshold = round(256 * self.dropout)
        kept = bits.view(torch.uint8)[: x.numel()].view(x.shape) >= threshold
        return x * kept.to(x.dtype).mul_(256 / (256 - threshold))


def _two_layers(inputs: int, hidden: int, outputs: int) -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Linear(inputs, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, outputs)
    )
