"""The annotator's small network: word vectors and affixes, then three BiLSTM layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ...text import Vocabulary
from .features import TokenBatch, WordFeatures, token_batch
from .network import Sizes, TaskNetwork

VECTOR_SCALE = 32
"""Entries are of about unit size, and are stored as int8 in steps of `1 / VECTOR_SCALE`."""
_COMMON_WORDS = 200
# These factors let the trained tables move as fast as the layers above them.
_WORD_SCALE, _AFFIX_SCALE = 4, 2


class RecurrentNetwork(TaskNetwork):
    vectors: Tensor

    def __init__(self, sizes: Sizes, vocabulary: Vocabulary, num_tags: int) -> None:
        super().__init__(sizes)
        self.vocabulary, self._features = vocabulary, WordFeatures(vocabulary)
        width = 2 * sizes.hidden
        vectors = torch.zeros(len(vocabulary), sizes.vector, dtype=torch.int8)
        self.register_buffer("vectors", vectors)
        self.words = torch.nn.Parameter(0.1 * torch.randn(sizes.learned_words + 1, sizes.word))
        self.affixes = torch.nn.Parameter(0.1 * torch.randn(sizes.affix_buckets, sizes.affix))
        inputs = (sizes.vector + sizes.word + sizes.affix, width, width)
        self.layers = torch.nn.ModuleList(nn.BiLSTM(size, sizes.hidden) for size in inputs)
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(width) for _ in inputs)
        self._add_heads(num_tags)

    def extras(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary.words}

    def prepare(self, words: Sequence[str], offsets: np.ndarray) -> TokenBatch:
        return token_batch(words, offsets, self._features)

    def _encode(self, batch: TokenBatch) -> Tensor:
        embedded = self._embed(batch)
        states = self._normalise(0, self.layers[0](embedded, batch.offsets, rows=batch.rows))
        return self._normalise(1, self.layers[1](self._drop(states), batch.offsets), states)

    def _embed(self, batch: TokenBatch) -> Tensor:
        forms = batch.forms
        learned = forms * (forms < len(self.words))
        if self.training:
            # Hiding rarer words teaches the network to read unknown ones from affixes and context.
            chance = torch.rand(2, len(forms), device=forms.device)
            rare = forms > _COMMON_WORDS
            learned = learned * (chance[0] > self.dropout * rare)
            forms = forms * (chance[1] > self.dropout / 3 * rare)
        affixes = F.embedding_bag(batch.affixes % len(self.affixes), self.affixes, mode="sum")
        vectors = self.vectors[forms].to(affixes.dtype) / VECTOR_SCALE
        words = _WORD_SCALE * F.embedding(learned, self.words)
        return self._drop(torch.cat([vectors, words, _AFFIX_SCALE * affixes], 1))
