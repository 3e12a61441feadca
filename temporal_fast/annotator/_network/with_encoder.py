"""The slow, accurate network: the small one with a pretrained encoder beside it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._models.encoder import Pieces, WordEncoder
from ...text import Vocabulary
from .features import TokenBatch
from .network import Sizes
from .recurrent import RecurrentNetwork

_TEMPORAL_HEADS = ("mentions", "event", "link", "relations", "happened")


class EncoderBatch(NamedTuple):
    tokens: TokenBatch
    pieces: Pieces


class EncoderNetwork(RecurrentNetwork):
    """A token's state is the small network's, for syntax, and then the encoder's, for the rest.

    The encoder also adds to the syntax's states, from zero, so a trained parser stays as it was
    until a treebank teaches it more.
    """

    def __init__(
        self, sizes: Sizes, vocabulary: Vocabulary, num_tags: int, encoder: WordEncoder
    ) -> None:
        super().__init__(sizes, vocabulary, num_tags)
        self.encoder = encoder
        self._add_temporal_heads(encoder.width)
        self.to_syntax = torch.nn.Linear(encoder.width, 2 * sizes.hidden, bias=False)
        torch.nn.init.zeros_(self.to_syntax.weight)

    @classmethod
    def beside(cls, small: RecurrentNetwork, encoder: WordEncoder) -> "EncoderNetwork":
        """Keeps the syntax of `small`. Its other heads would leave the encoder little to learn."""
        network = cls(
            replace(small.sizes, factuality=0), small.vocabulary, small.tags.out_features, encoder
        )
        weights = small.state_dict()
        kept = {name: weights[name] for name in weights if not name.startswith(_TEMPORAL_HEADS)}
        network.load_state_dict(kept, strict=False)
        return network

    def freeze_syntax(self) -> None:
        for name, weight in self.named_parameters():
            if not name.startswith(("encoder", *_TEMPORAL_HEADS)):
                weight.requires_grad_(False)

    @property
    def state_size(self) -> int:
        return super().state_size + self.encoder.width

    def extras(self) -> dict[str, Any]:
        return {**super().extras(), "encoder": self.encoder.describe()}

    def prepare(self, words: Sequence[str], offsets: np.ndarray) -> Any:
        return EncoderBatch(super().prepare(words, offsets), self.encoder.prepare(words, offsets))

    def _encode(self, batch: Any) -> Tensor:
        encoded = self.encoder(batch.pieces)
        return torch.cat([super()._encode(batch.tokens) + self.to_syntax(encoded), encoded], 1)

    def read_sentences(self, states: Tensor, offsets: Tensor) -> Tensor:
        syntax = super().read_sentences(self._syntax_part(states), offsets)
        return torch.cat([syntax, self._temporal_part(states)], 1)

    def _syntax_part(self, states: Tensor) -> Tensor:
        syntax = states[:, : -self.encoder.width].contiguous()
        return syntax if self.to_syntax.weight.requires_grad else syntax.detach()

    def _temporal_part(self, states: Tensor) -> Tensor:
        return states[:, -self.encoder.width :]
