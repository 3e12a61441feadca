"""What the two networks over excerpts share."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from ....text import Vocabulary
from ..._year_classes import YearClasses
from ..networks.batches.arrays import DocumentArrays, DocumentRows
from ..networks.batches.plan import Plan, distinct, plan_batch
from ..networks.config import NetworkConfig
from ..networks.network import DatingNetwork
from ..networks.weights import half_weights
from ..neural import NeuralMember, restored
from ..protocol import Part
from .excerpts import Excerpt

Network = TypeVar("Network", bound=DatingNetwork)


class ExcerptMember(NeuralMember[Network]):
    """A network over the excerpts of texts, with the few common words that it embeds."""

    needs_annotation = True
    reads_excerpts = True
    vocabulary: Vocabulary
    classes: YearClasses

    @property
    def class_years(self) -> np.ndarray:
        return self.classes.middles

    def _plan(self, excerpts: Sequence[Excerpt]) -> Plan:
        arrays = DocumentArrays(
            DocumentRows(self.vocabulary.encode(e.words), e.heads, e.mentions, e.links)
            for e in excerpts
        )
        plan = plan_batch(arrays, [*range(len(excerpts))], self.network.architecture, prune=False)
        if plan.layers:  # The S-GCN then computes only the tokens of events and times.
            plan.syntax_rows, plan.mean_edges[0] = distinct(plan.mean_edges[0], len(plan.rows))
        plan.words, plan.rows = distinct(plan.rows, len(self.vocabulary))
        return plan

    def _exported_network(self, **more: int) -> Part:
        settings = dataclasses.asdict(self.network.config)
        config = {"settings": settings, "words": "\n".join(self.vocabulary), **more}
        return config, half_weights(self.network)


def restored_network(
    kind: Callable[[int, NetworkConfig], Network],
    config: Mapping[str, Any],
    weights: Mapping[str, Tensor],
) -> tuple[Network, Vocabulary]:
    """The network and words of a member's exported part."""
    words = Vocabulary(filter(None, config["words"].split("\n")))
    return restored(lambda: kind(len(words), NetworkConfig(**config["settings"])), weights), words
