"""What the two relative networks share as members of a dater."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...._errors import InputError
from ...._models.precision import Precision
from ...._models.seeding import seeded
from ...._models.word_vectors import pretrained_vectors
from ....text import Vocabulary, token_batches
from ....training import fit
from ..._year_classes import YearClasses
from ..excerpts import Excerpt
from ..networks.batches.arrays import DocumentArrays, DocumentRows
from ..networks.batches.plan import Plan, distinct, plan_batch
from ..networks.config import NetworkConfig
from ..networks.network import DatingNetwork
from ..networks.training import adam
from ..networks.weights import half_weights
from ..protocol import Member, MemberInput, MemberTask

Network = TypeVar("Network", bound=DatingNetwork)
_USES_TO_EMBED = 5


class RelativeMember(Member):
    """A network over the excerpts of texts, with the few common words that it embeds."""

    needs_annotation = True
    reads_excerpts = True
    network: DatingNetwork
    vocabulary: Vocabulary
    classes: YearClasses
    precision = Precision()

    @abstractmethod
    def _scores(self, network: Any, batch: MemberInput) -> Tensor:
        """`scores` on the device, by the network or its copy in another precision."""

    @property
    def class_years(self) -> np.ndarray:
        return self.classes.middles

    @property
    def device(self) -> torch.device:
        return self.network.embeddings.device

    def scores(self, batch: MemberInput) -> Tensor:
        """Has gradients if the network is in training mode and they are enabled."""
        if self.network.training and torch.is_grad_enabled():
            return self._scores(self.network, batch).float().cpu()
        with self.precision.predicting(self.network, self.device) as network:
            return self._scores(network, batch).float().cpu()

    def _arrays(self, excerpts: Sequence[Excerpt]) -> DocumentArrays:
        return DocumentArrays(
            DocumentRows(self.vocabulary.encode(e.words), e.heads, e.mentions, e.links)
            for e in excerpts
        )

    def _plan(self, arrays: DocumentArrays, indices: Sequence[int]) -> Plan:
        plan = plan_batch(arrays, indices, self.network.architecture, prune=False)
        if plan.layers:  # The S-GCN then computes only the tokens of events and times.
            plan.syntax_rows, plan.mean_edges[0] = distinct(plan.mean_edges[0], len(plan.rows))
        plan.words, plan.rows = distinct(plan.rows, len(self.vocabulary))
        return plan

    def _fit(
        self,
        task: MemberTask,
        arrays: DocumentArrays,
        collate: Callable[[Sequence[int]], Any],
        loss: Callable[[Any, Any], Tensor],
        most_documents: int | None = None,
    ) -> None:
        """Trains on up to `most_documents` an epoch, and rounds the weights as saving would."""
        config, options = self.network.config, task.loop(self.network.config)

        def batches(seed: int, epoch: int) -> list[list[int]]:
            limits = config.batch_tokens, config.batch_documents
            rows = np.random.default_rng([seed, epoch]).permutation(len(arrays))[:most_documents]
            return [rows[some].tolist() for some in token_batches(arrays.lengths[rows], *limits)]

        fit(
            self.network,
            name=self.name,
            options=options,
            batches=batches,
            collate=collate,
            loss=loss,
            optimizer=lambda trained: adam(trained, options),
            data_key=f"{arrays.digest()} {dataclasses.replace(config, vectors=None)}",
        )
        self.network.load_state_dict(half_weights(self.network))

    def _exported_network(self) -> tuple[dict[str, Any], dict[str, Any]]:
        settings = dataclasses.asdict(dataclasses.replace(self.network.config, vectors=None))
        config = {"relative": True, "settings": settings, "words": "\n".join(self.vocabulary)}
        return config, half_weights(self.network)


def untrained_network(
    kind: Callable[[int, NetworkConfig], Network], task: MemberTask
) -> tuple[Network, Vocabulary]:
    """A network for the commonest words of the task's excerpts."""
    config, texts = task.network, (excerpt.words for excerpt in task.excerpts.values())
    vocabulary = Vocabulary.build(texts, _USES_TO_EMBED, config.embedded_words)
    if not config.vectors:
        with seeded(task.seed):
            return kind(len(vocabulary), config), vocabulary
    vectors, found = map(torch.from_numpy, pretrained_vectors(config.vectors, vocabulary))
    with seeded(task.seed):
        network = kind(len(vocabulary), config.changed(embedding_size=vectors.shape[1]))
    network.embeddings.data[found] = vectors[found]
    return network, vocabulary


def restored_network(
    kind: Callable[[int, NetworkConfig], Network],
    config: Mapping[str, Any],
    weights: Mapping[str, Tensor],
) -> tuple[Network, Vocabulary]:
    """The network and words of a member's exported part."""
    try:
        vocabulary = Vocabulary(filter(None, config["words"].split("\n")))
        with seeded():
            network = kind(len(vocabulary), NetworkConfig(**config["settings"]))
        network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"a network of the model is damaged ({cause})") from None
    return network.eval(), vocabulary
