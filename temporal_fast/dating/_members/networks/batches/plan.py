"""The index arrays of one batch, in NumPy: what each layer reads and which rows it computes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .....text import offsets_of
from .....text._ragged import ragged_arange
from ..config import Architecture
from .arrays import DocumentArrays


class TemporalLayer(NamedTuple):
    """One layer's graph over the rows of the layer before, and the nodes that it computes."""

    edges: np.ndarray
    labels: np.ndarray
    rows: np.ndarray


def _no_indices() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass
class Plan:
    """A batch's indices.

    Attributes:
        offsets: Where each document's tokens start.
        words: The distinct words, whose inputs are computed.
        profiles: The year profile of each of `words`.
        rows: Each token's index into `words`.
        heads: Each token's head in the batch, or -1.
        token_weights: Each token's share in the sum of profiles.
        syntax_rows: The tokens whose S-GCN output is read, or `None` for all.
        mean_edges: The pairs (S-GCN row, node) over which the nodes' first states are averaged.
        mean_scores: The logarithm of each pair's weight, up to a constant for each node.
        num_nodes: The number of DCTs, events and times.
        dct_nodes: Each document's DCT.
        layers: The temporal layers. The last computes the DCTs alone.
    """

    offsets: np.ndarray
    words: np.ndarray
    profiles: np.ndarray | None
    rows: np.ndarray
    heads: np.ndarray
    token_weights: np.ndarray
    syntax_rows: np.ndarray | None = None
    mean_edges: np.ndarray = field(default_factory=lambda: _no_indices().reshape(2, 0))
    mean_scores: np.ndarray = field(default_factory=_no_indices)
    num_nodes: int = 0
    dct_nodes: np.ndarray = field(default_factory=_no_indices)
    layers: list[TemporalLayer] = field(default_factory=list)


def plan_batch(
    arrays: DocumentArrays,
    indices: Sequence[int] | np.ndarray,
    architecture: Architecture,
    prune: bool = True,
) -> Plan:
    """Joins documents into a batch whose `rows` are still the tokens' words.

    With `prune`, the graph layers compute only what reaches a DCT.
    """
    (words, heads, repeats), lengths = arrays.tokens.take(indices)
    offsets = offsets_of(lengths)
    heads = np.where(heads < 0, -1, heads + np.repeat(offsets[:-1], lengths))
    # A word counts once however often it comes, and evidence grows as the root of the length.
    token_weights = (np.repeat(np.maximum(lengths, 1) ** -0.5, lengths) / repeats).astype("f4")
    plan = Plan(offsets, _no_indices(), None, words, heads, token_weights)
    if not architecture.temporal_layers:
        return plan

    _plan_nodes(plan, *arrays.mentions.take(indices))
    if prune and not architecture.pools_words:
        plan.syntax_rows, plan.mean_edges[0] = distinct(plan.mean_edges[0], len(words))
    links, link_counts = arrays.links.take(indices)
    edges = links[:2] + np.repeat(plan.dct_nodes, link_counts)
    if prune:
        plan.layers = _layers_reaching(plan, edges, links[2], architecture.temporal_layers)
    else:
        whole = TemporalLayer(edges, links[2], np.arange(plan.num_nodes))
        plan.layers = [whole] * architecture.temporal_layers
    return plan


def distinct(values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(values, return_inverse=True)` for integers below `limit`, with no sort."""
    is_present = np.zeros(limit, bool)
    is_present[values] = True
    present = np.flatnonzero(is_present)
    places = np.empty(limit, np.int64)
    places[present] = np.arange(len(present))
    return present, places[values]


def _plan_nodes(plan: Plan, mentions: np.ndarray, counts: np.ndarray) -> None:
    """A mention starts as the mean of its tokens, and a DCT as the mean of its mentions."""
    firsts, sizes = mentions[0], mentions[1] - mentions[0]
    node_offsets = offsets_of(counts + 1)
    plan.num_nodes, plan.dct_nodes = int(node_offsets[-1]), node_offsets[:-1]
    tokens = ragged_arange(firsts + np.repeat(plan.offsets[:-1], counts), sizes)
    nodes = np.repeat(ragged_arange(plan.dct_nodes + 1, counts), sizes)
    dcts = np.repeat(np.repeat(plan.dct_nodes, counts), sizes)
    plan.mean_edges = np.stack([np.tile(tokens, 2), np.concatenate([nodes, dcts])])
    plan.mean_scores = np.tile(-np.log(np.repeat(sizes, sizes), dtype=np.float32), 2)


def _layers_reaching(
    plan: Plan, edges: np.ndarray, labels: np.ndarray, depth: int
) -> list[TemporalLayer]:
    """Each layer computes the nodes that the next one reads, and the last only the DCTs."""
    needs = []
    is_needed = np.zeros(plan.num_nodes, bool)
    is_needed[plan.dct_nodes] = True
    for _ in range(depth):
        is_read = is_needed[edges[0]] | is_needed[edges[1]]
        needs.append((np.flatnonzero(is_needed), is_read))
        is_needed[edges[:, is_read]] = True

    layers = []
    places = np.arange(plan.num_nodes)
    for nodes, is_read in reversed(needs):
        layers.append(TemporalLayer(places[edges[:, is_read]], labels[is_read], places[nodes]))
        places[nodes] = np.arange(len(nodes))
    return layers
