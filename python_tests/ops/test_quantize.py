"""`nn.quantize`: against its reference, against float32, and the promises that it keeps."""

import copy
import functools
import io
import pickle

import pytest
import torch
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from python_tests.backends import KernelLog
from temporal_fast import TemporalFastWarning, nn, use_backend
from temporal_fast._kernel_support.packing import Rounding, pack_matrix
from temporal_fast.nn._quantized_layers import Quantized, set_rounding
from temporal_fast.ops._backends import packed

pytestmark = [
    pytest.mark.cpp,
    pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning"),
]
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


def rounded(layer, precision="int8", guarded=True):
    """As `quantize` would make it, if it were not too small."""
    layer = copy.deepcopy(layer).requires_grad_(False)
    set_rounding(layer, Rounding(precision, guarded))
    return layer


def quantize_with_reasons(model, *arguments, **options):
    with pytest.warns(TemporalFastWarning) as caught:
        fast = nn.quantize(model, *arguments, **options)
    (warning,) = [item for item in caught if item.category is TemporalFastWarning]
    assert warning.filename == __file__
    lines = str(warning.message).splitlines()[1:]
    return fast, {line.split()[0]: line.partition(": ")[2] for line in lines}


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
    fast = rounded(layer, precision)
    ours, expected = run_both(lambda: fast(x), {"packed_linear"})
    assert error(ours, expected) < 1e-4
    assert error(ours, layer(x)) < FROM_FLOAT32[precision]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_products_do_not_overflow(sign):
    patterns = torch.cartesian_prod(*[torch.tensor([0.0, sign, -sign])] * 8)
    layer = torch.nn.Linear(16, len(patterns), bias=False)
    layer.weight.data = patterns.repeat(1, 2)
    x = torch.cartesian_prod(*[torch.tensor([1.0, -1.0])] * 8).repeat(1, 2)
    fast = rounded(layer, guarded=False)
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
@pytest.mark.parametrize("is_packed", [False, True])
def test_lstm_with_states(precision, kind, bidirectional, is_packed):
    layer = kind(12, 20, 2, bias=is_packed, dropout=0.5, bidirectional=bidirectional)
    x = torch.randn(9, 3, 12)
    if is_packed:
        x = pack_sequence([x[:4, 0], x[:, 1], x[:1, 2]], enforce_sorted=False)
    # Larger than any state that an LSTM makes itself.
    state = tuple(2 * torch.randn(2, 4 if bidirectional else 2, 3, 20))
    fast = nn.quantize(layer, precision)

    def results(module):
        out, (h_n, c_n) = module(x, state)
        return out.data, h_n, c_n

    ours, expected = run_both(lambda: results(fast), {"packed_lstm"})
    for found, plain, exact in zip(ours, expected, results(layer.eval()), strict=True):
        assert error(found, plain) < FROM_REFERENCE[precision]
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
    fast, x = rounded(torch.nn.Linear(20, 9), precision), torch.randn(3, 20)
    x[0] = 0
    clean = fast(x)
    x[1, 17] = bad
    out = fast(x)
    assert not out[1].isfinite().any() and torch.equal(out[[0, 2]], clean[[0, 2]])
    assert torch.equal(out[0], fast.bias)


@each_precision
def test_empty_batches(precision):
    assert rounded(torch.nn.Linear(4, 3), precision)(torch.zeros(0, 4)).shape == (0, 3)
    fast = nn.quantize(nn.BiLSTM(4, 3), precision)
    assert fast(torch.zeros(0, 4), offsets_of([])).shape == (0, 6)


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(50, 16)
        self.lstm = torch.nn.LSTM(16, 64, batch_first=True, bidirectional=True)
        self.head = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(128, 130))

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


def wide_rows(kind, rows, layer_weight):
    """Inputs with a wide range. The weights are scaled as training on them would have left them."""
    x = torch.randn(rows, layer_weight.shape[1])
    scales = torch.ones(x.shape[1])
    if kind == "one large feature":
        x[:, 0], scales[0] = 1, 100
    elif kind == "features on every scale":
        scales = torch.logspace(-3, 3, len(scales))
    elif kind == "power spectrum":
        x = (3 * x).exp()
    elif kind == "offset":
        x += 50
        layer_weight.data -= layer_weight.data.mean(1, keepdim=True)
    elif kind == "spikes":
        x[::3, 5] = 1e4
    else:
        x *= float(kind)
    layer_weight.data /= scales
    return x * scales


WIDE = ["one large feature", "features on every scale", "power spectrum", "offset", "spikes"]


@each_precision
@pytest.mark.parametrize("kind", [*WIDE, "5", "12", "100", "1e25"])
@pytest.mark.filterwarnings("ignore:quantize left")
def test_inputs_with_a_wide_range_keep_the_error_bound(precision, kind):
    linear, lstm = torch.nn.Linear(128, 128), torch.nn.LSTM(40, 64)
    x, steps = wide_rows(kind, 60, linear.weight), wide_rows(kind, 120, lstm.weight_ih_l0)
    steps = steps.view(40, 3, 40)
    fast_linear, fast_lstm = rounded(linear, precision), rounded(lstm, precision)
    for found in run_both(lambda: fast_linear(x), {"packed_linear"}):
        assert error(found.double(), linear(x).double()) < FROM_FLOAT32[precision]
    for found in run_both(lambda: fast_lstm(steps)[0], {"packed_lstm"}):
        assert error(found, lstm(steps)[0]) < FROM_FLOAT32[precision]
    assert torch.equal(fast_linear(x), torch.stack([fast_linear(row) for row in x]))
    assert torch.equal(fast_lstm(steps)[0][:, 1], fast_lstm(steps[:, 1])[0])


@pytest.mark.parametrize("inputs", [128, 1024])
def test_ordinary_rows_are_not_multiplied_twice(inputs):
    layer, x = torch.nn.Linear(inputs, 256), torch.randn(100, inputs)
    for rows in (x, x.relu()):
        is_rounded = (nn.quantize(layer)(rows) == rounded(layer, guarded=False)(rows)).all(1)
        assert is_rounded.float().mean() > 0.95


def test_an_lstm_that_amplifies_rounding_stays_out_of_int8():
    model = torch.nn.ModuleDict({"calm": torch.nn.LSTM(8, 64), "chaotic": torch.nn.LSTM(8, 64)})
    model.chaotic.weight_hh_l0.data *= 12
    fast, reasons = quantize_with_reasons(model)
    assert list(reasons) == ["chaotic"] and "amplifies" in reasons["chaotic"]
    x = torch.randn(40, 3, 8)
    assert error(rounded(model.chaotic)(x)[0], model.chaotic(x)[0]) > 2 * FROM_FLOAT32["int8"]
    assert error(fast.chaotic(x)[0], model.chaotic(x)[0]) < FROM_FLOAT32["int8"]


def test_an_infinite_input_saturates_the_gates_as_in_torch():
    layer, x = torch.nn.LSTM(15, 7), torch.randn(3, 1, 15)
    x[0, 0, 0] = torch.inf
    assert error(nn.quantize(layer)(x)[0], layer(x)[0]) < FROM_FLOAT32["int8"]


def fused_step(layer, name):
    weight = getattr(layer, name)
    weight.grad = torch.ones_like(weight)
    torch.optim.SGD([weight], lr=0.05, fused=True).step()


CHANGES = {
    "in place": lambda layer, name: getattr(layer, name).neg_(),
    "through data": lambda layer, name: getattr(layer, name).data.neg_(),
    "one entry": lambda layer, name: getattr(layer, name).data.view(-1)[77:78].add_(0.1),
    "through NumPy": lambda layer, name: getattr(layer, name).numpy().fill(0.01),
    "new data": lambda layer, name: setattr(w := getattr(layer, name), "data", w.flip(0)),
    "new parameter": lambda layer, name: setattr(
        layer, name, torch.nn.Parameter(-getattr(layer, name), requires_grad=False)
    ),
    "fused optimiser": fused_step,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (torch.nn.Linear, "weight"),
        (torch.nn.Linear, "bias"),
        (torch.nn.LSTM, "weight_hh_l0"),
        (torch.nn.LSTMCell, "weight_ih"),
    ],
)
def test_changed_weights_are_never_served_stale(kind, name, shared, change):
    fast, x = rounded(kind(16, 80)), torch.randn(4, 16)
    if shared:
        fast.share_memory()
    before = fast(x)[0]
    CHANGES[change](fast, name)
    assert not torch.equal(fast(x)[0], before)
    assert torch.equal(fast(x)[0], copy.deepcopy(fast)(x)[0])


def test_unchanged_weights_are_packed_once(monkeypatch):
    fast, x = nn.quantize(torch.nn.LSTM(4, 4)).double(), torch.randn(3, 4).double()
    expected = fast(x)[0]
    monkeypatch.delattr("temporal_fast._kernel_support.packing.pack_matrix")
    pickle.dumps(fast)
    assert torch.equal(fast(x)[0], expected)


class Named(torch.nn.LSTM):
    def __init__(self, width):
        super().__init__(width, width)


class Residual(torch.nn.LSTM):
    def forward(self, x):
        return x + super().forward(x)[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_it_says_what_it_left_and_why():
    def linear():
        return torch.nn.Linear(128, 128)

    replaced = linear()
    replaced.forward = torch.relu
    left = {
        "pruned": ("recomputed", prune.l1_unstructured(linear(), "weight", 0.5)),
        "hooked": ("recomputed", torch.nn.utils.weight_norm(linear())),
        "spectral": ("recomputed", torch.nn.utils.spectral_norm(linear())),
        "normalised": ("recomputed", parametrizations.weight_norm(linear())),
        "sparse": ("recomputed", prune.l1_unstructured(Named(128), "weight_hh_l0", 0.5)),
        "replaced": ("replaced", replaced),
        "residual": ("own `forward`", Residual(128, 128)),
        "projected": ("proj_size", torch.nn.LSTM(128, 8, proj_size=2)),
        "gru": ("no low-precision form", torch.nn.GRU(128, 8)),
        "small": ("too small", torch.nn.Linear(128, 64)),
    }
    others = {
        "words": torch.nn.Embedding(9, 128),
        "norm": torch.nn.LayerNorm(128),
        "last": linear(),
    }
    model = torch.nn.ModuleDict({name: layer for name, (_, layer) in left.items()} | others).eval()
    fast, reasons = quantize_with_reasons(model)
    assert list(reasons) == list(left) and isinstance(fast.last, Quantized)
    x = torch.randn(3, 128)
    for name, (reason, layer) in left.items():
        assert reason in reasons[name] and not isinstance(fast[name], Quantized)
        torch.testing.assert_close(fast[name](x), layer(x))


def test_skip_leaves_layers_and_all_that_they_hold():
    model = torch.nn.ModuleDict({"a": Tagger(), "b": Tagger(), "c": torch.nn.GRU(4, 4)})
    fast = nn.quantize(model, skip=["a.lstm", "b.head", "c"])
    names = [name for name, layer in fast.named_modules() if isinstance(layer, Quantized)]
    assert names == ["a.head.1", "b.lstm"]
    with pytest.raises(ValueError, match="skip names no layer of the model: 'lstm'"):
        nn.quantize(model, skip=["lstm"])


def test_a_subclass_with_torchs_forward_is_quantised_and_keeps_its_class():
    layer, x = nn.accelerate(Named(32)), torch.randn(5, 2, 32)
    fast = pickle.loads(pickle.dumps(nn.quantize(layer)))
    assert isinstance(fast, Named) and isinstance(fast, torch.nn.LSTM)
    ours, _ = run_both(lambda: fast(x)[0], {"packed_lstm"})
    assert error(ours, layer(x)[0]) < FROM_FLOAT32["int8"]


@each_precision
@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_cell_and_single_steps_give_the_bits_of_a_whole_sequence(precision, batch):
    layer, cell = torch.nn.LSTM(20, 33), torch.nn.LSTMCell(20, 33)
    cell.load_state_dict({name[:-3]: value for name, value in layer.state_dict().items()})
    layer, cell = nn.quantize(layer, precision), nn.quantize(cell, precision)
    x, state, cell_state = torch.randn(6, *batch, 20), None, None
    for step, expected in zip(x, layer(x)[0], strict=True):
        out, state = layer(step[None], state)
        cell_state, plain = run_both(functools.partial(cell, step, cell_state), {"packed_lstm"})
        assert torch.equal(out[0], expected) and torch.equal(cell_state[0], expected)
        assert error(cell_state[1], plain[1]) < FROM_REFERENCE[precision]


@pytest.mark.parametrize("hidden", [20, 272])
def test_every_layout_and_number_of_threads_gives_the_same_bits(threads, hidden):
    fast = nn.quantize(torch.nn.LSTM(9, hidden, 2, bidirectional=True))
    sequences = [torch.randn(length, 9) for length in (3, 7, 1, *[2] * 40)]
    alone = [fast(sequence)[0] for sequence in sequences]
    jagged = torch.nested.nested_tensor(sequences, layout=torch.jagged)
    for count in (1, 2, 3):
        threads(count)
        out = unpack_sequence(fast(pack_sequence(sequences, enforce_sorted=False))[0])
        assert all(map(torch.equal, out, alone))
        assert torch.equal(fast(jagged)[0].values(), torch.cat(alone))


def test_torchs_transformer_calls_its_quantised_layers():
    layer = torch.nn.TransformerEncoderLayer(128, 2, 128, batch_first=True)
    model, x = torch.nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 5, 128)
    padding = torch.arange(5) >= torch.tensor([[3], [5]])
    fast, reasons = quantize_with_reasons(model)
    assert all("self_attn" in name for name in reasons)
    with torch.no_grad():
        ours, exact = (m(x, src_key_padding_mask=padding) for m in (fast, model))
    # A kernel log would itself turn torch's fused path off, so the rounding is the evidence.
    assert 1e-4 < error(ours[~padding], exact[~padding]) < FROM_FLOAT32["int8"]


def test_a_linear_layer_takes_what_torchs_does():
    fast, x = rounded(torch.nn.Linear(6, 5)), torch.randn(8, 6)
    assert torch.equal(fast(x[0]), fast(x)[0])
    jagged = torch.nested.nested_tensor_from_jagged(x, offsets_of([3, 5]))
    out = fast(jagged)
    assert out.shape[1] == jagged.shape[1] and torch.equal(out.values(), fast(x))
    any_batch = ({0: torch.export.Dim("batch")},)
    exported = torch.export.export(fast, (x.view(2, 4, 6),), dynamic_shapes=any_batch).module()
    assert torch.equal(exported(x.expand(2, 8, 6).reshape(4, 4, 6))[:2].flatten(0, 1), fast(x))


@pytest.mark.slow
def test_it_compiles_whole():
    fast, x, offsets = nn.quantize(nn.BiLSTM(6, 5)), torch.randn(7, 6), offsets_of([3, 4])
    compiled = torch.compile(fast, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, offsets), fast(x, offsets))
    rows = torch.arange(7).flip(0)
    assert torch.equal(compiled(x, offsets, rows), fast(x, offsets, rows))
    fast.weight_hh_l0.data.neg_()
    assert torch.equal(compiled(x, offsets, rows), copy.deepcopy(fast)(x, offsets, rows))


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_derivatives_are_refused(backend):
    fast, x = rounded(torch.nn.Linear(4, 3)), torch.randn(2, 4, requires_grad=True)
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


def test_the_kernels_check_their_arguments():
    weights = [torch.randn(12, 3)] * 2
    matrices, table = [pack_matrix(weights[0], Rounding("int8"))] * 2, torch.randn(4, 24)
    with pytest.raises(ValueError, match="rows holds 4"):
        packed.packed_bilstm(table, torch.tensor([4]), offsets_of([1]), weights, matrices)
    with pytest.raises(ValueError, match="offsets must end"):
        packed.packed_bilstm(table, None, offsets_of([5]), weights, matrices)
    with pytest.raises(ValueError, match="weight_hh has the wrong shape"):
        packed.packed_bilstm(torch.randn(4, 96), None, offsets_of([4]), weights, matrices)
    with pytest.raises(ValueError, match="one tensor for each matrix"):
        packed.packed_bilstm(table, None, offsets_of([4]), weights, matrices[:1])
    with pytest.raises(ValueError, match="packed has the wrong shape"):
        packed.packed_linear(torch.randn(4, 30), [torch.randn(12, 30)], matrices)
    cell = [torch.randn(12, 24), weights[0]]
    for sizes in ([2, 1], [1, 3], [5, -1], []):
        with pytest.raises(ValueError, match="batch_sizes must"):
            packed.lstm_steps(table, torch.tensor(sizes).long(), None, None, False, False, cell)
    with pytest.raises(ValueError, match="whole layers"):
        packed.lstm_steps(table, None, None, None, True, False, cell)
    with pytest.raises(ValueError, match="whole cells"):
        packed.lstm_cell(table, None, None, cell[:1])
