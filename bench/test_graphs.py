"""Large graphs, and the layers that replace PyG's, against PyG and PyTorch."""

import functools

import pytest
import torch
from torch.nn.functional import embedding_bag

from temporal_fast import nn, ops

from . import peers, shapes
from .harness import BRIEF, DEVICE, DTYPE, GPU, Contender, forward_backward, forward_only

NODES, EDGES = (1000, 10_000) if BRIEF else (100_000, 1_000_000)
CORA = {"nodes": 2708, "edges": 10_556, "width": 1433}
WIDTH = 64
RELATIONS = 8
needs_pyg = pytest.mark.skipif(not peers.HAS_PYG, reason="needs torch_geometric")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@functools.cache
def power_law(nodes=NODES, edges=EDGES):
    return shapes.power_law_graph(nodes, edges).to(DEVICE)


def normal(*shape, dtype=DTYPE):
    return torch.randn(shape, device=DEVICE, dtype=dtype)


@needs_pyg
@pytest.mark.parametrize("heads", [1, 8])
def test_edge_softmax(compare, heads):
    from torch_geometric.utils import softmax

    edge_index = power_law()
    target, graph = edge_index[1], ops.EdgeGraph(edge_index, None, NODES)
    # PyG sums in its input's dtype, and a hub needs float32.
    scores, gradient = normal(2, EDGES, heads, dtype=torch.float32)
    scores.requires_grad_()

    def both(function):
        return forward_backward(function, [scores], gradient)

    compare(
        f"Edge softmax, {EDGES:,} edges, heads: {heads}, forward and backward",
        {
            "edge_softmax, prepared graph": both(lambda: ops.edge_softmax(scores, graph)),
            "softmax, from the index": both(lambda: ops.softmax(scores, target, num_nodes=NODES)),
        },
        {"PyG softmax": both(lambda: softmax(scores, target, num_nodes=NODES))},
        items=(EDGES, "edges"),
        seconds=0.5,
    )


@pytest.mark.parametrize("with_softmax", [False, True], ids=["sum", "softmax"])
def test_aggregation_forward(compare, with_softmax):
    """Every contender has the edges sorted by target, so none has weights to put in order."""
    edge_index = power_law()
    source, target = edge_index = edge_index[:, edge_index[1].argsort(stable=True)]
    graph = ops.EdgeGraph(edge_index, None, NODES)
    bounds = shapes.offsets_of(target.bincount(minlength=NODES))
    scores, values = normal(EDGES), normal(NODES, WIDTH)
    ours = ops.edge_softmax_aggregate if with_softmax else ops.edge_aggregate

    def weights():
        return peers.segment_softmax(scores, target, NODES) if with_softmax else scores

    def by_bags():
        return embedding_bag(source, values, bounds[:-1], mode="sum", per_sample_weights=weights())

    rows, columns = bounds.int(), source.int()

    def by_csr():
        return torch.sparse_csr_tensor(rows, columns, weights(), (NODES, NODES)) @ values

    compare(
        f"{'Softmax and weighted' if with_softmax else 'Weighted'} sum, {EDGES:,} edges, "
        f"width {WIDTH}, forward",
        forward_only(lambda: ours(scores, values, graph)),
        {"embedding_bag": forward_only(by_bags), "torch.sparse CSR": forward_only(by_csr)},
        items=(EDGES, "edges"),
        seconds=0.5,
    )


def layer_contenders(name, arguments, options, x, *edges):
    """Ours and PyG's with the same weights, from raw edges. They are checked without dropout."""
    import torch_geometric

    layers = [getattr(home, name)(*arguments, **options) for home in (nn, torch_geometric.nn)]
    layers[0].load_state_dict(layers[1].state_dict())
    gradient = normal(len(x), WIDTH, dtype=torch.float32) / 16

    def contender(layer):
        def forward():
            with torch.autocast(DEVICE.type, DTYPE, enabled=GPU):
                return layer(x, *edges).float()

        parameters = [parameter for _, parameter in sorted(layer.to(DEVICE).named_parameters())]
        run = forward_backward(
            forward, [x, *parameters] if x.requires_grad else parameters, gradient
        )

        def without_dropout():
            layer.eval()
            result = run()
            layer.train()
            return result

        return Contender(run, result=without_dropout if options.get("dropout") else None)

    return contender(layers[0]), {f"PyG {name}": contender(layers[1])}


@needs_pyg
@pytest.mark.parametrize(
    "size", [{"nodes": NODES, "edges": EDGES, "width": WIDTH}, CORA], ids=["large", "cora"]
)
def test_gat(compare, size):
    nodes, edges, width = size.values()
    # Cora's features are the data, and take no gradient.
    x = normal(nodes, width, dtype=torch.float32).requires_grad_(size is not CORA)
    options = {"heads": 8, "dropout": 0.6}
    compare(
        f"GATConv, {width} to 8 heads of 8, dropout 0.6, {edges:,} edges, forward and backward",
        *layer_contenders("GATConv", (width, 8), options, x, power_law(nodes, edges)),
        items=(edges, "edges"),
        seconds=1,
    )


@needs_pyg
def test_rgcn(compare):
    x = normal(NODES, WIDTH, dtype=torch.float32).requires_grad_()
    edges = power_law(), torch.randint(RELATIONS, (EDGES,), device=DEVICE)
    compare(
        f"RGCNConv, width {WIDTH}, {RELATIONS} relations, {EDGES:,} edges, forward and backward",
        *layer_contenders("RGCNConv", (WIDTH, WIDTH, RELATIONS), {}, x, *edges),
        items=(EDGES, "edges"),
        seconds=1,
    )
