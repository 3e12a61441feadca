"""Softmaxes over groups of edges."""

import torch
from torch import Tensor

from .. import reference
from .._kernel_support.checks import (
    assert_offset_values,
    autocasting,
    check_graph,
    check_index,
    check_range,
    check_shape,
    floats,
    widened,
)
from . import _trials
from ._backends.choice import choose, kernels
from ._backends.first_use import verified
from ._edge_graph import EdgeGraph, check_count

# Tells the kernels that the number of groups is not given.
_UNLIMITED = -1


def check_scores(name: str, scores: Tensor, count: int) -> None:
    """One number for each of `count` edges or nodes, or one for each head of each."""
    if isinstance(scores, Tensor) and scores.dim() > 1:
        check_shape(name, scores, count, "H")
    else:
        check_shape(name, scores, count)


def with_heads(scores: Tensor) -> Tensor:
    """The kernels always take a dimension of heads."""
    return scores if scores.dim() == 2 else scores.unsqueeze(1)


def heads_like(result: Tensor, scores: Tensor) -> Tensor:
    """Undo `with_heads` on a result."""
    return result if scores.dim() == 2 else result.squeeze(1)


def score_floats(implementation: str, tensors: dict[str, Tensor | None]) -> list[Tensor]:
    """Like `floats`, but autocast gives float32, as it does for torch's own softmax."""
    first = next(iter(tensors.values()))
    assert first is not None
    if not autocasting(first.device):
        return floats(implementation, tensors)
    dtype = torch.promote_types(first.dtype, torch.float32)
    cast = {
        name: tensor.to(dtype) if tensor is not None and tensor.is_floating_point() else tensor
        for name, tensor in tensors.items()
    }
    with torch.autocast(first.device.type, enabled=False):
        return floats(implementation, cast)


def edge_softmax(scores: Tensor, graph: EdgeGraph) -> Tensor:
    """Normalise `scores`, `[E]` or `[E, H]`, over each (target, type), in the caller's order.

    A segment whose scores are all `-inf` gets zeros. Under autocast the result is float32.
    """
    check_graph(graph, EdgeGraph, scores)
    check_scores("scores", scores, graph.num_edges)
    implementation = choose("edge_softmax", scores.device)
    (scores,) = score_floats(implementation, {"scores": scores})
    columns = with_heads(scores)
    implementation = verified(implementation, _trials.edge_softmax, scores, heads=columns.shape[1])
    if implementation == "reference":
        edges = graph._sorted.unsorted()
        return reference.edge_softmax(scores, *edges, graph.num_targets, graph.num_types)
    return heads_like(kernels(implementation).edge_softmax(columns, *graph._sorted), scores)


def additive_attention(
    source_scores: Tensor,
    target_scores: Tensor,
    graph: EdgeGraph,
    *,
    edge_scores: Tensor | None = None,
    negative_slope: float = 0.2,
) -> Tensor:
    """GAT's attention: `edge_softmax` of the leaky ReLU of each edge's summed scores.

    Args:
        source_scores: `[num_sources]`, or `[num_sources, H]` for H heads.
        target_scores: `[num_targets]` or `[num_targets, H]`.
        graph: The edges.
        edge_scores: `[E]` or `[E, H]`, added to those of the edge's ends.
        negative_slope: The slope of the leaky ReLU.

    Returns:
        `[E]` or `[E, H]`; float32 under autocast.
    """
    check_graph(graph, EdgeGraph, source_scores)
    check_scores("source_scores", source_scores, graph.num_sources)
    check_shape("target_scores", target_scores, graph.num_targets, *source_scores.shape[1:])
    if edge_scores is not None:
        check_shape("edge_scores", edge_scores, graph.num_edges, *source_scores.shape[1:])
    implementation = choose("additive_attention", source_scores.device)
    given = {"source_scores": source_scores, "target_scores": target_scores}
    scores = score_floats(implementation, {**given, "edge_scores": edge_scores})
    sources, targets, own = scores
    implementation = verified(
        implementation,
        _trials.additive_attention,
        *scores,
        heads=with_heads(sources).shape[1],
        scored_edges=edge_scores is not None,
    )
    if implementation == "reference":
        edges = graph._sorted.unsorted()
        return reference.additive_attention(
            sources, targets, own, *edges, graph.num_types, negative_slope
        )
    columns = [None if part is None else with_heads(part) for part in scores]
    weights = kernels(implementation).additive_attention(*columns, *graph._sorted, negative_slope)
    return heads_like(weights, sources).to(sources.dtype)


def softmax(
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Tensor:
    """Normalise `src` along `dim` within groups, as `torch_geometric.utils.softmax` does.

    A group whose values are all `-inf` gets zeros. Under autocast the result is float32.

    Args:
        src: The values, of any shape.
        index: The group of each place along `dim`, in any order.
        ptr: Instead of `index`, the bounds of groups that are consecutive.
        num_nodes: The number of groups, against which `index` is checked.
        dim: The dimension to normalise along.
    """
    if not isinstance(src, Tensor):
        raise TypeError(f"src must be a tensor; got {type(src).__name__}")
    if not -src.dim() <= dim < src.dim():
        raise ValueError(f"dim must be a dimension of src, which has {src.dim()}; got {dim}")
    # PyG's layers pass both, with ptr reshaped for broadcasting.
    if ptr is not None and (index is None or ptr.dim() == 1):
        index, num_nodes = _groups_between(ptr, src.shape[dim], src.device), None
    elif index is None:
        raise ValueError("softmax needs `index=` or `ptr=`")
    index = widened(index)
    check_index("index", index, src.device, src.shape[dim])
    if num_nodes is not None:
        check_count("num_nodes", num_nodes, 0)
    implementation = choose("softmax", src.device)
    (src,) = score_floats(implementation, {"src": src})
    moved = src.movedim(dim, 0)
    columns = moved.flatten(1) if moved.dim() > 1 else moved.unsqueeze(1)
    implementation = verified(implementation, _trials.softmax, src, heads=columns.shape[1])
    if implementation == "reference":
        if num_nodes is None:
            num_nodes = max(int(index.max()) + 1, 0) if len(index) else 0
        check_range("index", index, num_nodes)
        weights = reference.softmax(columns, index, num_nodes)
    else:
        limit = _UNLIMITED if num_nodes is None else num_nodes
        weights = kernels(implementation).softmax(columns, index, limit)
    return weights.view(moved.shape).movedim(0, dim)


def _groups_between(ptr: Tensor, count: int, device: torch.device) -> Tensor:
    if isinstance(ptr, Tensor):
        ptr = widened(ptr).flatten()
    check_index("ptr", ptr, device, "groups + 1")
    assert_offset_values(ptr, count, name="ptr", unit="entries of src")
    return torch.repeat_interleave(ptr.diff(), output_size=count)
