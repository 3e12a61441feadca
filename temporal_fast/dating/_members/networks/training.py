"""Training a network: its batches, its loss and its optimiser."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....text import token_batches
from ....training import History, TrainingOptions, fit, metrics
from .batches.arrays import DocumentArrays
from .batches.padding import Buckets
from .batches.plan import distinct, plan_batch
from .batches.tensors import NetworkBatch
from .lexicon import neighbour_weights
from .network import DatingNetwork
from .training_data import FOLDS, TrainingData


def fit_network(
    network: DatingNetwork,
    name: str,
    data: TrainingData,
    options: TrainingOptions,
    predict: Callable[[DocumentArrays], np.ndarray],
) -> History:
    """Trains on `data`, keeping the weights under which `predict` is most accurate on valid."""
    config, years = network.config, data.class_years
    buckets = Buckets() if options.cuda_graphs else None

    def batches(seed: int, epoch: int) -> list[list[int]]:
        limits = config.batch_tokens, config.batch_documents
        rng = np.random.default_rng([seed, epoch])
        return token_batches(data.train_arrays.lengths, *limits, rng)

    def validate(_: DatingNetwork) -> dict[str, float]:
        gold = years[data.valid_labels]
        predicted = years[predict(data.valid_arrays).argmax(axis=1)]
        error = metrics.mean_absolute_error(gold, predicted)
        return {"accuracy": metrics.accuracy(gold, predicted), "mean error": error}

    return fit(
        network,
        name=name,
        options=options,
        batches=batches,
        collate=lambda indices: training_batch(network, data, indices, buckets),
        loss=soft_cross_entropy,
        optimizer=lambda trained: adam(trained, options),
        validate=validate if len(data.valid) else None,
        data_key=f"{data.key} {dataclasses.replace(config, vectors=None)}",
    )


def training_batch(
    network: DatingNetwork,
    data: TrainingData,
    indices: Sequence[int],
    buckets: Buckets | None = None,
) -> tuple[NetworkBatch, Tensor]:
    """A batch with out-of-fold profiles, and each document's target distribution."""
    plan = plan_batch(data.train_arrays, indices, network.architecture)
    num_words = len(data.lexicon.vocabulary)
    if network.config.profiles:
        folds = np.repeat(data.folds[indices], np.diff(plan.offsets))
        keys, plan.rows = distinct(plan.rows * FOLDS + folds, num_words * FOLDS)
        plan.words = keys // FOLDS
        plan.profiles = data.profiles_outside(keys // FOLDS, keys % FOLDS)
    else:
        plan.words, plan.rows = distinct(plan.rows, num_words)
    if buckets:
        plan = buckets.pad(plan)
    spread = neighbour_weights(data.class_years, network.config.neighbour_smoothing)
    targets = np.zeros((len(plan.offsets) - 1, len(spread)), np.float32)
    targets[: len(indices)] = spread[data.train_labels[indices]]
    return NetworkBatch.from_plan(plan, network.architecture), torch.from_numpy(targets)


def soft_cross_entropy(network: torch.nn.Module, example: tuple[NetworkBatch, Tensor]) -> Tensor:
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
