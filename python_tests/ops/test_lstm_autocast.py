"""The LSTM's bfloat16 products, which autocast takes on a CPU that has the instruction.

The kernels give the same format on any processor, so these tests pretend that this one has it.
"""

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from temporal_fast import nn, ops, reference
from temporal_fast.ops._backends import cpu_autocast

from . import cases
from .checking import CPP, assert_same_bits, evaluate, output_gradients, run
from .recording import raw_calls

pytestmark = pytest.mark.cpp

# In norm, of each output and gradient, from the exact result.
BOUND = 0.01
# bfloat16 rounds by up to 2^-9, and float32's errors are a thousandth of that.
LEAST_ROUNDING = 1e-4
SIZES = {
    "odd sizes": {"lengths": (3, 0, 5, 1), "width": 5, "hidden": 3},
    "one direction": {"lengths": (9,), "width": 17, "hidden": 33, "directions": 1, "state": False},
    "many sequences": {"lengths": (7, 3, 9, 1, 5) * 9, "width": 37, "hidden": 50},
    "long": {"lengths": (400, 150), "width": 64, "hidden": 64, "bias": False},
    "large weights": {"lengths": (9, 4, 7) * 3, "width": 301, "hidden": 200},
}


@pytest.fixture(autouse=True)
def _has_bfloat16(monkeypatch):
    monkeypatch.setattr(cpu_autocast, "HAS_BFLOAT16", True)


def under_autocast(case, dtype=torch.bfloat16):
    ours = torch.autocast("cpu", dtype)(case.ours)
    return cases.Case(case.arguments, ours, case.plain, case.kernels)


def relative_error(found, expected):
    return ((found.double() - expected).norm() / expected.norm()).item()


def assert_rounded_within_bound(case):
    case = case.converted(torch.float32)
    gradients = output_gradients(case, torch.float32)
    exact = evaluate(case.plain, case, case.converted(torch.float64).arguments, gradients)
    for name, result in run(under_autocast(case), CPP, gradients=gradients).items():
        assert result.dtype == torch.float32
        assert LEAST_ROUNDING < relative_error(result, exact[name]) < BOUND, name


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("sizes", SIZES)
def test_outputs_and_gradients_are_within_the_bound(sizes, count, threads):
    threads(count)
    assert_rounded_within_bound(cases.lstm(**SIZES[sizes]))


@pytest.mark.parametrize("words", [0, 7])
def test_a_table_of_projections_is_within_the_bound(words):
    assert_rounded_within_bound(cases.bilstm((7, 3, 0, 9) * 3, hidden=21, words=words))


@pytest.mark.parametrize("sizes", ["odd sizes", "many sequences"])
def test_the_forward_pass_equals_the_formats_reference(sizes):
    given = cases.lstm(**SIZES[sizes]).converted(torch.float32).arguments
    with torch.autocast("cpu"), CPP.running(["lstm"]):
        out = ops.lstm(**given)
    table = reference.quantized_linear(
        given["x"], given["weight_ih"].flatten(0, 1), given["bias"].flatten(), "bfloat16"
    )
    initial = torch.stack([given["h_0"], given["c_0"]])
    expected, _ = reference.quantized_recurrence(
        table, given["offsets"], given["weight_hh"], initial, "bfloat16"
    )
    # A state that lies between two bfloat16 numbers may round to either.
    assert relative_error(out, expected) < LEAST_ROUNDING


@pytest.mark.parametrize(
    ("has_bfloat16", "dtype"), [(False, torch.bfloat16), (True, torch.float16)]
)
def test_any_other_autocast_computes_in_float32(has_bfloat16, dtype, monkeypatch):
    monkeypatch.setattr(cpu_autocast, "HAS_BFLOAT16", has_bfloat16)
    for case in (cases.lstm(), cases.bilstm_layer()):
        assert_same_bits(run(under_autocast(case, dtype), CPP), run(case, CPP))


@pytest.mark.parametrize(
    "sizes", [{"lengths": ()}, {"lengths": (0, 0)}, {"width": 0}, {"hidden": 0}]
)
def test_empty_inputs(sizes):
    case = cases.lstm(**sizes)
    found, expected = run(under_autocast(case), CPP), run(case, CPP)
    torch.testing.assert_close(found, expected, rtol=0.05, atol=0.05)


def test_a_sequence_has_the_same_bits_in_any_batch_and_keeps_its_nan():
    layer, lengths = nn.BiLSTM(37, 50), [160, *range(1, 45)]
    x = torch.randn(sum(lengths), 37)
    x[-1, 0] = torch.nan
    with torch.autocast("cpu"):
        together = layer(x, cases.offsets_of(lengths)).split(lengths)
        for index in (0, 1, 20):
            alone = layer(x.split(lengths)[index], cases.offsets_of([lengths[index]]))
            assert torch.equal(alone, together[index])
    assert together[-1][-1].isnan().all() and not together[-2].isnan().any()


@pytest.mark.parametrize("name", ["lstm", "bilstm"])
def test_the_declared_dtypes_are_the_real_ones(name):
    for op, arguments in raw_calls(under_autocast(cases.OPS[name]()), CPP).values():
        assert arguments["weight_hh"].dtype == torch.bfloat16
        detached = [a.detach() if torch.is_tensor(a) else a for a in arguments.values()]
        torch.library.opcheck(op, detached, test_utils=("test_schema", "test_faketensor"))


def test_training_follows_float32():
    x = pack_sequence([torch.randn(length, 8) for length in range(12, 2, -1)])

    def losses(lowered):
        torch.manual_seed(0)
        layer = nn.LSTM(8, 8, 2)
        optimizer = torch.optim.Adam(layer.parameters(), 0.03)
        for _ in range(40):
            with torch.autocast("cpu", enabled=lowered):
                loss = (layer(x)[0].data - x.data.tanh()).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    rounded, exact = list(losses(True)), list(losses(False))
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.05)
    assert rounded[-1] < rounded[0] / 2
