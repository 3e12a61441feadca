"""`GCNConv`, `SAGEConv` and `RGCNConv`."""

from torch import Tensor
from torch.nn.functional import normalize

from ... import ops
from ..._kernel_support.checks import check_shape
from ...ops import EdgeGraph
from .._message_passing import Nodes, Size, aggregated, plus, split_nodes, untyped_graph
from .._rgcn import relational_convolution
from .guard import Layer, guarded


@guarded(lambda layer, x, edges: edges * (layer.out_channels - 16), least=200_000)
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


def _sage_gain(layer: Layer, x: Nodes, edges: int) -> int:
    sources = x[0] if isinstance(x, (tuple, list)) else x
    return edges * (sources.shape[-1] - 16)


@guarded(_sage_gain, least=200_000)
def sage(layer: Layer, x: Nodes, edge_index: Tensor | EdgeGraph, size: Size = None) -> Tensor:
    sources, targets, counts = split_nodes(x, size)
    graph = untyped_graph(edge_index, sources, counts)
    if layer.project and hasattr(layer, "lin"):
        sources = layer.lin(sources).relu()
    out = layer.lin_l(aggregated(layer, ops.edge_aggregate(None, sources, graph), graph))
    if layer.root_weight and targets is not None:
        out = out + layer.lin_r(targets)
    return normalize(out, dim=-1) if layer.normalize else out


def _rgcn_gain(layer: Layer, x: object, edges: int) -> int:
    return 1


@guarded(_rgcn_gain, least=0)
def rgcn(
    layer: Layer,
    x: Tensor | tuple[Tensor | None, Tensor] | None,
    edge_index: Tensor | EdgeGraph,
    edge_type: Tensor | None = None,
) -> Tensor:
    return relational_convolution(layer, x, edge_index, edge_type)
