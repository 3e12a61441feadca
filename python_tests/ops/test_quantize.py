"""`nn.quantize`: against its reference, against float32, and the promises that it keeps."""

import copy
import io

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from python_tests.backends import KernelLog
from temporal_fast import nn, use_backend
from temporal_fast._kernel_support.packing import pack_weights
from temporal_fast.ops._backends.packed import packed_kernels

pytestmark = pytest.mark.cpp
each_precision = pytest.mark.parametrize("precision", ["int8", "bfloat16"])
# Errors in norm, relative to the result's. The kernels' activations differ a little from the
# reference's, which now and then rounds a state the other way.
FROM_FLOAT32 = {"int8": 0.02, "bfloat16": 2**-7}  # each of two operands moves by up to 2^-8
FROM_REFERENCE = {"int8": 0.004, "bfloat16": 0.002}
LENGTHS = [5, 0, 1, 17, 3, 90, *range(1, 9), *[2] * 70]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(found, expected):
    assert found.shape == expected.shape and found.dtype == expected.dtype
    return float((found - expected.detach()).norm() / expected.detach().norm())


def offsets_of(lengths):
    return torch.tensor([0, *lengths]).cumsum(0)


def run_both(call, kernels):
    """The results of the kernels and of the reference."""
    with use_backend("native"), KernelLog() as log:
        ours = call()
    assert log.calls == {("cpp", name) for name in kernels}
    with use_backend("reference"), KernelLog() as log:
        expected = call()
    assert not log.calls
    return ours, expected


@each_precision
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(1, 1, 1), (5, 7, 3), (53, 33, 65), (130, 256, 200)]
)
def test_linear(precision, rows, inputs, outputs):
    layer = torch.nn.Linear(inputs, outputs, bias=outputs != 65)
    x = torch.randn(2, rows, inputs) * torch.logspace(-3, 3, rows)[:, None]
    fast = nn.quantize(layer, precision)
    ours, expected = run_both(lambda: fast(x), {"packed_linear"})
    assert error(ours, expected) < 1e-4
    assert error(ours, layer(x)) < FROM_FLOAT32[precision]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_products_do_not_overflow(sign):
    patterns = torch.cartesian_prod(*[torch.tensor([0.0, sign, -sign])] * 8)
    layer = torch.nn.Linear(16, len(patterns), bias=False)
    layer.weight.data = patterns.repeat(1, 2)
    x = torch.cartesian_prod(*[torch.tensor([1.0, -1.0])] * 8).repeat(1, 2)
    fast = nn.quantize(layer)
    torch.testing.assert_close(*run_both(lambda: fast(x), {"packed_linear"}))


@each_precision
@pytest.mark.parametrize(("inputs", "hidden"), [(3, 5), (40, 50), (64, 128)])
def test_bilstm(precision, inputs, hidden):
    layer, offsets = nn.BiLSTM(inputs, hidden), offsets_of(LENGTHS)
    words, rows = torch.randn(30, inputs), torch.randint(30, (sum(LENGTHS),))
    fast = nn.quantize(layer, precision)
    ours, expected = run_both(lambda: fast(words[rows], offsets), {"packed_lstm"})
    assert error(ours, expected) < FROM_REFERENCE[precision]
    assert error(ours, layer(words[rows], offsets)) < FROM_FLOAT32[precision]
    kernels = {"packed_linear", "packed_bilstm"}
    looked_up, expected = run_both(lambda: fast(words, offsets, rows), kernels)
    assert torch.equal(looked_up, ours)
    assert error(looked_up, expected) < FROM_REFERENCE[precision]


@each_precision
@pytest.mark.parametrize("kind", [torch.nn.LSTM, nn.LSTM])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_lstm_with_states(precision, kind, bidirectional, packed):
    layer = kind(12, 20, 2, bias=packed, dropout=0.5, bidirectional=bidirectional)
    x = torch.randn(9, 3, 12)
    if packed:
        x = pack_sequence([x[:4, 0], x[:, 1], x[:1, 2]], enforce_sorted=False)
    # Larger than any state that an LSTM makes itself.
    state = tuple(2 * torch.randn(2, 4 if bidirectional else 2, 3, 20))
    fast = nn.quantize(layer, precision)

    def results(module):
        out, (h_n, c_n) = module(x, state)
        return out.data, h_n, c_n

    ours, expected = run_both(lambda: results(fast), {"packed_lstm"})
    for found, rounded, exact in zip(ours, expected, results(layer.eval()), strict=True):
        assert error(found, rounded) < FROM_REFERENCE[precision]
        assert error(found, exact) < FROM_FLOAT32[precision]


@each_precision
def test_saturated_gates_keep_a_memory_for_a_long_time(precision):
    layer = nn.LSTM(4, 4)
    with torch.no_grad():
        layer.bias_ih_l0[:4], layer.bias_ih_l0[4:8] = -30, 30
    state = torch.zeros(1, 4), torch.ones(1, 4)
    _, (_, cell) = nn.quantize(layer, precision)(torch.randn(5000, 4), state)
    torch.testing.assert_close(cell, state[1], atol=5e-3, rtol=0)


@each_precision
def test_a_sequence_does_not_depend_on_its_batch_or_the_threads(precision):
    fast, offsets = nn.quantize(nn.BiLSTM(33, 50), precision), offsets_of(LENGTHS)
    x = torch.randn(sum(LENGTHS), 33) * torch.randn(sum(LENGTHS), 1).exp()
    alone = torch.cat([fast(part, offsets_of([len(part)])) for part in x.split(LENGTHS)])
    threads = torch.get_num_threads()
    try:
        for count in (1, 2, 3):
            torch.set_num_threads(count)
            assert torch.equal(fast(x, offsets), alone)
    finally:
        torch.set_num_threads(threads)


@each_precision
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_row_that_is_not_finite_spoils_itself_alone(precision, bad):
    fast, x = nn.quantize(torch.nn.Linear(20, 9), precision), torch.randn(3, 20)
    x[0] = 0
    clean = fast(x)
    x[1, 17] = bad
    out = fast(x)
    assert not out[1].isfinite().any() and torch.equal(out[[0, 2]], clean[[0, 2]])
    assert torch.equal(out[0], fast.bias)


@each_precision
def test_empty_batches(precision):
    assert nn.quantize(torch.nn.Linear(4, 3), precision)(torch.zeros(0, 4)).shape == (0, 3)
    fast = nn.quantize(nn.BiLSTM(4, 3), precision)
    assert fast(torch.zeros(0, 4), offsets_of([])).shape == (0, 6)


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(50, 16)
        self.lstm = torch.nn.LSTM(16, 24, batch_first=True, bidirectional=True)
        self.head = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(48, 7))

    def forward(self, words):
        return self.head(self.lstm(self.words(words))[0])


def test_a_whole_model_is_copied_and_can_be_stored():
    model, words = Tagger(), torch.randint(50, (3, 11))
    fast = nn.quantize(model)
    assert model.training and type(model.lstm) is torch.nn.LSTM
    ours, _ = run_both(lambda: fast(words), {"packed_lstm", "packed_linear"})
    assert error(ours, model.eval()(words)) < FROM_FLOAT32["int8"]

    torch.save(fast, file := io.BytesIO())
    file.seek(0)
    other = nn.quantize(Tagger())
    other.load_state_dict(model.state_dict())
    for same in (copy.deepcopy(fast), torch.load(file, weights_only=False), other):
        assert torch.equal(same(words), ours)
    with torch.autocast("cpu"), torch.inference_mode():
        assert torch.equal(fast(words), ours)


def test_a_layer_that_remakes_its_weight_is_left_alone():
    normalised = torch.nn.utils.spectral_norm(torch.nn.Linear(8, 8))
    model, x = torch.nn.Sequential(normalised, torch.nn.Linear(8, 8, bias=False)), torch.randn(5, 8)
    fast = nn.quantize(model)
    assert type(fast[0]) is torch.nn.Linear
    ours, _ = run_both(lambda: fast(x), {"packed_linear"})
    assert error(ours, model.eval()(x)) < FROM_FLOAT32["int8"]


def test_torchs_transformer_calls_its_quantised_layers():
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model, x = torch.nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 5, 16)
    padding = torch.arange(5) >= torch.tensor([[3], [5]])
    with torch.no_grad():
        ours, exact = (m(x, src_key_padding_mask=padding) for m in (nn.quantize(model), model))
    # A kernel log would itself turn torch's fused path off, so the rounding is the evidence.
    assert 1e-4 < error(ours[~padding], exact[~padding]) < FROM_FLOAT32["int8"]


def test_a_linear_layer_takes_what_torchs_does():
    fast, x = nn.quantize(torch.nn.Linear(6, 5)), torch.randn(8, 6)
    assert torch.equal(fast(x[0]), fast(x)[0])
    jagged = torch.nested.nested_tensor_from_jagged(x, offsets_of([3, 5]))
    out = fast(jagged)
    assert out.shape[1] == jagged.shape[1] and torch.equal(out.values(), fast(x))
    any_batch = ({0: torch.export.Dim("batch")},)
    exported = torch.export.export(fast, (x.view(2, 4, 6),), dynamic_shapes=any_batch).module()
    assert torch.equal(exported(x.expand(2, 8, 6).reshape(4, 4, 6))[:2].flatten(0, 1), fast(x))


def test_it_compiles_whole():
    fast, x, offsets = nn.quantize(nn.BiLSTM(6, 5)), torch.randn(7, 6), offsets_of([3, 4])
    compiled = torch.compile(fast, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, offsets), fast(x, offsets))
    rows = torch.arange(7).flip(0)
    assert torch.equal(compiled(x, offsets, rows), fast(x, offsets, rows))


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_derivatives_are_refused(backend):
    fast, x = nn.quantize(torch.nn.Linear(4, 3)), torch.randn(2, 4, requires_grad=True)
    with use_backend(backend):
        with pytest.raises(RuntimeError, match="no gradient"):
            (fast(x).sum() + x.sum()).backward()
        with pytest.raises(RuntimeError, match="no forward-mode"):
            torch.func.jvp(fast, (x,), (x,))


def test_what_it_lacks_is_named():
    with pytest.raises(ValueError, match="one of int8, bfloat16; got 'int4'"):
        nn.quantize(Tagger(), "int4")
    with pytest.raises(TypeError, match="got OrderedDict"):
        nn.quantize(Tagger().state_dict())
    with pytest.raises(NotImplementedError, match="0 has `proj_size`"):
        nn.quantize(torch.nn.Sequential(torch.nn.LSTM(4, 4, proj_size=2)))


def test_the_kernels_check_their_arguments():
    weights, table = pack_weights(torch.randn(2, 12, 3), "int8"), torch.randn(4, 24)
    with pytest.raises(ValueError, match="rows holds 4"):
        packed_kernels.packed_bilstm(table, torch.tensor([4]), offsets_of([1]), *weights)
    with pytest.raises(ValueError, match="offsets must end"):
        packed_kernels.packed_bilstm(table, None, offsets_of([5]), *weights)
    with pytest.raises(ValueError, match="panels has the wrong shape"):
        packed_kernels.packed_bilstm(torch.randn(4, 96), None, offsets_of([4]), *weights)
    with pytest.raises(ValueError, match="panels has the wrong shape"):
        packed_kernels.packed_linear(torch.randn(4, 3), *weights, torch.zeros(12))
