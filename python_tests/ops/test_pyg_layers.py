"""`GATConv`, `RGCNConv` and `softmax` against PyG's."""

import copy
import inspect
import itertools

import pytest
import torch
from torch.testing import assert_close
from torch.utils import _pytree as pytree

from temporal_fast import nn, ops, use_backend

from ..backends import KernelLog
from ..optional import import_or_skip
from .cases import random_edges
from .checking import BACKENDS, CPP

pyg = import_or_skip("torch_geometric")
SOURCES, TARGETS, EDGES = 9, 6, 40


def twins(name, *arguments, **options):
    """PyG's layer with no parameter left at zero, and ours with the same."""
    theirs = getattr(pyg.nn, name)(*arguments, **options)
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += torch.randn_like(parameter) / 4
    ours = getattr(nn, name)(*arguments, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(layer, inputs, device, dtype):
    """The outputs, and the gradients of the parameters and of the inputs."""

    def converted(tensor):
        if not tensor.is_floating_point():
            return tensor.to(device)
        return tensor.detach().to(device, dtype).requires_grad_()

    layer = copy.deepcopy(layer).to(device, dtype)
    inputs = pytree.tree_map_only(torch.Tensor, converted, inputs)
    outputs = layer(**inputs)
    sum(out.sin().sum() for out in pytree.tree_leaves(outputs) if out.requires_grad).backward()
    leaves = [leaf for leaf in pytree.tree_leaves(inputs) if isinstance(leaf, torch.Tensor)]
    return outputs, {name: p.grad for name, p in layer.named_parameters()}, [t.grad for t in leaves]


def assert_same(layers, inputs, backend=CPP):
    dtype = torch.float32 if backend.name in ("triton", "cuda") else torch.float64
    with use_backend(backend.choice), KernelLog() as log:
        found = results(layers[0], inputs, backend.device, dtype)
    assert log.backends == {"cuda": {"triton"}, "reference": set()}.get(
        backend.name, {backend.name}
    )
    tolerance = 1e-4 if dtype == torch.float32 else 1e-9
    expected = results(layers[1], inputs, "cpu", dtype)
    assert_close(found, expected, check_device=False, rtol=tolerance, atol=tolerance)


def grid(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def square_graph(types=1):
    return random_edges(EDGES, SOURCES, SOURCES - 1, types)


@pytest.mark.parametrize("name", ["GATConv", "RGCNConv"])
def test_signatures_are_pygs(name):
    def positional(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in found if p.kind is p.POSITIONAL_OR_KEYWORD]

    ours, theirs = getattr(nn, name), getattr(pyg.nn, name)
    assert positional(ours.__init__) == positional(theirs.__init__)
    assert positional(ours.forward) == positional(theirs.forward)
    assert positional(ops.softmax) == positional(pyg.utils.softmax)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("GATConv", (5, 3, 2), {}),
        ("GATConv", ((5, 4), 3), {"edge_dim": 2, "residual": True}),
        ("RGCNConv", (6, 4, 3), {"num_bases": 2}),
        ("RGCNConv", ((6, 5), 4, 3), {"num_blocks": 2}),
    ],
)
def test_a_seed_gives_pygs_parameters_in_pygs_order(name, arguments, options):
    states = []
    for module in (nn, pyg.nn):
        torch.manual_seed(3)
        states.append(getattr(module, name)(*arguments, **options).state_dict())
    assert list(states[0]) == list(states[1])
    assert_close(*states)


def test_gat_options():
    flags = dict.fromkeys(["concat", "add_self_loops", "residual"], (True, False))
    for options in grid(**flags, heads=(1, 3), edge_dim=(None, 2), aggr=("add", "mean")):
        inputs = {"x": torch.randn(SOURCES, 5), "edge_index": square_graph()[0]}
        inputs |= {"edge_attr": torch.randn(EDGES, 2), "return_attention_weights": True}
        layers = twins("GATConv", 5, 4, negative_slope=0.1, bias=options["concat"], **options)
        assert_same(layers, inputs)


@pytest.mark.parametrize(
    "fill", ["add", "min", "max", "mul", 0.3, None, torch.tensor([2.0])], ids=str
)
def test_gat_fills_the_attributes_of_self_loops(fill):
    inputs = {"x": torch.randn(SOURCES, 5), "edge_index": square_graph()[0]}
    layers = twins("GATConv", 5, 4, 2, edge_dim=1, fill_value=fill)
    assert_same(layers, inputs | {"edge_attr": torch.randn(EDGES)})


def test_bipartite_gat():
    for options in grid(in_channels=(5, (5, 3)), add_self_loops=(True, False)):
        layers = twins("GATConv", out_channels=4, heads=2, edge_dim=2, residual=True, **options)
        sources, width = torch.randn(SOURCES, 5), 5 if options["in_channels"] == 5 else 3
        inputs = {"edge_index": random_edges(EDGES, SOURCES, TARGETS, 1)[0]}
        inputs |= {"edge_attr": torch.randn(EDGES, 2), "return_attention_weights": True}
        for targets in (torch.randn(TARGETS, width), None):
            for size in (None, (SOURCES, TARGETS)):
                assert_same(layers, inputs | {"x": (sources, targets), "size": size})
    inputs = {"x": sources, "edge_index": square_graph()[0]}
    assert_same(twins("GATConv", (5, 5), 4), inputs)


def test_rgcn_options():
    decompositions = ({}, {"num_bases": 2}, {"num_blocks": 2})
    for options in grid(aggr=("mean", "add"), root_weight=(True, False), bias=(True, False)):
        for decomposition in decompositions:
            edge_index, edge_type = random_edges(EDGES, SOURCES, TARGETS, 3)
            inputs = {"edge_index": edge_index, "edge_type": edge_type}
            x = torch.randn(SOURCES, 6)
            assert_same(twins("RGCNConv", 6, 4, 4, **options, **decomposition), inputs | {"x": x})
            layers = twins("RGCNConv", (6, 5), 4, 4, **options, **decomposition)
            assert_same(layers, inputs | {"x": (x, torch.randn(TARGETS, 5))})
    inputs["x"] = torch.randn(SOURCES, 150)
    assert_same(twins("RGCNConv", 150, 10, 3, num_blocks=5), inputs)


@pytest.mark.parametrize("options", [{}, {"num_bases": 2, "aggr": "sum"}], ids=str)
def test_rgcn_without_features(options):
    edge_index, edge_type = random_edges(EDGES, SOURCES, TARGETS, 3)
    layers = twins("RGCNConv", 11, 4, 3, **options)
    for x in (None, torch.randint(11, (SOURCES,)), (None, torch.arange(TARGETS))):
        assert_same(layers, {"x": x, "edge_index": edge_index, "edge_type": edge_type})


def test_both_layers_on_every_backend(any_backend):
    edge_index, edge_type = square_graph(4)
    inputs = {"x": torch.randn(SOURCES, 5), "edge_index": edge_index}
    gat_inputs = inputs | {"edge_attr": torch.randn(EDGES, 2)}
    assert_same(twins("GATConv", 5, 4, 2, edge_dim=2), gat_inputs, any_backend)
    assert_same(twins("RGCNConv", 5, 3, 4), inputs | {"edge_type": edge_type}, any_backend)


@pytest.mark.parametrize("nodes", [0, 4])
def test_graphs_without_edges(nodes):
    inputs = {"x": torch.randn(nodes, 5), "edge_index": torch.zeros(2, 0, dtype=torch.int64)}
    for loops in (True, False):
        assert_same(twins("GATConv", 5, 4, 2, add_self_loops=loops), inputs)
    out = nn.RGCNConv(5, 3, 2, root_weight=False)(**inputs, edge_type=inputs["edge_index"][0])
    assert torch.equal(out, torch.zeros(nodes, 3))


def test_lazy_sizes():
    x = torch.randn(SOURCES, 5), torch.randn(TARGETS, 3)
    inputs = x, random_edges(EDGES, SOURCES, TARGETS, 1)[0], torch.randn(EDGES, 2)

    def lazy(module):
        return module.GATConv((-1, -1), 4, 2, edge_dim=-1, residual=True)

    for first, second in ((lazy(nn), lazy(pyg.nn)), (lazy(pyg.nn), lazy(nn))):
        second.load_state_dict(first.state_dict())
        out = first(*inputs)
        second.load_state_dict(first.state_dict())
        assert_close(second(*inputs), out)
        assert 0.5 < first.lin_src.weight.abs().max() <= (6 / 13) ** 0.5
        second.reset_parameters()
        assert not torch.allclose(second(*inputs), out)


def test_attention_dropout_is_applied_in_training_alone():
    ours, theirs = twins("GATConv", 5, 4, 8, dropout=0.6, bias=False)
    x, (edge_index, _) = torch.randn(50, 5), random_edges(500, 50, 50, 1)
    assert_close(ours.eval()(x, edge_index), theirs.eval()(x, edge_index))
    out, (used, weights) = ours.train()(x, edge_index, return_attention_weights=True)
    whole = theirs(x, edge_index, return_attention_weights=True)[1][1]
    assert (weights == 0).float().mean() == pytest.approx(0.6, abs=0.04)
    assert_close(weights, whole * (weights != 0) / 0.4)
    assert_close(
        out, theirs.propagate(used, x=theirs.lin(x).view(50, 8, 4), alpha=weights).flatten(1)
    )


def test_other_forms_of_edges_give_the_same_bits():
    x, (edge_index, edge_type) = torch.randn(SOURCES, 5), square_graph(3)
    gat, rgcn = nn.GATConv(5, 4, 2, add_self_loops=False), nn.RGCNConv(5, 4, 3)
    expected = gat(x, edge_index), rgcn(x, edge_index, edge_type)
    for edges in (edge_index.int(), pyg.EdgeIndex(edge_index)):
        assert_close((gat(x, edges), rgcn(x, edges, edge_type.int())), expected, rtol=0, atol=0)
    graphs = (
        ops.EdgeGraph(edge_index, None, SOURCES),
        ops.EdgeGraph(edge_index, edge_type, SOURCES, 3),
    )
    assert_close((gat(x, graphs[0]), rgcn(x, graphs[1])), expected, rtol=0, atol=0)


class BothLayers(torch.nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.gat = nn.GATConv(5, 3, 2, edge_dim=2, dropout=dropout)
        self.rgcn = nn.RGCNConv(6, 4, 3, num_blocks=2)

    def forward(self, x, edge_index, edge_type, edge_attr):
        return self.rgcn(self.gat(x, edge_index, edge_attr), edge_index, edge_type)


def model_inputs(nodes=11, edges=37):
    return torch.randn(nodes, 5), *random_edges(edges, nodes, nodes, 3), torch.randn(edges, 2)


@pytest.mark.slow
def test_the_layers_compile_with_dropout():
    torch.compiler.reset()
    model = BothLayers(dropout=0.5)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for index, inputs in enumerate([model_inputs(), model_inputs(20, 61)]):
        found = []
        for function in (compiled, model):
            torch.manual_seed(1)
            with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
                out = function(*inputs)
            found.append((out, torch.autograd.grad(out.square().sum(), list(model.parameters()))))
        assert_close(*found)


def test_the_layers_follow_pytorchs_conventions():
    model, (x, *graph) = BothLayers(), model_inputs()
    expected = model(x, *graph)
    assert_close(torch.export.export(model, (x, *graph)).module()(x, *graph), expected)
    assert_close(torch.vmap(lambda x: model(x, *graph))(torch.stack([-x, x]))[1], expected)
    jacobians = [way(model)(x, *graph) for way in (torch.func.jacrev, torch.func.jacfwd)]
    assert_close(*jacobians)
    with torch.autocast("cpu", torch.bfloat16):
        assert (model(x, *graph) - expected).norm() < 0.02 * expected.norm()
    assert model.to("meta")(*(tensor.to("meta") for tensor in (x, *graph))).shape == expected.shape


X, EDGE_INDEX = torch.ones(3, 4), torch.tensor([[0, 1], [2, 2]])
REFUSED = {
    "aggr='max'": lambda: nn.RGCNConv(4, 4, 2, aggr="max"),
    "aggr=\\['sum'": lambda: nn.GATConv(4, 4, aggr=["sum", "mean"]),
    "aggr_kwargs": lambda: nn.GATConv(4, 4, aggr_kwargs={"learn": True}),
    "flow": lambda: nn.GATConv(4, 4, flow="target_to_source"),
    "decomposed_layers": lambda: nn.RGCNConv(4, 4, 2, decomposed_layers=2),
    "share_weights": lambda: nn.GATConv(4, 4, share_weights=True),
    "fill_value": lambda: nn.GATConv(4, 4, fill_value="any"),
    "dropout must be": lambda: nn.GATConv(4, 4, dropout=2),
    "sparse matrix as edge_index": lambda: nn.GATConv(4, 4)(X, torch.eye(3).to_sparse()),
    "add_self_loops=False": lambda: nn.GATConv(4, 4)(X, ops.EdgeGraph(EDGE_INDEX, None, 3)),
    "size gives 4": lambda: nn.GATConv(4, 4)(X, EDGE_INDEX, size=(3, 4)),
    "x must have shape": lambda: nn.GATConv(4, 4)(X[None], EDGE_INDEX),
    "edge_attr must have": lambda: nn.GATConv(4, 4, edge_dim=4)(X, EDGE_INDEX, X),
    "edge_index\\[1\\] holds 2": lambda: nn.GATConv(4, 4)(X[:2], EDGE_INDEX),
    "in_channels=-1": lambda: nn.RGCNConv(-1, 4, 2),
    "cannot be used together": lambda: nn.RGCNConv(4, 4, 2, 2, 2),
    "num_blocks must divide": lambda: nn.RGCNConv(4, 4, 2, num_blocks=3),
    "needs features": lambda: nn.RGCNConv(4, 4, 3, num_blocks=2)(None, EDGE_INDEX, EDGE_INDEX[0]),
    "edge_type is needed": lambda: nn.RGCNConv(4, 4, 2)(X, EDGE_INDEX),
    "edge_type holds 2": lambda: nn.RGCNConv(4, 4, 2)(X, EDGE_INDEX, EDGE_INDEX[1]),
    "and 2 types": lambda: nn.RGCNConv(4, 4, 2)(X, ops.EdgeGraph(EDGE_INDEX, None, 3)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_lacking_or_wrong_is_named(message):
    with pytest.raises((NotImplementedError, TypeError, ValueError), match=message):
        REFUSED[message]()


@pytest.mark.parametrize("name", ["reference", "cpp"])
@pytest.mark.parametrize(
    ("shape", "dim"), [((12,), 0), ((12, 3, 2), 0), ((2, 12, 3), 1), ((3, 12), -1)]
)
def test_softmax(name, shape, dim):
    src = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    index, ptr = torch.randint(5, (12,)), torch.tensor([0, 4, 4, 5, 12])
    by_ptr = torch.repeat_interleave(ptr.diff())
    for ours, groups in (
        ({"index": index}, index),
        ({"index": index.int(), "num_nodes": 9}, index),
        ({"ptr": ptr.int()}, by_ptr),
        ({"index": by_ptr, "ptr": ptr[None]}, by_ptr),
    ):
        with BACKENDS[name].running(["softmax"]):
            found = ops.softmax(src, **ours, dim=dim)
        expected = pyg.utils.softmax(src, groups, dim=dim)
        assert_close(found, expected)
        assert_close(*(torch.autograd.grad(out.sin().sum(), src) for out in (found, expected)))
