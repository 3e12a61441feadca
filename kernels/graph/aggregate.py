"""Edge softmax, then the weighted sum of each target's messages. Only scalars exist per edge."""

from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .edge_softmax import normalise, normalise_backward
from .gather import gather, gather_backward


@entry_point
def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, edges: Tensor, target_offsets: Tensor, *offsets: Tensor
) -> tuple[Tensor, Tensor]:
    weights = normalise(scores, wide_empty(scores, *scores.shape), edges)
    return gather(values, weights, edges, len(target_offsets) - 1, target_offsets), weights


@entry_point
def edge_softmax_aggregate_backward(
    grad_out: Tensor,
    values: Tensor,
    weights: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> tuple[Tensor, Tensor]:
    grad_values, grad_weights = gather_backward(grad_out, values, weights, edges, source_offsets)
    return normalise_backward(grad_weights, weights, edges), grad_values
