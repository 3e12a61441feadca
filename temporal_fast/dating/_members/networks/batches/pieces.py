"""Cuts very long documents, so that a network's memory does not grow with their length."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .....text import DCT
from .arrays import DocumentArrays, DocumentRows

MAX_TOKENS = 1 << 16


def in_pieces(arrays: DocumentArrays) -> tuple[DocumentArrays, np.ndarray]:
    """The documents in equal pieces of at most `MAX_TOKENS`, and the document of each piece."""
    counts = [max(math.ceil(length / MAX_TOKENS), 1) for length in arrays.lengths.tolist()]
    owners = np.repeat(np.arange(len(arrays)), counts)
    if len(owners) == len(arrays):
        return arrays, owners

    def pieces() -> Iterator[DocumentRows]:
        for index, count in enumerate(counts):
            borders = np.linspace(0, arrays.lengths[index], count + 1).astype(np.int64)
            for start, end in pairwise(borders.tolist()):
                yield _piece(arrays.rows(index), start, end)

    return DocumentArrays(pieces()), owners


def _piece(rows: DocumentRows, start: int, end: int) -> DocumentRows:
    """Tokens `start` to `end`, without the heads, mentions and links that cross those borders."""
    heads = rows.heads[start:end]
    heads = np.where((start <= heads) & (heads < end), heads - start, -1)
    inside = (start <= rows.mentions[:, 0]) & (rows.mentions[:, 1] <= end)
    nodes = np.concatenate([[DCT], np.where(inside, np.cumsum(inside), -1)])
    links = np.column_stack([nodes[rows.links[:, :2]], rows.links[:, 2]])
    kept_links = links[links.min(axis=1) >= 0]
    return DocumentRows(rows.words[start:end], heads, rows.mentions[inside] - start, kept_links)
