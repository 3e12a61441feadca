"""`precision=` and `--precision`, on every model."""

import json

import numpy as np
import pytest
import torch

from python_tests.backends import KernelLog
from python_tests.released.answers import MODELS, TEXTS
from temporal_fast import AD3, Annotator, EventStatus, InputError, use_backend
from temporal_fast._models.precision import Precision
from temporal_fast.cli import main

pytestmark = [pytest.mark.cpp, pytest.mark.filterwarnings("ignore:.*trained on the output")]
CPU, GPU = torch.device("cpu"), torch.device("cuda")
each_model = pytest.mark.parametrize("kind", [Annotator, AD3, EventStatus])


def numbers(model, texts=TEXTS):
    """For each text, figures that rounding moves a little."""
    if isinstance(model, Annotator):
        return [encoding.states.numpy() for _, encoding in model.stream_encoded(texts)]
    if isinstance(model, AD3):
        return [np.array([*p.probabilities.values()]) for p in model.predict(texts)]
    # Given events, since rounding may tip a doubtful one.
    results = model.predict(texts, [[(0, text.index(" "))] for text in texts])
    return [np.array([*events[0].probabilities.values()]) for events in results]


def logged(model):
    """Its numbers, and whether the LSTMs that gave them read packed weights."""
    with KernelLog() as log:
        found = np.concatenate(numbers(model))
    packed = {name.startswith("packed") for _, name in log.calls if "lstm" in name}
    assert log.backends == {"cpp"} and len(packed) == 1
    return found, packed.pop()


@each_model
@pytest.mark.parametrize(("precision", "bound"), [("auto", 0.06), ("bfloat16", 0.02)])
def test_a_shipped_model_in_low_precision_is_near_float32(kind, precision, bound):
    exact, packed = logged(kind.from_pretrained(device="cpu", precision="float32"))
    assert not packed
    model = kind.from_pretrained(device="cpu", precision=precision)
    found, packed = logged(model)
    assert packed and model.precision == precision.replace("auto", "int8")
    assert 0 < np.linalg.norm(found - exact) < bound * np.linalg.norm(exact)


@each_model
def test_a_result_does_not_depend_on_its_batch(kind):
    model = kind.from_pretrained(device="cpu", precision="int8")
    for text, together in zip(TEXTS, numbers(model), strict=True):
        np.testing.assert_allclose(numbers(model, [text])[0], together, atol=1e-5)


@each_model
def test_a_saved_copy_runs_as_the_shipped_model_does(kind, tmp_path):
    model = kind.from_pretrained(device="cpu")
    model.save_pretrained(tmp_path / "copy")
    copy = kind.from_pretrained(tmp_path / "copy", device="cpu")
    assert copy.precision == "int8" and np.array_equal(logged(copy)[0], logged(model)[0])


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("stored")])
def test_a_model_of_the_first_release_stays_in_float32_unless_asked(name):
    kind, folder, _ = MODELS[name]
    model = kind.from_pretrained(folder, device="cpu")
    assert model.precision == "float32" and not logged(model)[1]
    assert logged(kind.from_pretrained(folder, device="cpu", precision="int8"))[1]


def test_auto_is_half_precision_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    assert (Precision().on(GPU), Precision().on(CPU)) == ("float16", "float32")
    assert Precision("float32").on(GPU) == Precision(lowered_on=()).on(GPU) == "float32"
    with pytest.raises(InputError, match=r"'int8' does not work on cuda.* auto, float32, float16$"):
        Precision("int8").on(GPU)


def test_auto_is_float32_without_the_kernels():
    model = Annotator.from_pretrained(device="cpu")
    with use_backend("reference"):
        assert model.precision == "float32"


def test_changed_weights_are_packed_again():
    network, x = torch.nn.Sequential(torch.nn.Linear(128, 128, bias=False)), torch.randn(3, 128)

    def predict():
        with Precision("int8").predicting(network, CPU) as packed:
            return packed(x)

    before = predict()
    with torch.no_grad():
        network[0].weight.neg_()
    assert torch.equal(predict(), -before) and before.norm() > 1
    assert network.training and type(network[0]) is torch.nn.Linear


@each_model
@pytest.mark.parametrize("precision", ["int4", "float16"])
def test_a_precision_that_does_not_work_lists_those_that_do(kind, precision):
    with pytest.raises(InputError, match=f"{precision}.*auto, float32, bfloat16, int8"):
        kind.from_pretrained(device="cpu", precision=precision)


@pytest.mark.parametrize("command", ["annotate", "date", "status"])
def test_the_commands_take_it(command, tmp_path, capsys):
    (file := tmp_path / "text.txt").write_text(TEXTS[0], "utf-8")
    arguments = [command, str(file), "--device", "cpu", "--format", "jsonl", "--precision"]
    for precision in ("float32", "int8"):
        with KernelLog() as log:
            assert main([*arguments, precision]) == 0
        assert json.loads(capsys.readouterr().out)
        assert any("packed" in name for _, name in log.calls) == (precision == "int8")
    assert main([*arguments, "int4"]) != 0
    assert "float32, bfloat16, int8" in capsys.readouterr().err
