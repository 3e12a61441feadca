"""The two fused steps of the graph convolution layers."""

from torch import Tensor

from .. import reference
from .._kernel_support.checks import (
    check_device,
    check_graph,
    check_shape,
    floats,
    without_autocast,
)
from .._kernel_support.dtypes import accumulation_dtype
from . import _trials
from ._backends.choice import choose, kernels
from ._backends.first_use import verified
from ._conv_graph import ConvGraph
from ._edge_graph import EdgeGraph


def _real_edges(graph: ConvGraph | EdgeGraph) -> tuple[Tensor, Tensor, Tensor]:
    """The reference knows no padding: the indices, ends and types of the other edges."""
    edge_index, edge_type = graph._sorted.unsorted()
    real = (edge_type >= 0).nonzero().squeeze(1)
    return real, edge_index[:, real], edge_type[real]


def source_attention(
    x: Tensor, graph: ConvGraph, attn_weight: Tensor, attn_vector: Tensor
) -> Tensor:
    """AT-GCN's attention: the softmax of `a . tanh(W x_source)` over each (target, type).

    Args:
        x: `[N, I]`.
        graph: The edges.
        attn_weight: `[2, I, F]`, for original and for inverse edges.
        attn_vector: `[2, F]`, likewise.

    Returns:
        `[graph.num_edges]`, in at least float32: 1 for self loops and 0 for padding.
    """
    check_graph(graph, ConvGraph, x)
    check_shape("x", x, graph.num_sources, "I")
    check_shape("attn_weight", attn_weight, 2, x.shape[1], "F")
    check_shape("attn_vector", attn_vector, 2, attn_weight.shape[2])
    implementation = choose("source_attention", x.device)
    x, attn_weight, attn_vector = floats(
        implementation, {"x": x, "attn_weight": attn_weight, "attn_vector": attn_vector}
    )
    implementation = verified(
        implementation,
        _trials.source_attention,
        x,
        attn_vector,
        labels=graph.num_labels,
        attn_weight=attn_weight,
    )
    if implementation != "reference":
        return kernels(implementation).source_attention(x, attn_weight, attn_vector, *graph._sorted)
    real, edge_index, edge_type = _real_edges(graph)
    with without_autocast(x.device):
        weights = reference.source_attention(
            x, attn_weight, attn_vector, edge_index, edge_type, graph.num_targets, graph.num_labels
        )
    return weights.new_zeros(graph.num_edges).index_copy(0, real, weights)


def graph_conv(
    x: Tensor,
    graph: ConvGraph | EdgeGraph,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None = None,
    *,
    relu: bool = False,
) -> Tensor:
    """Sum `edge_weight * (x[source] @ weight[type] + bias[type])` into each target.

    Args:
        x: `[N, I]`.
        graph: The edges. An `EdgeGraph` is used as it is, with no inverses or self loops.
        weight: `[graph.num_types, I, O]`; the last type of a `ConvGraph` is the self loop.
        bias: `[graph.num_types, O]`.
        edge_weights: `[graph.num_edges]`, or `None` for ones.
        relu: Apply ReLU to the sum.

    Returns:
        `[graph.num_targets, O]`.
    """
    check_graph(graph, EdgeGraph if isinstance(graph, EdgeGraph) else ConvGraph, x)
    check_shape("x", x, graph.num_sources, "I")
    check_shape("weight", weight, graph.num_types, x.shape[1], "O")
    check_shape("bias", bias, graph.num_types, weight.shape[2])
    implementation = choose("graph_conv", x.device)
    x, weight, bias = floats(implementation, {"x": x, "weight": weight, "bias": bias})
    if edge_weights is not None:
        check_shape("edge_weights", edge_weights, graph.num_edges)
        check_device("edge_weights", edge_weights, x.device)
        edge_weights = edge_weights.to(accumulation_dtype(x.dtype))
    implementation = verified(
        implementation,
        _trials.graph_conv,
        x,
        bias,
        edge_weights,
        weight=weight,
        weighted=edge_weights is not None,
        relu=relu,
    )
    if implementation != "reference":
        kernel = kernels(implementation).graph_conv
        return kernel(x, weight, bias, edge_weights, *graph._sorted, relu)
    real, edge_index, edge_type = _real_edges(graph)
    if edge_weights is not None:
        edge_weights = edge_weights[real]
    with without_autocast(x.device):
        out = reference.graph_conv(
            x, weight, bias, edge_weights, edge_index, edge_type, graph.num_targets
        )
    return out.relu() if relu else out
