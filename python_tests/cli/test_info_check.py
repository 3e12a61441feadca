"""`info --check` runs every op, fails on a mismatch, and needs nothing but torch."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from temporal_fast import ops
from temporal_fast.cli import _self_check, main
from temporal_fast.ops._backends import choice
from temporal_fast.ops._backends.packed import PACKED_KERNELS
from temporal_fast.ops._backends.registry import OPS
from temporal_fast.ops._backends.trials import TRIALS

# torch's own requirements; numpy is not among them.
WITH_TORCH_ALONE = """
import os, sys
os.environ.pop("TRITON_INTERPRET", None)
ALLOWED = {"temporal_fast", "torch", "torchgen", "functorch", "filelock", "fsspec", "jinja2",
           "markupsafe", "mpmath", "networkx", "setuptools", "sympy", "typing_extensions"}

class Hiding:
    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, *arguments):
        top = name.partition(".")[0]
        if top in ALLOWED or top in sys.stdlib_module_names or top.startswith("_sysconfig"):
            return self.finder.find_spec(name, *arguments)

sys.meta_path[:] = map(Hiding, sys.meta_path)
from temporal_fast import cli
from temporal_fast.cli import _self_check
_self_check.CPU_SIZE = _self_check.TIMINGS = 1
assert cli.main(["info"]) == 0
sys.exit(cli.main(["info", "--check"]))
"""


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(choice, "_INTERPRETING", False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(_self_check, "CPU_SIZE", 1)
    monkeypatch.setattr(_self_check, "TIMINGS", 1)


def test_it_needs_only_torch():
    done = subprocess.run(
        [sys.executable, "-c", WITH_TORCH_ALONE],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    passed = [line.split()[:3] for line in done.stdout.splitlines() if line.endswith("x  ok")]
    assert all([op, "cpu", "cpp"] in passed for op in (*OPS, *PACKED_KERNELS))


@pytest.mark.parametrize(
    ("factor", "fault"), [(1.001, "disagrees"), (torch.nan, "disagrees"), (None, "TypeError")]
)
def test_a_wrong_kernel_fails_the_command_and_the_others_are_still_checked(
    factor, fault, monkeypatch, capsys
):
    def damaged(draw, trial=TRIALS["softmax"]):
        call = trial(draw)
        return lambda: call() * (factor if choice.current_backend() == "native" else 1)

    monkeypatch.setitem(TRIALS, "softmax", damaged)
    assert main(["info", "--check", "--format", "json"]) == 1
    output = capsys.readouterr()
    checks = {check["op"]: check for check in json.loads(output.out)["checks"]}
    assert fault in checks.pop("softmax")["fault"] and "failed, in softmax" in output.err
    assert set(OPS) - {"softmax"} <= set(checks)
    for check in checks.values():
        assert not check["fault"] and 0 < check["error"] < check["tolerance"], check
        assert check["milliseconds"] > 0 and check["pytorch_milliseconds"] > 0


def test_the_fallback_is_judged_without_cudnns_tf32_and_timed_with_it(monkeypatch):
    fused, seen, cudnn = torch.lstm, [], torch.backends.cudnn
    monkeypatch.setattr(
        torch, "lstm", lambda *given: seen.append(cudnn.allow_tf32) or fused(*given)
    )
    monkeypatch.setattr(choice, "_CPU_ERROR", "not built")
    setting = _self_check.Setting(torch.device("cpu"), "pytorch", torch.float32)
    assert not _self_check._check("lstm", setting).fault
    assert (seen[0], seen[-1]) == (False, True)


def test_each_gpu_is_checked_on_what_would_run_there(monkeypatch):
    if ops.backend_report()["unavailable"]["triton"]:
        pytest.skip("needs Triton")
    majors = [9, 7]
    monkeypatch.setattr(choice, "_CUDA_ERROR", None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(majors))
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda gpu: SimpleNamespace(major=majors[gpu.index])
    )
    found = {(str(setting.device), setting.backend) for setting in _self_check.settings()}
    assert found == {
        ("cpu", "cpp"),
        ("cuda:0", "triton"),
        ("cuda:0", "cuda"),
        ("cuda:1", "pytorch"),
    }
