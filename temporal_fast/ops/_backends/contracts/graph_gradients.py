"""The graph ops' backward kernels in plain PyTorch, which gives their second derivatives.

Each function takes and returns what its kernel does.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .... import reference
from ...._kernel_support.edge_layout import EDGE_ID, SEGMENT_START, SOURCE, TARGET, TYPE
from ....reference._segments import segment_softmax, segment_sum


def _in_callers_order(edges: Tensor) -> Tensor:
    return torch.empty_like(edges).index_copy(1, edges[EDGE_ID], edges)


def _ends_and_types(edges: Tensor) -> tuple[Tensor, Tensor]:
    rows = _in_callers_order(edges)
    return rows[SOURCE : TARGET + 1], rows[TYPE]


def _real_edges(edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The indices, ends and types of the edges that are not padding."""
    real = edges[:, edges[TYPE] >= 0]
    return real[EDGE_ID], real[SOURCE : TARGET + 1], real[TYPE]


def _pull_back(
    forward: Callable[..., Tensor], grad: Tensor, *inputs: Tensor | None
) -> tuple[Tensor | None, ...]:
    """The gradient of each input of `forward`; `None` for an absent one."""
    given = {index: tensor for index, tensor in enumerate(inputs) if tensor is not None}
    places = range(len(inputs))
    out, pull = torch.func.vjp(lambda found: forward(*map(found.get, places)), given)[:2]
    return tuple(map(pull(grad.to(out.dtype))[0].get, places))


def _through_softmax(grad: Tensor, weights: Tensor, groups: Tensor, count: int) -> Tensor:
    means = segment_sum(grad * weights, groups, count).index_select(0, groups)
    return (weights * (grad - means)).to(weights.dtype)


def edge_weights(scores: Tensor, edges: Tensor) -> Tensor:
    """The wide weights of `edge_softmax_aggregate`."""
    return segment_softmax(scores, _in_callers_order(edges)[SEGMENT_START], edges.shape[1])


def edge_softmax(grad: Tensor, weights: Tensor, edges: Tensor, *offsets: Tensor) -> Tensor:
    return _through_softmax(grad, weights, _in_callers_order(edges)[SEGMENT_START], len(weights))


def softmax(grad: Tensor, weights: Tensor, index: Tensor, num_groups: int) -> Tensor:
    return _through_softmax(grad, weights, index.unique(return_inverse=True)[1], len(index))


def edge_dropout(grad: Tensor, seed: Tensor, p: float) -> Tensor:
    return reference.edge_dropout(grad, p, seed)


def edge_aggregate(
    grad: Tensor, weights: Tensor, values: Tensor, edges: Tensor, *rest: Tensor | bool
) -> tuple[Tensor | None, ...]:
    ends, per_edge = _ends_and_types(edges), rest[-1]

    def forward(weights: Tensor, values: Tensor) -> Tensor:
        if per_edge:
            return reference.edge_aggregate(weights, None, *ends, len(grad), values[:, 0])
        return reference.edge_aggregate(weights, values, *ends, len(grad))

    return _pull_back(forward, grad, weights, values)


def edge_softmax_aggregate(
    grad: Tensor, values: Tensor, weights: Tensor, edges: Tensor, *offsets: Tensor
) -> tuple[Tensor | None, ...]:
    grad_weights, grad_values = edge_aggregate(grad, weights, values, edges, False)
    assert grad_weights is not None
    return edge_softmax(grad_weights, weights, edges), grad_values


def additive_attention(
    grad: Tensor,
    weights: Tensor,
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> tuple[Tensor | None, ...]:
    ends, types = _ends_and_types(edges), len(type_offsets) - 1

    def forward(sources: Tensor, targets: Tensor, own: Tensor | None) -> Tensor:
        return reference.additive_attention(sources, targets, own, *ends, types, negative_slope)

    return _pull_back(forward, grad, source_scores, target_scores, edge_scores)


def edge_scores(
    grad: Tensor,
    sources: Tensor,
    targets: Tensor,
    edge_values: Tensor | None,
    vector: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> tuple[Tensor | None, ...]:
    edge_index, _ = _ends_and_types(edges)

    def forward(sources: Tensor, targets: Tensor, own: Tensor, vector: Tensor) -> Tensor:
        return reference.edge_scores(sources, targets, own, vector, edge_index, negative_slope)

    return _pull_back(forward, grad, sources, targets, edge_values, vector)


def source_attention(
    grad: Tensor,
    weights: Tensor,
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> tuple[Tensor | None, ...]:
    real, edge_index, edge_type = _real_edges(edges)
    counts = len(target_offsets) - 1, (len(type_offsets) - 1) // 2

    def forward(x: Tensor, weight: Tensor, vector: Tensor) -> Tensor:
        return reference.source_attention(x, weight, vector, edge_index, edge_type, *counts)

    return _pull_back(forward, grad[real], x, attn_weight, attn_vector)


def graph_conv(
    grad: Tensor,
    relu_out: Tensor | None,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edges: Tensor,
    *rest: Tensor | bool,
) -> tuple[Tensor | None, ...]:
    real, edge_index, edge_type = _real_edges(edges)
    if relu_out is not None:
        grad = grad.masked_fill(relu_out <= 0, 0)

    def forward(x: Tensor, weight: Tensor, bias: Tensor, scales: Tensor | None) -> Tensor:
        scales = None if scales is None else scales[real]
        return reference.graph_conv(x, weight, bias, scales, edge_index, edge_type, len(grad))

    *gradients, of_edges = _pull_back(forward, grad, x, weight, bias, edge_weights)
    return *gradients, of_edges if rest[-1] else None


def atgcn_conv(
    grad: Tensor, relu_out: Tensor | None, edge_weights: Tensor, keys: Tensor, *inputs: Tensor
) -> tuple[Tensor | None, ...]:
    *floats, edges, _, _, type_offsets = inputs
    _, index, types = _real_edges(edges)
    labels = (len(type_offsets) - 1) // 2
    if relu_out is not None:
        grad = grad.masked_fill(relu_out <= 0, 0)

    def forward(x: Tensor, weight: Tensor, bias: Tensor, matrix: Tensor, vector: Tensor) -> Tensor:
        weights = reference.source_attention(x, matrix, vector, index, types, len(grad), labels)
        return reference.graph_conv(x, weight, bias, weights, index, types, len(grad))

    return _pull_back(forward, grad, *floats)
