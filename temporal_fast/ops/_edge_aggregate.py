"""Weighted sums along edges, and dropout on their weights."""

from typing import Literal, overload

import torch
from torch import Tensor

from .. import reference
from .._kernel_support.checks import (
    check_device,
    check_graph,
    check_index,
    check_probability,
    check_shape,
    floats,
    widened,
)
from .._kernel_support.dtypes import accumulation_dtype
from . import _trials
from ._backends.choice import choose, kernels
from ._backends.first_use import verified
from ._edge_graph import EdgeGraph
from ._edge_softmax import check_scores, edge_softmax, heads_like, score_floats, with_heads

_LARGEST_SEED = 2**63 - 1


def edge_dropout(weights: Tensor, p: float, *, seed: Tensor | None = None) -> Tensor:
    """Zero each of `weights`, `[E]` or `[E, H]`, with probability `p`, and scale up the rest.

    The mask is a function of `seed`, a `[1]` int64 tensor, and is never stored. By default the
    seed comes from torch's generator. Under autocast the result is float32.
    """
    if isinstance(weights, Tensor) and weights.dim() > 1:
        check_shape("weights", weights, "E", "H")
    else:
        check_shape("weights", weights, "E")
    check_probability("p", p)
    if seed is None:
        seed = torch.randint(_LARGEST_SEED, (1,), device=weights.device)
    seed = widened(seed)
    check_index("seed", seed, weights.device, 1)
    implementation = choose("edge_dropout", weights.device)
    (weights,) = score_floats(implementation, {"weights": weights})
    implementation = verified(implementation, _trials.edge_dropout, weights)
    if implementation == "reference":
        return reference.edge_dropout(weights, p, seed)
    return heads_like(kernels(implementation).edge_dropout(with_heads(weights), seed, p), weights)


def _checked_values(values: Tensor, graph: EdgeGraph, weights: Tensor) -> Tensor:
    """`values` with its dimension of types."""
    if isinstance(values, Tensor) and graph.num_types == 1 and values.dim() == weights.dim() + 1:
        values = values.unsqueeze(1)
    check_shape("values", values, graph.num_sources, graph.num_types, *weights.shape[1:], "D")
    check_device("values", values, weights.device)
    return values


def _rows_with_heads(values: Tensor) -> Tensor:
    return values if values.dim() == 4 else values.unsqueeze(2)


def edge_aggregate(
    weights: Tensor | None,
    values: Tensor | None,
    graph: EdgeGraph,
    *,
    edge_values: Tensor | None = None,
) -> Tensor:
    """Sum `weight * (values[source, type] + edge_value)` into each target, with no softmax.

    Args:
        weights: `[E]`, or `[E, H]` for H heads; `None` stands for `[E]` ones.
        values: `[num_sources, num_types, D]`, or `[num_sources, num_types, H, D]`. With one
            type, its dimension may be left out. `None` if the edges alone have values.
        graph: The edges.
        edge_values: `[E, D]` or `[E, H, D]`, in the caller's order.

    Returns:
        `[num_targets, D]` or `[num_targets, H, D]`.
    """
    if values is None and edge_values is None:
        raise ValueError("values may be None only beside `edge_values=`")
    check_graph(graph, EdgeGraph, weights)
    if weights is None:
        weights = torch.ones(graph.num_edges, device=graph.device)
    check_scores("weights", weights, graph.num_edges)
    (weights,) = score_floats("reference", {"weights": weights})
    given: dict[str, Tensor | None] = {}
    width: int | str = "D"
    if values is not None:
        given["values"] = _checked_values(values, graph, weights)
        width = values.shape[-1]
    if edge_values is not None:
        check_shape("edge_values", edge_values, *weights.shape, width)
        check_device("edge_values", edge_values, weights.device)
        given["edge_values"] = edge_values
    implementation = choose("edge_aggregate", weights.device)
    cast = floats(implementation, given)
    if values is not None:
        values = cast[0]
    if edge_values is not None:
        edge_values = cast[-1]
    weights = weights.to(accumulation_dtype(cast[0].dtype))
    columns = with_heads(weights)
    implementation = verified(
        implementation,
        _trials.edge_aggregate,
        *cast,
        weights,
        types=graph.num_types,
        heads=columns.shape[1],
        width=cast[0].shape[-1],
        valued_edges=edge_values is not None,
    )

    if implementation == "reference":
        edges = graph._sorted.unsorted()
        return reference.edge_aggregate(weights, values, *edges, graph.num_targets, edge_values)
    kernel, sums = kernels(implementation).edge_aggregate, []
    if values is not None:
        sums.append(kernel(columns, _rows_with_heads(values), *graph._sorted, False))
    if edge_values is not None:
        rows = _rows_with_heads(edge_values.unsqueeze(1))
        sums.append(kernel(columns, rows, *graph._sorted, True))
    return heads_like(sums[0] if len(sums) == 1 else sums[0] + sums[1], weights)


@overload
def edge_softmax_aggregate(
    scores: Tensor,
    values: Tensor | None,
    graph: EdgeGraph,
    *,
    edge_values: Tensor | None = None,
    dropout: float = 0.0,
    return_weights: Literal[False] = False,
) -> Tensor: ...
@overload
def edge_softmax_aggregate(
    scores: Tensor,
    values: Tensor | None,
    graph: EdgeGraph,
    *,
    edge_values: Tensor | None = None,
    dropout: float = 0.0,
    return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...
@overload
def edge_softmax_aggregate(
    scores: Tensor,
    values: Tensor | None,
    graph: EdgeGraph,
    *,
    edge_values: Tensor | None = None,
    dropout: float = 0.0,
    return_weights: bool,
) -> Tensor | tuple[Tensor, Tensor]: ...
def edge_softmax_aggregate(
    scores: Tensor,
    values: Tensor | None,
    graph: EdgeGraph,
    *,
    edge_values: Tensor | None = None,
    dropout: float = 0.0,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """`edge_aggregate`, weighted by `edge_softmax(scores, graph)`.

    Args:
        scores: `[E]`, or `[E, H]` for H heads. They may be float32 beside half-precision values.
        values: `[num_sources, num_types, D]`, or `[num_sources, num_types, H, D]`. With one
            type, its dimension may be left out. `None` if the edges alone have values.
        graph: The edges.
        edge_values: `[E, D]` or `[E, H, D]`, added to each edge's message.
        dropout: The probability of `edge_dropout` on the weights. Pass 0 outside training.
        return_weights: Also return the weights, after any dropout.

    Returns:
        `[num_targets, D]` or `[num_targets, H, D]`.
    """
    check_graph(graph, EdgeGraph, scores)
    check_scores("scores", scores, graph.num_edges)
    check_probability("dropout", dropout)
    if values is not None and edge_values is None and not dropout:
        out, scores = _in_one_kernel(scores, values, graph)
        return (out, edge_softmax(scores, graph)) if return_weights else out

    (scores,) = score_floats("reference", {"scores": scores})
    weights = edge_softmax(scores.to(accumulation_dtype(scores.dtype)), graph)
    if dropout:
        weights = edge_dropout(weights, dropout)
    out = edge_aggregate(weights, values, graph, edge_values=edge_values)
    return (out, weights.to(scores.dtype)) if return_weights else out


def _in_one_kernel(scores: Tensor, values: Tensor, graph: EdgeGraph) -> tuple[Tensor, Tensor]:
    """The result, and the scores as the kernel took them."""
    values = _checked_values(values, graph, scores)
    implementation = choose("edge_softmax_aggregate", scores.device)
    if scores.dtype == torch.float32 and values.dtype != torch.float64:
        (values,) = floats(implementation, {"values": values})
    else:
        values, scores = floats(implementation, {"values": values, "scores": scores})
    columns = with_heads(scores)
    implementation = verified(
        implementation,
        _trials.edge_softmax_aggregate,
        values,
        scores,
        types=graph.num_types,
        heads=columns.shape[1],
        width=values.shape[-1],
        wide_scores=scores.dtype != values.dtype,
    )
    if implementation == "reference":
        edges = graph._sorted.unsorted()
        return reference.edge_softmax_aggregate(scores, values, *edges, graph.num_targets), scores
    kernel = kernels(implementation).edge_softmax_aggregate
    return heads_like(kernel(columns, _rows_with_heads(values), *graph._sorted)[0], scores), scores
