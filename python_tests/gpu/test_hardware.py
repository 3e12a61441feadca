"""What only a GPU can show: CUDA graphs, assertions on the device, and huge tensors."""

import subprocess
import sys

import pytest
import torch

from temporal_fast import nn, ops, use_backend

from ..ops import cases
from ..ops.checking import BACKENDS, assert_accurate, assert_same_bits, run

DEVICE = "cuda"
HUGE = 2**31 + 2**24
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["triton", "cuda"])
def backend(request):
    chosen = BACKENDS[request.param]
    if chosen.obstacle:
        pytest.skip(chosen.obstacle)
    with use_backend(chosen.choice):
        yield chosen


@pytest.fixture
def _room():
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 36 * 2**30:
        pytest.skip("needs 36 GiB of free GPU memory")


def normal(*shape, scale=1.0):
    return torch.empty(shape, device=DEVICE, dtype=torch.float16).normal_(0, scale)


def indices(stop, *shape):
    return torch.randint(stop, shape, device=DEVICE)


def keys(width, hops):
    return normal(width, width, scale=0.1), normal(width), normal(hops, width, scale=0.2)


def differentiate(function, *inputs):
    """The output and the inputs' gradients. The output serves as its own gradient."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = function(*leaves)
    return out.detach(), *torch.autograd.grad(out, leaves, out.detach())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["edge_softmax_aggregate", "position_attention_logits"])
def test_cuda_kernels_at_full_size(name, dtype):
    if obstacle := BACKENDS["cuda"].obstacle:
        pytest.skip(obstacle)
    assert_accurate(cases.large(name), BACKENDS["cuda"], dtype)


@pytest.mark.parametrize(
    ("hidden", "dtype"), [(128, torch.float16), (200, torch.float16), (128, torch.float32)]
)
def test_a_long_recurrence_has_no_races(hidden, dtype):
    case = cases.bilstm(lengths=(400, 37, 0, 250) * 5, hidden=hidden, words=300)
    first = assert_accurate(case, BACKENDS["triton"], dtype)
    for _ in range(10):
        assert_same_bits(first, run(case, BACKENDS["triton"], dtype))


def test_a_training_step_is_captured_and_replayed_on_other_inputs(backend):
    layers = torch.nn.ModuleList(
        [nn.BiLSTM(16, 64), nn.ATGCNConv(128, 128, 5), nn.AttentionPool(128, 64, 2)]
    )
    layers.append(nn.PositionAttentionHead(128, 64, 4, 45, 3))
    lstm, conv, pool, head = layers.to(DEVICE, torch.float16)
    words, rows, positions = normal(50, 16), indices(50, 300), indices(45, 20)
    offsets = torch.tensor([0, 100, 130, 300], device=DEVICE)
    prepared = conv.prepare(indices(300, 2, 500), indices(5, 500), 300)
    plain = ops.EdgeGraph(indices(300, 2, 400), None, 300)
    scores = normal(400)

    def step():
        h = conv(lstm(words, offsets, rows), prepared)
        h = ops.edge_softmax_aggregate(scores, h, plain)
        loss = pool(h, offsets).float().sum() + head(h.view(20, 15, 128), positions).float().sum()
        return torch.autograd.grad(loss, list(layers.parameters()))

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = step()
    rows.copy_(indices(50, 300))
    offsets.copy_(torch.tensor([0, 7, 290, 300]))
    graph.replay()
    for found, expected in zip(replayed, step(), strict=True):
        assert (found.float() - expected.float()).norm() <= 1e-3 * expected.float().norm()


BAD_OFFSETS = """
import torch
from temporal_fast import nn
pool, h = nn.AttentionPool(4, 4).cuda(), torch.ones(5, 4).cuda()
pool(h, torch.tensor([0, 9]).cuda()).sum().item()
"""


def test_bad_offsets_fail_an_assertion_on_the_device():
    """That leaves the GPU unusable, so it needs a process of its own."""
    done = subprocess.run([sys.executable, "-c", BAD_OFFSETS], capture_output=True, text=True)
    assert done.returncode != 0 and "device-side assert" in done.stderr


def assert_tails_agree(huge, small):
    """The end of each huge result, which lies past element 2^31, equals a small problem's."""
    for whole, expected in zip(huge, small, strict=True):
        error = (whole[-len(expected) :].float() - expected.float()).norm()
        assert error < 1e-2 * expected.float().norm()


@pytest.mark.usefixtures("_room")
def test_aggregate_past_2_to_the_31(backend):
    values, edge_index, scores = normal(HUGE // 256, 2, 128), indices(50, 2, 300), normal(300)
    edge_type = indices(2, 300)

    def last_nodes(values):
        graph = ops.EdgeGraph(edge_index + len(values) - 50, edge_type, len(values), 2)
        return differentiate(lambda s, v: ops.edge_softmax_aggregate(s, v, graph), scores, values)

    assert_tails_agree(last_nodes(values), last_nodes(values[-50:]))


@pytest.mark.usefixtures("_room")
def test_atgcn_past_2_to_the_31():
    x, edge_index, edge_type = normal(HUGE // 128, 128), indices(50, 2, 300), indices(5, 300)
    conv = nn.ATGCNConv(128, 128, 5, attn_channels=16).to(DEVICE, torch.float16)

    def last_nodes(x):
        graph = conv.prepare(edge_index + len(x) - 50, edge_type, len(x))
        return differentiate(lambda x: conv(x, graph), x)

    assert_tails_agree(last_nodes(x), last_nodes(x[-50:]))


@pytest.mark.usefixtures("_room")
@pytest.mark.parametrize("width", [128, 256])
def test_pooling_past_2_to_the_31(width):
    h, parameters = normal(HUGE // width, width), keys(width, 1)

    def pooled(h):
        offsets = torch.arange(0, len(h) + 1, 256, device=DEVICE)
        return differentiate(lambda h: ops.attention_pool(h, offsets, *parameters), h)

    assert_tails_agree(pooled(h), pooled(h[-512:]))


@pytest.mark.usefixtures("_room")
def test_head_past_2_to_the_31(backend):
    h = normal(HUGE // 1500, 15, 100)
    positions, parameters = indices(45, len(h)), (*keys(100, 4), normal(3, 445), normal(3))

    def logits(h):
        own = positions[-len(h) :]
        return differentiate(lambda h: ops.position_attention_logits(h, own, *parameters), h)

    assert_tails_agree(logits(h), logits(h[-9:]))


@pytest.mark.usefixtures("_room")
@pytest.mark.parametrize("hidden", [128, 256])
def test_bilstm_past_2_to_the_31(hidden):
    table = normal(HUGE // (8 * hidden), 8 * hidden)
    weight_hh = normal(2, 4 * hidden, hidden, scale=0.05)

    def states(table):
        offsets = torch.arange(0, len(table) + 1, 64, device=DEVICE)
        return differentiate(lambda table: ops.bilstm(table, offsets, weight_hh), table)

    assert_tails_agree(states(table), states(table[-128:]))
