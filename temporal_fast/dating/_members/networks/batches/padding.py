"""Pads batches to a few shapes, since a CUDA graph replays only the shape that it captured."""

import numpy as np

from .plan import Plan, TemporalLayer

_HEADROOM = 1.2
# Spare documents share the spare tokens, so that the LSTM does not wait on one long sequence.
_SPARE = 8
_TOKENS = 1


class Buckets:
    """The shapes used so far. A batch takes the smallest that holds it, or adds a roomier one."""

    def __init__(self) -> None:
        self.shapes: list[np.ndarray] = []

    def pad(self, plan: Plan) -> Plan:
        """`plan` with documents added after its own, whose results it leaves as they were."""
        sizes = _sizes(plan) + _SPARE
        fitting = [shape for shape in self.shapes if (sizes <= shape).all()]
        shape = min(fitting, key=lambda shape: shape[_TOKENS], default=None)
        if shape is None:
            shape = np.ceil(sizes * _HEADROOM).astype(np.int64)
            # Covering the similar shapes too keeps their number small.
            similar = [old for old in self.shapes if old[_TOKENS] <= 2 * shape[_TOKENS]]
            shape = np.max([shape, *similar], axis=0)
            self.shapes.append(shape)
        return _padded(plan, *shape.tolist())


def _sizes(plan: Plan) -> np.ndarray:
    syntax_rows = 0 if plan.syntax_rows is None else len(plan.syntax_rows)
    layers = [len(array) for layer in plan.layers for array in (layer.labels, layer.rows)]
    counts = [len(plan.offsets) - 1, len(plan.rows), len(plan.mean_scores), plan.num_nodes]
    return np.array([*counts, len(plan.words), syntax_rows, *layers])


def _padded(
    plan: Plan,
    documents: int,
    tokens: int,
    pairs: int,
    nodes: int,
    words: int,
    syntax_rows: int,
    *layer_sizes: int,
) -> Plan:
    spare_offsets = np.linspace(len(plan.rows), tokens, documents + 2 - len(plan.offsets))
    padded = Plan(
        offsets=np.concatenate([plan.offsets[:-1], spare_offsets.astype(np.int64)]),
        words=_extend(plan.words, words),
        profiles=None if plan.profiles is None else _extend(plan.profiles, words),
        rows=_extend_in_turn(plan.rows, tokens, len(plan.words), words),
        heads=_extend(plan.heads, tokens, -1),
        token_weights=_extend(plan.token_weights, tokens),
    )
    if not plan.layers:
        return padded
    if plan.syntax_rows is not None:
        padded.syntax_rows = _extend_distinct(plan.syntax_rows, syntax_rows, tokens)
    sources, targets = plan.mean_edges
    computed = tokens if plan.syntax_rows is None else syntax_rows
    padded.mean_edges = np.stack(
        [
            _extend_in_turn(sources, pairs, 0, computed),
            _extend_in_turn(targets, pairs, plan.num_nodes, nodes),
        ]
    )
    padded.mean_scores = _extend(plan.mean_scores, pairs)
    padded.num_nodes, padded.dct_nodes = nodes, plan.dct_nodes
    inputs = nodes
    for layer, edges, rows in zip(plan.layers, layer_sizes[::2], layer_sizes[1::2], strict=True):
        padded.layers.append(
            TemporalLayer(
                edges=_extend(layer.edges.T, edges, -1).T,
                labels=_extend(layer.labels, edges),
                rows=_extend_distinct(layer.rows, rows, inputs),
            )
        )
        inputs = rows
    return padded


def _extend(array: np.ndarray, size: int, value: int = 0) -> np.ndarray:
    filler = np.full((size - len(array), *array.shape[1:]), value, array.dtype)
    return np.concatenate([array, filler])


def _extend_in_turn(indices: np.ndarray, size: int, first: int, limit: int) -> np.ndarray:
    """Adds the indices from `first` to below `limit`, over and over.

    One index repeated would be a hub, which a single GPU program has to walk.
    """
    return np.concatenate([indices, np.resize(np.arange(first, limit), size - len(indices))])


def _extend_distinct(rows: np.ndarray, size: int, limit: int) -> np.ndarray:
    """Adds other rows below `limit`: they are computed, and then nothing that counts reads them."""
    is_free = np.ones(limit, bool)
    is_free[rows] = False
    return np.concatenate([rows, np.flatnonzero(is_free)[: size - len(rows)]])
