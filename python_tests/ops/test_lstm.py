"""`nn.LSTM` against torch's, over its options and its kinds of input."""

import copy
import functools
import io
import itertools

import pytest
import torch
from torch.nn.utils.rnn import PackedSequence, pack_sequence, unpack_sequence
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from temporal_fast import nn, use_backend

from ..backends import KernelLog
from .checking import BACKENDS, CPP

WIDTH, HIDDEN = 5, 3
LENGTHS = [2, 4, 1, 4]
FORMS = ["padded", "batch first", "unbatched", "packed", "packed in order", "jagged"]
# Layers, bias, two directions, dropout, and whether an initial state is given.
GRID = list(itertools.product([1, 3], [True, False], [True, False], [0.0, 0.4], [True, False]))
BOTH = ("lstm", "lstm_backward")

pytestmark = pytest.mark.filterwarnings("ignore:dropout option adds dropout")


def twins(*sizes, **options):
    theirs, ours = torch.nn.LSTM(*sizes, **options), nn.LSTM(*sizes, **options)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def results(layer, form, with_state):
    """The outputs, the final states, and every gradient of a loss that reads them all."""
    like = layer.weight_ih_l0
    generator = torch.Generator().manual_seed(1)

    def draw(*shape):
        return torch.randn(shape, generator=generator).to(like)

    lengths = {"unbatched": [4], "padded": [3, 3], "batch first": [3, 3]}.get(form, LENGTHS)
    if form == "packed in order":
        lengths = sorted(lengths, reverse=True)
    x = draw(sum(lengths), layer.input_size).requires_grad_()
    batch = [] if form == "unbatched" else [len(lengths)]
    state_shape = [layer.num_layers * (1 + layer.bidirectional), *batch, layer.hidden_size]
    initial = [draw(*state_shape).requires_grad_() for _ in range(2 if with_state else 0)]

    torch.manual_seed(2)
    out, final = layer(given_as(form, x.split(lengths), layer), tuple(initial) or None)
    if isinstance(out, PackedSequence):
        out = torch.cat(unpack_sequence(out))
    elif out.is_nested:
        out = out.values()
    outputs = [out, *final]
    loss = sum((output * draw(*output.shape)).sum() for output in outputs)
    gradients = torch.autograd.grad(loss, [x, *initial, *layer.parameters()])
    return [tensor.detach().cpu().double() for tensor in (*outputs, *gradients)]


def given_as(form, sequences, layer):
    if form == "unbatched":
        return sequences[0]
    if form in ("padded", "batch first"):
        return torch.stack(sequences, dim=0 if layer.batch_first else 1)
    if form == "jagged" and isinstance(layer, nn.LSTM):
        return torch.nested.as_nested_tensor(list(sequences), layout=torch.jagged)
    return pack_sequence(sequences, enforce_sorted=form == "packed in order")


def assert_equals_torch(backend, form, layers, bias, bidirectional, dropout, with_state):
    # Only a CPU's generator is shared with torch's LSTM, which has no jagged input to draw for.
    if form == "jagged" or backend.device != "cpu":
        dropout = 0.0
    theirs, ours = twins(WIDTH, HIDDEN, layers, bias, form == "batch first", dropout, bidirectional)
    expected = results(theirs.double(), form, with_state)
    with backend.running(BOTH):
        found = results(ours.to(backend.device), form, with_state)
    assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["reference", "cpp"])
def test_every_option_equals_torch(name, form):
    for options in GRID:
        assert_equals_torch(BACKENDS[name], form, *options)


@pytest.mark.parametrize("form", FORMS)
def test_every_option_equals_torch_in_triton(form):
    backend = BACKENDS["triton"]
    if backend.obstacle:
        pytest.skip(backend.obstacle)
    grid = GRID
    if backend.interpreted:  # which is slow, so each form takes another point of the grid
        index = FORMS.index(form)
        grid = [(1 + index % 2, index % 3 > 0, index < 4, 0.4, index in (0, 3, 5))]
    for options in grid:
        assert_equals_torch(backend, form, *options)


@pytest.mark.parametrize("form", FORMS)
def test_handing_over_to_torch_changes_nothing(form, monkeypatch):
    monkeypatch.setattr("temporal_fast.nn._lstm.prefers_torch", lambda layer, input: True)
    for layers, bias, bidirectional, _, with_state in GRID[::3]:
        options = layers, bias, form == "batch first", 0.0, bidirectional
        theirs, ours = twins(WIDTH, HIDDEN, *options)
        with KernelLog() as log:
            found = results(ours, form, with_state)
        assert bool(log.calls) == (form == "jagged")
        assert_close(found, results(theirs, form, with_state), rtol=1e-4, atol=1e-5)


def batch_of(lengths, width, packed):
    sequences = [torch.randn(length, width) for length in lengths]
    return pack_sequence(sequences) if packed else torch.stack(sequences, dim=1)


RAGGED, EQUAL = list(range(40, 8, -1)), [25] * 32


@pytest.mark.parametrize(
    ("lengths", "packed", "hidden", "gradients", "is_ours"),
    [
        (RAGGED, True, 200, True, True),
        (RAGGED, True, 200, False, True),
        (EQUAL, False, 200, True, True),
        ([3, 2], True, 8, True, False),
        ([9, 2], True, 8, True, True),
        ([3, 2], True, 8, False, True),
        ([9, 8], True, 520, False, True),
        ([1] * 300, False, 8, True, False),
        ([20], True, 8, True, False),
        (EQUAL, False, 256, True, False),
    ],
)
def test_auto_calls_torch_where_that_is_faster(
    threads, lengths, packed, hidden, gradients, is_ours
):
    threads(1)
    layer = nn.LSTM(WIDTH, hidden)
    with KernelLog() as log, torch.set_grad_enabled(gradients):
        layer(batch_of(lengths, WIDTH, packed))
    assert log.backends == ({"cpp"} if is_ours else set())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_auto_leaves_other_dtypes_to_torch(dtype):
    theirs, ours = twins(WIDTH, HIDDEN, dtype=dtype)
    x = batch_of(RAGGED, WIDTH, packed=True).to(dtype)
    assert_close(ours(x), theirs(x), rtol=0, atol=0)


def test_meta_tensors_give_the_shapes():
    layer = nn.LSTM(WIDTH, HIDDEN, 2, bidirectional=True, device="meta")
    out, (h_n, c_n) = layer(torch.empty(7, 2, WIDTH, device="meta"))
    assert out.shape == (7, 2, 2 * HIDDEN) and h_n.shape == c_n.shape == (4, 2, HIDDEN)


def test_it_exports_with_dynamic_sizes():
    theirs, ours = twins(WIDTH, HIDDEN, 2, bidirectional=True)
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    program = torch.export.export(ours, (torch.randn(4, 2, WIDTH),), dynamic_shapes=[sizes])
    x = torch.randn(9, 3, WIDTH)
    assert_close(program.module()(x), theirs(x))


@pytest.mark.parametrize("reentrant", [True, False])
def test_it_can_be_checkpointed(reentrant):
    layer, x = nn.LSTM(WIDTH, HIDDEN, 2, dropout=0.5), torch.randn(4, 2, WIDTH, requires_grad=True)

    def gradient(call):
        torch.manual_seed(0)
        x.grad = None
        with CPP.running(BOTH):
            call(lambda x: layer(x)[0], x).sum().backward()
        return x.grad

    saved = gradient(functools.partial(checkpoint, use_reentrant=reentrant))
    assert torch.equal(saved, gradient(lambda function, x: function(x)))


@pytest.mark.parametrize("choice", ["reference", "native"])
def test_a_checkpoint_is_not_recomputed_by_torchs_lstm(choice):
    """Under "auto", which holds again by then, a batch this small would go to torch."""
    layer, x = nn.LSTM(WIDTH, HIDDEN), torch.randn(4, 2, WIDTH, requires_grad=True)
    with use_backend(choice):
        out = checkpoint(lambda x: layer(x)[0], x, use_reentrant=False)
    assert_close(*(torch.autograd.grad(found.sum(), x) for found in (out, layer(x)[0])))


def test_it_is_built_and_stored_as_torchs_is():
    options = {"num_layers": 2, "bidirectional": True, "dropout": 0.5, "dtype": torch.float64}
    layers = []
    for kind in (torch.nn.LSTM, nn.LSTM):
        torch.manual_seed(0)
        layers.append(kind(WIDTH, HIDDEN, **options))
    theirs, ours = layers
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours.all_weights, theirs.all_weights, rtol=0, atol=0)

    file = io.BytesIO()
    torch.save(ours, file)
    file.seek(0)
    x = torch.randn(4, 2, WIDTH, dtype=torch.float64)
    for twin in (copy.deepcopy(ours), torch.load(file, weights_only=False)):
        twin.flatten_parameters()
        assert_close(twin.eval()(x), theirs.eval()(x))


def test_proj_size_is_refused_by_name():
    with pytest.raises(NotImplementedError, match="proj_size"):
        nn.LSTM(4, 4, proj_size=2)


STATE = torch.zeros(1, 2, HIDDEN)
MISUSES = {
    "width": (torch.zeros(3, 2, WIDTH + 1),),
    "rank": (torch.zeros(WIDTH),),
    "dtype": (torch.zeros(3, 2, WIDTH, dtype=torch.float64),),
    "no steps": (torch.zeros(0, 2, WIDTH),),
    "batch of the state": (torch.zeros(3, 4, WIDTH), (STATE, STATE)),
    "size of the cell": (torch.zeros(3, 2, WIDTH), (STATE, STATE[:, :, :1])),
    "unbatched state": (torch.zeros(3, 2, WIDTH), (STATE[0], STATE[0])),
    "batched state": (torch.zeros(3, WIDTH), (STATE, STATE)),
}


@pytest.mark.parametrize("misuse", MISUSES)
@pytest.mark.parametrize("choice", ["auto", "native"])
def test_a_misuse_raises_what_torch_raises(choice, misuse):
    theirs, ours = twins(WIDTH, HIDDEN)
    with pytest.raises((ValueError, RuntimeError)) as expected:
        theirs(*MISUSES[misuse])
    with use_backend(choice), pytest.raises(expected.type):
        ours(*MISUSES[misuse])


def test_a_batch_of_no_sequences():
    theirs, ours = twins(WIDTH, HIDDEN, 2, bidirectional=True)
    x = torch.zeros(3, 0, WIDTH)
    with CPP.running(["lstm"]):
        assert_close(ours(x), theirs(x))
    assert_close(ours(x), theirs(x))


def test_a_padded_output_can_be_viewed_and_changed_in_place():
    theirs, ours = twins(WIDTH, HIDDEN, bidirectional=True)
    x = torch.randn(4, 2, WIDTH)
    with CPP.running(BOTH):
        ours(x)[0].view(8, -1).relu_().sum().backward()
    theirs(x)[0].relu().sum().backward()
    assert_close(ours.weight_hh_l0.grad, theirs.weight_hh_l0.grad)


def test_jagged_input_may_have_gaps_and_empty_sequences():
    layer, dense = nn.LSTM(WIDTH, WIDTH), torch.randn(3, 6, WIDTH)
    starts, lengths = torch.tensor([1, 0, 2]), torch.tensor([4, 0, 2])
    narrowed = torch.nested.narrow(dense, 1, starts, lengths, layout=torch.jagged)
    initial = torch.randn(1, 3, WIDTH), torch.randn(1, 3, WIDTH)
    for x in (narrowed, narrowed.contiguous()):
        out, (h_n, c_n) = layer(x, initial)
        assert out.shape == x.shape
        for b in (0, 2):
            alone = layer(x.unbind()[b], (initial[0][:, b], initial[1][:, b]))
            assert_close((out.unbind()[b], (h_n[:, b], c_n[:, b])), alone)
        assert_close((h_n[:, 1], c_n[:, 1]), (initial[0][:, 1], initial[1][:, 1]), rtol=0, atol=0)


def test_dropout_acts_on_jagged_input_only_in_training():
    layer = nn.LSTM(WIDTH, 16, 2, dropout=0.5)
    x = torch.nested.nested_tensor([torch.randn(n, WIDTH) for n in LENGTHS], layout=torch.jagged)
    (first, (h_first, _)), (second, (h_second, _)) = layer(x), layer(x)
    assert not torch.allclose(first.values(), second.values())
    assert torch.equal(h_first[0], h_second[0])
    layer.eval()
    assert torch.equal(layer(x)[0].values(), layer(x)[0].values())


def test_replaced_weights_are_used():
    """As weight dropout and `functional_call` replace them."""
    theirs, ours = twins(WIDTH, HIDDEN)
    x, weight = torch.randn(4, 2, WIDTH), torch.randn(4 * HIDDEN, HIDDEN)
    expected = torch.func.functional_call(theirs, {"weight_hh_l0": weight}, x)
    del ours.weight_hh_l0
    ours.weight_hh_l0 = weight
    for choice in ("auto", "native"):
        with use_backend(choice):
            assert_close(ours(x), expected)


@pytest.mark.parametrize("form", ["padded", "packed"])
@pytest.mark.slow
def test_it_compiles_whole(form):
    layer = nn.LSTM(WIDTH, HIDDEN, 2, bidirectional=True)
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for lengths in ([4, 4], [7, 7, 7]) if form == "padded" else ([4, 2], [3, 7, 6]):
        x = given_as(form, [torch.randn(length, WIDTH) for length in lengths], layer)
        found = []
        for function in (compiled, layer):
            out, (_, c_n) = function(x)
            loss = (out.data if form == "packed" else out).sin().sum() + c_n.sum()
            found.append([loss, *torch.autograd.grad(loss, list(layer.parameters()))])
        assert_close(*found)


def test_torch_func_transforms_it():
    theirs, ours = twins(WIDTH, HIDDEN, dtype=torch.float64)
    x, direction = torch.randn(2, 3, 4, WIDTH, dtype=torch.float64)

    def loss(layer):
        return lambda sequence: layer(sequence)[0].sin().sum()

    expected = torch.stack([torch.func.grad(loss(theirs))(sequence) for sequence in x])
    assert_close(torch.func.vmap(torch.func.grad(loss(ours)))(x), expected)
    _, tangent = torch.func.jvp(loss(ours), (x[0],), (direction[0],))
    assert_close(tangent, (expected[0] * direction[0]).sum())
