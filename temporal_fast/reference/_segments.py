"""Sums and softmaxes over groups of rows, accumulated in at least float32."""

import torch
from torch import Tensor

from .._kernel_support.dtypes import accumulation_dtype


def segment_sum(rows: Tensor, segments: Tensor, num_segments: int) -> Tensor:
    wide = rows.to(accumulation_dtype(rows.dtype))
    return wide.new_zeros(num_segments, *rows.shape[1:]).index_add(0, segments, wide)


def segment_softmax(scores: Tensor, segments: Tensor, num_segments: int) -> Tensor:
    """Softmax down the rows that share a segment; a segment of only `-inf` gives zeros."""
    scores = scores.to(accumulation_dtype(scores.dtype))
    index = segments.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    top = scores.new_full((num_segments, *scores.shape[1:]), -torch.inf)
    top = top.scatter_reduce(0, index, scores.detach(), "amax")
    powers = (scores - top.masked_fill(top == -torch.inf, 0)[segments]).exp()
    totals = segment_sum(powers, segments, num_segments)
    return powers / totals.masked_fill(totals == 0, 1).index_select(0, segments)
