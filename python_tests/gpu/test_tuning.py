"""Autotuning takes the fastest tiling that gives the default's bits, and remembers it."""

import pytest
import torch

triton = pytest.importorskip("triton")

from temporal_fast._kernel_support.verdicts import CACHE_VARIABLE  # noqa: E402
from temporal_fast.kernels import _tuning  # noqa: E402

from ..ops import cases  # noqa: E402
from ..ops.checking import BACKENDS, assert_accurate  # noqa: E402

TILINGS = [{"ROWS": rows} for rows in (32, 16, 64, 128)]


@pytest.fixture(autouse=True)
def _tuning_everything(monkeypatch, tmp_path):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setattr(_tuning, "ENABLED", True)
    monkeypatch.setattr(_tuning, "_chosen", {})
    monkeypatch.setattr(_tuning, "multiprocessors", lambda device: 0)


@pytest.fixture
def tune(monkeypatch):
    """`tune(times)` launches a stand-in kernel, and gives the rows of each of its runs."""

    def run(times, wrong=(), failing=(), width=8):
        runs = []

        def launch(kernel, grid, *, ROWS, out, WIDTH):
            if ROWS in failing:
                raise triton.OutOfResources(2**18, 2**16, "shared memory")
            runs.append(ROWS)
            out.fill_(1 + 2**-23 if ROWS in wrong else 1)

        monkeypatch.setattr(_tuning, "launch", launch)
        monkeypatch.setattr(_tuning, "_milliseconds", lambda _, tiling: times[tiling["ROWS"]])
        out = torch.empty(3)
        _tuning.launch_tuned(run, lambda tiling: (1,), TILINGS, [out], out=out, WIDTH=width)
        assert out.tolist() == [1, 1, 1]
        return runs

    return run


def test_a_tiling_that_changes_a_bit_or_does_not_fit_is_never_taken(tune):
    assert tune({32: 10, 16: 8, 64: 1, 128: 1}, wrong=[64], failing=[128])[-1] == 16


def test_a_gain_within_the_noise_keeps_the_default(tune):
    assert tune({32: 10, 16: 9.8, 64: 11, 128: 12})[-1] == 32


def test_the_choice_is_made_once_for_each_variant_and_kept_on_disk(tune):
    first, later = {32: 10, 16: 9, 64: 5, 128: 9}, {32: 10, 16: 1, 64: 9, 128: 9}
    assert tune(first) == [32, 16, 64, 128, 64]
    assert tune(later) == [64]
    _tuning._chosen.clear()
    assert tune(later) == [64]
    assert tune(later, width=9)[-1] == 16


def test_nothing_is_timed_where_torch_must_be_deterministic(tune, monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert tune({}) == [32]


@pytest.mark.parametrize(
    "name", ["atgcn_layer", "graph_conv", "attention_pool", "position_attention_logits"]
)
@pytest.mark.slow
def test_every_tiling_of_the_real_kernels_is_right(name, monkeypatch):
    def forced(place):
        def choose(run, tilings, outputs):
            offered.append(len(tilings))
            return min(place, len(tilings) - 1)

        _tuning._chosen.clear()
        monkeypatch.setattr(_tuning, "_fastest", choose)
        return assert_accurate(case, BACKENDS["triton"])

    monkeypatch.setattr(_tuning.verdicts, "recall", lambda *_: None)
    case, offered = cases.ALL[name](), []
    forced(1)
    for place in range(2, max(offered)):
        forced(place)
