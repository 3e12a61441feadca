"""From the network's queries and keys to one dependency tree for each sentence."""

from itertools import pairwise

import numpy as np

from ...text._compiled import compiled

_BOUND = np.float32(1e9)


@compiled
def best_heads(queries: np.ndarray, keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The head of each token of some sentences; each one's root is its own head.

    An arc scores the scaled product of its dependent's query and its head's key. The queries'
    further columns add a score for each distance, from most negative to most positive.
    """
    width = keys.shape[1]
    reach = (queries.shape[1] - width) // 2
    heads = np.zeros(len(keys), np.int64)
    for start, end in pairwise(np.unique(offsets).tolist()):
        places = np.arange(end - start)
        columns = width + reach + (places - places[:, None]).clip(-reach, reach)
        scores = queries[start:end, :width] @ keys[start:end].T / max(width, 1) ** 0.5
        scores += np.take_along_axis(queries[start:end], columns, axis=1)
        heads[start:end] = start + _decode_tree(np.fmin(np.fmax(scores, -_BOUND), _BOUND))
    return heads


def _decode_tree(scores: np.ndarray) -> np.ndarray:
    """`scores[d, h]` is for `d` depending on `h`, or being the root where they are equal.

    Each token takes its best head. Then every cycle gives up the arc that costs least to point
    elsewhere, which at least halves the number of cycles each round.
    """
    as_root = scores.diagonal().copy()
    np.fill_diagonal(scores, -np.inf)
    heads = scores.argmax(axis=1)
    root = (as_root - scores.max(axis=1)).argmax()
    heads[root] = root
    while True:
        component, on_cycle = _components(heads)
        cycles = set(component.tolist()) - {root}
        if not cycles:
            return heads
        for cycle in cycles:
            tokens = on_cycle[component[on_cycle] == cycle]
            options = np.where(component != cycle, scores[tokens], -np.inf)
            cheapest = (scores[tokens, heads[tokens]] - options.max(axis=1)).argmin()
            heads[tokens[cheapest]] = options[cheapest].argmax()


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
    """The least token of the cycle (or the root) that each token leads to, and those on one."""
    ahead, least = heads, np.arange(len(heads))
    for _ in range(len(heads).bit_length()):
        ahead, least = ahead[ahead], np.minimum(least, least[ahead])
    return least[ahead], np.unique(ahead)
