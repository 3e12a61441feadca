"""Self-attention pooling layers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .. import ops
from .._kernel_support.checks import check_shape


def _initialise(weight: Tensor, bias: Tensor | None = None) -> None:
    """As `torch.nn.Linear` does."""
    bound = max(weight.shape[1], 1) ** -0.5
    torch.nn.init.uniform_(weight, -bound, bound)
    if bias is not None:
        torch.nn.init.uniform_(bias, -bound, bound)


class AttentionPool(torch.nn.Module):
    """The parameters of `ops.attention_pool`."""

    def __init__(
        self, in_channels: int, key_channels: int, hops: int = 1, bias: bool = True
    ) -> None:
        super().__init__()
        self.key_weight = Parameter(torch.empty(key_channels, in_channels))
        self.key_bias = Parameter(torch.empty(key_channels)) if bias else None
        self.queries = Parameter(torch.empty(hops, key_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _initialise(self.key_weight, self.key_bias)
        _initialise(self.queries)

    def forward(self, h: Tensor, offsets: Tensor, return_weights: bool = False) -> Any:
        """Map `[T, D]` to `[B, hops, D]`, and if asked the weights, `[T, hops]`."""
        return ops.attention_pool(
            h, offsets, self.key_weight, self.key_bias, self.queries, return_weights=return_weights
        )


class PositionAttentionHead(torch.nn.Module):
    """The parameters of `ops.position_attention_logits`, with dropout on `[u, p]` in training."""

    def __init__(
        self,
        in_channels: int,
        key_channels: int,
        hops: int,
        num_positions: int,
        num_classes: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be in [0, 1); got {dropout}")
        self.dropout = dropout
        self.key_weight = Parameter(torch.empty(key_channels, in_channels))
        self.key_bias = Parameter(torch.empty(key_channels))
        self.queries = Parameter(torch.empty(hops, key_channels))
        self.out_weight = Parameter(torch.empty(num_classes, hops * in_channels + num_positions))
        self.out_bias = Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _initialise(self.key_weight, self.key_bias)
        _initialise(self.queries)
        _initialise(self.out_weight, self.out_bias)

    def forward(
        self, h: Tensor, positions: Tensor | None = None, return_weights: bool = False
    ) -> Any:
        """Map `[B, l, D]` to logits `[B, C]`, and if asked the weights, `[B, l, hops]`."""
        mask = None
        if self.training and self.dropout:
            check_shape("h", h, "B", "l", "D")
            noise = torch.rand(h.shape[0], self.out_weight.shape[1], device=h.device)
            mask = noise.ge_(self.dropout).div_(1 - self.dropout)
        return ops.position_attention_logits(
            h,
            positions,
            self.key_weight,
            self.key_bias,
            self.queries,
            self.out_weight,
            self.out_bias,
            dropout_mask=mask,
            return_weights=return_weights,
        )
