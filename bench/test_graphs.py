"""Large graphs, and PyG's layers after `accelerate`, against PyG and PyTorch."""

import copy
import functools

import pytest
import torch
from torch.nn.functional import embedding_bag

from temporal_fast import nn, ops

from . import peers, shapes
from .harness import BRIEF, DEVICE, DTYPE, Contender, forward_backward, forward_only

NODES, EDGES = (1000, 10_000) if BRIEF else (100_000, 1_000_000)
CORA = {"nodes": 2708, "edges": 10_556, "width": 1433}
WIDTH = 64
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


def layer_contenders(name, arguments, options, x, *edges, compiled=True):
    """PyG's layer with and without `accelerate`, from raw edges."""
    import torch_geometric

    layer = getattr(torch_geometric.nn, name)(*arguments, **options).to(DEVICE)
    gradient = normal(len(x), arguments[1] * options.get("heads", 1), dtype=torch.float32) / 16

    def step(layer):
        # RGATConv has parameters for options that are off.
        leaves = [leaf for leaf in (x, *layer.parameters()) if leaf.requires_grad]

        def run():
            out = layer(x, *edges)
            found = torch.autograd.grad(out, leaves, gradient, allow_unused=True)
            return out.detach(), found

        def result():
            """With the gradients in one piece, since some are zero but for rounding."""
            torch.manual_seed(0)
            out, found = run()
            return out, torch.cat([part.flatten() for part in found if part is not None])

        return Contender(run, result)

    others = {f"PyG {name}": step(layer)}
    if compiled and not BRIEF:
        others[f"PyG {name}, compiled"] = step(torch.compile(copy.deepcopy(layer)))
        others[f"PyG {name}, compiled"].same = not options.get("dropout")
    return step(nn.accelerate(copy.deepcopy(layer))), others


def features(nodes, width):
    return normal(nodes, width, dtype=torch.float32).requires_grad_()


@needs_pyg
@pytest.mark.parametrize(
    "size", [{"nodes": NODES, "edges": EDGES, "width": WIDTH}, CORA], ids=["large", "cora"]
)
def test_gat(compare, size):
    nodes, edges, width = size.values()
    # Cora's features are the data, and take no gradient. Its time is one matrix product's.
    x, options = (
        features(nodes, width).requires_grad_(size is not CORA),
        {"heads": 8, "dropout": 0.6},
    )
    graph = power_law(nodes, edges)
    compare(
        f"GATConv, {width} to 8 heads of 8, dropout 0.6, {edges:,} edges, forward and backward",
        *layer_contenders("GATConv", (width, 8), options, x, graph, compiled=size is not CORA),
        items=(edges, "edges"),
        seconds=1,
    )


@needs_pyg
@pytest.mark.parametrize("name", ["GATv2Conv", "TransformerConv", "GCNConv", "SAGEConv"])
def test_untyped_layers(compare, name):
    nodes, edges = NODES // 10, EDGES // 10
    attends = name in ("GATv2Conv", "TransformerConv")
    out, options = (32, {"heads": 4}) if attends else (128, {})
    width = "4 heads of 32" if attends else 128
    compare(
        f"{name}, 128 to {width}, {edges:,} edges, forward and backward",
        *layer_contenders(name, (128, out), options, features(nodes, 128), power_law(nodes, edges)),
        items=(edges, "edges"),
        seconds=1,
    )


@needs_pyg
@pytest.mark.parametrize(
    ("name", "relations", "edges", "options"),
    [
        ("RGCNConv", 8, EDGES, {}),
        ("RGATConv", 10, EDGES // 50, {"attention_mechanism": "within-relation"}),
    ],
    ids=["RGCNConv", "RGATConv"],
)
def test_typed_layers(compare, name, relations, edges, options):
    """Not compiled: PyG selects each relation's edges by a mask, which breaks the graph."""
    x, graph = features(edges // 10, WIDTH), power_law(edges // 10, edges)
    types = torch.randint(relations, (edges,), device=DEVICE)
    arguments = WIDTH, WIDTH, relations
    compare(
        f"{name}, width {WIDTH}, {relations} relations, {edges:,} edges, forward and backward",
        *layer_contenders(name, arguments, options, x, graph, types, compiled=False),
        items=(edges, "edges"),
        seconds=1,
    )


@needs_pyg
def test_a_call_that_is_left_to_pyg(compare):
    x, options = features(25, WIDTH), {"heads": 4}
    ours, others = layer_contenders(
        "GATConv", (WIDTH, 16), options, x, power_law(25, 54), compiled=False
    )
    ours.backend = None
    compare("GATConv on one molecule, forward and backward", ours, others, seconds=0.5)
