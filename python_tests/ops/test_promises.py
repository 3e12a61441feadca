"""What every op promises about unusual inputs, and faults that similar libraries have had."""

import contextlib
import ctypes

import pytest
import torch
from torch.testing import assert_close

from temporal_fast import ops, use_backend

from . import cases
from .checking import (
    GPU,
    HALVES,
    as_tuple,
    assert_accurate,
    assert_same_bits,
    assert_within_bound,
    evaluate,
    output_gradients,
    run,
)

EDGE_OPS = ["edge_softmax", "edge_softmax_aggregate"]
EMPTY = [
    *((name, {"nodes": 0}) for name in (*EDGE_OPS, "atgcn_layer", "sgcn_layer")),
    *((name, {"edges": 0}) for name in (*EDGE_OPS, "atgcn_layer", "label_gcn_layer")),
    ("edge_softmax_aggregate", {"targets": 0}),
    ("edge_softmax_aggregate", {"nodes": 0, "targets": 3}),
    ("edge_softmax_aggregate", {"width": 0}),
    *(
        (name, {size: 0})
        for name in ("edge_aggregate", "softmax", "additive_attention", "edge_scores")
        for size in ("nodes", "edges")
    ),
    ("edge_aggregate", {"width": 0}),
    ("edge_scores", {"width": 0}),
    ("edge_scores", {"edges": 0, "additive": False, "valued_edges": False}),
    ("edge_dropout", {"edges": 0}),
    ("source_attention", {"edges": 1, "padding": True}),
    *(("atgcn_layer", {size: 0}) for size in ("width", "keys", "out")),
    ("source_attention", {"width": 0}),
    ("source_attention", {"keys": 0}),
    ("graph_conv", {"edges": 1, "padding": True}),
    ("graph_conv", {"width": 0}),
    ("graph_conv", {"out": 0}),
    ("sgcn_layer", {"nodes": 1, "rows": True}),
    *(("attention_pool", {"lengths": lengths}) for lengths in ((), (0, 0))),
    *(("attention_pool", {size: 0}) for size in ("width", "keys", "hops")),
    *(("position_attention_logits", {size: 0}) for size in ("batch", "length", "width", "keys")),
    *(("position_attention_logits", {size: 0}) for size in ("hops", "classes")),
    *(
        ("bilstm_layer", {"lengths": n, "words": words})
        for n in ((), (0, 0))
        for words in (4, None)
    ),
]


@contextlib.contextmanager
def poisoned_memory():
    """New tensors start as NaN. So, under glibc, does the scratch space of C++ code."""
    # M_PERTURB fills what malloc returns with the complement of the value's low byte.
    perturb = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    torch.use_deterministic_algorithms(True, warn_only=True)
    perturb(-6, 256)
    try:
        assert torch.empty(3).isnan().all()
        yield
    finally:
        perturb(-6, 0)
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("name", "sizes"), EMPTY, ids=str)
def test_empty_inputs_give_zeros_and_zero_gradients(any_backend, name, sizes):
    with poisoned_memory():
        assert_accurate(cases.ALL[name](**sizes), any_backend)


@pytest.mark.parametrize("name", cases.OPS)
def test_buffers_filled_with_nan_are_written_before_they_are_read(backend, name):
    sparse = {"nodes": 20, "edges": 9} if "edge_index" in cases.OPS[name]().arguments else {}
    if name in ("source_attention", "graph_conv"):
        sparse |= {"rows": True, "padding": True}
    if name == "bilstm":
        sparse = {"words": 30}
    with poisoned_memory():
        assert_accurate(cases.OPS[name](**sparse), backend)
        if not backend.interpreted:
            assert_accurate(cases.large(name), backend)


def test_isolated_nodes_and_unused_labels_get_exact_zeros(any_backend):
    edges = {"edge_index": torch.tensor([[0, 1], [2, 2]]), "edge_type": torch.tensor([0, 0])}
    results = run(cases.edge_softmax_aggregate(edges=2).replace(**edges), any_backend)
    assert results["output 0"].any(1).tolist() == [False, False, True, False, False, False]
    assert results["gradient of values"].any(2).nonzero().tolist() == [[0, 0], [1, 0]]

    results = run(cases.atgcn_layer(edges=2, out=16).replace(**edges), any_backend)
    assert results["gradient of weight"].flatten(1).any(1).tolist() == [True, False, True, False]
    assert results["gradient of bias"].any(1).tolist() == [True, False, True, False]


def test_duplicate_edges_count_twice(any_backend):
    with torch.device(any_backend.device), use_backend(any_backend.choice):
        edge_index, x = torch.tensor([[0, 1, 0], [2, 2, 2]]), torch.tensor([[3.0], [9], [0]])
        mean = ops.edge_softmax_aggregate(torch.zeros(3), x, ops.EdgeGraph(edge_index, None, 3))
        graph = ops.ConvGraph.from_edges(edge_index, None, 3, 1)
        total = ops.graph_conv(x, graph, torch.ones(3, 1, 1), torch.zeros(3, 1))
    assert mean[2].item() == pytest.approx((3 + 9 + 3) / 3)
    assert total[2].item() == 3 + 9 + 3


@pytest.mark.parametrize("name", EDGE_OPS)
def test_masked_edges_and_fully_masked_segments_get_zeros(any_backend, name):
    case = cases.OPS[name](edges=40, heads=2, hub=0.5)
    scores, target = case.arguments["scores"], case.arguments["edge_index"][1]
    scores[target == 3] = -torch.inf  # the hub
    scores[target == 0, 1] = -torch.inf
    scores[::5] = -torch.inf
    for dtype in any_backend.dtypes:
        results = assert_accurate(case, any_backend, dtype)
        assert not results["gradient of scores"][scores.isinf()].any()
        masked = scores.isinf() if name == "edge_softmax" else 3
        assert not results["output 0"][masked].any()


@pytest.mark.parametrize("name", EDGE_OPS)
def test_scores_of_60000(any_backend, name):
    case = cases.OPS[name](edges=30)
    scores = torch.tensor([60_000.0, -60_000, 60_000, 59_999, -59_998, 0]).repeat(5)
    for dtype in any_backend.dtypes:
        assert_accurate(case.replace(scores=scores), any_backend, dtype)


@pytest.mark.parametrize(
    ("name", "scaled"),
    [
        ("attention_pool", "queries"),
        ("attention_pool", "key_weight"),
        ("position_attention_logits", "queries"),
        ("source_attention", "attn_vector"),
        ("source_attention", "attn_weight"),
        ("bilstm", "table"),
    ],
)
def test_huge_scores_and_gates_inside_a_kernel_saturate(any_backend, name, scaled):
    case = cases.OPS[name]()
    case = case.replace(**{scaled: 60_000 * case.arguments[scaled].sign()})
    results = run(case, any_backend)
    assert all(result.isfinite().all() for result in results.values())
    exact = as_tuple(case.plain(**case.converted(torch.float64).arguments))[0]
    assert_close(results["output 0"].cpu().double(), exact, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", cases.OPS)
def test_a_nan_spreads_as_in_the_reference_and_no_further(backend, name):
    """A kernel that hid a NaN would hide a diverging run; one that leaked it, spoil a batch."""
    case = cases.OPS[name](**({"words": None} if name == "bilstm" else {}))
    first = case.arguments[case.differentiable[0]]
    first[1] = torch.nan
    with backend.running(case.kernels):
        out = as_tuple(case.ours(**case.converted(torch.float32, backend.device).arguments))[0]
    expected = as_tuple(case.plain(**case.arguments))[0]
    assert expected.isnan().any() and not expected.isnan().all()
    if name == "source_attention":
        # The only edge of a segment has weight 1 whatever its score, which need not be computed.
        expected = expected.masked_fill(expected.isnan() & (out.cpu() == 1), 1)
    assert_close(out.cpu(), expected, equal_nan=True, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", [*EDGE_OPS, "atgcn_layer"])
def test_a_node_with_70000_edges(any_backend, name):
    """More than float16 can count. Equal scores make the sum of powers that count."""
    if any_backend.interpreted:
        pytest.skip("takes minutes in Triton's interpreter")
    count = 70_000
    sizes = {"labels": 1} if name == "atgcn_layer" else {"types": 1}
    case = cases.ALL[name](nodes=3000, edges=count, hub=1, **sizes)
    if name in EDGE_OPS:
        case = case.replace(scores=torch.zeros(count))
    if name == "edge_softmax_aggregate":
        case = case.replace(values=case.arguments["values"] + 3)
    if name == "atgcn_layer":  # or ReLU could keep every gradient from the hub
        case = case.replace(self_bias=case.arguments["self_bias"] + 3)
    dtypes = {"reference": HALVES, "cpp": [torch.float32]}.get(any_backend.name, any_backend.dtypes)
    for dtype in dtypes:
        # Each weight, 1/70,000, is subnormal in float16, so the floor is a step of 6e-8 there.
        assert_accurate(case, any_backend, dtype, unit=1 if name == "atgcn_layer" else 1e-4)


@pytest.mark.parametrize("name", ["graph_conv", "edge_aggregate", "edge_scores"])
def test_a_float16_sum_may_pass_float16s_range_on_the_way(any_backend, name):
    """Over a hub, in the result and in the gradients. Each result here is within the range."""
    if any_backend.name == "cpp":
        pytest.skip("the C++ kernels take no float16")
    big, small = 2.0**14, 2.0**-8
    with torch.device(any_backend.device), use_backend(any_backend.choice):
        spokes = torch.arange(8)
        graph = ops.EdgeGraph(torch.stack([spokes, spokes * 0]), None, (8, 1))
        x = torch.full((8, 2), big, dtype=torch.float16, requires_grad=True)
        signs = 1 - 2 * (spokes // 5).half()  # five edges up, and then three down
        if name == "graph_conv":
            weight = torch.full((1, 2, 2), small, dtype=torch.float16, requires_grad=True)
            out = ops.graph_conv(x, graph, weight, weight.new_zeros(1, 2))
            found = out, *torch.autograd.grad(out, weight, torch.full_like(out, small))
            expected = 16 * big * small, 8 * big * small
        elif name == "edge_aggregate":
            found, expected = [ops.edge_aggregate(signs, x, graph)], [2 * big]
        else:
            hub = x.new_zeros(1, 2).requires_grad_()
            found = torch.autograd.grad(ops.edge_scores(x, hub, graph), hub, signs)
            expected = [2 * big]
    for result, value in zip(found, expected, strict=True):
        assert result.dtype == torch.float16 and (result == value).all()


@pytest.mark.parametrize("name", ["attention_pool", "bilstm"])
def test_one_sequence_of_5000_tokens_among_short_ones(backend, name):
    if backend.interpreted:
        pytest.skip("too long for Triton's interpreter")
    assert_accurate(cases.OPS[name](lengths=(3, 5000, 0, 12, 1)), backend)


def strided(tensor):
    """The same values at an odd address, with gaps, and with the dimensions' order reversed."""
    backwards = list(reversed(range(tensor.dim())))
    storage = tensor.new_full((*tensor.permute(backwards).shape, 2), 99)
    return storage[..., 1].permute(backwards).copy_(tensor)


def shifted(tensor):
    """Contiguous, but not aligned for vector loads."""
    return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


@pytest.mark.parametrize("layout", [strided, shifted])
@pytest.mark.parametrize("name", cases.OPS)
def test_strided_inputs_and_gradients(backend, name, layout):
    if backend.interpreted and layout is shifted:
        pytest.skip("Triton's interpreter has no vector loads")
    case = cases.OPS[name](**({"heads": 2} if name in EDGE_OPS else {}))
    gradients = output_gradients(case, torch.float32)
    arguments = case.converted(torch.float32, backend.device).map(layout).arguments
    moved = [layout(gradient.to(backend.device)) for gradient in gradients]
    with backend.running(case.kernels_with_backward):
        results = evaluate(case.ours, case, arguments, moved)
    assert_within_bound(results, case, torch.float32, gradients)


@pytest.mark.parametrize("name", cases.OPS)
def test_a_zero_stride_gradient(backend, name):
    """As `out.sum().backward()` sends."""
    case = cases.OPS[name]()
    one = torch.ones((), device=backend.device)
    gradients = [one.expand(out.shape) for out in as_tuple(case.plain(**case.arguments))]
    assert_accurate(case, backend, gradients=gradients)


@pytest.mark.parametrize("name", ["attention_pool", "position_attention_logits"])
def test_a_loss_on_the_weights_alone(backend, name):
    case = cases.OPS[name]()
    arguments = case.converted(torch.float32, backend.device).arguments
    found = []
    for choice in (backend.choice, "reference"):
        h = arguments["h"].detach().requires_grad_()
        with use_backend(choice):
            found += torch.autograd.grad(case.ours(**(arguments | {"h": h}))[1].square().sum(), h)
    assert_close(*found)


@pytest.mark.parametrize("name", cases.OPS)
def test_inputs_are_left_alone_and_backward_can_run_twice(backend, name):
    case = cases.OPS[name]().converted(torch.float32, backend.device)
    before = case.map(torch.clone).arguments
    leaves = [case.arguments[key].requires_grad_() for key in case.differentiable]
    with backend.running(case.kernels_with_backward):
        out = as_tuple(case.ours(**case.arguments))[0]
        gradient = torch.randn_like(out)
        kept = out.clone(), gradient.clone()
        first, second = (torch.autograd.grad(out, leaves, gradient, True) for _ in range(2))
    assert_close((first, case.arguments, out, gradient), (second, before, *kept), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", cases.ALL)
def test_autocast(any_backend, name, dtype):
    """The first input comes from a layer that autocast lowered; the parameters stay float32."""
    if any_backend.interpreted:
        pytest.skip("autocast on a CPU gives the kernels float32")
    case = cases.ALL[name]().converted(dtype)
    gradients = output_gradients(case, dtype)
    arguments = case.converted(torch.float32, any_backend.device).arguments
    first = case.differentiable[0]
    arguments[first] = arguments[first].to(dtype)
    with any_backend.running(case.kernels_with_backward):
        ours = torch.autocast(any_backend.device, dtype)(case.ours)
        results = evaluate(ours, case, arguments, gradients)
    assert_within_bound(results, case, dtype, gradients)


@pytest.mark.parametrize("name", cases.OPS)
def test_100_repeats_give_identical_bits(backend, name, threads):
    if backend.interpreted:
        pytest.skip("Triton's interpreter runs one program at a time, so it cannot race")
    threads(2)
    sizes = {"batch": 67} if name == "position_attention_logits" else {}
    case = cases.large(name, **sizes).converted(torch.float32)
    gradients = output_gradients(case, torch.float32)
    first = run(case, backend, gradients=gradients)
    arguments = case.converted(torch.float32, backend.device).arguments
    with use_backend(backend.choice):
        for _ in range(100):
            assert_same_bits(first, evaluate(case.ours, case, arguments, gradients))


@pytest.mark.skipif(not GPU, reason="needs a GPU")
@pytest.mark.parametrize("name", cases.OPS)
def test_a_side_stream_on_the_last_device(backend, name):
    if backend.device != "cuda":
        pytest.skip("not a GPU backend")
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    case = cases.large(name)
    gradients = output_gradients(case, torch.float32)
    with torch.cuda.stream(torch.cuda.Stream(device)), torch.cuda.device(0):
        # A kernel on another stream would read the inputs before these slow steps wrote them.
        arguments = case.converted(torch.float32, device).arguments
        delay = torch.zeros(4096, 4096, device=device).matrix_power(64)[0, 0]
        arguments |= {key: arguments[key] + delay for key in case.differentiable}
        with backend.running(case.kernels_with_backward):
            results = evaluate(case.ours, case, arguments, gradients)
        torch.cuda.synchronize(device)
    assert {result.device for result in results.values()} == {device}
    assert_within_bound(results, case, torch.float32, gradients)


@pytest.mark.skipif(not GPU, reason="needs a GPU")
@pytest.mark.parametrize("name", ["graph_conv", "attention_pool"])
def test_float32_products_follow_the_tf32_setting(name):
    """The other tests show full precision while TF32 is off, as it is by default."""
    arguments = cases.large(name).converted(torch.float32, "cuda").arguments
    ours = use_backend("native")(cases.large(name).ours)
    full = as_tuple(ours(**arguments))[0]
    torch.set_float32_matmul_precision("high")
    try:
        reduced = as_tuple(ours(**arguments))[0]
    finally:
        torch.set_float32_matmul_precision("highest")
    assert (reduced - full).norm() < 1e-2 * full.norm()
    assert torch.cuda.get_device_capability() < (8, 0) or not torch.equal(reduced, full)
