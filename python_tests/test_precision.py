"""`precision=` and `--precision`, on every model."""

import copy
import dataclasses
import json

import numpy as np
import pytest
import torch

from python_tests.backends import KernelLog
from python_tests.released.answers import MODELS, TEXTS
from temporal_fast import AD3, Annotator, EventStatus, InputError, use_backend
from temporal_fast._models.frozen_cache import FrozenCache
from temporal_fast._models.precision import Precision
from temporal_fast.cli import main
from temporal_fast.ops._backends.choice import LIBRARIES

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
    saved = kind.from_pretrained(tmp_path / "copy", device="cpu")
    assert saved.precision == "int8" and np.array_equal(logged(saved)[0], logged(model)[0])


@pytest.mark.parametrize(
    "name", [n for n in MODELS if n.startswith("stored") and "51bcd5b" not in n]
)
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


def test_auto_is_float32_without_a_fast_int8_kernel(monkeypatch):
    for formats, expected in [(("int8",), "int8"), ((), "float32")]:
        libraries = dataclasses.replace(LIBRARIES, fast_precisions=formats)
        monkeypatch.setattr("temporal_fast._models.precision.LIBRARIES", libraries)
        assert Precision(lowered_on=("cpu",)).on(CPU) == expected


def test_changed_weights_and_layers_are_packed_again():
    network, x = torch.nn.Sequential(torch.nn.Linear(128, 128, bias=False)), torch.randn(3, 128)

    def predict():
        with Precision("int8").predicting(network, CPU) as packed:
            return packed(x)

    before = predict()
    network[0].weight.data.neg_()
    assert torch.equal(predict(), -before) and before.norm() > 1
    network[0] = copy.deepcopy(network[0])
    network[0].weight.data.neg_()
    assert torch.equal(predict(), before)
    assert network.training and type(network[0]) is torch.nn.Linear


def test_a_frozen_cache_misses_no_write_and_survives_reads():
    weight, caches = torch.nn.Parameter(torch.randn(5)), [FrozenCache(), FrozenCache()]
    for cache in caches:
        cache.put([weight], "value")
    weight.detach().numpy().sum()
    assert [cache.get([weight]) for cache in caches] == ["value", "value"]
    weight.data[3] = 9
    assert [cache.get([weight]) for cache in caches] == [None, None]


def test_a_prediction_before_training_does_not_change_those_after_it():
    def after_training(predict_first):
        dater = AD3.from_pretrained(device="cpu")
        if predict_first:
            dater.predict(TEXTS[0])
        torch.manual_seed(0)
        parameters = list(dater.train().parameters())
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        torch.optim.Adam(parameters, lr=0.05, fused=True).step()
        return numbers(dater.eval(), TEXTS[:1])[0]

    assert np.array_equal(after_training(True), after_training(False))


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
