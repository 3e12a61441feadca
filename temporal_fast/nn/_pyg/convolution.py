"""`GCNConv`, `SAGEConv` and `RGCNConv`."""

from torch import Tensor
from torch.nn.functional import normalize

from ... import ops
from ..._kernel_support.checks import check_shape
from ..._kernel_support.dtypes import accumulation_dtype
from ...ops import EdgeGraph
from .._message_passing import (
    Nodes,
    Size,
    aggregated,
    degrees,
    plus,
    split_nodes,
    takes_mean,
    untyped_graph,
)
from .._rgcn import relational_convolution
from .guard import Layer, guarded


def _gain_of_sum(width: int, nodes: int, edges: int) -> int:
    return edges * (width - 28) - nodes * 20


def _gcn_gain(layer: Layer, nodes: int, edges: int) -> int:
    loops = nodes if layer.normalize and layer.add_self_loops else 0
    return _gain_of_sum(layer.out_channels, nodes, edges + loops)


@guarded(_gcn_gain, fewest_edges=1024)
def gcn(
    layer: Layer, x: Tensor, edge_index: Tensor | EdgeGraph, edge_weight: Tensor | None = None
) -> Tensor:
    check_shape("x", x, "N", "in_channels")
    if layer.normalize:
        edge_index, edge_weight = _normalised(layer, x, edge_index, edge_weight)
    graph = untyped_graph(edge_index, x, (x.shape[0], x.shape[0]))
    out = ops.edge_aggregate(edge_weight, layer.lin(x), graph)
    return plus(aggregated(layer, out, graph), layer.bias)


def _normalised(
    layer: Layer, x: Tensor, edge_index: Tensor | EdgeGraph, edge_weight: Tensor | None
) -> tuple[Tensor, Tensor]:
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    if isinstance(edge_index, EdgeGraph):
        raise ValueError("an EdgeGraph is used as it is, so it needs `normalize=False`")
    found = layer._cached_edge_index
    if found is None:
        options = layer.improved, layer.add_self_loops, layer.flow, x.dtype
        found = gcn_norm(edge_index, edge_weight, x.shape[0], *options)
        if layer.cached:
            layer._cached_edge_index = found
    return found


def _sage_gain(layer: Layer, nodes: int, edges: int) -> int:
    return _gain_of_sum(layer.lin_l.in_channels, nodes, edges)


@guarded(_sage_gain, fewest_edges=1024)
def sage(layer: Layer, x: Nodes, edge_index: Tensor | EdgeGraph, size: Size = None) -> Tensor:
    sources, targets, counts = split_nodes(x, size)
    graph = untyped_graph(edge_index, sources, counts)
    if layer.project and hasattr(layer, "lin"):
        sources = layer.lin(sources).relu()
    shares = None
    if takes_mean(layer):  # dividing first keeps a hub's sum within float16's range
        ends = graph.edge_index if isinstance(edge_index, EdgeGraph) else edge_index
        sizes = degrees(graph).squeeze(1).to(accumulation_dtype(sources.dtype))
        shares = sizes.reciprocal().index_select(0, ends[1])
    out = layer.lin_l(ops.edge_aggregate(shares, sources, graph))
    if layer.root_weight and targets is not None:
        out = out + layer.lin_r(targets)
    return normalize(out, dim=-1) if layer.normalize else out


def _rgcn_gain(layer: Layer, nodes: int, edges: int) -> int:
    """PyG makes a pass over all nodes and edges for each relation."""
    width, out = layer.in_channels_l, layer.out_channels
    each_pass = 150_000 + nodes * out + 4 * edges
    # Without features, the input's width counts nodes, and the result's is what edges carry.
    of_graph = edges * (min(width, out) - 72) - nodes * (20 + (2 * out if layer.num_blocks else 0))
    of_weights = 2 * layer.num_relations * width * out + (layer.num_blocks or 0) * 100_000
    return layer.num_relations * each_pass + of_graph - of_weights


@guarded(_rgcn_gain)
def rgcn(
    layer: Layer,
    x: Tensor | tuple[Tensor | None, Tensor] | None,
    edge_index: Tensor | EdgeGraph,
    edge_type: Tensor | None = None,
) -> Tensor:
    return relational_convolution(layer, x, edge_index, edge_type)
