"""Attention scores from the rows of each edge's two ends."""

from torch import Tensor

from .. import reference
from .._kernel_support.checks import autocasting, check_graph, check_shape, floats
from . import _trials
from ._backends.choice import choose, kernels
from ._backends.first_use import verified
from ._edge_graph import EdgeGraph


def edge_scores(
    sources: Tensor,
    targets: Tensor,
    graph: EdgeGraph,
    *,
    vector: Tensor | None = None,
    edge_values: Tensor | None = None,
    negative_slope: float = 0.2,
) -> Tensor:
    """Score each edge from the rows of its two ends, without making a row for the edge.

    The score is `source . target`, as in a transformer. Given a `vector`, it is GATv2's:
    `vector . leaky_relu(source + target)`. The edges' types play no part.

    Args:
        sources: `[num_sources, D]`, or `[num_sources, H, D]` for H heads.
        targets: `[num_targets, D]` or `[num_targets, H, D]`.
        graph: The edges.
        vector: `[D]` or `[H, D]`.
        edge_values: `[E, D]` or `[E, H, D]`, added to each edge's source.
        negative_slope: The slope of the leaky ReLU.

    Returns:
        `[E]` or `[E, H]`, in the caller's order; float32 under autocast.
    """
    check_graph(graph, EdgeGraph, sources)
    one_head = isinstance(sources, Tensor) and sources.dim() < 3
    check_shape("sources", sources, graph.num_sources, *(["D"] if one_head else ["H", "D"]))
    row = sources.shape[1:]
    check_shape("targets", targets, graph.num_targets, *row)
    if vector is not None:
        check_shape("vector", vector, *row)
    if edge_values is not None:
        check_shape("edge_values", edge_values, graph.num_edges, *row)
    implementation = choose("edge_scores", sources.device)
    given = {"sources": sources, "targets": targets, "edge_values": edge_values, "vector": vector}
    tensors = floats(implementation, given)
    if one_head:
        tensors = [part if part is None else part.unsqueeze(-2) for part in tensors]
    implementation = verified(
        implementation,
        _trials.edge_scores,
        *tensors,
        heads=tensors[0].shape[1],
        width=row[-1],
        additive=vector is not None,
        valued_edges=edge_values is not None,
    )
    if implementation == "reference":
        sources, targets, own, weights = tensors
        scores = reference.edge_scores(
            sources, targets, own, weights, graph.edge_index, negative_slope
        )
    else:
        scores = kernels(implementation).edge_scores(*tensors, *graph._sorted, negative_slope)
    if not autocasting(sources.device):
        scores = scores.to(sources.dtype)
    return scores.squeeze(1) if one_head else scores
