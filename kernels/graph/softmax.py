"""The softmax over rows that share an index: the edge softmax, after a sort on the device."""

import torch
from torch import Tensor

from ..._kernel_support.checks import assert_range
from ..._kernel_support.edge_layout import EDGE_ID, SEGMENT_START, SEGMENT_STOP
from ..._kernel_support.gpu import entry_point
from .edge_softmax import normalise, normalise_backward


def _segments(index: Tensor, num_groups: int) -> Tensor:
    """The rows of a sorted graph that the softmax reads. On a GPU nothing here synchronises."""
    assert_range("index", index, num_groups if num_groups >= 0 else torch.iinfo(index.dtype).max)
    edges = index.new_empty(SEGMENT_STOP + 1, len(index))
    groups, edges[EDGE_ID] = index.sort(stable=True)
    torch.searchsorted(groups, groups, out=edges[SEGMENT_START])
    torch.searchsorted(groups, groups, right=True, out=edges[SEGMENT_STOP])
    return edges


@entry_point
def softmax(scores: Tensor, index: Tensor, num_groups: int) -> Tensor:
    return normalise(scores, scores.new_empty(scores.shape), _segments(index, num_groups))


@entry_point
def softmax_backward(
    grad_weights: Tensor, weights: Tensor, index: Tensor, num_groups: int
) -> Tensor:
    return normalise_backward(grad_weights, weights, _segments(index, num_groups))
