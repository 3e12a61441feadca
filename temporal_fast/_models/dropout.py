"""The dropout of every model."""

import torch
from torch import Tensor

_LEVELS = 256
_BYTES_PER_DRAW = 8


def dropout(x: Tensor, probability: float, training: bool) -> Tensor:
    """Zeroes each value independently, and scales the others so that the mean is unchanged.

    On a CPU, torch's dropout takes longer than the layers around it. There, one 64-bit random
    number decides eight values, so `probability` is rounded to a multiple of 1/256.
    """
    if not training or probability == 0:
        return x
    threshold = round(_LEVELS * probability)
    if not x.is_cpu or not 0 < threshold < _LEVELS:
        return torch.nn.functional.dropout(x, probability)
    limits = torch.iinfo(torch.int64)
    draws = x.numel() // _BYTES_PER_DRAW + 1
    bits = torch.randint(limits.min, limits.max, (draws,), device=x.device)
    kept = bits.view(torch.uint8)[: x.numel()].view(x.shape).ge_(threshold)
    return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - threshold))
