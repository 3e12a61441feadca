"""Weights rounded to int8 or bfloat16, and laid out for `csrc/cpu/low_precision`."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

PACKED_PRECISIONS = ("int8", "bfloat16")
_LARGEST_INPUT = 127
# Without VNNI, four products add up in 16 bits. A stored input reaches 255, so those four weights
# of one sign may sum to 128, of which rounding can take 2.
_LARGEST_WEIGHT_SUM = 126
_INPUT_OFFSET = 128
_SMALLEST_RANGE = 1e-30
_PANEL_COLUMNS = 16
_TILE_COLUMNS = 64
_WORD_BYTES = 4


class PackedWeights(NamedTuple):
    """`[count, panels, words, 16, values a word]`, and each column's scale and starting sum."""

    panels: Tensor
    scales: Tensor
    starts: Tensor


def round_inputs(rows: Tensor, precision: str) -> tuple[Tensor, Tensor]:
    """Each row as values that `precision` holds, and its scale."""
    return _round(rows, precision, rows.abs(), _LARGEST_INPUT)


def round_weights(rows: Tensor, precision: str) -> tuple[Tensor, Tensor]:
    """The same for weights, with the finest scale at which no 16-bit sum can overflow."""
    padded = pad(rows, (0, -rows.shape[-1] % (2 * _WORD_BYTES)))
    # Two words, each of two halves, each of two bytes. A sum takes one half of both words.
    turns = padded.unflatten(-1, (padded.shape[-1] // (2 * _WORD_BYTES), 2, 2, 2))
    sums = torch.maximum(turns.relu().sum((-3, -1)), (-turns).relu().sum((-3, -1)))
    return _round(rows, precision, sums.flatten(-2), _LARGEST_WEIGHT_SUM)


def _round(rows: Tensor, precision: str, sizes: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    if precision == "bfloat16":
        return rows.bfloat16().to(rows.dtype), rows.new_ones(rows.shape[:-1])
    # The extra column gives a row of zeros, or of no values, a range too.
    ranges = pad(sizes, (0, 1), value=_SMALLEST_RANGE).amax(-1)
    return (rows * (largest / ranges)[..., None]).round(), ranges / largest


def pack_weights(weights: Tensor, precision: str) -> PackedWeights:
    """Packs `[count, outputs, inputs]`. The result is the same on every processor."""
    count, outputs, inputs = weights.shape
    values, scales = round_weights(weights.detach().to("cpu", torch.float32), precision)
    if precision == "int8":
        stored = values.nan_to_num(0).to(torch.int8)
        starts = -_INPUT_OFFSET * stored.sum(-1, dtype=torch.int32)
    else:
        stored = values.bfloat16().view(torch.int16)
        starts = torch.zeros_like(scales, dtype=torch.int32)
    per_word = _WORD_BYTES // stored.element_size()
    more_outputs, more_inputs = -outputs % _TILE_COLUMNS, -inputs % (2 * per_word)
    stored = pad(stored, (0, more_inputs, 0, more_outputs))
    panels, words = stored.shape[1] // _PANEL_COLUMNS, stored.shape[2] // per_word
    return PackedWeights(
        stored.view(count, panels, _PANEL_COLUMNS, words, per_word).transpose(2, 3).contiguous(),
        pad(scales, (0, more_outputs)),
        pad(starts, (0, more_outputs)),
    )
