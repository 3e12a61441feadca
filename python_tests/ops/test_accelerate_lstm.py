"""An accelerated `torch.nn.LSTM` or `LSTMCell` does all that the original did."""

import copy
import io
import itertools
import pickle

import pytest
import torch
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch.testing import assert_close

from temporal_fast import nn, use_backend

from ..backends import KernelLog

pytestmark = [
    pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"),
]
TOLERANCE = {"rtol": 1e-4, "atol": 2e-5}


def twins(layer):
    return layer, nn.accelerate(copy.deepcopy(layer))


def assert_infers_as_torch(theirs, ours, *arguments):
    with torch.no_grad():
        with KernelLog() as log:
            found = ours(*arguments)
        expected = theirs(*arguments)
    assert log.calls == {("cpp", "lstm")}
    assert_close(found, expected, **TOLERANCE)
    return found, expected


@pytest.mark.cpp
@pytest.mark.parametrize("form", ["padded", "batch first", "unbatched", "packed"])
@pytest.mark.parametrize(
    ("inputs", "hidden", "lengths"),
    [(1, 1, [1]), (5, 3, [2, 4, 1]), (33, 50, [9, 3, 9, 8, 5, 7, 6]), (7, 17, [3, 2] * 20)],
)
def test_inference_over_options_and_sizes(form, inputs, hidden, lengths):
    for layers, bias, bidirectional, has_state in itertools.product([1, 3], *[[True, False]] * 3):
        layer = torch.nn.LSTM(inputs, hidden, layers, bias, form != "padded", 0.0, bidirectional)
        x, batch = torch.randn(max(lengths), len(lengths), inputs), [len(lengths)]
        if form == "batch first":
            x = x.transpose(0, 1)
        elif form == "unbatched":
            x, batch = x[:, 0], []
        elif form == "packed":
            x = pack_sequence([x[:n, i] for i, n in enumerate(lengths)], enforce_sorted=False)
        state = tuple(torch.randn(2, layers * (1 + bidirectional), *batch, hidden))
        found, expected = assert_infers_as_torch(*twins(layer), x, state if has_state else None)
        if not isinstance(x, PackedSequence):
            assert found[0].is_contiguous() == expected[0].is_contiguous()


@pytest.mark.cpp
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(("hidden", "steps", "batch"), [(260, 20, 3), (260, 1, 1), (40, 70, 1)])
def test_threads_share_a_layer(threads, count, bidirectional, hidden, steps, batch):
    threads(count)
    layers = twins(torch.nn.LSTM(130, hidden, bidirectional=bidirectional))
    assert_infers_as_torch(*layers, torch.randn(steps, batch, 130))


@pytest.mark.cpp
@pytest.mark.parametrize("batch", [(), (1,), (7,)])
@pytest.mark.parametrize("bias", [True, False])
def test_a_cell_streams_and_trains(batch, bias):
    theirs, ours = twins(torch.nn.LSTMCell(21, 18, bias))
    assert type(ours) is torch.nn.LSTMCell
    state = None
    for x in torch.randn(3, *batch, 21):
        state, _ = assert_infers_as_torch(theirs, ours, x, state)
    for cell in (theirs, ours):
        cell(x, state)[0].sum().backward()
    assert torch.equal(ours.weight_hh.grad, theirs.weight_hh.grad)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(("layers", "bias"), [(1, True), (3, False)])
@pytest.mark.parametrize(("steps", "batch"), [(1, 1), (1, 5), (3, 2), (20, 30)])
def test_training_over_options_and_sizes(steps, batch, layers, bias, batch_first):
    x = torch.randn(steps, batch, 7).transpose(0, int(batch_first)).requires_grad_()

    def results(layer):
        out, (h_n, c_n) = layer(x, layer(x)[1])
        loss = out.sin().sum() + h_n.sum() + c_n.square().sum()
        gradients = torch.autograd.grad(loss, [x, *layer.parameters()])
        return out, h_n, c_n, gradients, out.is_contiguous()

    theirs, ours = twins(torch.nn.LSTM(7, 9, layers, bias, batch_first))
    with KernelLog() as log:
        found = results(ours)
    assert bool(log.calls) == (steps == 20)
    assert_close(found, results(theirs), rtol=1e-4, atol=1e-4)


def penalty(layer, x):
    """The second call's state depends on the weights too."""
    x = x.clone().requires_grad_()
    out, (_, c_n) = layer(x, layer(x)[1])
    gradients = torch.autograd.grad(
        out.square().sum() + c_n.sum(), [x, layer.weight_hh_l0], create_graph=True
    )
    return torch.autograd.grad(sum(g.square().mean() for g in gradients), [*layer.parameters()])


@pytest.mark.cpp
def test_second_derivatives():
    theirs, ours = twins(torch.nn.LSTM(4, 5, 2, bidirectional=True))
    x = torch.randn(6, 3, 4)
    with use_backend("native"), KernelLog() as log:
        found = penalty(ours, x)
    assert ("cpp", "lstm") in log.calls
    assert_close(found, penalty(theirs, x), **TOLERANCE)


def scripted(model, x):
    if not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    return torch.jit.script(model)(x)


def in_onnx(model, x):
    runtime = pytest.importorskip("onnxruntime")
    torch.onnx.export(model, (x,), file := io.BytesIO(), input_names=["x"], dynamo=False)
    return torch.tensor(runtime.InferenceSession(file.getvalue()).run(None, {"x": x.numpy()})[0])


def changed(change):
    def use(model, x):
        change(model[0], next(name for name, _ in model[0].named_parameters() if "hh" in name))
        model(x)
        for parameter in model.parameters():
            parameter.data.mul_(1.5)
        return model(x)

    return use


USES = {
    "script": scripted,
    "trace": lambda model, x: torch.jit.trace(model, x)(2 * x),
    "onnx": in_onnx,
    "fx": lambda model, x: torch.fx.symbolic_trace(model)(x),
    "export": lambda model, x: torch.export.export(model, (x,)).module()(x),
    "compile": lambda model, x: torch.compile(model, backend="aot_eager")(x),
    "quantize_dynamic": lambda model, x: torch.ao.quantization.quantize_dynamic(model)(x),
    "pickle": lambda model, x: pickle.loads(pickle.dumps(model))(x),
    "bfloat16": lambda model, x: model.bfloat16()(x.bfloat16()),
    "float16": lambda model, x: model.half()(x.half()),
    "float64": lambda model, x: model.double()(x.double()),
    "autocast": lambda model, x: torch.autocast("cpu")(model)(x),
    "meta": lambda model, x: model.to("meta")(x.to("meta"))[0].shape,
    "no sequences": lambda model, x: model(x[..., :0, :]),
    "functional_call": lambda model, x: torch.func.functional_call(
        model, {name: 2 * value for name, value in model.named_parameters()}, x
    ),
    "pruning": changed(lambda layer, name: prune.l1_unstructured(layer, name, 0.5)),
    "weight_norm": changed(parametrizations.weight_norm),
}
SLOW_USES = ("compile", "export", "onnx")


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.LSTMCell])
@pytest.mark.parametrize(
    "use", [pytest.param(use, marks=[pytest.mark.slow] * (use in SLOW_USES)) for use in USES]
)
def test_whatever_worked_before_works_after(use, kind, gradients):
    theirs, ours = twins(torch.nn.Sequential(kind(8, 6)))
    x = torch.randn(12, 48, 8) if kind is torch.nn.LSTM else torch.randn(3, 8)
    with torch.set_grad_enabled(gradients):
        try:
            expected = USES[use](theirs, x)
        except (RuntimeError, AttributeError) as error:
            pytest.skip(f"torch's own layer fails: {str(error)[:80]}")
        assert_close(USES[use](ours, x), expected, **TOLERANCE)


class Named(torch.nn.LSTM):
    def __init__(self, width):
        super().__init__(width, width)


def test_a_subclass_keeps_its_class_and_counts_as_ours():
    theirs, ours = twins(Named(6))
    assert type(ours) is Named and isinstance(ours, nn.LSTM) and not isinstance(theirs, nn.LSTM)
    assert_infers_as_torch(theirs, ours, torch.randn(3, 6))
    jagged = torch.nested.nested_tensor([torch.randn(3, 6), torch.randn(1, 6)], layout=torch.jagged)
    assert_close(ours(jagged)[0].unbind()[0], theirs(jagged.unbind()[0])[0], **TOLERANCE)


STATE = torch.zeros(1, 2, 3)


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (torch.nn.LSTM, [torch.zeros(3, 2, 6)]),
        (torch.nn.LSTM, [torch.zeros(1, 2, 6)]),
        (torch.nn.LSTM, [torch.zeros(1, 4, 5), (STATE, STATE)]),
        (torch.nn.LSTM, [torch.zeros(5)]),
        (torch.nn.LSTM, [torch.zeros(0, 2, 5)]),
        (torch.nn.LSTM, [torch.zeros(3, 4, 5), (STATE, STATE)]),
        (torch.nn.LSTM, [torch.zeros(3, 5), (STATE, STATE)]),
        (torch.nn.LSTM, [torch.zeros(3, 2, 5).long()]),
        (torch.nn.LSTMCell, [torch.zeros(2, 6)]),
        (torch.nn.LSTMCell, [torch.zeros(1, 2, 5)]),
        (torch.nn.LSTMCell, [torch.zeros(4, 5), (STATE[0], STATE[0])]),
    ],
)
def test_a_misuse_raises_torchs_own_error(kind, arguments, gradients):
    errors = []
    for layer in twins(kind(5, 3)):
        with torch.set_grad_enabled(gradients), pytest.raises((ValueError, RuntimeError)) as error:
            layer(*arguments)
        errors.append(repr(error.value))
    assert errors[0] == errors[1]
