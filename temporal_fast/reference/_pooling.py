"""Self-attention pooling (Ray et al. 2018, section 4.1; Hill 2019, section 2.3)."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from ._segments import segment_softmax, segment_sum


def attention_pool(
    h: Tensor, offsets: Tensor, key_weight: Tensor, key_bias: Tensor | None, queries: Tensor
) -> tuple[Tensor, Tensor]:
    """Pool each sequence once a query. Gives `[B, R, D]` and the weights, `[T, R]`."""
    batch = offsets.shape[0] - 1
    # A token's sequence is the number that have ended before it. ONNX has no `repeat_interleave`.
    ends = offsets[1:]
    ended = ends.new_zeros(h.shape[0] + 1).scatter_add(0, ends, torch.ones_like(ends))
    sequence = ended.cumsum(0)[:-1]
    keys = linear(h, key_weight, key_bias).tanh()
    alpha = segment_softmax(keys @ queries.T, sequence, batch)
    pooled = segment_sum(alpha[:, :, None] * h[:, None, :], sequence, batch)
    return pooled.to(h.dtype), alpha.to(h.dtype)


def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    dropout_mask: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Classify `[u, p]`. Gives the logits, `[B, C]`, and the weights, `[B, l, R]`."""
    keys = linear(h, key_weight, key_bias).tanh()
    alpha = (keys @ queries.T).softmax(dim=1)
    u = (alpha.transpose(1, 2) @ h).flatten(1)
    p = u.new_zeros(u.shape[0], out_weight.shape[1] - u.shape[1])
    if positions is not None:
        p = p.scatter(1, positions[:, None], 1.0)
    features = torch.cat([u, p], dim=1)
    if dropout_mask is not None:
        features = features * dropout_mask
    return linear(features, out_weight, out_bias), alpha
