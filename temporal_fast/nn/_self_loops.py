"""The edges of GAT and GATv2, which replace a graph's self loops by one for each node."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .. import ops
from .._kernel_support.checks import check_shape, without_autocast
from ..ops import EdgeGraph
from ._message_passing import checked_edge_index, untyped_graph

if TYPE_CHECKING:
    from ._gat import GATConv

_SUMS = ("add", "sum", "mean")
# By PyG's name: torch's name, and what a node without edges gets.
_OTHER_FILLS = {
    "min": ("amin", 0.0),
    "amin": ("amin", 0.0),
    "max": ("amax", 0.0),
    "amax": ("amax", 0.0),
    "mul": ("prod", 1.0),
}
FILLS = (*_SUMS, *_OTHER_FILLS)


class Edges(NamedTuple):
    graph: EdgeGraph
    attributes: Tensor | None
    ends: Tensor | None  # unless the caller gave a graph

    def edge_index(self) -> Tensor:
        return self.graph.edge_index if self.ends is None else self.ends


def looped_edges(
    layer: "GATConv",
    edge_index: Tensor | EdgeGraph,
    edge_attr: Tensor | None,
    like: Tensor,
    counts: tuple[int, int],
) -> Edges:
    """The edges that `layer` attends over, in PyG's order."""
    if isinstance(edge_index, EdgeGraph):
        if layer.add_self_loops:
            raise ValueError("an EdgeGraph is used as it is, so it needs `add_self_loops=False`")
        graph = untyped_graph(edge_index, like, counts)
        return Edges(graph, checked_attributes(edge_attr, graph.num_edges, layer.edge_dim), None)
    edge_index = checked_edge_index(edge_index, like)
    edge_attr = checked_attributes(edge_attr, edge_index.shape[1], layer.edge_dim)
    if not layer.add_self_loops:
        return Edges(EdgeGraph(edge_index, None, counts), edge_attr, edge_index)

    num_loops = torch.sym_min(*counts)
    loops = torch.arange(num_loops, device=like.device)
    if edge_index.is_meta:
        kept = torch.arange(edge_index.shape[1], device=like.device)
    else:
        kept = (edge_index[0] != edge_index[1]).nonzero().squeeze(1)
    rows = [torch.cat([row.index_select(0, kept), loops]) for row in edge_index.unbind()]
    edge_index = torch.stack(rows)
    graph = EdgeGraph(edge_index, None, counts)
    if edge_attr is not None:
        edge_attr = edge_attr.index_select(0, kept)
        filled = _loop_attributes(layer.fill_value, edge_attr, edge_index[1], graph, num_loops)
        edge_attr = torch.cat([edge_attr, filled])
    return Edges(graph, edge_attr, edge_index)


def checked_attributes(edge_attr: Tensor | None, count: int, width: int | None) -> Tensor | None:
    if edge_attr is None:
        return None
    if width is None:
        raise ValueError("edge_attr needs a layer with `edge_dim=`")
    if isinstance(edge_attr, Tensor) and edge_attr.dim() == 1:
        edge_attr = edge_attr.unsqueeze(1)
    check_shape("edge_attr", edge_attr, count, width if width > 0 else "D")
    return edge_attr


def _loop_attributes(
    fill: float | Tensor | str | None,
    edge_attr: Tensor,
    target: Tensor,
    graph: EdgeGraph,
    num_loops: int,
) -> Tensor:
    """`edge_attr` is that of the other edges, which come first in `target` and `graph`."""
    num_edges, width = edge_attr.shape
    if not isinstance(fill, str):
        constant = torch.as_tensor(1 if fill is None else fill, dtype=edge_attr.dtype)
        return constant.to(edge_attr.device).expand(num_loops, width)
    if fill in _SUMS:
        # A column of ones counts the edges, and the self loops add zeros.
        rows = pad(pad(edge_attr, (0, 1), value=1), (0, 0, 0, num_loops))
        wide = rows.to(torch.promote_types(rows.dtype, torch.float32))
        with without_autocast(rows.device):
            totals = ops.edge_aggregate(None, None, graph, edge_values=wide)[:num_loops]
        sums, degrees = totals[:, :-1], totals[:, -1:]
        return (sums / degrees.clamp(min=1) if fill == "mean" else sums).to(rows.dtype)
    if fill not in _OTHER_FILLS:
        raise ValueError(f"`fill_value={fill!r}` is not supported")
    reduction, empty = _OTHER_FILLS[fill]
    index = target[:num_edges, None].expand(-1, width)
    start = edge_attr.new_full((graph.num_targets, width), empty)
    return start.scatter_reduce(0, index, edge_attr, reduction, include_self=False)[:num_loops]
