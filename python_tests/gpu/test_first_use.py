"""Under "auto", a Triton kernel that fails its first use gives way to plain PyTorch."""

import contextlib
import math
import warnings

import pytest
import torch

triton = pytest.importorskip("triton")

from temporal_fast import TemporalFastWarning, use_backend  # noqa: E402
from temporal_fast._kernel_support.verdicts import CACHE_VARIABLE  # noqa: E402
from temporal_fast.ops._backends import choice, first_use  # noqa: E402
from temporal_fast.ops._backends.registry import OPS, TRITON_ONLY  # noqa: E402
from temporal_fast.ops._backends.trials import TRIALS, Draw  # noqa: E402

from ..backends import KernelLog  # noqa: E402
from ..ops import cases  # noqa: E402
from ..ops.checking import BACKENDS, assert_within_bound, evaluate, output_gradients  # noqa: E402
from .launches import intercepted, name_of, recorded  # noqa: E402

DEVICE = torch.device(BACKENDS["triton"].device)
CHECKED = ["pool_on_chip", "pool_on_chip_backward"]


def start_another_process():
    first_use._faults.clear()
    first_use._warned.clear()


@pytest.fixture(autouse=True)
def _auto_takes_triton(monkeypatch, tmp_path):
    resolve = choice._resolve

    def as_on_a_gpu(op, device):
        implementation, obstacle = resolve(op, device)
        return "triton" if implementation == "cpp" else implementation, obstacle

    monkeypatch.setattr(choice, "_resolve", as_on_a_gpu)
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    start_another_process()
    yield
    start_another_process()


def run(case):
    """Holds the results to the usual bound, and gives the backends and our warnings."""
    gradients = output_gradients(case, torch.float32)
    arguments = case.converted(torch.float32, DEVICE).arguments
    with KernelLog() as log, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = evaluate(case.ours, case, arguments, gradients)
    assert_within_bound(results, case, torch.float32, gradients)
    return log.backends, [str(w.message) for w in caught if w.category is TemporalFastWarning]


def damaged(name, damage):
    def handle(kernel, grid, arguments, constants):
        kernel.run(*arguments, grid=grid, warmup=False, **constants)
        if name_of(kernel) == name:
            damage(constants)

    return intercepted(handle)


def fail_to_compile(*_):
    raise RuntimeError("def kernel():\n    ^\nPassManager::run failed")


def test_a_variant_is_checked_once_and_remembered_on_disk():
    with recorded() as launched:
        assert run(cases.attention_pool()) == ({"triton"}, [])
        assert launched == 2 * CHECKED
        run(cases.attention_pool(lengths=(2, 9)))
        start_another_process()
        run(cases.attention_pool())
        assert launched == 4 * CHECKED
        run(cases.attention_pool(width=6))
        assert launched == 6 * CHECKED


@pytest.mark.parametrize(
    ("kernel", "damage", "cause"),
    [
        ("pool_on_chip", lambda given: given["pooled"].mul_(1.01), "disagrees"),
        ("pool_on_chip_backward", lambda given: given["grad_h"][-1].fill_(math.nan), "disagrees"),
        ("pool_on_chip_backward", fail_to_compile, "RuntimeError: PassManager::run failed"),
    ],
    ids=["wrong", "one wrong gradient", "no compilation"],
)
def test_a_kernel_that_fails_gives_one_warning_and_the_right_result(kernel, damage, cause):
    with damaged(kernel, damage):
        backends, (warning,) = run(cases.attention_pool())
        assert not backends and "attention_pool" in warning and cause in warning
        assert run(cases.attention_pool()) == (set(), []) and first_use.any_failed()
    # A wrong result is remembered. An error is not, since its cause may have been mended.
    start_another_process()
    backends, messages = run(cases.attention_pool())
    assert (backends, len(messages)) == ((set(), 1) if cause == "disagrees" else ({"triton"}, 0))


def test_every_op_has_a_trial():
    assert {*OPS, *TRITON_ONLY} <= set(TRIALS)


@pytest.mark.parametrize("name", cases.ALL)
@pytest.mark.slow
def test_every_op_and_layer_falls_back(name):
    with intercepted(fail_to_compile):
        backends, messages = run(cases.ALL[name]())
    assert not backends and all("PassManager" in message for message in messages) and messages


def test_a_named_backend_is_neither_checked_nor_replaced():
    with intercepted(fail_to_compile), use_backend("triton"), pytest.raises(RuntimeError):
        run(cases.attention_pool())


def test_a_cache_that_is_damaged_or_cannot_be_written_only_repeats_the_check(tmp_path, monkeypatch):
    run(cases.attention_pool())
    (verdict,) = (tmp_path / "cache").iterdir()
    verdict.write_text("[")
    for cache in (verdict.parent, verdict / "under a file"):
        monkeypatch.setenv(CACHE_VARIABLE, str(cache))
        start_another_process()
        with recorded() as launched:
            assert run(cases.attention_pool()) == ({"triton"}, [])
        assert launched == 2 * CHECKED


@pytest.mark.parametrize("mode", [torch.inference_mode, contextlib.nullcontext])
def test_the_check_leaves_the_callers_generator_alone(mode):
    call = TRIALS["edge_softmax"](Draw(DEVICE, torch.float32, 1, True))
    before = torch.get_rng_state()
    with mode():
        call()
    assert torch.equal(torch.get_rng_state(), before) and list(first_use._faults.values()) == [None]


@pytest.mark.slow
def test_a_compiled_call_is_checked_too():
    case = cases.position_attention_logits(placed=False, weights=False)
    compiled = torch.compile(case.ours, backend="eager", fullgraph=True, dynamic=True)
    with intercepted(fail_to_compile), pytest.warns(TemporalFastWarning, match="PassManager"):
        found = compiled(**case.converted(torch.float32, DEVICE).arguments)
    torch.testing.assert_close(found.cpu(), case.plain(**case.arguments))
