"""A named network with its lexicon: training, prediction, attention, saving and growth."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .... import nn
from ...._errors import InputError
from ...._ragged import batched
from ....text import Document, Vocabulary, load_vectors, token_batches
from ....training import History, TrainingOptions, fit, metrics, to_device
from .batches.arrays import DocumentArrays
from .batches.padding import Buckets
from .batches.plan import distinct, plan_batch
from .batches.tensors import Batch
from .config import NETWORKS, NETWORKS_BY_NAME, NetworkConfig
from .lexicon import PROFILE_EXTRAS, Lexicon, neighbour_weights
from .network import Network, WordCache
from .training_data import FOLDS, TrainingData

# Larger batches repeat more words and run more sequences at once, until memory traffic undoes it.
_PREDICTION_TOKENS = {"cpu": 1 << 15, "cuda": 1 << 18}
# With profiles, a rare word's embedding would only learn its few documents by heart.
_DOCUMENTS_TO_EMBED = {"with profiles": 30, "alone": 2}


class Attention(NamedTuple):
    """What a network attended to in a document; `None` where it has no such attention.

    Attributes:
        words: Each token's weight; they sum to 1.
        links: Each link's weight from source to target and back, averaged over the layers.
    """

    words: np.ndarray | None
    links: np.ndarray | None


class NetworkDater(Network):
    """One of `NETWORKS`. Get one from `create`, `restore` or `adapted`."""

    def __init__(
        self, name: str, config: NetworkConfig, lexicon: Lexicon, embedded: np.ndarray
    ) -> None:
        if name not in NETWORKS:
            raise InputError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
        sizes = len(lexicon.vocabulary), len(lexicon.class_years)
        super().__init__(NETWORKS_BY_NAME[name], config, *sizes, torch.from_numpy(embedded))
        self.name, self.lexicon, self.embedded = name, lexicon, embedded

    @classmethod
    def create(
        cls, name: str, config: NetworkConfig, data: TrainingData, seed: int = 0
    ) -> "NetworkDater":
        """An untrained network for the words and classes of `data`."""
        lexicon = data.lexicon
        embedded = _words_to_embed(lexicon, config)[: config.embedded_words]
        if config.vectors:
            words = Vocabulary(lexicon.vocabulary.words[index - 1] for index in embedded)
            vectors, found = map(torch.from_numpy, load_vectors(config.vectors, words))
            config = dataclasses.replace(config, embedding_size=vectors.shape[1])
        with _seeded(seed):
            network = cls(name, config, lexicon, embedded)
        if config.vectors:
            network.embeddings.data[found] = vectors[found]
        return network

    def adapted(self, data: TrainingData) -> "NetworkDater":
        """A copy to fine-tune on `data`, which was built on this network's lexicon."""
        old, new = self.lexicon, data.lexicon
        if new.vocabulary.words[: len(old.vocabulary.words)] != old.vocabulary.words:
            raise InputError("to fine-tune a network, build TrainingData with its lexicon")
        candidates = _words_to_embed(new, self.config)
        embedded = np.concatenate([self.embedded, candidates[~np.isin(candidates, self.embedded)]])
        with _seeded(0):
            grown = type(self)(self.name, self.config, new, embedded[: self.config.embedded_words])
        classes = np.searchsorted(new.class_years, old.class_years)
        extras = len(new.class_years) + np.arange(PROFILE_EXTRAS)
        places: dict[str, Any] = {
            "embeddings": slice(len(self.embeddings)),
            "profile_input.weight": (slice(None), np.concatenate([classes, extras])),
            "evidence.mixing": np.ix_(classes, classes),
            "classifier.weight": classes,
            "classifier.bias": classes,
        }
        weights = {key: tensor.cpu() for key, tensor in self.state_dict().items()}
        for key, tensor in grown.state_dict().items():
            # A newly embedded word starts as the unknown word that it was, and a new class at zero.
            if key in places:
                tensor[...] = weights[key][0] if key == "embeddings" else 0
            tensor[places.get(key, ...)] = weights[key]
        return grown.to(self.embeddings.device)

    def fit(self, data: TrainingData, options: TrainingOptions | None = None) -> History:
        """Trains on `data`, keeping the weights with the best validation accuracy."""
        if data.lexicon is not self.lexicon:
            raise InputError("this network was made for other data; train `adapted(data)` instead")
        config, years = self.config, data.class_years
        options = options or config.training_options()
        buckets = Buckets() if options.cuda_graphs else None

        def batches(seed: int, epoch: int) -> list[list[int]]:
            limits = config.batch_tokens, config.batch_documents
            rng = np.random.default_rng([seed, epoch])
            return token_batches(data.train_arrays.lengths, *limits, rng)

        def validate(network: NetworkDater) -> dict[str, float]:
            gold = years[data.valid_labels]
            predicted = years[network.log_probabilities(data.valid_arrays).argmax(axis=1)]
            error = metrics.mean_absolute_error(gold, predicted)
            return {"accuracy": metrics.accuracy(gold, predicted), "mean error": error}

        self.cache = None
        return fit(
            self,
            name=self.name,
            options=options,
            batches=batches,
            collate=lambda indices: self.training_batch(data, indices, buckets),
            loss=soft_cross_entropy,
            optimizer=lambda network: adam(network, options),
            validate=validate if len(data.valid) else None,
            data_key=f"{data.key} {dataclasses.replace(config, vectors=None)}",
        )

    def training_batch(
        self, data: TrainingData, indices: Sequence[int], buckets: Buckets | None = None
    ) -> tuple[Batch, Tensor]:
        """A batch with out-of-fold profiles, and each document's target distribution."""
        plan = plan_batch(data.train_arrays, indices, self.architecture)
        num_words = len(self.lexicon.vocabulary)
        if self.config.profiles:
            folds = np.repeat(data.folds[indices], np.diff(plan.offsets))
            keys, plan.rows = distinct(plan.rows * FOLDS + folds, num_words * FOLDS)
            plan.words = keys // FOLDS
            plan.profiles = data.profiles_outside(keys // FOLDS, keys % FOLDS)
        else:
            plan.words, plan.rows = distinct(plan.rows, num_words)
        if buckets:
            plan = buckets.pad(plan)
        spread = neighbour_weights(data.class_years, self.config.neighbour_smoothing)
        targets = torch.zeros(len(plan.offsets) - 1, len(spread))
        targets[: len(indices)] = torch.from_numpy(spread[data.train_labels[indices]])
        return Batch.from_plan(plan, self.architecture), targets

    def batch(self, arrays: DocumentArrays, indices: Sequence[int], prune: bool = True) -> Batch:
        """A batch on the network's device. Without `prune`, every node of the graph is computed."""
        plan = plan_batch(arrays, indices, self.architecture, prune)
        if not self.cache:
            plan.words, plan.rows = distinct(plan.rows, len(self.lexicon.vocabulary))
            if self.config.profiles:
                plan.profiles = self.lexicon.profiles(plan.words)
        return to_device(Batch.from_plan(plan, self.architecture), self.embeddings.device)

    def log_probabilities(self, documents: Iterable[Document] | DocumentArrays) -> np.ndarray:
        """float32 `[documents, classes]` for annotated documents or their `lexicon.encode`."""
        budget = _PREDICTION_TOKENS.get(self.embeddings.device.type, _PREDICTION_TOKENS["cpu"])
        parts: Iterable[DocumentArrays]
        if isinstance(documents, DocumentArrays):
            parts = [documents]
        else:
            parts = map(self.lexicon.encode, batched(documents, _num_tokens, budget))
        results = [self.embeddings.new_zeros(0, len(self.lexicon.class_years))]
        with self._predicting():
            for arrays in parts:
                for indices in token_batches(arrays.lengths, budget):
                    results.append(self(self.batch(arrays, indices)).float().log_softmax(dim=1))
        return torch.cat(results).float().cpu().numpy()

    def attention(self, document: Document) -> Attention:
        """The word attention (the paper's Figure 5) and the edge attention (Figure 6)."""
        words = links = None
        if not self.architecture.attentive:
            return Attention(words, links)
        arrays = self.lexicon.encode([document])
        with self._predicting():
            batch = self.batch(arrays, [0], prune=False)
            tokens = self.sgcn(self.encode(batch), batch.syntax)
            if self.pool is not None:
                _, weights = self.pool(tokens, batch.offsets, return_weights=True)
                words = weights[:, 0].float().cpu().numpy()
            if self.temporal:
                nodes, by_layer = self.first_node_states(tokens, batch), []
                for layer, graph in zip(self.temporal, batch.temporal, strict=True):
                    nodes, weights = layer(nodes, graph, return_weights=True)
                    by_layer.append(weights.float().view(2, len(weights) // 2).T)
                links = torch.stack(by_layer).mean(dim=0).cpu().numpy()
        return Attention(words, links)

    def freeze(self) -> "NetworkDater":
        """Caches the LSTM's input projection of every word: `32 * width` bytes each.

        Training, moving the network or loading weights drops the cache. Writing to a weight
        directly does not, so freeze again after that.
        """
        self.eval()
        if isinstance(self.encoder, nn.BiLSTM):
            words, device = np.arange(len(self.lexicon.vocabulary)), self.embeddings.device
            profiles = None
            if self.config.profiles:
                profiles = torch.from_numpy(self.lexicon.profiles(words)).to(device)
            with torch.no_grad():
                inputs = self.word_inputs(torch.from_numpy(words).to(device), profiles)
                self.cache = WordCache(self.encoder.project(inputs), profiles)
        return self

    def train(self, mode: bool = True) -> "NetworkDater":
        if mode:
            self.cache = None
        return super().train(mode)

    def _apply(self, *args: Any, **kwargs: Any) -> "NetworkDater":
        self.cache = None
        return super()._apply(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.cache = None
        super()._load_from_state_dict(*args, **kwargs)

    def export(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Plain JSON values and float16 weights. The lexicon is exported apart."""
        settings = dataclasses.asdict(dataclasses.replace(self.config, vectors=None))
        tensors = {
            key: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
            for key, tensor in self.state_dict().items()
        }
        tensors["embedded"] = torch.from_numpy(self.embedded).int()
        return {"name": self.name, "settings": settings}, tensors

    @classmethod
    def restore(
        cls, config: Mapping[str, Any], tensors: Mapping[str, Tensor], lexicon: Lexicon
    ) -> "NetworkDater":
        """The network that `export` described, in evaluation mode."""
        weights = dict(tensors)
        try:
            embedded = weights.pop("embedded").long().numpy()
            with _seeded(0):
                settings = NetworkConfig(**config["settings"])
                network = cls(config["name"], settings, lexicon, embedded)
            network.load_state_dict(weights)
        except (KeyError, IndexError, TypeError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"a network of the model is damaged ({cause})") from None
        return network.eval()

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        was_training = self.training
        try:
            with torch.no_grad():
                if was_training:
                    self.eval()
                yield
        finally:
            if was_training:
                self.train()


def soft_cross_entropy(network: torch.nn.Module, example: tuple[Batch, Tensor]) -> Tensor:
    """The mean loss over a batch's documents; padding has a target of zeros and does not count."""
    batch, targets = example
    return -(targets * network(batch).float().log_softmax(dim=1)).sum() / targets.sum()


def adam(network: torch.nn.Module, options: TrainingOptions) -> torch.optim.Optimizer:
    """Fused Adam, with no weight decay on the embeddings.

    A word that is absent from a batch has no gradient but the penalty's, and Adam would scale
    that up until the word's embedding is zero. On a small corpus the network then learns nothing.
    """
    weights = dict(network.named_parameters())
    spared = {"params": [weights.pop("embeddings")], "weight_decay": 0.0}
    groups: list[dict[str, Any]] = [spared, {"params": list(weights.values())}]
    kind = torch.optim.AdamW if options.decoupled_decay else torch.optim.Adam
    return kind(groups, options.learning_rate, weight_decay=options.weight_decay, fused=True)


def _words_to_embed(lexicon: Lexicon, config: NetworkConfig) -> np.ndarray:
    """The words common enough to learn an embedding for, most common first."""
    counts = lexicon.document_counts
    kind = "with profiles" if config.profiles and not config.vectors else "alone"
    ranked = np.argsort(-counts, kind="stable")
    return ranked[counts[ranked] >= _DOCUMENTS_TO_EMBED[kind]]


def _num_tokens(document: Document) -> int:
    return len(document.spans or ())


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
