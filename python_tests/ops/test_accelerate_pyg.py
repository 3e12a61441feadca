"""Whatever one of PyG's layers did before `nn.accelerate`, it does afterwards."""

import contextlib
import copy
import io
import pickle
import random
import warnings

import pytest
import torch
from torch.nn.utils import parametrizations, prune
from torch.testing import assert_close
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import checkpoint

from temporal_fast import TemporalFastWarning, nn, ops, use_backend

from ..backends import KernelLog
from ..optional import import_or_skip
from .cases import random_edges

pyg = import_or_skip("torch_geometric")
pytestmark = pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning")

WIDTH, RELATIONS, FLAG = 6, 3, (True, False)
_ATTENTION = {"heads": (1, 2), "concat": FLAG, "dropout": (0.0, 0.4), "edge_dim": (None, 1, 3)}
_GAT = _ATTENTION | {
    "add_self_loops": FLAG,
    "fill_value": ("mean", "max", 0.5),
    "negative_slope": (0.2, 1.5, -1.0),
    "residual": FLAG,
}
_DECOMPOSED = {"num_bases": (None, None, 2), "num_blocks": (None, None, 2)}
OPTIONS = {
    "GATConv": _GAT,
    "GATv2Conv": _GAT | {"share_weights": FLAG},
    "TransformerConv": _ATTENTION | {"beta": FLAG, "root_weight": FLAG},
    "RGATConv": _ATTENTION
    | _DECOMPOSED
    | {
        "mod": (None, None, "additive", "scaled", "f-additive", "f-scaled"),
        "attention_mechanism": ("within-relation", "across-relation"),
        "attention_mode": ("additive-self-attention", "multiplicative-self-attention"),
        "dim": (1, 1, 2),
    },
    "GCNConv": dict.fromkeys(["improved", "cached", "add_self_loops", "normalize"], FLAG),
    "SAGEConv": dict.fromkeys(["normalize", "root_weight", "project"], FLAG),
    "RGCNConv": _DECOMPOSED | {"root_weight": FLAG},
}
TYPED = ("RGATConv", "RGCNConv")
BIPARTITE = ("GATConv", "GATv2Conv", "TransformerConv", "SAGEConv", "RGCNConv")
each_layer = pytest.mark.parametrize("name", OPTIONS)


def make(name, width=WIDTH, out=4, **options):
    """A layer with no parameter left at zero or unset."""
    layer = getattr(pyg.nn, name)(width, out, *[RELATIONS][: name in TYPED], **options)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=2 / (width + 2) ** 0.5)
    return layer


def graph_for(name, nodes=9, edges=40, width=WIDTH):
    edge_index, edge_type = random_edges(edges, nodes, nodes, RELATIONS)
    return (torch.randn(nodes, width), edge_index, edge_type)[: 2 + (name in TYPED)]


def drawn(name, draw):
    """A layer with random options, and random arguments for it."""
    options = {option: draw.choice(values) for option, values in OPTIONS[name].items()}
    options |= {"bias": draw.choice(FLAG), "aggr": draw.choice(("add", "mean"))}
    layer = make(name, **options).train(draw.choice(FLAG))
    sources, edges = draw.choice((1, 7, 30)), draw.choice((0, 1, 20, 20, 200, 200))
    x, targets = torch.randn(sources, WIDTH), sources
    if name in BIPARTITE and draw.random() < 0.4:
        targets = draw.choice((1, 12))
        x = x, draw.choice((torch.randn(targets, WIDTH), torch.randn(targets, WIDTH), None))
    edge_index, edge_type = random_edges(edges, sources, targets, RELATIONS)
    inputs = {"x": x, "edge_index": edge_index}
    if name in TYPED:
        inputs["edge_type"] = edge_type
    if options.get("edge_dim") and draw.random() < 0.8:
        inputs["edge_attr"] = torch.randn(edges, options["edge_dim"]).squeeze(1)
    if "heads" in options:
        inputs["return_attention_weights"] = draw.choice((None, None, True, True, False))
    if name == "GCNConv" and draw.random() < 0.5:
        inputs["edge_weight"] = torch.rand(edges) + 0.1
    if name in ("GATConv", "SAGEConv", "RGATConv") and draw.random() < 0.4:
        inputs["size"] = sources, targets
    return layer, inputs


def derivatives(layer, inputs, dtype, order=1):
    """The outputs, the gradients up to `order`, and the next random number."""

    def leaf(tensor):
        return tensor.to(dtype).clone().requires_grad_() if tensor.is_floating_point() else tensor

    inputs = pytree.tree_map_only(torch.Tensor, leaf, inputs)
    leaves = [*pytree.tree_leaves(inputs), *layer.to(dtype).parameters()]
    leaves = [value for value in leaves if getattr(value, "requires_grad", False)]
    torch.manual_seed(1)
    found = [layer(**inputs)]
    for _ in range(order):
        loss = sum(part.sin().sum() for part in pytree.tree_leaves(found[-1]) if part.requires_grad)
        found.append(
            torch.autograd.grad(loss, leaves, create_graph=order > 1, materialize_grads=True)
        )
    return found, torch.rand(1)


@pytest.mark.cpp
@each_layer
def test_random_options_and_sizes_give_pygs_results(name):
    draw, compared, fused = random.Random(name), 0, 0
    while compared < 40:
        order = 1 + (compared % 8 == 0)
        try:
            layer, inputs = drawn(name, draw)
            ours = nn.accelerate(copy.deepcopy(layer))
            expected = derivatives(layer, inputs, torch.float64, order)
        except Exception:
            continue  # PyG refuses these options or arguments
        with use_backend("native"), KernelLog() as log:
            found = derivatives(ours, inputs, torch.float64, order)
        assert_close(found, expected, rtol=1e-7, atol=1e-7)
        compared, fused = compared + 1, fused + (log.backends == {"cpp"})
    assert fused >= 24


@each_layer
def test_each_layer_on_the_gpus_kernels(name):
    pytest.importorskip("triton")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    layer = make(name).to(device)
    arguments = [tensor.to(device) for tensor in graph_for(name, 5, 9)]
    inputs = dict(zip(("x", "edge_index", "edge_type"), arguments, strict=False))
    expected = derivatives(layer, inputs, torch.float32)
    with use_backend("triton"), KernelLog() as log:
        found = derivatives(nn.accelerate(layer), inputs, torch.float32)
    assert log.backends == {"triton"}
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


@each_layer
def test_small_calls_stay_with_pyg_and_large_ones_do_not(name):
    layer = make(name, 128, 128).eval()
    ours = nn.accelerate(copy.deepcopy(layer))
    for edges, backends in ((4, set()), (1000 if name == "RGATConv" else 30_000, {"cpp"})):
        arguments = graph_for(name, 300, edges, 128)
        with KernelLog() as log, torch.no_grad():
            found = ours(*arguments)
        assert log.backends == backends
        assert (found - layer(*arguments)).norm() < 1e-5 * found.norm()


def sparse_adjacency(layer, x, edge_index, *types):
    adjacency = pyg.utils.to_torch_csr_tensor(edge_index.unique(dim=1), size=len(x))
    return layer(x, adjacency, *types)


def masked_edges(layer, *graph):
    mask = torch.linspace(-1, 1, graph[1].shape[1])
    pyg.explain.algorithm.utils.set_masks(layer, mask, graph[1])
    masked = layer(*graph)
    pyg.explain.algorithm.utils.clear_masks(layer)
    return masked, layer(*graph)


def hooked_messages(layer, *graph):
    layer.register_message_forward_hook(lambda module, inputs, output: -2 * output)
    return layer(*graph)


def hooked_aggregation(layer, *graph):
    layer.aggr_module.register_forward_hook(lambda module, inputs, output: output + 1)
    return layer(*graph)


def replaced_message(layer, *graph):
    message = layer.message
    layer.message = lambda *args, **kwargs: 3 * message(*args, **kwargs)
    return layer(*graph)


def changed(**attributes):
    def use(layer, *graph):
        for attribute, value in attributes.items():
            setattr(layer, attribute, value)
        return layer(*graph)

    return use


def reparametrised(change):
    def use(layer, *graph):
        change(next(part for part in layer.modules() if hasattr(part, "weight")), "weight")
        return layer(*graph)

    return use


def changed_in_place(layer, x, *edges):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(layer(x, *edges).relu_().sum(), x)


def checkpointed(layer, x, *edges):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(checkpoint(layer, x, *edges, use_reentrant=False).sin().sum(), x)


def batched_gradients(layer, x, *edges):
    return torch.autograd.functional.jacobian(lambda x: layer(x, *edges)[0], x, vectorize=True)


def onnx_graph(layer, *graph):
    file = io.BytesIO()
    torch.onnx.export(layer, graph, file, dynamo=False)
    return torch.tensor(len(file.getvalue()))


def compiled(layer, *graph):
    torch.compiler.reset()
    return torch.compile(layer, backend="eager", fullgraph=True, dynamic=True)(*graph)


def on_meta(layer, *graph):
    return torch.tensor(layer.to("meta")(*(tensor.to("meta") for tensor in graph)).shape)


USES = {
    "sparse adjacency": sparse_adjacency,
    "sparse features": lambda layer, x, *edges: layer(x.to_sparse_csr(), *edges),
    "batched features": lambda layer, x, *edges: layer(torch.stack([x, -x]), *edges),
    "EdgeIndex": lambda layer, x, edges, *types: layer(x, pyg.EdgeIndex(edges), *types),
    "int32 edges": lambda layer, x, edges, *types: layer(x, edges.int(), *types),
    "float types": lambda layer, x, edges, *types: layer(x, edges, *(t.float() for t in types)),
    "unknown types": lambda layer, x, edges, *types: layer(x, edges, *(t + 1 for t in types)),
    "edge mask": masked_edges,
    "message hook": hooked_messages,
    "aggregation hook": hooked_aggregation,
    "replaced message": replaced_message,
    "flow": changed(flow="target_to_source"),
    "aggregation": changed(aggr_module=pyg.nn.MaxAggregation()),
    "decomposed": changed(decomposed_layers=2),
    "pruned": reparametrised(lambda *where: prune.l1_unstructured(*where, 0.5)),
    "weight norm": reparametrised(parametrizations.weight_norm),
    "bfloat16": lambda layer, x, *edges: layer.bfloat16()(x.bfloat16(), *edges),
    "autocast": lambda layer, *graph: torch.autocast("cpu")(layer)(*graph),
    "inference mode": lambda layer, *graph: torch.inference_mode()(layer)(*graph),
    "in place": changed_in_place,
    "checkpoint": checkpointed,
    "batched gradients": batched_gradients,
    "jvp": lambda layer, x, *edges: torch.func.jvp(lambda x: layer(x, *edges), (x,), (x,)),
    "functional_call": lambda layer, *graph: torch.func.functional_call(
        layer, {key: 2 * value for key, value in layer.named_parameters()}, graph
    ),
    "pickle": lambda layer, *graph: pickle.loads(pickle.dumps(layer))(*graph),
    "meta": on_meta,
    "hops": lambda layer, *graph: torch.tensor(pyg.utils.get_num_hops(layer)),
}
RECORDINGS = {
    "trace": lambda layer, *graph: torch.jit.trace(layer, graph, check_trace=False)(*graph),
    "script": lambda layer, *graph: torch.jit.script(layer)(*graph),
    "ONNX": onnx_graph,
    "export": lambda layer, *graph: torch.export.export(layer, graph).module()(*graph),
    "compile": compiled,
}


@contextlib.contextmanager
def at_any_size(monkeypatch):
    """A named backend would do the same, but raises where "auto" falls back."""
    with monkeypatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        patch.setattr("temporal_fast.nn._pyg.guard.current_backend", lambda: "native")
        yield


def assert_uses_survive(name, uses, monkeypatch):
    """Gives the number of uses that PyG's own layer has."""
    layer, graph, working = make(name), graph_for(name), 0
    with at_any_size(monkeypatch):
        for label, use in uses.items():
            try:
                expected = use(copy.deepcopy(layer), *graph)
            except Exception:
                continue
            found = use(nn.accelerate(copy.deepcopy(layer)), *graph)
            assert_close(found, expected, rtol=1e-4, atol=1e-4, msg=lambda text: f"{label}: {text}")  # noqa: B023
            working += 1
    return working


@each_layer
def test_whatever_worked_before_works_after(name, monkeypatch):
    assert assert_uses_survive(name, USES, monkeypatch) > len(USES) / 2


@pytest.mark.slow
@each_layer
def test_tracing_scripting_and_export_work_after(name, monkeypatch):
    # PyG's RGCNConv has shapes that depend on the data, so it is only traced and scripted.
    assert assert_uses_survive(name, RECORDINGS, monkeypatch) >= (2 if name == "RGCNConv" else 3)


def test_an_explanation_is_the_same_and_the_kernels_then_resume(monkeypatch):
    def explained(model):
        torch.manual_seed(0)
        setting = {"mode": "regression", "task_level": "node", "return_type": "raw"}
        algorithm = pyg.explain.GNNExplainer(3)
        explainer = pyg.explain.Explainer(model, algorithm, "model", setting, None, "object")
        return explainer(x, edge_index, index=3).edge_mask

    model, (x, edge_index) = pyg.nn.GAT(WIDTH, 4, 2), graph_for("GATConv")
    expected = explained(model)
    with at_any_size(monkeypatch):
        assert_close(explained(nn.accelerate(model)), expected)
        with KernelLog() as log:
            model(x, edge_index)
    assert expected.count_nonzero() and log.backends == {"cpp"}


def test_a_lazy_model_becomes_heterogeneous(monkeypatch):
    x, edge_index = graph_for("SAGEConv")
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    graph = {"a": x, "b": x[:, :3]}, dict.fromkeys(kinds, edge_index)
    results = []
    for change in (lambda model: model, nn.accelerate):
        torch.manual_seed(0)
        with at_any_size(monkeypatch), KernelLog() as log:
            model = pyg.nn.to_hetero(change(pyg.nn.GraphSAGE(-1, 4, 2)), (["a", "b"], kinds))
            results.append((model(*graph), model(*graph)))
    assert_close(*results)
    assert log.backends == {"cpp"}


@each_layer
def test_a_prepared_graph_stands_for_the_edges(name):
    options = {"add_self_loops": False} if "add_self_loops" in OPTIONS[name] else {}
    layer = make(name, **options, **({"normalize": False} if name == "GCNConv" else {}))
    x, edge_index, *types = graph_for(name)
    expected = layer(x, edge_index, *types)
    graph = ops.EdgeGraph(edge_index, *(types or [None]), len(x), RELATIONS if types else 1)
    assert_close(nn.accelerate(layer)(x, graph), expected, rtol=1e-4, atol=1e-4)
    layer.explain = True
    with pytest.raises(ValueError, match="cannot take an EdgeGraph"):
        layer(x, graph)


def test_a_subclass_that_only_builds_differently_is_accelerated():
    class Square(pyg.nn.SAGEConv):
        def __init__(self):
            super().__init__(WIDTH, WIDTH)

    layer = nn.accelerate(Square())
    with use_backend("native"), KernelLog() as log:
        layer(*graph_for("SAGEConv"))
    assert type(layer) is Square and log.backends == {"cpp"}


def test_it_says_which_layers_it_left():
    layers = {
        "aggr": pyg.nn.RGCNConv(4, 4, 2, aggr="max"),
        "flow": pyg.nn.GATConv(4, 4, flow="target_to_source"),
        "subclass": pyg.nn.FastRGCNConv(4, 4, 2),
        "path": pyg.nn.GraphConv(4, 4),
    }
    with pytest.warns(TemporalFastWarning) as caught:
        nn.accelerate(torch.nn.ModuleDict(layers))
    lines = str(caught[0].message).splitlines()[1:]
    assert [line.split()[0] for line in lines] == list(layers)
    assert all(name in line.partition(":")[2] for name, line in zip(layers, lines, strict=True))
