"""AT-GCN's attention: one score a (source, direction), normalised over each segment."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import cdiv, launch
from .._tiles import BY_SOURCE, EDGE_ID, TYPE, edge_bounds, edge_field, within
from ..pooling.key_scores import key_scores, key_scores_backward
from .edge_softmax import normalise, normalise_backward

NODES = tl.constexpr(16)
STEP = tl.constexpr(8)


@triton.jit(do_not_specialize=["num_nodes", "num_edges"])
def source_attention_sums_kernel(
    per_edge, sums, source_offsets, edges, num_nodes, num_edges, LABELS: tl.constexpr
):
    """Add a scalar an edge into `[source, direction]`."""
    node = tl.program_id(0).to(tl.int64) * NODES + tl.arange(0, NODES)
    owned = node < num_nodes
    start, stop = edge_bounds(source_offsets, node, owned, num_edges)
    originals = tl.full([NODES, STEP], 0, tl.float32)
    inverses = tl.full([NODES, STEP], 0, tl.float32)
    for done in range(0, tl.max(stop - start), STEP):
        entry = start[:, None] + done + tl.arange(0, STEP)[None, :]
        live = entry < stop[:, None]
        position = edge_field(edges, num_edges, BY_SOURCE, entry, live)
        inverse = edge_field(edges, num_edges, TYPE, position, live) >= LABELS
        edge = edge_field(edges, num_edges, EDGE_ID, position, live)
        value = tl.load(per_edge + edge, within(edge, num_edges), 0.0)
        originals += tl.where(inverse, 0.0, value)
        inverses += tl.where(inverse, value, 0.0)
    tl.store(sums + node * 2, tl.sum(originals, 1), owned)
    tl.store(sums + node * 2 + 1, tl.sum(inverses, 1), owned)


@entry_point
def source_attention(
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> Tensor:
    scores = key_scores(x, attn_weight.mT, None, attn_vector[:, None])
    weights = wide_empty(x, edges.shape[1])
    normalise(scores, weights[:, None], edges, labels=(len(type_offsets) - 1) // 2)
    return weights


@entry_point
def source_attention_backward(
    grad_weights: Tensor,
    weights: Tensor,
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
) -> tuple[Tensor, ...]:
    per_edge = normalise_backward(grad_weights, weights[:, None], edges)
    grad_scores = wide_empty(x, len(x), 2)
    launch(
        source_attention_sums_kernel,
        (cdiv(len(x), NODES.value),),
        per_edge=per_edge,
        sums=grad_scores,
        source_offsets=source_offsets,
        edges=edges,
        num_nodes=len(x),
        num_edges=edges.shape[1],
        LABELS=(len(type_offsets) - 1) // 2,
    )
    grad_x, grad_weight, _, grad_vector = key_scores_backward(
        grad_scores, x, attn_weight.mT, None, attn_vector[:, None]
    )
    grad_weight = grad_weight.mT.to(x.dtype, copy=True, memory_format=torch.contiguous_format)
    return grad_x, grad_weight, grad_vector.squeeze(1)
