"""OE-GCN for a mixed archive: how far from the years that it names was a text written?"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .... import ops
from ....text import Document, Vocabulary
from ....training import to_device
from ..._evidence import Findings
from ..._year_classes import YearClasses
from ..excerpts import Excerpt
from ..networks.batches.arrays import DocumentArrays
from ..networks.batches.tensors import NetworkBatch
from ..protocol import Channel, MemberInput, MemberTask, Part, StoredParts
from .member import RelativeMember, restored_network, untrained_network
from .networks import OffsetBatch, OffsetGCN

# In training the true year stands at a random place among this many, so no year is favoured.
_CANDIDATES = 41


class OffsetMember(RelativeMember):
    """Its channels are the two of `OffsetGCN`, all zero for a text that names no year."""

    name = "oe-gcn"
    channels = (Channel(name, log_odds=True), Channel(name))
    network: OffsetGCN

    def __init__(self, network: OffsetGCN, vocabulary: Vocabulary, classes: YearClasses) -> None:
        self.network, self.vocabulary, self.classes = network, vocabulary, classes

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "OffsetMember | None" = None
    ) -> "OffsetMember":
        """What `start` knows holds for any year, so it only takes the task's classes."""
        if start is not None:
            return cls(start.network, start.vocabulary, task.classes)
        member = cls(*untrained_network(OffsetGCN, task), task.classes)
        rows = [row for row, excerpt in task.excerpts.items() if len(excerpt.years)]
        if not rows:
            member.network.half().float().eval()
            return member
        excerpts, years = [task.excerpts[row] for row in rows], task.years[rows]
        arrays = member._arrays(excerpts)

        def collate(indices: Sequence[int]) -> tuple[OffsetBatch, Tensor]:
            places = np.random.default_rng(indices).integers(_CANDIDATES, size=len(indices))
            candidates = (years[indices] - places)[:, None] + np.arange(_CANDIDATES)
            return member._batch(excerpts, arrays, indices, candidates), torch.from_numpy(places)

        def loss(network: OffsetGCN, example: tuple[OffsetBatch, Tensor]) -> Tensor:
            return F.cross_entropy(network(example[0])[..., 0], example[1])

        member._fit(task, arrays, collate, loss)
        return member

    def _scores(self, network: OffsetGCN, batch: MemberInput) -> Tensor:
        """A bin of several years gets the mean of their odds."""
        classes = self.classes
        scores = torch.zeros(len(batch.excerpts), len(classes), 2, device=self.device)
        rows = [row for row, excerpt in enumerate(batch.excerpts) if len(excerpt.years)]
        if rows:
            years = np.arange(classes.first, classes.last + 1)
            logits = network(self._whole_batch([batch.excerpts[row] for row in rows], years))
            inside = (classes.firsts <= years[:, None]) & (years[:, None] <= classes.lasts)
            means = torch.from_numpy(inside / inside.sum(axis=0)).to(self.device)
            odds, chances = logits.double().unbind(dim=2)
            pooled = [(odds.softmax(dim=1) @ means).log(), chances @ means]
            scores[rows] = torch.stack(pooled, dim=2).float()
        return scores

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        """The attention on the document's links. Those that the network did not read have none."""
        (excerpt,), (document,) = batch.excerpts, batch.documents
        attention = np.zeros((len(document.links or ()), 2), np.float32)
        if len(excerpt.years):
            with self.precision.predicting(self.network, self.device) as network:
                whole = self._whole_batch([excerpt], excerpt.years[:1, 2])
                weights = network.link_attention(whole)
            starts = np.append(-1, excerpt.spans[excerpt.mentions[:, 0], 0])
            read = dict(
                zip(map(tuple, starts[excerpt.links[:, :2]].tolist()), weights, strict=True)
            )
            for row, ends in enumerate(_link_ends(document)):
                attention[row] = read.get(ends, 0)
        return Findings(link_attention=attention)

    def _whole_batch(self, excerpts: Sequence[Excerpt], years: np.ndarray) -> OffsetBatch:
        candidates = np.broadcast_to(years, (len(excerpts), len(years)))
        batch = self._batch(excerpts, self._arrays(excerpts), [*range(len(excerpts))], candidates)
        return to_device(batch, self.device)

    def _batch(
        self,
        excerpts: Sequence[Excerpt],
        arrays: DocumentArrays,
        indices: Sequence[int],
        candidates: np.ndarray,
    ) -> OffsetBatch:
        plan, named = self._plan(arrays, indices), [excerpts[index].years for index in indices]
        counts = np.array([*map(len, named)])
        owners = np.repeat(np.arange(len(named)), counts)
        tokens, nodes, years = np.concatenate(named).T
        edges = torch.from_numpy(np.stack([np.arange(len(owners)), owners]))
        return OffsetBatch(
            NetworkBatch.from_plan(plan, self.network.architecture),
            torch.from_numpy(tokens + plan.offsets[owners]),
            torch.from_numpy(nodes + plan.dct_nodes[owners]),
            torch.from_numpy(candidates[owners] - years[:, None]),
            ops.EdgeGraph(edges, None, (len(owners), len(named))),
            torch.from_numpy(counts.astype(np.float32))[:, None],
        )

    def export(self) -> dict[str, Part]:
        return {self.name: self._exported_network()}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "OffsetMember":
        return cls(*restored_network(OffsetGCN, *stored.tensors(name)), stored.classes)


def _link_ends(document: Document) -> list[tuple[int, int]]:
    """Where each link's source and target start in the text; -1 for the creation time."""
    starts = [-1, *(mention[0] for mention in (*(document.events or ()), *(document.times or ())))]
    return [(starts[link.source], starts[link.target]) for link in document.links or ()]
