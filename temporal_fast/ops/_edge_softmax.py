"""Softmax over the edges that share a target and a type, alone and with aggregation."""

from typing import Any

import torch
from torch import Tensor

from .. import reference
from .._backends.choice import choose, kernels
from .._kernel_support.checks import autocasting, check_device, check_graph, check_shape, floats
from ._edge_graph import EdgeGraph


def _check_scores(scores: Tensor, graph: EdgeGraph) -> None:
    check_graph(graph, EdgeGraph, scores)
    heads = ("H",) if isinstance(scores, Tensor) and scores.dim() > 1 else ()
    check_shape("scores", scores, graph.num_edges, *heads)


def edge_softmax(scores: Tensor, graph: EdgeGraph) -> Tensor:
    """Normalise `scores`, `[E]` or `[E, H]`, over each (target, type), in the caller's order.

    A segment whose scores are all `-inf` gets zeros. Under autocast the result is float32.
    """
    _check_scores(scores, graph)
    implementation = choose("edge_softmax", scores.device)
    if not autocasting(scores.device) or not scores.is_floating_point():
        (scores,) = floats(implementation, {"scores": scores})
    elif scores.dtype != torch.float64:
        scores = scores.float()
    if implementation == "reference":
        edges = graph._sorted.unsorted()
        return reference.edge_softmax(scores, *edges, graph.num_targets, graph.num_types)
    if scores.dim() == 2:
        return kernels(implementation).edge_softmax(scores, *graph._sorted)
    return kernels(implementation).edge_softmax(scores.unsqueeze(1), *graph._sorted).squeeze(1)


def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, graph: EdgeGraph, *, return_weights: bool = False
) -> Any:
    """Sum `values[source, type]` into each target, weighted by `edge_softmax(scores, graph)`.

    Args:
        scores: `[E]`, or `[E, H]` for H heads. They may be float32 beside half-precision values.
        values: `[num_sources, num_types, D]`, or `[num_sources, num_types, H, D]`. With one
            type, its dimension may be left out.
        graph: The edges.
        return_weights: Also return `edge_softmax(scores, graph)`.

    Returns:
        `[num_targets, D]` or `[num_targets, H, D]`.
    """
    _check_scores(scores, graph)
    if isinstance(values, Tensor) and graph.num_types == 1 and values.dim() == scores.dim() + 1:
        values = values.unsqueeze(1)
    check_shape("values", values, graph.num_sources, graph.num_types, *scores.shape[1:], "D")
    check_device("values", values, scores.device)
    implementation = choose("edge_softmax_aggregate", scores.device)
    if scores.dtype == torch.float32 and values.dtype != torch.float64:
        (values,) = floats(implementation, {"values": values})
    else:
        values, scores = floats(implementation, {"values": values, "scores": scores})

    if implementation == "reference":
        edges = graph._sorted.unsorted()
        out = reference.edge_softmax_aggregate(scores, values, *edges, graph.num_targets)
    else:
        kernel = kernels(implementation).edge_softmax_aggregate
        if scores.dim() == 2:
            out = kernel(scores, values, *graph._sorted)[0]
        else:
            out = kernel(scores.unsqueeze(1), values.unsqueeze(2), *graph._sorted)[0].squeeze(1)
    return (out, edge_softmax(scores, graph)) if return_weights else out
