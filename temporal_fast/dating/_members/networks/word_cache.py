"""The LSTM's input projection of every word, which prediction would otherwise compute again."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .... import nn
from ...._models.frozen_cache import FrozenCache
from .lexicon import Lexicon
from .network import DatingNetwork


class WordInputs(NamedTuple):
    """A row for each word of the lexicon."""

    projections: Tensor
    profiles: Tensor | None


class WordCache:
    """Holds `WordInputs` for as long as a network's weights stay the same."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._cache: FrozenCache[WordInputs] = FrozenCache()

    def inputs(self, network: DatingNetwork) -> WordInputs | None:
        """The cached inputs, if there are any."""
        if network.training:
            return None
        return self._cache.get(network.parameters())

    def fill(self, network: DatingNetwork) -> None:
        if not isinstance(network.encoder, nn.BiLSTM):
            return
        words, device = np.arange(len(self._lexicon.vocabulary)), network.embeddings.device
        profiles = None
        if network.config.profiles:
            profiles = torch.from_numpy(self._lexicon.profiles(words)).to(device)
        inputs = network.word_inputs(torch.from_numpy(words).to(device), profiles)
        self._cache.put(network.parameters(), WordInputs(network.encoder.project(inputs), profiles))
