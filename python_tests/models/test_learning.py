import copy
import threading

import numpy as np
import pytest
import torch

from temporal_fast._models.dropout import dropout
from temporal_fast._models.frozen_cache import FrozenCache
from temporal_fast._models.linear import NEVER, fit_linear
from temporal_fast._models.precision import Precision
from temporal_fast._models.seeding import seeded
from temporal_fast._models.settings import standard_settings

CPU = torch.device("cpu")


@pytest.mark.parametrize("probability", [0.001, 0.25, 0.3])
def test_dropout_is_independent_across_rows_and_keeps_the_mean(probability):
    x = torch.ones(2048, 257, requires_grad=True)
    with seeded(0):
        out = dropout(x, probability, True)
    out.sum().backward()
    assert torch.equal(x.grad, out)
    assert (out == 0).float().mean().item() == pytest.approx(probability, rel=0.15, abs=0)
    assert out.mean().item() == pytest.approx(1, abs=0.005)
    if probability > 0.1:
        assert len(out.detach().unique(dim=0)) == len(out)
    assert dropout(x, probability, False) is x


def test_seeded_repeats_and_leaves_the_callers_generator():
    state = torch.get_rng_state()
    draws = []
    for seed in (1, 1, 2):
        with seeded(seed):
            draws.append(torch.rand(1).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("present", [[1], [0, 3], [0, 1, 3]])
def test_a_linear_fit_scores_every_class(present):
    from sklearn.linear_model import LogisticRegression

    labels = np.array(present * 5)
    features = np.eye(4)[labels]
    weight, bias = fit_linear(LogisticRegression(), features, labels, 4)
    assert ((features @ weight + bias).argmax(1) == labels).all()
    assert bias[2] == NEVER


@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.train(),
        lambda network: network.half().float(),
        lambda network: network.load_state_dict({"bias": torch.ones(2)}, strict=False),
        lambda network: torch.nn.init.zeros_(network.bias),
    ],
)
def test_the_cache_lasts_until_a_weight_may_have_changed(change):
    network = torch.nn.Linear(2, 2).eval()
    network.cache = FrozenCache()
    network.cache.put(network.parameters(), "value")
    assert list(network.state_dict()) == ["weight", "bias"]
    assert network.eval().cache.get(network.parameters()) == "value"
    other = copy.deepcopy(network)
    assert other.cache.get(other.parameters()) is None
    change(network)
    assert network.cache.get(network.parameters()) is None


@pytest.fixture
def float64_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_the_callers_settings_stay_outside_and_come_back(float64_default):
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        with standard_settings():
            layer = torch.nn.Linear(2, 2)
            layer(torch.ones(2)).sum().backward()
        with Precision().predicting(layer, CPU):
            out = layer(torch.ones(2))
        assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")
        assert torch.ones(1).dtype == torch.float64 and torch.ones(1).is_meta
    assert out.dtype == layer.weight.grad.dtype == torch.float32
    assert out.is_cpu and not out.requires_grad and not out.is_inference()


def test_one_thread_leaving_does_not_change_anothers_dtype(float64_default):
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with standard_settings():
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=other)
    thread.start()
    entered.wait()
    with standard_settings():
        may_leave.set()
        thread.join()
        assert torch.get_default_dtype() == torch.float32
    assert torch.get_default_dtype() == torch.float64
