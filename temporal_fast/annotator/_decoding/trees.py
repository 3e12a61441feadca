"""From arc scores to one tree a sentence, a group of sentences at a time."""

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


def decode_trees(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The head `[S, L]` of each token within its sentence; the one root is its own head.

    `scores[s, d, h]` is the log-probability that `d` depends on `h`, or is the root where they are
    equal. Each token takes its best head. Then every cycle gives up the arc that costs least to
    point elsewhere, which at least halves the number of cycles each round.
    """
    count, length = mask.shape
    sentences, places = np.arange(count), np.arange(length)
    scores = np.where(mask[:, None], np.nan_to_num(scores, nan=-1e9, neginf=-1e9), -np.inf)
    as_root = scores[:, places, places]
    scores[:, places, places] = -np.inf
    heads = scores.argmax(axis=2)
    roots = np.where(mask, as_root - scores.max(axis=2).clip(min=-1e9), -np.inf).argmax(axis=1)
    heads = np.where(mask, heads, roots[:, None])
    heads[sentences, roots] = roots

    while True:
        component, on_cycle = _components(heads[sentences])
        on_cycle &= component != roots[sentences, None]
        rows, tokens = np.nonzero(on_cycle)
        if not len(rows):
            return heads
        owners, cycles = sentences[rows], component[rows, tokens]
        options = np.where(component[rows] != cycles[:, None], scores[owners, tokens], -np.inf)
        cost = scores[owners, tokens, heads[owners, tokens]] - options.max(axis=1)
        by_cost = np.argsort(cost, kind="stable")
        cheapest = by_cost[np.unique((rows * length + cycles)[by_cost], return_index=True)[1]]
        heads[owners[cheapest], tokens[cheapest]] = options[cheapest].argmax(axis=1)
        sentences = np.unique(owners)


def one_root_each(heads: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Marks roots, given as their own heads, with -1.

    A supplied sentence over the length limit is parsed in segments, whose roots join the first's.
    """
    heads = heads.copy()
    roots = np.flatnonzero(heads == np.arange(len(heads)))
    starts = sentences[np.searchsorted(sentences, roots, side="right") - 1]
    first_roots = roots[np.searchsorted(roots, starts)]
    heads[roots] = np.where(roots == first_roots, -1, first_roots)
    return heads


def _components(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least token of the cycle (or the root) that each token leads to, and who is on one."""
    rows = np.arange(len(heads))[:, None]
    ahead, least = heads, np.broadcast_to(np.arange(heads.shape[1]), heads.shape)
    for _ in range(heads.shape[1].bit_length()):
        ahead, least = ahead[rows, ahead], np.minimum(least, least[rows, ahead])
    on_cycle = np.zeros(heads.shape, bool)
    on_cycle[rows, ahead] = True
    return least[rows, ahead], on_cycle
