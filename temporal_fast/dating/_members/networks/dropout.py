"""Dropout that costs a CPU one multiplication for each value."""

from typing import Any

import torch
from torch import Tensor

_MASK_ROWS = 512


def dropout(x: Tensor, share: float, training: bool) -> Tensor:
    """Drops each value of `x [rows, width]` with probability `share`.

    On a CPU, drawing a random number for every value takes longer than the layers around it, so
    a fresh mask of `_MASK_ROWS` rows is drawn and repeated down the batch.
    """
    if not training or share == 0:
        return x
    if x.device.type != "cpu":
        return torch.nn.functional.dropout(x, share)
    mask = torch.rand(min(len(x), _MASK_ROWS), x.shape[1], dtype=x.dtype)
    mask.ge_(share).div_(1 - share)
    return x * mask if len(x) == len(mask) else _RepeatedMask.apply(x, mask)


class _RepeatedMask(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor) -> Tensor:
        ctx.save_for_backward(mask)
        out = x.new_empty(x.shape)
        whole = len(x) - len(x) % len(mask)
        blocks = (-1, *mask.shape)
        torch.mul(x[:whole].reshape(blocks), mask, out=out[:whole].view(blocks))
        torch.mul(x[whole:], mask[: len(x) - whole], out=out[whole:])
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _RepeatedMask.apply(gradient, *ctx.saved_tensors), None
