"""What the annotator's networks share: a small head for each task over one state a token."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._errors import InputError
from ..._models.dropout import dropout
from ...text import LINK_LABELS
from .._decoding.links import PAIR_FEATURES, Candidates
from .layers import add_layer_norm, pair_logits
from .relations import Relations
from .sentence_groups import SentenceGroups

PENN_TAGS = (
    *("$", "''", ",", "-LRB-", "-RRB-", ".", ":", "ADD", "AFX", "CC", "CD", "DT", "EX", "FW"),
    *("GW", "HYPH", "IN", "JJ", "JJR", "JJS", "LS", "MD", "NFP", "NN", "NNP", "NNPS", "NNS"),
    *("PDT", "POS", "PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH", "VB", "VBD"),
    *("VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WP$", "WRB", "``"),
)
"""The part-of-speech tags that the shipped annotators give."""
ALL_EVENTS, MAIN_EVENTS = STYLES = range(2)
"""Corpora differ in which events they mark, so each style of corpus has outputs of its own."""
OUTSIDE, BEGINS, INSIDE = range(3)
_MAX_DISTANCE = 15
_FACTUALITY_WIDTH = 32


@dataclass(frozen=True)
class Sizes:
    """The widths of the network. Only the first `learned_words` forms get a trained embedding.

    With `relation` or `factuality` at 0, a network lacks that head until training needs it.
    """

    words: int = 30_000
    learned_words: int = 5000
    affix_buckets: int = 8192
    vector: int = 72
    word: int = 56
    affix: int = 64
    hidden: int = 128
    arc: int = 128
    link: int = 64
    relation: int = 128
    factuality: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            if (size := getattr(self, field.name)) < 0:
                raise InputError(f"the size {field.name} must not be negative, as {size} is")


class TaskNetwork(torch.nn.Module):
    """A subclass reads each segment, and finds its sentences. A last BiLSTM reads each sentence."""

    layers: torch.nn.ModuleList
    norms: torch.nn.ModuleList

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.dropout = sizes, 0.0

    @property
    def device(self) -> torch.device:
        return self.link_features.device

    @property
    def state_size(self) -> int:
        return 2 * self.sizes.hidden

    def _add_heads(self, num_tags: int) -> None:
        sizes, width = self.sizes, 2 * self.sizes.hidden
        self.breaks = torch.nn.Linear(width, 2)
        self.tags = torch.nn.Linear(width, num_tags)
        self.arc_ends = torch.nn.Linear(width, 2 * sizes.arc)
        self.arc_query = torch.nn.Linear(sizes.arc, sizes.arc + 2 * _MAX_DISTANCE + 1)
        torch.nn.init.zeros_(self.arc_query.weight)
        self._add_temporal_heads(width)

    def _add_temporal_heads(self, width: int) -> None:
        sizes = self.sizes
        self.mentions = _two_layers(width, sizes.link, len(STYLES) * 4)
        self.event = _two_layers(width, sizes.link, len(LINK_LABELS) + 2)
        self.link_source = torch.nn.Linear(width, sizes.link)
        self.link_target = torch.nn.Linear(width, sizes.link)
        self.link_features = torch.nn.Parameter(0.1 * torch.randn(PAIR_FEATURES, sizes.link))
        self.link = torch.nn.Linear(sizes.link, 1 + len(LINK_LABELS))
        self.relations = Relations(width, sizes.relation) if sizes.relation else None
        self.happened = _two_layers(width, sizes.factuality, 1) if sizes.factuality else None

    def add_relations(self) -> None:
        """Gives a network that was saved without the head for relations an untrained one."""
        if self.relations is None:
            self.sizes = replace(self.sizes, relation=Sizes.relation)
            self.relations = Relations(self.link_source.in_features, self.sizes.relation)

    def add_factuality(self) -> None:
        if self.happened is None:
            self.sizes = replace(self.sizes, factuality=_FACTUALITY_WIDTH)
            self.happened = _two_layers(self.link_source.in_features, _FACTUALITY_WIDTH, 1)

    def prepare(self, words: Sequence[str], offsets: np.ndarray) -> Any:
        """The input of `read_segments`, on the CPU, for `spaced_words` in segments."""
        raise NotImplementedError

    def _encode(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def extras(self) -> dict[str, Any]:
        """What must be saved beside the sizes and the weights, as plain JSON."""
        raise NotImplementedError

    def read_segments(self, batch: Any) -> tuple[Tensor, Tensor]:
        """States `[T, 2H]`, and the logit of each token's starting a sentence."""
        states = self._encode(batch)
        starts, ends = self.breaks(self._drop(self._syntax_part(states))).unbind(1)
        return states, starts + ends.roll(1)

    def read_sentences(self, states: Tensor, offsets: Tensor) -> Tensor:
        """The final states, which every other head reads."""
        return self._drop(self._normalise(-1, self.layers[-1](self._drop(states), offsets), states))

    def _normalise(self, layer: int, states: Tensor, residual: Tensor | None = None) -> Tensor:
        norm = cast(torch.nn.LayerNorm, self.norms[layer])
        return add_layer_norm(states, residual, norm.weight, norm.bias, norm.eps)

    def score_tags(self, states: Tensor) -> Tensor:
        return self.tags(self._syntax_part(states))

    def queries_and_keys(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Each token as a dependent, with a score for each distance, and as a head."""
        ends = self.arc_ends(self._syntax_part(states))
        dependents, heads = self._drop(F.leaky_relu_(ends, 0.1)).chunk(2, dim=1)
        return self.arc_query(dependents), heads

    def score_arcs(self, states: Tensor, groups: SentenceGroups) -> list[Tensor]:
        """For each group, logits `[sentences, dependent, head]`; the diagonal is for the root."""
        sizes = [mask.numel() for mask in groups.masks]
        queries, keys = (
            rows.index_select(0, groups.tokens).split(sizes)
            for rows in self.queries_and_keys(states)
        )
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
        scores = self.mentions(self._temporal_part(states)).unflatten(1, (len(STYLES), 4))
        return scores[..., 0], scores[..., 1:]

    def score_happened(self, states: Tensor) -> Tensor:
        """The logit of each token's naming something that has happened or is happening."""
        assert self.happened is not None
        return self.happened(self._temporal_part(states))[:, 0]

    def score_links(self, states: Tensor, candidates: Candidates) -> tuple[Tensor, ...]:
        """Logits of each event's links.

        Returns:
            Its label with the creation time `[E, labels]`, its having no earlier event and no time
            to link to `[E, 2]`, its linking to each candidate `[E, K]`, and that link's label
            `[E, K, labels]`.
        """
        nodes = self.nodes(
            states.index_select(0, candidates.first), states.index_select(0, candidates.last)
        )
        events = nodes[: len(candidates.targets)]
        pairs = pair_logits(
            self.link_source(events),
            self.link_target(nodes),
            candidates.targets,
            self.link_features,
            candidates.features,
            self.link.weight,
            self.link.bias,
        )
        own = self.event(events)
        linked = pairs[..., 0].masked_fill(~candidates.valid, -torch.inf)
        return own[:, 2:], own[:, :2], linked, pairs[..., 1:]

    def nodes(self, first: Tensor, last: Tensor) -> Tensor:
        """What the link heads read of events or times, from their first and last tokens' states."""
        return self._temporal_part(first + last) / 2

    def score_relations(self, states: Tensor, candidates: Candidates) -> Tensor:
        """Logits `[E, 1 + K, RELATIONS]` of each event to the creation time and its candidates."""
        if self.relations is None:
            dct, _, _, labels = self.score_links(states, candidates)
            return F.pad(torch.cat([dct[:, None], labels], 1), (0, 1), value=-torch.inf)
        nodes = self.nodes(
            states.index_select(0, candidates.first), states.index_select(0, candidates.last)
        )
        return self.relations(nodes, candidates)

    def _syntax_part(self, states: Tensor) -> Tensor:
        return states

    def _temporal_part(self, states: Tensor) -> Tensor:
        return states

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout, self.training)


def _two_layers(inputs: int, hidden: int, outputs: int) -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Linear(inputs, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, outputs)
    )
