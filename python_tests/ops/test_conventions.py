"""What PyTorch's tools expect of any op: torch.func, checkpointing, export and meta tensors."""

import io
import pickle

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import checkpoint

from temporal_fast import nn, ops, use_backend

from ..backends import KernelLog
from . import cases
from .checking import CPP, as_tuple, assert_same_bits, run
from .model import EveryLayer, batch, step
from .recording import raw_calls

pytestmark = pytest.mark.cpp


def both_ways(name):
    """Ours and the plain way as functions of the differentiable arguments, and those."""
    case = cases.ALL[name]().converted(torch.float64)
    names = case.differentiable

    def of_leaves(function):
        def call(*leaves):
            changed = dict(zip(names, leaves, strict=True))
            return as_tuple(function(**(case.arguments | changed)))[0]

        return call

    return case, of_leaves(case.ours), of_leaves(case.plain), [case.arguments[n] for n in names]


def gradient_of(function, count):
    return torch.func.grad(lambda *leaves: function(*leaves).sin().sum(), tuple(range(count)))


@pytest.mark.parametrize("name", cases.ALL)
def test_forward_mode_is_right_or_raises(name):
    _, ours, plain, leaves = both_ways(name)
    arguments = tuple(leaves), tuple(map(torch.randn_like, leaves))
    expected = torch.func.jvp(plain, *arguments)
    assert expected[1].any()
    assert_close(torch.func.jvp(ours, *arguments), expected)
    with forward_ad.dual_level():
        out = ours(*map(forward_ad.make_dual, *arguments))
        assert_close(tuple(forward_ad.unpack_dual(out)), expected)
    with use_backend("native"), pytest.raises(RuntimeError, match="forward-mode"):
        torch.func.jvp(ours, *arguments)


@pytest.mark.parametrize("kernel", ["edge_softmax", "edge_softmax_backward"])
def test_a_kernel_refuses_a_tangent(kernel):
    """An exported program calls the kernels directly."""
    op, arguments = raw_calls(cases.edge_softmax(), CPP)[kernel]
    first, *rest = arguments.values()
    with pytest.raises(RuntimeError, match="no forward-mode derivative"):
        torch.func.jvp(lambda tensor: op(tensor, *rest), (first,), (first,))
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="no forward-mode derivative"):
        op(forward_ad.make_dual(first, first), *rest)


@pytest.mark.parametrize("name", cases.ALL)
def test_grad_and_vmap_run_the_kernels(name):
    case, ours, plain, leaves = both_ways(name)
    samples = torch.stack([leaves[0], leaves[0].flip(0), 2 * leaves[0]])
    in_dims = (0, *[None] * (len(leaves) - 1))

    def looped(function):
        def call(samples, *rest):
            results = [function(sample, *rest) for sample in samples]
            return pytree.tree_map(lambda *parts: torch.stack(parts), *results)

        return call

    def results(function, mapped):
        gradient = gradient_of(function, len(leaves))
        return (
            gradient(*leaves),
            mapped(function)(samples, *leaves[1:]),
            mapped(gradient)(samples, *leaves[1:]),
            gradient_of(mapped(function), len(leaves))(samples, *leaves[1:]),
        )

    with CPP.running(case.kernels_with_backward):
        found = results(ours, lambda function: torch.vmap(function, in_dims))
    assert_close(found, results(plain, looped))


@pytest.mark.parametrize("name", cases.OPS)
def test_backward_through_vmap(name):
    _, ours, plain, (first, *rest) = both_ways(name)
    samples = torch.stack([first, 2 * first]).requires_grad_()
    found = torch.vmap(lambda sample: ours(sample, *rest))(samples)
    expected = torch.stack([plain(sample, *rest) for sample in samples])
    assert_close(*(torch.autograd.grad(out.sin().sum(), samples) for out in (found, expected)))


def test_jacobians_and_hessians():
    _, ours, plain, leaves = both_ways("edge_softmax_aggregate")
    for transform in (torch.func.jacrev, torch.func.jacfwd, torch.func.hessian):
        assert_close(transform(ours)(*leaves), transform(plain)(*leaves))
    assert_close(*(torch.func.jacrev(torch.func.jacrev(way))(*leaves) for way in (ours, plain)))
    _, ours, _, leaves = both_ways("attention_pool")
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.jacrev(torch.func.jacrev(ours))(*leaves)


def test_vmap_over_graphs():
    def softmax(scores, edge_index):
        return ops.edge_softmax(scores, ops.EdgeGraph(edge_index, None, 4))

    samples = torch.randn(3, 9), torch.randint(4, (3, 2, 9))
    assert_close(torch.vmap(softmax)(*samples), torch.stack(list(map(softmax, *samples))))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(("forward", "backward"), [("reference", "auto"), ("auto", "reference")])
def test_a_checkpoint_is_recomputed_on_its_own_backend(forward, backward, reentrant):
    _, ours, plain, (scores, values) = both_ways("edge_softmax_aggregate")
    expected = gradient_of(plain, 1)(scores, values)
    with use_backend(forward):
        loss = checkpoint(
            lambda s: ours(s, values).sin().sum(), scores.requires_grad_(), use_reentrant=reentrant
        )
    with use_backend(backward), KernelLog() as log:
        loss.backward()
    assert log.backends == ({"cpp"} if forward == "auto" else set())
    assert_close((scores.grad,), expected)


def test_a_checkpointed_lstm_is_recomputed_by_the_reference_and_not_by_torchs():
    layer, inputs = nn.BiLSTM(4, 4), (torch.randn(3, 4), torch.tensor([0, 3]))
    with use_backend("reference"):
        out = checkpoint(layer, *inputs, use_reentrant=False)
    found = torch.autograd.grad(out.sum(), list(layer.parameters()))
    assert_close(found, torch.autograd.grad(layer(*inputs).sum(), list(layer.parameters())))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_function_may_choose_its_own_backend(reentrant):
    _, ours, plain, (scores,) = both_ways("edge_softmax")

    def twice(scores):
        once = ours(scores)
        with use_backend("reference"):
            return ours(once).sin().sum()

    expected = gradient_of(lambda s: plain(plain(s)), 1)(scores)
    checkpoint(twice, scores.requires_grad_(), use_reentrant=reentrant).backward()
    assert_close((scores.grad,), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", cases.ALL)
def test_meta_tensors_give_shapes(name, dtype):
    case = cases.ALL[name]()
    expected = as_tuple(case.plain(**case.arguments))
    found = as_tuple(case.ours(**case.converted(dtype, "meta").arguments))
    assert [(out.is_meta, out.shape) for out in found] == [(True, out.shape) for out in expected]


@pytest.mark.parametrize("name", cases.ALL)
def test_int32_indices(name):
    case = cases.ALL[name]()
    narrow = case.map(lambda tensor: tensor.int() if tensor.dtype == torch.int64 else tensor)
    gradients = [torch.randn_like(out) for out in as_tuple(case.plain(**case.arguments))]
    assert_same_bits(run(case, CPP, gradients=gradients), run(narrow, CPP, gradients=gradients))


@pytest.mark.parametrize("form", ["EdgeGraph", "prepared"])
def test_graphs_built_in_inference_mode_can_be_trained_on(form):
    model = EveryLayer()
    torch.manual_seed(1)
    arguments = batch((4, 9, 2), 20, form)
    torch.manual_seed(1)
    with torch.inference_mode():
        syntax, *graphs = batch((4, 9, 2), 20, form)[3:]
        graphs = [(type(graph).concat([graph]),) for (graph,) in graphs]
        model(*arguments[:3], syntax, *graphs)
    assert_close(step(model, (*arguments[:3], syntax, *graphs)), step(model, arguments))


def saved_and_loaded(save, load, value):
    buffer = io.BytesIO()
    save(value, buffer)
    return load(io.BytesIO(buffer.getvalue()))


def test_graphs_are_pytrees_and_reload():
    edges = cases.random_edges(20, 6, 6, 2)
    used = ops.EdgeGraph(*edges, 6, 2)
    nn.ATGCNConv(3, 3, 2)(torch.ones(6, 3), used)
    for graph in (used, ops.ConvGraph.from_edges(*edges, 6, 2, add_inverses=False)):
        assert all(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(graph))
        for same in (
            pytree.tree_map(torch.clone, graph),
            saved_and_loaded(torch.save, lambda file: torch.load(file, weights_only=True), graph),
            saved_and_loaded(pickle.dump, pickle.load, graph),
        ):
            assert pytree.tree_structure(same) == pytree.tree_structure(graph)
            assert_close((same.edge_index, same.edge_type), (graph.edge_index, graph.edge_type))


@pytest.mark.parametrize("form", ["raw", "prepared"])
def test_an_exported_model_takes_other_graphs_and_trains(form):
    model = EveryLayer()
    program = torch.export.export(model, batch((4, 9, 2), 20, form))
    exported = saved_and_loaded(torch.export.save, torch.export.load, program).module()
    arguments = batch((7, 3, 5), 20, form)
    assert_close(step(exported, arguments), step(model, arguments))
