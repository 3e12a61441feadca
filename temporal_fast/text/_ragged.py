"""Batches by token budget, and the index arithmetic of flat arrays with offsets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Item = TypeVar("Item")


def batched(
    items: Iterable[Item], size: Callable[[Item], int], budget: int, max_items: int | None = None
) -> Iterator[list[Item]]:
    """Streams consecutive items in lists whose sizes sum to at most `budget`.

    An item over the budget is a batch of its own: nothing is dropped or cut.
    """
    batch: list[Item] = []
    total = 0
    for item in items:
        cost = max(size(item), 1)
        if batch and total + cost > budget:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += cost
        if total >= budget or len(batch) == max_items:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def token_batches(
    lengths: Sequence[int] | np.ndarray,
    budget: int,
    max_items: int | None = None,
    rng: np.random.Generator | None = None,
) -> list[list[int]]:
    """The indices of `lengths` in batches of at most `budget` tokens, shuffled if given `rng`."""
    sizes = np.asarray(lengths).tolist()
    order = range(len(sizes)) if rng is None else rng.permutation(len(sizes)).tolist()
    return list(batched(order, sizes.__getitem__, budget, max_items))


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """`[0, l0, l0 + l1, ...]` as int64."""
    counts = np.asarray(lengths, dtype=np.int64)
    offsets = np.zeros(counts.size + 1, np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def ragged_arange(starts: ArrayLike, lengths: ArrayLike) -> np.ndarray:
    """`range(start, start + length)` of each pair, end to end."""
    counts = np.asarray(lengths, dtype=np.int64)
    offsets = offsets_of(counts)
    shifts = np.asarray(starts, dtype=np.int64) - offsets[:-1]
    return np.arange(offsets[-1]) + np.repeat(shifts, counts)


def span_array(spans: Iterable[Sequence] | np.ndarray | None) -> np.ndarray:
    """The `(start, end)` of tokens, events or times as int64 `[n, 2]`."""
    if isinstance(spans, np.ndarray):
        return spans.astype(np.int64, copy=False).reshape(-1, 2)
    ends = [end for span in spans or () for end in (span[0], span[1])]
    return np.array(ends, dtype=np.int64).reshape(-1, 2)


def token_ranges(
    token_spans: Iterable[Sequence] | np.ndarray | None,
    spans: Iterable[Sequence] | np.ndarray | None,
) -> np.ndarray:
    """For each character span, the tokens `first:last` that it overlaps, as int64 `[n, 2]`.

    A span that overlaps none gets the next token (or the last), so that a range is empty only
    where there are no tokens at all.
    """
    tokens, wanted = span_array(token_spans), span_array(spans)
    if not len(tokens):
        return np.zeros_like(wanted)
    first = np.searchsorted(tokens[:, 1], wanted[:, 0], side="right").clip(max=len(tokens) - 1)
    last = np.searchsorted(tokens[:, 0], wanted[:, 1], side="left")
    return np.stack([first, np.maximum(last, first + 1)], axis=1)


def children_by_head(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every token's dependents in order, end to end, and their offsets. A root's head is -1."""
    counts = np.bincount(heads[heads >= 0], minlength=len(heads))
    return np.argsort(heads, kind="stable")[(heads < 0).sum() :], offsets_of(counts)
