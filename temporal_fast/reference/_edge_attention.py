"""The steps of a graph attention network (Velickovic et al. 2018), one at a time."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from .._kernel_support import dropout_hash
from .._kernel_support.dtypes import accumulation_dtype
from ._segments import gather_rows, segment_softmax, segment_sum

_LOW_BITS = 2**32 - 1


def softmax(src: Tensor, index: Tensor, num_nodes: int) -> Tensor:
    """Normalise `src` over the rows that share an index."""
    return segment_softmax(src, index, num_nodes).to(src.dtype)


def additive_attention(
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edge_index: Tensor,
    edge_type: Tensor,
    num_types: int,
    negative_slope: float = 0.2,
) -> Tensor:
    """The edge softmax of `leaky_relu(source_scores[j] + target_scores[i] + edge_scores)`."""
    source, target = edge_index
    scores = gather_rows(source_scores, source) + gather_rows(target_scores, target)
    if edge_scores is not None:
        scores = scores + edge_scores
    segments, num_segments = target * num_types + edge_type, len(target_scores) * num_types
    alpha = segment_softmax(leaky_relu(scores, negative_slope), segments, num_segments)
    return alpha.to(source_scores.dtype)


def edge_scores(
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    edge_index: Tensor,
    negative_slope: float = 0.2,
) -> Tensor:
    """`key . targets[i]`, or `vector . leaky_relu(key + targets[i])`, in at least float32.

    An edge's key is `sources[j] + edge_value`. The second form is GATv2's (Brody et al. 2022).
    """
    keys, queries = gather_rows(sources, edge_index[0]), gather_rows(targets, edge_index[1])
    if edge_values is not None:
        keys = keys + edge_values
    if vector is None:
        return (keys * queries).sum(-1)
    return (leaky_relu(keys + queries, negative_slope) * vector).sum(-1)


def edge_dropout(weights: Tensor, p: float, seed: Tensor) -> Tensor:
    """Zero each entry with probability `p`, by a hash of `seed` and its place; scale the rest."""
    place = torch.arange(weights.numel(), device=weights.device).view(weights.shape)
    high = ((seed >> 32) + (place >> 32)) & _LOW_BITS
    draws = _mix(_mix(((seed & _LOW_BITS) + place) & _LOW_BITS) ^ high) >> 1
    return weights * (draws >= dropout_hash.threshold(p)) * dropout_hash.kept_scale(p)


def _mix(bits: Tensor) -> Tensor:
    for shift, multiplier in zip(dropout_hash.SHIFTS, dropout_hash.MULTIPLIERS, strict=False):
        bits = ((bits ^ (bits >> shift)) * multiplier) & _LOW_BITS
    return bits ^ (bits >> dropout_hash.SHIFTS[-1])


def edge_aggregate(
    weights: Tensor,
    values: Tensor | None,
    edge_index: Tensor,
    edge_type: Tensor,
    num_targets: int,
    edge_values: Tensor | None = None,
) -> Tensor:
    """Sum `weight * (values[j, type] + edge_value)` into each target i. Either may be absent."""
    source, target = edge_index
    dtype = next(given.dtype for given in (values, edge_values) if given is not None)
    terms = [] if edge_values is None else [edge_values.to(accumulation_dtype(dtype))]
    if values is not None:
        terms.append(gather_rows(values.flatten(0, 1), source * values.shape[1] + edge_type))
    messages = sum(terms[1:], terms[0])
    return segment_sum(weights[..., None] * messages, target, num_targets).to(dtype)
