"""`torch.compile(fullgraph=True, dynamic=True)`."""

import pytest
import torch
from torch._dynamo.backends.registry import lookup_backend
from torch.testing import assert_close

from temporal_fast import nn, use_backend

from . import cases
from .checking import GPU
from .model import EveryLayer, batch, step

DEVICE = "cuda" if GPU else "cpu"
# No two counts of the first size are equal, or the compiler would take them for one symbol.
SIZES = [((4, 9, 1, 2, 3, 8, 3, 1, 1, 2, 3), 23), ((20, 3, 11), 61), ((2, 0, 7, 30, 5), 12)]


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


class Compiler:
    """Notes the ops of each graph that it is given."""

    def __init__(self, name):
        self.name, self.graphs = name, []

    def __call__(self, module, inputs):
        self.graphs.append(
            {str(node.target).removesuffix(".default") for node in module.graph.nodes}
        )
        return lookup_backend(self.name)(module, inputs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "compiler"),
    [("raw", "aot_eager"), ("EdgeGraph", "eager"), ("prepared", "inductor")],
)
def test_one_compiled_graph_serves_three_sizes(form, compiler):
    model, compiler = EveryLayer().to(DEVICE), Compiler(compiler)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=compiler)
    for index, (lengths, edges) in enumerate(SIZES):
        arguments = batch(lengths, edges, form, DEVICE)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            found = step(compiled, arguments)
        with use_backend("reference"):
            assert_close(found, step(model, arguments), rtol=1e-4, atol=1e-5)
    namespace = "temporal_fast_triton" if GPU else "temporal_fast"
    assert {f"{namespace}.{name}" for name in cases.OPS} <= compiler.graphs[-1]


def test_compiled_rows_and_weights_and_bad_indices():
    conv = nn.ATGCNConv(5, 4, 2).to(DEVICE)
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    for nodes, edges, rows in ((7, 19, [3, 0, 3]), (12, 30, [6, 1])):
        x = torch.randn(nodes, 5, device=DEVICE)
        graph = [tensor.to(DEVICE) for tensor in cases.random_edges(edges, nodes, nodes, 2)]
        options = {"rows": torch.tensor(rows, device=DEVICE), "return_weights": True}
        assert_close(compiled(x, *graph, **options), conv(x, *graph, **options))
    graph[0][0, 0] = nodes
    with pytest.raises(ValueError, match="edge_index"):
        compiled(x, *graph, **options)


def test_a_compiled_function_follows_the_choice_of_backend():
    pool, compiler = nn.PositionAttentionHead(5, 4, 2, 7, 3).to(DEVICE), Compiler("eager")
    compiled = torch.compile(pool, fullgraph=True, backend=compiler)
    h = torch.randn(3, 6, 5, device=DEVICE)
    fused = compiled(h)
    with use_backend("reference"):
        assert_close(compiled(h), fused)
    ours = [any(name.startswith("temporal_fast") for name in graph) for graph in compiler.graphs]
    assert ours == [True, False]
