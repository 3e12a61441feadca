"""Sums and softmaxes over groups of rows, accumulated in at least float32."""

import torch
from torch import Tensor

from .._kernel_support.checks import exporting_to_onnx
from .._kernel_support.dtypes import accumulation_dtype


def gather_rows(table: Tensor, index: Tensor) -> Tensor:
    """Widened first, because the gradient of a row that many edges read is a long sum."""
    return table.to(accumulation_dtype(table.dtype)).index_select(0, index)


def segment_sum(rows: Tensor, segments: Tensor, num_segments: int) -> Tensor:
    wide = rows.to(accumulation_dtype(rows.dtype))
    zeros = wide.new_zeros(num_segments, *rows.shape[1:])
    if exporting_to_onnx():
        # index_add becomes ScatterND, in which ONNX Runtime's threads lose each other's sums.
        return zeros.scatter_add(0, _for_each_entry(segments, wide), wide)
    return zeros.index_add(0, segments, wide)


def segment_softmax(scores: Tensor, segments: Tensor, num_segments: int) -> Tensor:
    """Softmax down the rows that share a segment; a segment of only `-inf` gives zeros."""
    scores = scores.to(accumulation_dtype(scores.dtype))
    top = scores.new_full((num_segments, *scores.shape[1:]), -torch.inf)
    top = top.scatter_reduce(0, _for_each_entry(segments, scores), scores.detach(), "amax")
    powers = (scores - top.masked_fill(top == -torch.inf, 0)[segments]).exp()
    totals = segment_sum(powers, segments, num_segments)
    return powers / totals.masked_fill(totals == 0, 1).index_select(0, segments)


def _for_each_entry(segments: Tensor, rows: Tensor) -> Tensor:
    return segments.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)
