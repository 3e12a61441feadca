"""Weights rounded to int8 or bfloat16, and laid out for `csrc/cpu/low_precision`."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .weight_cache import cache_of

# Of a product's error, in norm, relative to the float32 result.
ERROR_BOUNDS = {"int8": 0.02, "bfloat16": 0.008}
PACKED_PRECISIONS = tuple(ERROR_BOUNDS)
_LARGEST_INPUT = 127
# Without VNNI, four products add up in 16 bits. A stored input reaches 255, so those four weights
# of one sign may sum to 128, of which rounding can take 2.
_LARGEST_WEIGHT_SUM = 126
_INPUT_OFFSET = 128
_SMALLEST_RANGE = 1e-30
_PANEL_COLUMNS = 16
_TILE_COLUMNS = 64
_WORD_BYTES = 4


class Rounding(NamedTuple):
    """A format. If `guarded`, a row that would miss its error bound is multiplied in float32."""

    precision: str
    guarded: bool = True


def round_inputs(rows: Tensor, precision: str) -> tuple[Tensor, Tensor]:
    """Each row as values that `precision` holds, and its scale."""
    if precision == "bfloat16":
        return _round_to_bfloat16(rows)
    ranges = _largest(rows.abs())
    factors = torch.full_like(ranges, _LARGEST_INPUT) / ranges
    # The product is exact, as in a fused multiply-add.
    return (rows.double() * factors[..., None]).round().to(rows.dtype), ranges / _LARGEST_INPUT


def round_weights(rows: Tensor, precision: str) -> tuple[Tensor, Tensor]:
    """The same for weights, with the finest scale at which no 16-bit sum can overflow."""
    if precision == "bfloat16":
        return _round_to_bfloat16(rows)
    padded = pad(rows, (0, -rows.shape[-1] % (2 * _WORD_BYTES)))
    # Two words, each of two halves, each of two bytes. A sum takes one half of both words.
    turns = padded.unflatten(-1, (padded.shape[-1] // (2 * _WORD_BYTES), 2, 2, 2))
    sums = torch.maximum(turns.relu().sum((-3, -1)), (-turns).relu().sum((-3, -1)))
    ranges = _largest(sums.flatten(-2))
    return (rows * (_LARGEST_WEIGHT_SUM / ranges)[..., None]).round(), ranges / _LARGEST_WEIGHT_SUM


def _round_to_bfloat16(rows: Tensor) -> tuple[Tensor, Tensor]:
    return rows.bfloat16().to(rows.dtype), rows.new_ones(rows.shape[:-1])


def _largest(sizes: Tensor) -> Tensor:
    # The extra column gives a row of zeros, or of no values, a range too.
    return pad(sizes, (0, 1), value=_SMALLEST_RANGE).amax(-1)


def error_gains(weight: Tensor, rounded: Tensor, precision: str) -> Tensor:
    """`[2, inputs]`: by how much an input's squared rounding error, and its square, raise the
    squared error of a product, in units of the squared error bound."""
    squares = [weight.square().sum(0), (weight - rounded).square().sum(0)]
    return torch.stack(squares) / ERROR_BOUNDS[precision] ** 2


def pack_matrix(weight: Tensor, rounding: Rounding) -> Tensor:
    """Packs `[outputs, inputs]` into one tensor, which is the same on every processor.

    It holds the panels, `[panels, words, 16, values a word]`, each output's scale and starting
    sum, and any `error_gains`.
    """
    weight = weight.detach().to("cpu", torch.float32)
    outputs, inputs = weight.shape
    values, scales = round_weights(weight, rounding.precision)
    if rounding.precision == "int8":
        stored = values.nan_to_num(0).to(torch.int8)
        starts = -_INPUT_OFFSET * stored.sum(-1, dtype=torch.int32)
    else:
        stored = values.bfloat16().view(torch.int16)
        starts = torch.zeros_like(scales, dtype=torch.int32)
    per_word = _WORD_BYTES // stored.element_size()
    more_outputs, more_inputs = -outputs % _TILE_COLUMNS, -inputs % (2 * per_word)
    words = pad(stored, (0, more_inputs, 0, more_outputs)).contiguous().view(torch.int32)
    parts = [
        words.unflatten(0, (len(words) // _PANEL_COLUMNS, _PANEL_COLUMNS)).transpose(1, 2),
        pad(scales, (0, more_outputs)),
        pad(starts, (0, more_outputs)),
    ]
    if rounding.guarded:
        parts.append(error_gains(weight, values * scales[:, None], rounding.precision))
    return torch.cat([part.flatten().view(stored.dtype) for part in parts])


def packed_matrices(parameters: Iterable[Tensor], rounding: Rounding) -> list[Tensor]:
    """The matrices among `parameters`, each packed anew only if it has changed."""
    result = []
    for parameter in parameters:
        if parameter.ndim == 2:
            cache = cache_of(parameter)
            if rounding not in cache:
                cache[rounding] = pack_matrix(parameter, rounding)
            result.append(cache[rounding])
    return result


def in_float32(parameter: Tensor) -> Tensor:
    """The same tensor at each call, so that it is packed only once."""
    if parameter.dtype is torch.float32:
        return parameter
    cache = cache_of(parameter)
    if torch.float32 not in cache:
        cache[torch.float32] = parameter.detach().float()
    return cache[torch.float32]
