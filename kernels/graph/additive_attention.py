"""GAT's attention: scores summed from each edge's ends, then the edge softmax."""

import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import entry_point, wide_empty
from .._launch import cdiv, launch
from .._tiles import EDGE_ID, SOURCE, TARGET, edge_field, within
from .edge_softmax import normalise, normalise_backward
from .gather import gather, gather_backward

BLOCK = tl.constexpr(512)


@triton.jit(do_not_specialize=["num_sources", "num_targets", "num_edges"])
def additive_scores_kernel(
    source_scores,
    target_scores,
    edge_scores,
    out,
    edges,
    num_sources,
    num_targets,
    num_edges,
    negative_slope,
    HEADS: tl.constexpr,
    BACKWARD: tl.constexpr,
):
    """Writes the scores after the leaky ReLU, or takes their gradient in `out` back through it."""
    entry = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    position, head = entry // HEADS, entry % HEADS
    inside = position < num_edges
    edge = edge_field(edges, num_edges, EDGE_ID, position, inside)
    source = edge_field(edges, num_edges, SOURCE, position, inside)
    target = edge_field(edges, num_edges, TARGET, position, inside)
    live, entry = within(edge, num_edges), edge * HEADS + head

    score = tl.load(source_scores + source * HEADS + head, within(source, num_sources), 0.0)
    own = tl.load(target_scores + target * HEADS + head, within(target, num_targets), 0.0)
    score = score.to(tl.float32) + own.to(tl.float32)
    if edge_scores is not None:
        score += tl.load(edge_scores + entry, live, 0.0).to(tl.float32)
    value = tl.load(out + entry, live, 0.0) if BACKWARD else score
    tl.store(out + entry, tl.where(score > 0, value, value * negative_slope), live)


def _leaky_scores(
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edges: Tensor,
    negative_slope: float,
    gradient: Tensor | None = None,
) -> Tensor:
    """The scores; or, given their `gradient`, that of the sums, in its place."""
    num_edges, heads = edges.shape[1], source_scores.shape[1]
    out = wide_empty(source_scores, num_edges, heads) if gradient is None else gradient
    launch(
        additive_scores_kernel,
        (cdiv(num_edges * heads, BLOCK.value),),
        source_scores=source_scores,
        target_scores=target_scores,
        edge_scores=edge_scores,
        out=out,
        edges=edges,
        num_sources=len(source_scores),
        num_targets=len(target_scores),
        num_edges=num_edges,
        negative_slope=negative_slope,
        HEADS=heads,
        BACKWARD=gradient is not None,
    )
    return out


@entry_point
def additive_attention(
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> Tensor:
    scores = _leaky_scores(source_scores, target_scores, edge_scores, edges, negative_slope)
    return normalise(scores, scores.new_empty(scores.shape), edges)


@entry_point
def additive_attention_backward(
    grad_weights: Tensor,
    weights: Tensor,
    source_scores: Tensor,
    target_scores: Tensor,
    edge_scores: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    source_offsets: Tensor,
    type_offsets: Tensor,
    negative_slope: float,
) -> tuple[Tensor, ...]:
    grad = normalise_backward(grad_weights, weights, edges)
    _leaky_scores(source_scores, target_scores, edge_scores, edges, negative_slope, grad)
    # The heads of an edge are summed as one row.
    rows, table = grad[:, None, None], wide_empty(grad, len(source_scores), 1, 1, grad.shape[1])
    by_source, _ = gather_backward(rows, table, None, edges, source_offsets, per_edge=True)
    by_target = gather(rows, None, edges, len(target_scores), target_offsets, per_edge=True)
    grad_edges = grad.new_empty(0, grad.shape[1]) if edge_scores is None else grad
    gradients = by_source.view(source_scores.shape), by_target.view(target_scores.shape), grad_edges
    return tuple(gradient.to(source_scores.dtype) for gradient in gradients)
