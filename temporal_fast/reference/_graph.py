"""Graph convolution and its attention (Ray et al. 2018, sections 3.1 and 4.2.2).

`edge_index` is `[2, E]`: row 0 holds each edge's source j, and row 1 its target i.
"""

import torch
from torch import Tensor

from ._segments import gather_rows, segment_softmax, segment_sum


def edge_softmax(
    scores: Tensor, edge_index: Tensor, edge_type: Tensor, num_targets: int, num_types: int
) -> Tensor:
    """Normalise `scores`, `[E]` or `[E, H]`, over the edges that share a target and a type."""
    segments = edge_index[1] * num_types + edge_type
    return segment_softmax(scores, segments, num_targets * num_types).to(scores.dtype)


def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, edge_index: Tensor, edge_type: Tensor, num_targets: int
) -> Tensor:
    """Sum `values[j, type]` into each target i, weighted by `edge_softmax(scores)`."""
    source, target = edge_index
    num_types = values.shape[1]
    alpha = segment_softmax(scores, target * num_types + edge_type, num_targets * num_types)
    messages = gather_rows(values.flatten(0, 1), source * num_types + edge_type)
    return segment_sum(alpha[..., None] * messages, target, num_targets).to(values.dtype)


def graph_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edge_index: Tensor,
    edge_type: Tensor,
    num_targets: int,
) -> Tensor:
    """Sum `edge_weight * (W_type x_j + b_type)` into each target i, before any activation."""
    source, target = edge_index
    dtype = x.dtype
    if dtype == torch.float16:  # whose range the sums over a hub can pass, either way
        x, weight, bias = x.float(), weight.float(), bias.float()
    transformed = torch.einsum("ni,lio->nlo", x, weight) + bias
    messages = transformed.flatten(0, 1).index_select(0, source * len(weight) + edge_type)
    if edge_weights is not None:
        messages = edge_weights[:, None] * messages
    return segment_sum(messages, target, num_targets).to(dtype)


def source_attention(
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edge_index: Tensor,
    edge_type: Tensor,
    num_targets: int,
    num_labels: int,
) -> Tensor:
    """The attention of `atgcn_conv` without the target's term, which the softmax cancels.

    Types are the labels, then their inverses, then the self loop, whose weight is 1.
    """
    source, target = edge_index
    num_types = 2 * num_labels + 1
    node_scores = (torch.einsum("ni,dif->ndf", x, attn_weight).tanh() * attn_vector).sum(-1)
    scores = node_scores.flatten().index_select(0, source * 2 + (edge_type >= num_labels))
    return segment_softmax(scores, target * num_types + edge_type, num_targets * num_types)


def atgcn_conv(
    x: Tensor,
    edge_index: Tensor,
    edge_type: Tensor,
    weight: Tensor,
    bias: Tensor,
    self_weight: Tensor,
    self_bias: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    target_vector: Tensor | None = None,
) -> Tensor:
    """The AT-GCN layer as the paper writes it, from the original edges.

    The paper's context vector `a` is `[target_vector; attn_vector]`. The result does not depend
    on `target_vector`, so the layers do not store it.
    """
    num_labels = len(weight) // 2
    edge_index = torch.cat([edge_index, edge_index.flip(0)], dim=1)
    label = torch.cat([edge_type, edge_type + num_labels])
    j, i = edge_index
    direction = label // num_labels

    if target_vector is None:
        target_vector = torch.ones_like(attn_vector)
    a = torch.cat([target_vector, attn_vector], dim=1)
    projected = torch.einsum("ni,dif->dnf", x, attn_weight)
    e = torch.cat([projected[direction, i], projected[direction, j]], dim=1).tanh()
    alpha = edge_softmax((a[direction] * e).sum(1), edge_index, label, len(x), 2 * num_labels)

    neighbours = graph_conv(x, weight, bias, alpha, edge_index, label, len(x))
    return (neighbours + x @ self_weight + self_bias).relu()
