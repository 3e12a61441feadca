"""Every Triton kernel compiles for an A100 and an H100, within their shared memory.

Register spills vary with the compiler, so they are not tested; `compile_kernels` reports them.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SHARED_MEMORY_OF_A100 = 163 * 1024
# The paths that smaller chips fall back to must fit in what every supported one has.
SHARED_MEMORY_OF_ANY_CHIP = 99 * 1024
WITH_FALLBACK = ("lstm_persistent", "pool_on_chip", "position_head")

EVERY_KERNEL = ["aggregate", "sources", "conv", "pool", "head", "head-dropout", "lstm-128"]
EVERY_KERNEL += ["atgcn", "gat", "pool-wide", "lstm-float32"]
MORE = {80: [], 90: ["lstm-tf32"]}


def kernels_in_source():
    sources = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.py"))
    return set(re.findall(r"^def (\w+)_kernel\(", sources, re.MULTILINE))


def compiled_for(capability, *workloads):
    command = [sys.executable, "-m", "python_tests.gpu.compile_kernels", str(capability)]
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    done = subprocess.run(
        [*command, *workloads], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_pooling_stays_on_a_chip_of_99_kib():
    shared = {entry["kernel"]: entry["shared"] for entry in compiled_for(86, "pool", "head")}
    assert {"pool_on_chip_backward", "position_head_backward"} <= shared.keys()
    assert max(shared.values()) <= SHARED_MEMORY_OF_ANY_CHIP, shared


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_and_fits(capability):
    compiled = compiled_for(capability, *EVERY_KERNEL, *MORE[capability])
    assert {entry["kernel"] for entry in compiled} == kernels_in_source()
    for entry in compiled:
        optional = entry["kernel"].startswith(WITH_FALLBACK)
        limit = SHARED_MEMORY_OF_A100 if optional else SHARED_MEMORY_OF_ANY_CHIP
        assert entry["shared"] <= limit, entry
        assert not entry["atomics"], entry
