"""Initial values of the graph layers' parameters."""

import torch
from torch import Tensor


def glorot(weight: Tensor) -> None:
    """Glorot's uniform distribution, for each matrix in the last two dimensions."""
    bound = (6 / max(weight.shape[-2] + weight.shape[-1], 1)) ** 0.5
    torch.nn.init.uniform_(weight, -bound, bound)
