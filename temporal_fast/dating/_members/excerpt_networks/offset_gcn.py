"""OE-GCN for a mixed archive: how far from the years that it names was a text written?"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .... import ops
from ....text import Document, Vocabulary
from ....training import to_device
from ..._evidence import Findings
from ..._year_classes import YearClasses
from ..networks.batches.tensors import NetworkBatch
from ..neural import class_means
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from .excerpts import Excerpt
from .member import ExcerptMember, restored_network
from .networks import OffsetBatch, OffsetGCN


class OffsetGCNMember(ExcerptMember[OffsetGCN]):
    """Its channels are the two of `OffsetGCN`, all zero for a text that names no year."""

    name = "offset-gcn"
    channels = (Channel(name, log_odds=True), Channel(name))

    def __init__(self, network: OffsetGCN, vocabulary: Vocabulary, classes: YearClasses) -> None:
        self.network, self.vocabulary, self.classes = network, vocabulary, classes

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "OffsetGCNMember | None" = None
    ) -> "OffsetGCNMember":
        """What `start` knows holds for any year, so it only takes the task's classes."""
        assert start is not None
        return cls(start.network, start.vocabulary, task.classes)

    def _scores(self, network: OffsetGCN, batch: MemberInput) -> Tensor:
        """A bin of several years gets the mean of their odds."""
        classes = self.classes
        scores = torch.zeros(len(batch.excerpts), len(classes), 2, device=self.device)
        rows = [row for row, excerpt in enumerate(batch.excerpts) if len(excerpt.years)]
        if rows:
            years = np.arange(classes.first, classes.last + 1)
            logits = network(self._batch([batch.excerpts[row] for row in rows], years))
            means = class_means(classes).to(self.device)
            odds, chances = logits.double().unbind(dim=2)
            pooled = [(odds.softmax(dim=1) @ means).log(), chances @ means]
            scores[rows] = torch.stack(pooled, dim=2).float()
        return scores

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """The attention on the document's links. Those that the network did not read have none."""
        (excerpt,), (document,) = batch.excerpts, batch.documents
        attention = np.zeros((len(document.links or ()), 2), np.float32)
        if len(excerpt.years):
            with self._predicting() as network:
                whole = self._batch([excerpt], excerpt.years[:1, 2])
                weights = network.link_attention(whole)
            starts = np.append(-1, excerpt.spans[excerpt.mentions[:, 0], 0])
            read = dict(
                zip(map(tuple, starts[excerpt.links[:, :2]].tolist()), weights, strict=True)
            )
            for row, ends in enumerate(_link_ends(document)):
                attention[row] = read.get(ends, 0)
        return Findings(link_attention=attention)

    def _batch(self, excerpts: Sequence[Excerpt], candidates: np.ndarray) -> OffsetBatch:
        plan, named = self._plan(excerpts), [excerpt.years for excerpt in excerpts]
        counts = np.array([*map(len, named)])
        owners = np.repeat(np.arange(len(named)), counts)
        tokens, nodes, years = np.concatenate(named).T
        edges = torch.from_numpy(np.stack([np.arange(len(owners)), owners]))
        batch = OffsetBatch(
            NetworkBatch.from_plan(plan, self.network.architecture),
            torch.from_numpy(tokens + plan.offsets[owners]),
            torch.from_numpy(nodes + plan.dct_nodes[owners]),
            torch.from_numpy(candidates - years[:, None]),
            ops.EdgeGraph(edges, None, (len(owners), len(named))),
            torch.from_numpy(counts.astype(np.float32))[:, None],
        )
        return to_device(batch, self.device)

    def export(self) -> dict[str, Part]:
        return {self.name: self._exported_network()}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "OffsetGCNMember":
        return cls(*restored_network(OffsetGCN, *stored.tensors(name)), stored.classes)


def _link_ends(document: Document) -> list[tuple[int, int]]:
    """Where each link's source and target start in the text; -1 for the creation time."""
    starts = [-1, *(mention[0] for mention in (*(document.events or ()), *(document.times or ())))]
    return [(starts[link.source], starts[link.target]) for link in document.links or ()]
