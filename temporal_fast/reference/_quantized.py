"""The layers of `nn.quantize`: each product rounds its two operands, and sums without rounding."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from .._kernel_support.packing import error_gains, round_inputs, round_weights

GATE_SATURATION = 2.0


def quantized_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    precision: str,
    *,
    guarded: bool = True,
    saturation: float = torch.inf,
) -> Tensor:
    """Compute `x @ weight.T + bias` in "int8" or "bfloat16". In int8 each row has its own scale.

    If `guarded`, a row is not rounded where its expected error would pass the format's bound,
    relative to the norm of its results, each taken as at most `saturation`.
    """
    return _product_with(weight, precision, guarded, saturation)(x, bias)


def quantized_recurrence(
    projections: Tensor,
    offsets: Tensor,
    weight_hh: Tensor,
    initial: Tensor | None,
    precision: str,
    *,
    guarded: bool = True,
) -> tuple[Tensor, Tensor]:
    """Run an LSTM from its input projections, `[T, D * 4H]`, to `[T, D * H]` and its final state.

    The initial and the final state are h and c stacked, `[2, D, B, H]`.
    """
    directions, _, hidden = weight_hh.shape
    state = projections.new_zeros(2, directions, len(offsets) - 1, hidden)
    if initial is not None:
        state.copy_(initial)
    out = projections.new_empty(len(projections), directions, hidden)
    for direction, inputs in enumerate(projections.tensor_split(directions, dim=1)):
        recurrent = _product_with(weight_hh[direction], precision, guarded, GATE_SATURATION)
        for sequence, bounds in enumerate(pairwise(offsets.tolist())):
            h, c = state[:, direction, sequence]
            for token in reversed(range(*bounds)) if direction else range(*bounds):
                i, f, g, o = recurrent(h, inputs[token]).chunk(4)
                c = f.sigmoid() * c + i.sigmoid() * g.tanh()
                h = out[token, direction] = o.sigmoid() * c.tanh()
            state[:, direction, sequence] = torch.stack([h, c])
    return out.flatten(1), state


def _product_with(
    weight: Tensor, precision: str, guarded: bool, saturation: float
) -> Callable[[Tensor, Tensor], Tensor]:
    columns, column_scales = round_weights(weight, precision)
    gains = error_gains(weight, columns * column_scales[:, None], precision)

    def product(x: Tensor, addend: Tensor) -> Tensor:
        rows, row_scales = round_inputs(x, precision)
        out = (rows @ columns.T) * row_scales[..., None] * column_scales + addend
        if not guarded:
            return out
        error = (x - rows * row_scales[..., None]).square() @ gains[0] + x.square() @ gains[1]
        is_within = (error == 0) | (error < out.clamp(-saturation, saturation).square().sum(-1))
        return out.where(is_within[..., None], x @ weight.T + addend)

    return product
