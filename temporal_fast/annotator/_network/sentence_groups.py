"""Sentences padded in groups of like length, so that training scores their arcs together."""

from typing import NamedTuple

import numpy as np
import torch

_GROUP_LENGTHS = (8, 16, 24, 32, 48, 64, 96, 128, 256, 512)


class SentenceGroups(NamedTuple):
    """Sentences of like length, padded: all their token indices, and a `[S, L]` mask a group."""

    tokens: torch.Tensor
    masks: list[torch.Tensor]

    def split(self) -> list[torch.Tensor]:
        """The `[S, L]` token indices of each group."""
        parts = self.tokens.split([mask.numel() for mask in self.masks])
        return [part.view(mask.shape) for part, mask in zip(parts, self.masks, strict=True)]


def group_sentences(starts: np.ndarray, lengths: np.ndarray) -> SentenceGroups:
    """Groups the sentences `start:start + length`."""
    groups = np.searchsorted(_GROUP_LENGTHS, lengths)
    tokens, masks = [np.zeros(0, np.int64)], []
    for group in np.unique(groups):
        members = groups == group
        places = np.arange(lengths[members].max())
        mask = places < lengths[members, None]
        tokens.append((starts[members, None] + places * mask).ravel())
        masks.append(torch.from_numpy(mask))
    return SentenceGroups(torch.from_numpy(np.concatenate(tokens)), masks)
