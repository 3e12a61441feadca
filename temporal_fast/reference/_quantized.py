"""The layers of `nn.quantize`: each product rounds its two operands, and sums without rounding."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from .._kernel_support.packing import round_inputs, round_weights


def quantized_linear(x: Tensor, weight: Tensor, bias: Tensor, precision: str) -> Tensor:
    """`x @ weight.T + bias` in "int8" or "bfloat16". In int8 each row has a scale of its own."""
    return _product_with(weight, precision)(x) + bias


def quantized_recurrence(
    projections: Tensor, offsets: Tensor, weight_hh: Tensor, initial: Tensor | None, precision: str
) -> tuple[Tensor, Tensor]:
    """An LSTM from its input projections, `[T, D * 4H]`, to `[T, D * H]` and its final state.

    The initial and the final state are h and c stacked, `[2, D, B, H]`.
    """
    directions, _, hidden = weight_hh.shape
    state = projections.new_zeros(2, directions, len(offsets) - 1, hidden)
    if initial is not None:
        state.copy_(initial)
    out = projections.new_empty(len(projections), directions, hidden)
    for direction, inputs in enumerate(projections.tensor_split(directions, dim=1)):
        recurrent = _product_with(weight_hh[direction], precision)
        for sequence, bounds in enumerate(pairwise(offsets.tolist())):
            h, c = state[:, direction, sequence]
            for token in reversed(range(*bounds)) if direction else range(*bounds):
                i, f, g, o = (inputs[token] + recurrent(h)).chunk(4)
                c = f.sigmoid() * c + i.sigmoid() * g.tanh()
                h = out[token, direction] = o.sigmoid() * c.tanh()
            state[:, direction, sequence] = torch.stack([h, c])
    return out.flatten(1), state


def _product_with(weight: Tensor, precision: str) -> Callable[[Tensor], Tensor]:
    columns, column_scales = round_weights(weight, precision)

    def product(x: Tensor) -> Tensor:
        rows, row_scales = round_inputs(x, precision)
        return (rows @ columns.T) * row_scales[..., None] * column_scales

    return product
