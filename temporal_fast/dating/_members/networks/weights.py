"""A network's first weights: random, from word vectors, or grown from a trained network."""

import dataclasses
from typing import Any

import numpy as np
import torch

from ...._errors import InputError
from ...._models.seeding import seeded
from ...._models.word_vectors import pretrained_vectors
from ....text import Vocabulary
from .config import NetworkConfig
from .lexicon import PROFILE_EXTRAS, Lexicon
from .network import NETWORKS, DatingNetwork

_DOCUMENTS_TO_EMBED = 2
# With profiles, a rare word's embedding would only learn its few documents by heart.
_DOCUMENTS_TO_EMBED_BESIDE_PROFILES = 30


def build_network(
    name: str, config: NetworkConfig, lexicon: Lexicon, embedded: np.ndarray, seed: int = 0
) -> DatingNetwork:
    """A network with random weights, which keeps all of `config`."""
    if name not in NETWORKS:
        raise InputError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    with seeded(seed):
        network = NETWORKS[name](
            len(lexicon.vocabulary),
            len(lexicon.class_years),
            config.width,
            embedding_size=config.embedding_size,
            dropout=config.dropout,
            word_dropout=config.word_dropout,
            gated=config.gated,
            encoder=config.encoder,
            embedded=embedded,
            profiles=config.profiles,
            direct_path=config.direct_path,
        )
    network.config = config
    return network


def new_network(name: str, config: NetworkConfig, lexicon: Lexicon, seed: int) -> DatingNetwork:
    """An untrained network, whose embeddings start from `config.vectors` if that is given."""
    embedded = _words_to_embed(lexicon, config)[: config.embedded_words]
    if not config.vectors:
        return build_network(name, config, lexicon, embedded, seed)
    words = Vocabulary(lexicon.vocabulary.words[index - 1] for index in embedded)
    vectors, found = map(torch.from_numpy, pretrained_vectors(config.vectors, words))
    config = dataclasses.replace(config, embedding_size=vectors.shape[1])
    network = build_network(name, config, lexicon, embedded, seed)
    network.embeddings.data[found] = vectors[found]
    return network


def grown_network(name: str, network: DatingNetwork, old: Lexicon, new: Lexicon) -> DatingNetwork:
    """A copy of `network` for the lexicon `new`, which adds words and classes to `old`."""
    if new.vocabulary.words[: len(old.vocabulary.words)] != old.vocabulary.words:
        raise InputError("to fine-tune a network, build TrainingData with its lexicon")
    config, known = network.config, embedded_words(network)
    candidates = _words_to_embed(new, config)
    embedded = np.concatenate([known, candidates[~np.isin(candidates, known)]])
    grown = build_network(name, config, new, embedded[: config.embedded_words])
    classes = np.searchsorted(new.class_years, old.class_years)
    extras = len(new.class_years) + np.arange(PROFILE_EXTRAS)
    places: dict[str, Any] = {
        "embeddings": slice(len(network.embeddings)),
        "profile_input.weight": (slice(None), np.concatenate([classes, extras])),
        "evidence.mixing": np.ix_(classes, classes),
        "classifier.weight": classes,
        "classifier.bias": classes,
    }
    weights = {key: tensor.cpu() for key, tensor in network.state_dict().items()}
    for key, tensor in grown.state_dict().items():
        # A newly embedded word starts as the unknown word that it was, and a new class at zero.
        if key in places:
            tensor[...] = weights[key][0] if key == "embeddings" else 0
        tensor[places.get(key, ...)] = weights[key]
    return grown.to(network.embeddings.device)


def half_weights(network: DatingNetwork) -> dict[str, torch.Tensor]:
    """The state dict as it is saved."""
    return {
        key: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for key, tensor in network.state_dict().items()
    }


def embedded_words(network: DatingNetwork) -> np.ndarray:
    """The words that have an embedding, in the order of their rows."""
    rows = network.embedding_rows.cpu().numpy()
    words = np.flatnonzero(rows)
    return words[np.argsort(rows[words])]


def _words_to_embed(lexicon: Lexicon, config: NetworkConfig) -> np.ndarray:
    """The words common enough to learn an embedding for, most common first."""
    counts = lexicon.document_counts
    least = _DOCUMENTS_TO_EMBED
    if config.profiles and not config.vectors:
        least = _DOCUMENTS_TO_EMBED_BESIDE_PROFILES
    ranked = np.argsort(-counts, kind="stable")
    return ranked[counts[ranked] >= least]
