"""A network with its lexicon, as a member of a dater."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...._errors import InputError
from ....text import Document, token_batches
from ....training import History, TrainingOptions
from ..._evidence import Findings
from ..neural import NeuralMember, restored
from ..protocol import (
    LEAST_LOG_PROBABILITY,
    Channel,
    MemberInput,
    MemberTask,
    Part,
    StoredParts,
)
from .batches.arrays import DocumentArrays
from .batches.padding import Buckets
from .batches.pieces import in_pieces
from .batches.plan import distinct, plan_batch
from .batches.tensors import NetworkBatch
from .config import NetworkConfig
from .lexicon import Lexicon
from .network import DatingNetwork, attention
from .training import fit_network, training_batch
from .training_data import TrainingData
from .weights import build_network, embedded_words, grown_network, half_weights, new_network
from .word_cache import WordCache

# Larger batches repeat more words and run more sequences at once, until memory traffic undoes it.
_PREDICTION_TOKENS = {"cpu": 1 << 15, "cuda": 1 << 18}


class NetworkMember(NeuralMember[DatingNetwork]):
    """One of `NETWORKS`, whose one channel holds log probabilities."""

    needs_annotation = True

    def __init__(self, name: str, network: DatingNetwork, lexicon: Lexicon) -> None:
        self.name, self.network, self.lexicon = name, network, lexicon
        self.channels = [Channel(name)]
        self.history: History | None = None
        self.cache = WordCache(lexicon)

    @classmethod
    def create(
        cls, name: str, config: NetworkConfig, data: TrainingData, seed: int = 0
    ) -> "NetworkMember":
        """An untrained member for the words and classes of `data`."""
        return cls(name, new_network(name, config, data.lexicon, seed), data.lexicon)

    def adapted(self, data: TrainingData) -> "NetworkMember":
        """A copy to fine-tune on `data`, which was built on this member's lexicon."""
        grown = grown_network(self.name, self.network, self.lexicon, data.lexicon)
        return type(self)(self.name, grown, data.lexicon)

    @classmethod
    def train(
        cls, name: str, task: MemberTask, start: "NetworkMember | None" = None
    ) -> "NetworkMember":
        """The trained member in the precision that is saved, so that saving changes no answer."""
        data = task.annotated_data()
        member = start.adapted(data) if start else cls.create(name, task.network, data, task.seed)
        member.fit(data, task.loop(member.config))
        member.network.load_state_dict(half_weights(member.network))
        member.network.eval()
        return member

    def fit(self, data: TrainingData, options: TrainingOptions | None = None) -> History:
        """Trains on `data`, keeping the weights with the best validation accuracy."""
        if data.lexicon is not self.lexicon:
            raise InputError("this network was made for other data; train `adapted(data)` instead")
        options = options or self.config.training_options()
        self.history = fit_network(self.network, self.name, data, options, self.log_probabilities)
        return self.history

    def training_batch(
        self, data: TrainingData, indices: Sequence[int], buckets: Buckets | None = None
    ) -> tuple[NetworkBatch, Tensor]:
        """A batch to train on, and its targets."""
        return training_batch(self.network, data, indices, buckets)

    @property
    def config(self) -> NetworkConfig:
        return self.network.config

    @property
    def class_years(self) -> np.ndarray:
        return self.lexicon.class_years

    @property
    def details(self) -> dict[str, Any]:
        return {} if self.history is None else dataclasses.asdict(self.history)

    def batch(
        self,
        arrays: DocumentArrays,
        indices: Sequence[int],
        prune: bool = True,
        network: DatingNetwork | None = None,
    ) -> NetworkBatch:
        """A batch on the network's device. Without `prune`, every node of the graph is computed.

        `network` is the one that will read it, if that is a copy in another precision.
        """
        architecture = self.network.architecture
        plan = plan_batch(arrays, indices, architecture, prune)
        plan.words, plan.rows = distinct(plan.rows, len(self.lexicon.vocabulary))
        cached = self.cache.inputs(network or self.network)
        if cached is None and self.config.profiles:
            plan.profiles = self.lexicon.profiles(plan.words)
        batch = NetworkBatch.from_plan(plan, architecture).to(self.device)
        if cached is not None:
            batch.projections, batch.profiles = cached
            batch.rows = batch.words[batch.rows]
        return batch

    def _scores(self, network: DatingNetwork, batch: MemberInput) -> Tensor:
        logs = self._logs(network, batch.arrays(self.lexicon))
        return logs.clamp(min=LEAST_LOG_PROBABILITY)[..., None]

    def log_probabilities(self, documents: Iterable[Document] | DocumentArrays) -> np.ndarray:
        """float32 `[documents, classes]` for annotated documents or their `lexicon.encode`."""
        if not isinstance(documents, DocumentArrays):
            documents = self.lexicon.encode(documents)
        with self._predicting() as network:
            return self._logs(network, documents).numpy()

    def findings(self, batch: MemberInput, sensitivity: np.ndarray | None) -> Findings:
        if not self.network.architecture.attentive:
            return Findings()
        with self._predicting() as network:
            whole = self.batch(batch.arrays(self.lexicon), [0], prune=False, network=network)
            return Findings(*attention(network, whole))

    def freeze(self) -> "NetworkMember":
        """Enters evaluation mode, and fills the cache of words now."""
        self.network.eval()
        with self._predicting() as network:
            self.cache.fill(network)
        return self

    def export(self) -> dict[str, Part]:
        """Plain JSON values and float16 weights, beside the lexicon."""
        settings = dataclasses.asdict(dataclasses.replace(self.config, vectors=None))
        tensors = half_weights(self.network)
        tensors["embedded"] = torch.from_numpy(embedded_words(self.network)).int()
        own = {"name": self.name, "settings": settings}, tensors
        return {self.name: own, "lexicon": self.lexicon.export()}

    @classmethod
    def restore(cls, name: str, stored: StoredParts) -> "NetworkMember":
        lexicon = stored.shared("lexicon", Lexicon.restore)
        config, weights = stored.tensors(name)
        embedded = weights.pop("embedded").long().numpy()

        def build() -> DatingNetwork:
            return build_network(name, NetworkConfig(**config["settings"]), lexicon, embedded)

        return cls(name, restored(build, weights), lexicon)

    def _logs(self, network: DatingNetwork, arrays: DocumentArrays) -> Tensor:
        """A long document's logits are the mean of those of its pieces."""
        pieces, owners = in_pieces(arrays)
        budget = _PREDICTION_TOKENS.get(self.device.type, _PREDICTION_TOKENS["cpu"])
        logits = [torch.zeros(0, len(self.class_years), device=self.device)]
        for indices in token_batches(pieces.lengths, budget):
            logits.append(network(self.batch(pieces, indices, network=network)).float())
        totals = torch.zeros(len(arrays), len(self.class_years))
        totals.index_add_(0, torch.from_numpy(owners), torch.cat(logits).cpu())
        return (totals / torch.from_numpy(np.bincount(owners))[:, None]).log_softmax(dim=1)
